"""Create ML's JSON, as Roboflow and LabelImg export it. A box is its centre and its sides."""

from typing import Any

from ganzoo.data.formats.names import class_name, clean_path, split_in_name
from ganzoo.data.formats.sheet import Sheet, located, number
from ganzoo.data.manifest import Box

SIGNS = ('"coordinates"',)


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and isinstance(first.get("image"), str) and "annotations" in first


def read(document: list[Any], file: str, outlines: bool) -> list[Sheet]:
    sheets = []
    for place, entry in enumerate(document, 1):
        with located(f"{file}, image {place}", "an image, and annotations that have a label and coordinates"):
            sheets.append(sheet := Sheet(file, clean_path(entry["image"]), split=split_in_name(file)))
            for found in entry["annotations"]:
                x, y, width, height = (number(found["coordinates"][key]) for key in ("x", "y", "width", "height"))
                corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
                sheet.boxes.append(Box(class_name(found["label"]), corners))
    return sheets
