"""LabelMe's JSON, a file for each photo. AnyLabeling writes it too."""

from base64 import b64decode
from io import BytesIO
from math import dist
from typing import Any

import numpy as np

from ganzoo.data.decode import open_image
from ganzoo.data.formats.names import class_name, clean_path
from ganzoo.data.formats.sheet import Sheet, bounds, ellipse, flag, located, number, polygon, size_of
from ganzoo.data.manifest import Box
from ganzoo.data.outlines import placed, rectangle, rle_corners

SIGNS = ('"shapes"',)
WITHOUT_AREA = ("point", "points", "line", "linestrip")


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document and bool({"imagePath", "imageData"} & document.keys())


def _box(shape: dict[str, Any], size: tuple[float, float] | None) -> Box:
    label, kind = class_name(shape["label"]), (shape.get("shape_type") or "polygon").strip().casefold()
    points = [number(value) for x, y in shape["points"] for value in (x, y)]
    ignored = label == "__ignore__" or flag(shape.get("difficult"))
    if kind in WITHOUT_AREA:
        return Box(label, [0, 0, 0, 0])  # it is dropped, with a note
    if kind == "mask":
        patch = np.asarray(open_image(BytesIO(b64decode(shape["mask"]))).convert("L"))
        left, top = map(int, bounds(points)[:2])
        outline = placed(patch, left, top, size)
        return Box(label, rle_corners(outline), ignored, outline)
    if kind == "rectangle":  # its corners are in the order of drawing
        points = rectangle(*bounds(points))
    elif kind == "circle":
        points = ellipse(points[0], points[1], *[dist(points[:2], points[2:])] * 2)
    elif kind not in ("polygon", "rotation", "oriented_rectangle"):
        raise ValueError(f"the shape_type {kind} is not known")
    return polygon(label, points, ignored)


def read(document: dict[str, Any], file: str, outlines: bool) -> list[Sheet]:
    """Polygons with one label and one group_id are the parts of one object."""
    size, objects = size_of(document.get("imageWidth"), document.get("imageHeight")), dict[object, Box]()
    with located(f"{file}, shapes", "a list"):
        for place, shape in enumerate(document["shapes"], 1):
            with located(f"{file}, shape {place}", "a label, and points of two numbers each"):
                box, group = _box(shape, size), shape.get("group_id")
                key = (box.label, group) if group is not None and isinstance(box.outline, list) else place
                if first := objects.get(key):
                    box = box._replace(corners=bounds(first.corners + box.corners), outline=first.outline + box.outline)
                objects[key] = box
    boxes = [box for box in objects.values() if box.label != "_background_"]
    return [Sheet(file, clean_path(document.get("imagePath") or ""), boxes, size, alone=True)]
