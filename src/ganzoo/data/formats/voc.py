"""Pascal VOC's XML, and the XML of the first LabelMe, which differs from it only in having polygons."""

from xml.etree.ElementTree import Element

from ganzoo.data.formats.names import class_name, clean_path
from ganzoo.data.formats.sheet import Sheet, flag, located, number, polygon, size_of
from ganzoo.data.manifest import Box

SIGNS = ("<annotation", "<bndbox")


def recognises(root: Element) -> bool:
    return root.tag == "annotation"


def _box(found: Element) -> Box:
    label, difficult = class_name(found.findtext("name")), flag(found.findtext("difficult"))
    if (corners := found.find("bndbox")) is None:
        points = [number(point.findtext(axis)) for point in found.findall("polygon/pt") for axis in "xy"]
        return polygon(label, points, difficult)
    return Box(label, [number(corners.findtext(key)) for key in ("xmin", "ymin", "xmax", "ymax")], difficult)


def read(root: Element, file: str, outlines: bool) -> list[Sheet]:
    size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    size = size or size_of(root.findtext("imagesize/ncols"), root.findtext("imagesize/nrows"))
    sheet = Sheet(file, clean_path(root.findtext("filename", "")), size=size, alone=True)
    for place, found in enumerate(root.findall("object") + root.findall("objects/object"), 1):
        with located(f"{file}, object {place}", "a name, and a bndbox of four numbers"):
            sheet.boxes += [] if flag(found.findtext("deleted")) else [_box(found)]
    return [sheet]
