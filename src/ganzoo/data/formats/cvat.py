"""CVAT's own XML, for images and for video."""

import re
from xml.etree.ElementTree import Element

import numpy as np

from ganzoo.data.decode import MAX_PIXELS
from ganzoo.data.formats.names import class_name, clean_path, split_word
from ganzoo.data.formats.sheet import Sheet, ellipse, flag, located, number, polygon, size_of, turned
from ganzoo.data.manifest import Box
from ganzoo.data.outlines import placed, rectangle, rle_corners

SIGNS = ("<annotations",)
NEEDS = "a label, and the numbers of its shape"


def recognises(root: Element) -> bool:
    return root.tag == "annotations" and any(root.find(tag) is not None for tag in ("image", "track"))


def _box(shape: Element, label: str, size: tuple[float, float] | None) -> Box:
    def values(*keys: str) -> list[float]:
        return [number(shape.attrib[key]) for key in keys]

    degrees = number(shape.get("rotation", 0))
    if shape.tag == "box":
        corners = values("xtl", "ytl", "xbr", "ybr")
        return polygon(label, turned(rectangle(*corners), degrees)) if degrees else Box(label, corners)
    if shape.tag == "ellipse":
        return polygon(label, turned(ellipse(*values("cx", "cy", "rx", "ry")), degrees))
    if shape.tag == "polygon":
        return polygon(label, list(map(number, re.split("[,;]", shape.attrib["points"].strip("; ")))))
    if shape.tag == "mask":  # run lengths by row, within its box
        left, top, width, height = map(int, values("left", "top", "width", "height"))
        counts = [int(count) for count in shape.attrib["rle"].split(",")]
        if not sum(counts) == width * height <= MAX_PIXELS:
            raise ValueError("its run lengths do not add up to its size")
        outline = placed(np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(height, width), left, top, size)
        return Box(label, rle_corners(outline), outline=outline)
    return Box(label, [0, 0, 0, 0])  # points and lines are dropped, with a note


def _images(root: Element, file: str) -> list[Sheet]:
    sheets = []
    for image in root.findall("image"):
        size, path = size_of(image.get("width"), image.get("height")), clean_path(image.get("name", ""))
        sheets.append(sheet := Sheet(file, path, size=size, split=split_word(image.get("subset", ""))))
        for place, shape in enumerate((shape for shape in image if shape.tag != "tag"), 1):
            with located(f"{file}, {path}, shape {place}", NEEDS):
                sheet.boxes.append(_box(shape, class_name(shape.get("label")), size))
    return sheets


def _frames(root: Element, file: str) -> list[Sheet]:
    size = size_of(root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height"))
    sheets: dict[int, Sheet] = {}
    for track in root.findall("track"):
        for shape in track:
            with located(f"{file}, track {track.get('id')}, frame {shape.get('frame')}", NEEDS):
                frame = int(shape.attrib["frame"])
                sheet = sheets.setdefault(frame, Sheet(file, f"frame_{frame:06d}", size=size))
                sheet.boxes += [] if flag(shape.get("outside")) else [_box(shape, class_name(track.get("label")), size)]
    return list(sheets.values())


def read(root: Element, file: str, outlines: bool) -> list[Sheet]:
    return _images(root, file) or _frames(root, file)
