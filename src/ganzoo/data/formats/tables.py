"""Boxes in a table, a row for each: TensorFlow's CSV and RetinaNet's, and Keras's lines. Roboflow exports all three."""

import re

from ganzoo.core import UserError
from ganzoo.data.formats.class_lists import ClassLists
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.names import class_name, clean_path, name_of, split_in_column, split_in_name
from ganzoo.data.formats.sheet import Sheet, flag, located, number, size_of
from ganzoo.data.manifest import Box

FILE_TITLES = ("file_name", "filename", "file", "image", "image_path", "image_name", "image_id", "path", "id")
LABEL_TITLES = ("label", "class", "class_name", "labels", "category")
CORNER_TITLES = [
    (f"{axis}{end}", f"{axis}_{end}", f"{axis}{n}") for end, n in (("min", 1), ("max", 2)) for axis in "xy"
]
UNTITLED = ("file", "xmin", "ymin", "xmax", "ymax", "class")
UNTITLED_ROW = re.compile(r"\s*[^,;\n]+\.\w{3,4}\"?([,;\t]\"?[-\d.]*\"?){4}[,;\t][^,;\t\n]*(\n|\r|$)")


def cell(row: dict[str, str], titles: tuple[str, ...]) -> str:
    return next((row[title] for title in titles if title in row), "")


def _rows(listing: Listing, file: str) -> list[tuple[int, dict[str, str]]]:
    head = listing.glimpse(file)
    titled = any(title in head[:2000].casefold() for title in CORNER_TITLES[0])
    if titled and (rows := listing.records(file, FILE_TITLES, *CORNER_TITLES)):
        return rows
    if UNTITLED_ROW.match(head) and "annot" in name_of(file):
        return [(place, dict(zip(UNTITLED, cells, strict=False))) for place, cells in listing.table(file)]
    return []


def _csv(listing: Listing, file: str) -> list[Sheet]:
    sheets: dict[str, Sheet] = {}
    for place, row in _rows(listing, file):
        with located(f"{file}, row {place}", "a file name, a class, and four numbers"):
            path, corners = clean_path(cell(row, FILE_TITLES)), [cell(row, titles) for titles in CORNER_TITLES]
            split = split_in_column(row.get("split")) or split_in_name(file)
            sheet = sheets.setdefault(path, Sheet(file, path, [], size_of(row.get("width"), row.get("height")), split))
            if any(corners):  # a row without any is a photo with no objects
                label = class_name(cell(row, LABEL_TITLES)) if row.keys() & set(LABEL_TITLES) else "object"
                sheet.boxes.append(Box(label, list(map(number, corners)), flag(row.get("difficult"))))
    return list(sheets.values())


def _keras(listing: Listing, file: str, lists: ClassLists) -> list[Sheet]:
    """Each line is a path, and then x1,y1,x2,y2,class for each box."""
    found = []
    for place, line in enumerate(listing.text(file).splitlines(), 1):
        if parts := re.fullmatch(r"\s*(.+?\.\w{3,4})((?:\s+[-\d.,]+)*)\s*", line):
            with located(f"{file}, line {place}", "x1,y1,x2,y2,class for each box"):
                rows = [box.split(",") for box in parts[2].split()]
                found.append((parts[1], [(int(n), list(map(number, (a, b, c, d)))) for a, b, c, d, n in rows]))
        elif line.strip():
            raise UserError(f"{file}, line {place} is malformed. It needs a path, and x1,y1,x2,y2,class for each box.")
    names = lists.names_for(file, {label for _, boxes in found for label, _ in boxes})
    with located(file, "classes that its list names"):
        return [Sheet(file, clean_path(path), [Box(names[n], own) for n, own in boxes]) for path, boxes in found]


def read(listing: Listing, files: list[str]) -> list[Sheet]:
    lists = ClassLists(listing)
    sheets = [sheet for file in files if name_of(file) == "_annotations.txt" for sheet in _keras(listing, file, lists)]
    return sheets + [
        sheet for file in files if name_of(file).endswith((".csv", ".tsv")) for sheet in _csv(listing, file)
    ]
