"""What a set says of its masks' labels: in labelmap.txt or a table of classes, or by being Cityscapes."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from ganzoo.core import UserError
from ganzoo.data.formats.class_lists import is_class_list, listed_names
from ganzoo.data.formats.legends import legend_from
from ganzoo.data.formats.listing import GENERATED, Listing
from ganzoo.data.formats.names import class_name, name_of, stem_of
from ganzoo.data.formats.pairing import CITYSCAPES
from ganzoo.data.formats.sheet import located, number
from ganzoo.data.formats.survey import Values
from ganzoo.data.legend import Legend
from ganzoo.files.parsing import load_json

LEGEND_FILE = "labels.json"  # which `sample` writes beside its pairs
TABLES = ("_classes.csv", "class_dict.csv", "labels_class_dict.csv", "classes.csv")
VOID_NAMES = ("void", "ignore", "ignored", "__ignore__")
Entries = list[tuple[str, int | None, int | None]]  # each label's name, value and packed colour


def _cityscapes(kind: str, found: Values) -> Entries:
    """The labels that occur. Those that its benchmark does not score are void."""
    from torchvision.datasets import Cityscapes

    entries = ((own, own.id if kind == "labelids" else own.train_id) for own in Cityscapes.classes)
    values = {value: "void" if own.ignore_in_eval else own.name for own, value in entries}
    return [(name, value, None) for value, name in sorted(values.items()) if value in (found.values or ())]


def _color(*channels: Any) -> int:
    return int.from_bytes(bytes(int(number(channel)) for channel in channels))


def _labelmap(listing: Listing, file: str) -> Entries:
    """CVAT's lines of name:r,g,b:parts:actions. A label's value is its place."""
    entries: Entries = []
    for place, line in enumerate(listing.text(file).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            with located(f"{file}, line {place}", "a name, a colon and r,g,b"):
                name, color = line.strip(' "').split(":")[:2]
                red, green, blue = color.split(",")
                entries.append((class_name(name), len(entries), _color(red, green, blue)))
    return entries


def _table(listing: Listing, file: str) -> Entries:
    """Roboflow's pixel values, or a colour for each name."""
    entries: Entries = []
    for place, row in listing.records(file, ("class", "name", "class_names"), ("pixel_value", "r")):
        with located(f"{file}, row {place}", "a name, and a pixel value or r, g and b"):
            name = class_name(row.get("class") or row.get("name") or row.get("class_names"))
            if "r" in row:
                entries.append((name, len(entries), _color(row["r"], row["g"], row["b"])))
            else:
                entries.append((name, _color(row["pixel_value"]), None))
    return entries


def _names(listing: Listing, file: str, found: Values) -> Entries:
    """A plain list counts only if it fits the masks, with or without a line for the background."""
    values = [value for value in found.values or [] if value != 255 or found.values == [0, 255]]
    names = [name for name in listed_names(listing, file, ()).values() if name != "__ignore__"]
    has_background = bool(names) and names[0].strip("_").casefold() == "background"
    if values and len(names) == len(values) - 1 and not has_background:
        names, has_background = ["background", *names], True
    if len(names) == len(values) and not (has_background and max(values) < len(names)):
        return [(name, value, None) for name, value in zip(names, values, strict=True)]
    fits = values and has_background and max(values) < len(names)
    return [(name, value, None) for value, name in enumerate(["background", *names[1:]])] if fits else []


def _entries(listing: Listing, file: str, found: Values) -> Entries:
    if name_of(file) in TABLES:
        return _table(listing, file)
    colored = re.search(r":\s*\d+\s*,\s*\d+", listing.glimpse(file))
    return _labelmap(listing, file) if colored else _names(listing, file, found)


def _legend(entries: Entries, found: Values) -> Legend:
    """By colour if the masks are in colour, or if their greys are the listed colours."""
    colors = {color for _, _, color in entries}
    by_color = None not in colors and (found.values is None or set(found.codes) <= colors)
    codes = defaultdict(list)
    for name, value, color in entries:
        codes[name].append(color if by_color else value)
    void = [code for name in list(codes) if name.casefold() in VOID_NAMES for code in codes.pop(name)]
    return legend_from(codes, void, by_color)  # type: ignore[arg-type]


def described_labels(listing: Listing, masks: list[str], found: Values) -> Legend | None:
    """`found` is what the `masks` hold."""
    if GENERATED not in listing.left_out.values():  # or the file is that of samples which lie among the photos
        with suppress(ValueError, LookupError, TypeError):  # another program's file of that name is passed over
            legend = Legend(**load_json(listing.content(LEGEND_FILE))["ganzoo"])
            listing.used.add(LEGEND_FILE)
            return legend
    if listing.options.literal:
        return None
    if (kind := CITYSCAPES.search(stem_of(masks[0]))) and kind[2].startswith("label"):
        return _legend(_cityscapes(kind[2], found), found)
    files = [own for own in listing.with_suffix(".txt", ".csv") if is_class_list(own) or name_of(own) in TABLES]
    described = {file: own for file in listing.preferred(files) if (own := _entries(listing, file, found))}
    if not described:
        return None
    first, *others = described
    if other := next(
        (file for file in others if [e[:2] for e in described[file]] != [e[:2] for e in described[first]]), None
    ):
        raise UserError(
            f"{first} and {other} name the masks' labels differently. Choose with data.annotations={first}."
        )
    listing.used.update(described)
    return _legend(described[first], found)
