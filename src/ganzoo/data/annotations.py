"""Reads Pascal VOC, COCO and YOLO files into one form. Pairing them with photos is `boxes`' job."""

import json
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from math import isfinite
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

import yaml

from ganzoo.data.folder import FolderSource, suffix_of
from ganzoo.data.labelled import split_in, split_word
from ganzoo.errors import UserError

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")


class Box(NamedTuple):
    corners: tuple[float, float, float, float]
    name: str
    ignored: bool = False


@dataclass
class Sheet:
    """One image's annotations."""

    file: str  # that they were read from
    targets: list[str]  # paths that may lead to the image, the likeliest first
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None  # that the annotation claims
    relative: bool = False  # whether corners are shares of the sides, and not pixels
    split: str | None = None


def text_of(files: FolderSource, index: int) -> str:
    try:
        return files.content(index).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{files.names[index]} is not UTF-8 text. Save it as UTF-8.") from None


def _class_name(value: object) -> str:
    """One spelling, whichever system or editor typed its accents and spaces."""
    if value is None or not (name := " ".join(unicodedata.normalize("NFC", str(value)).split())):
        raise ValueError("a class has no name")
    return name


def _number(value: Any) -> float:
    number = float(value.replace(",", ".") if isinstance(value, str) else value)
    if not isfinite(number):
        raise ValueError(value)
    return number


def _with_suffix(files: FolderSource, *suffixes: str) -> list[tuple[int, str]]:
    return [(index, name) for index, name in enumerate(files.names) if suffix_of(name) in suffixes]


def voc(files: FolderSource) -> list[Sheet]:
    sheets = []
    for index, name in _with_suffix(files, ".xml"):
        try:
            root = ElementTree.fromstring(files.content(index).lstrip() or "<annotation/>")
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise UserError(f"{name} is not valid XML: {error}. Mend or remove it.") from None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].casefold()
        if root.tag != "annotation":
            continue
        sheet = Sheet(name, [name, str(PurePosixPath(name).parent / root.findtext("filename", "").strip())])
        sides = [root.findtext(f"size/{side}", "").strip() for side in ("width", "height")]
        sheet.size = (float(sides[0]), float(sides[1])) if all(map(str.isdecimal, sides)) else None
        for number, found in enumerate(root.findall("object"), 1):
            try:
                x1, y1, x2, y2 = (_number(found.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax"))
                label = _class_name(found.findtext("name"))
            except (TypeError, ValueError):
                raise UserError(f"{name}, object {number}: it needs a name, and a bndbox of four numbers.") from None
            difficult = found.findtext("difficult", "").strip().casefold() in ("1", "true")
            sheet.boxes.append(Box((x1, y1, x2, y2), label, difficult))
        sheets.append(sheet)
    return sheets


def coco(files: FolderSource) -> list[Sheet]:
    sheets = []
    for index, name in _with_suffix(files, ".json"):
        content = files.content(index)
        if PurePosixPath(name).name.startswith(("captions_", "person_keypoints_", "panoptic_", "stuff_")):
            continue  # COCO's own download has these beside its boxes
        try:
            document = json.loads(content)
        except ValueError as error:
            raise UserError(f"{name} is not valid JSON: {error}. Mend or remove it.") from None
        if isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys():
            sheets += _coco_sheets(document, name)
    return sheets


def _coco_sheets(document: dict[str, Any], name: str) -> list[Sheet]:
    words = PurePosixPath(name).stem.replace("-", "_").replace(".", "_").split("_")
    split, folder, place = next(filter(None, map(split_word, words)), split_in(name)), PurePosixPath(name).parent, ""
    try:
        place, by_id = "categories", {}
        labels = {str(entry["id"]): _class_name(entry["name"]) for entry in document["categories"]}
        for number, entry in enumerate(document["images"], 1):
            place, path = f"image {number}", str(entry["file_name"]).replace("\\", "/")
            by_id[str(entry["id"])] = sheet = Sheet(name, [str(folder / path)], split=split)
            sheet.size = (float(entry.get("width") or 0), float(entry.get("height") or 0))
        for number, entry in enumerate(document["annotations"], 1):
            place = f"annotation {number}"
            x, y, width, height = map(_number, entry["bbox"])
            ignored = any(str(entry.get(key)).casefold() in ("1", "true") for key in ("iscrowd", "ignore"))
            box = Box((x, y, x + width, y + height), labels[str(entry["category_id"])], ignored)
            by_id[str(entry["image_id"])].boxes.append(box)
    except KeyError as error:
        raise UserError(f"{name}, {place}: {error} is missing, or is an id that the file does not declare.") from None
    except (TypeError, ValueError, AttributeError):
        raise UserError(f"{name}, {place}: it is malformed. A class has a name, and a bbox four numbers.") from None
    return list(by_id.values())


def _yolo_names(files: FolderSource) -> dict[int, str] | None:
    for index, name in sorted(_with_suffix(files, ".yaml", ".yml"), key=lambda item: item[1].count("/")):
        try:
            document = yaml.load(text_of(files, index), yaml.BaseLoader)  # a class may be called no, or 01
            names = document.get("names") if isinstance(document, dict) else None
            if isinstance(names, list | dict):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): _class_name(label) for number, label in pairs}
        except (yaml.YAMLError, ValueError) as error:
            raise UserError(f"{name} cannot be read: {' '.join(str(error).split())}") from None
    for index, name in enumerate(files.names):
        if PurePosixPath(name).name.casefold() in NAME_FILES or suffix_of(name) == ".names":
            return dict(enumerate(_class_name(line) for line in text_of(files, index).splitlines() if line.strip()))
    return None


def _yolo_box(fields: list[str], names: dict[int, str] | None) -> Box:
    label, *numbers = map(_number, fields)
    if label < 0 or label % 1 or (names is not None and int(label) not in names):
        raise ValueError(f"class {fields[0]} is not one of the set's classes")
    if len(numbers) in (4, 5):  # a fifth is a detector's confidence
        x, y, width, height = numbers[:4]
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(numbers) >= 6 and len(numbers) % 2 == 0:  # a polygon
        corners = min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
    else:
        raise ValueError("it needs a class, and then x, y, width and height or a polygon's points")
    if max(corners) > 2:
        raise ValueError("coordinates must be shares of the image's sides, from 0 to 1, and not pixels")
    return Box(corners, str(int(label)) if names is None else names[int(label)])


def yolo(files: FolderSource, stems: set[str]) -> list[Sheet]:
    """A text file counts as labels if it is named after an image, whose `stems` are given, or lies in labels/."""
    sheets, found = [], []
    for index, name in _with_suffix(files, ".txt"):
        path = PurePosixPath(name.casefold())
        if path.stem in stems or ("labels" in path.parts and path.name not in NAME_FILES and not split_word(path.stem)):
            found.append((index, name))
    names = _yolo_names(files) if found else None
    for index, name in found:
        sheets.append(sheet := Sheet(name, [name], relative=True))
        for number, line in enumerate(text_of(files, index).splitlines(), 1):
            try:
                sheet.boxes += [_yolo_box(line.split(), names)] if line.strip() else []
            except ValueError as error:
                raise UserError(f"{name}, line {number}: {error}. Mend or remove that line.") from None
    return sheets


def split_lists(files: FolderSource, stems: set[str]) -> dict[str, list[str]]:
    """The lines of files such as ImageSets/Main/val.txt, by split. `trainval` is what is left for training."""
    lists: dict[str, list[str]] = defaultdict(list)
    for index, name in _with_suffix(files, ".txt"):
        path = PurePosixPath(name.casefold())
        split = "trainval" if path.stem == "trainval" else split_word(path.stem)
        if split and path.stem not in stems and path.parent.name not in ("segmentation", "layout", "action"):
            lists[split] += [
                line.strip().replace("\\", "/") for line in text_of(files, index).splitlines() if line.strip()
            ]
    return lists


def coco_text(names: list[str], images: list[tuple[str, int, int, list[list[float]]]], description: str) -> str:
    """A COCO file. Each image is its path, width, height and boxes, which are as in a `Batch`."""
    annotations: list[dict[str, Any]] = []
    for number, (_, width, height, boxes) in enumerate(images, 1):
        for x1, y1, x2, y2, label, kind in boxes:
            bbox = [round(value, 2) for value in (x1 * width, y1 * height, (x2 - x1) * width, (y2 - y1) * height)]
            if kind and min(bbox[2:]) > 0:
                ids = {"id": len(annotations) + 1, "image_id": number, "category_id": int(label) + 1}
                annotations.append(ids | {"bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": int(kind < 0)})
    document = {
        "info": {"description": description},
        "images": [
            {"id": n, "file_name": path, "width": w, "height": h} for n, (path, w, h, _) in enumerate(images, 1)
        ],
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
    }
    return json.dumps(document)
