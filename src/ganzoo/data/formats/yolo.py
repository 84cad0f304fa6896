"""YOLO's text files, one for each photo: boxes, polygons, turned boxes, or boxes with keypoints."""

import re
from collections import defaultdict
from collections.abc import Container
from math import prod

from ganzoo.core import UserError
from ganzoo.data.formats.class_lists import ClassLists, is_class_list
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.names import folder_of, name_of, split_word, stem_of
from ganzoo.data.formats.sheet import Sheet, located, number, polygon
from ganzoo.data.manifest import Box

ROW = re.compile(r"""^\W*\d+([.,]0*)?["']?[ \t,;]+["']?[-+]?[.,]?\d""", re.MULTILINE)
Rows = list[tuple[int, list[float]]]  # each line's number and values


def _fields(line: str) -> list[str]:
    """Parted by spaces, or as a spreadsheet parts them."""
    fields = re.split(r"[\s;]+|,\s+", line.replace('"', " ").strip(" \t,;\ufeff\x1a"))
    return [field for field in (fields[0].split(",") if len(fields) == 1 else fields) if field]


def _rows(listing: Listing, file: str) -> Rows:
    rows = []
    for place, line in enumerate(listing.text(file).splitlines(), 1):
        try:
            values = list(map(float, line.split()))
        except ValueError:
            with located(f"{file}, line {place}", "a class and then numbers"):
                values = (
                    [] if line.lstrip().startswith("#") else [number(own.replace(",", ".")) for own in _fields(line)]
                )
        rows += [(place, values)] if values else []
    return rows


def _keypoint_values(lists: ClassLists, file: str) -> int | None:
    """How many values follow each box, by the kpt_shape of the nearest description above `file`."""
    above = (own for own in lists.descriptions if file.startswith(f"{folder_of(own)}/".lstrip("/")))
    described = sorted(above, key=lambda own: -own.count("/")) or list(lists.descriptions)
    for own in (own for own in described if "kpt_shape" in lists.descriptions[own]):
        with located(f"{own}, kpt_shape", "two numbers, such as [17, 3]"):
            lists.listing.used.add(own)
            return prod(map(int, lists.descriptions[own]["kpt_shape"][:2]))
    return None


def _has_keypoints(values: list[float]) -> bool:
    """Whether what would be a polygon reads as well as a box with points inside it."""
    if len(values) < 7:
        return False
    (x, y, width, height), rest = values[1:5], values[5:]
    step = 3 if len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2} else 2
    points = (point for point in zip(rest[::step], rest[1::step], strict=False) if any(point))
    within = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) <= 0.51
    return within and all(abs(a - x) <= 0.55 * width and abs(b - y) <= 0.55 * height for a, b in points)


def _box(values: list[float], names: dict[int, str], keypoints: int | None) -> Box:
    label, *numbers = values
    if label not in names:
        raise ValueError(f"class {label:g} is not one of the set's classes")
    if keypoints is not None and len(numbers) - 4 not in (0, keypoints, keypoints + 1):
        raise ValueError(f"by kpt_shape, it needs a class, a box and {keypoints} more numbers")
    if keypoints is not None or len(numbers) in (4, 5):  # a fifth is a detector's confidence
        x, y, width, height = numbers[:4]
        box = Box(names[int(label)], [x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    elif len(numbers) >= 6 and len(numbers) % 2 == 0:
        box = polygon(names[int(label)], numbers)
    else:
        raise ValueError("it needs a class, and then x, y, width and height or a polygon's points")
    if not all(-2 <= value <= 2 for value in (*box.corners, *numbers[:4])):
        raise ValueError("coordinates must be shares of the image's sides, from 0 to 1, and not pixels")
    return box


def _sheet(file: str, rows: Rows, names: dict[int, str], keypoints: int | None) -> Sheet:
    sheet = Sheet(file, alone=True, relative=True)
    for place, values in rows:
        try:
            sheet.boxes.append(_box(values, names, keypoints))
        except ValueError as error:
            sheet.problem = sheet.problem or f"{file}, line {place}: {error}. Mend or remove that line."
    return sheet


def _sheets(listing: Listing, lists: ClassLists, files: list[str]) -> list[Sheet]:
    """Of label files that share their lists of classes."""
    parsed, broken = {}, []
    for file in files:
        try:
            parsed[file] = _rows(listing, file)
        except UserError as error:
            broken.append(Sheet(file, alone=True, relative=True, problem=str(error)))
    lines = [values for rows in parsed.values() for _, values in rows]
    names = lists.names_for(files[0], {int(values[0]) for values in lines if values[0] >= 0 and values[0] % 1 == 0})
    keypoints = _keypoint_values(lists, files[0])
    guessing = keypoints is None and listing.options.format != "yolo" and not listing.options.literal
    if guessing and len({len(values) for values in lines}) == 1 and all(map(_has_keypoints, lines)):
        raise UserError(
            f"The lines of {next(file for file in parsed if parsed[file])} and its like could be polygons, or boxes "
            "with keypoints. For keypoints, give their kpt_shape in data.yaml. For polygons, give data.format=yolo."
        )
    return [_sheet(file, rows, names, keypoints) for file, rows in parsed.items()] + broken


def read(listing: Listing, files: list[str], stems: Container[str]) -> list[Sheet]:
    """Text files are labels if they are named after photos, whose `stems` are given, and their folder has any rows."""
    by_folder, lists = defaultdict(list), ClassLists(listing)
    for file in (file for file in files if name_of(file).endswith(".txt")):
        stem = stem_of(file[:-4])
        if stem in stems or (
            listing.layout.of(file).role == "label" and not is_class_list(file) and not split_word(stem)
        ):
            by_folder[folder_of(file)].append(file)
    by_lists, blank = defaultdict[tuple[str, ...], list[str]](list), []
    for own in by_folder.values():
        if any(ROW.search(listing.glimpse(file)) for file in own):
            by_lists[lists.lists_for(own[0])] += own
        else:
            blank += [file for file in own if not listing.glimpse(file).strip()]
    sheets = [sheet for own in by_lists.values() for sheet in _sheets(listing, lists, own)]
    return sheets + [Sheet(file, alone=True, relative=True) for file in blank if sheets]
