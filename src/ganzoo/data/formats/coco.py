"""COCO's JSON, with boxes, polygons or run-length encoding. Roboflow, CVAT and Label Studio export it too."""

import json
from typing import Any

from ganzoo.data.formats.names import class_name, clean_path, split_in_name
from ganzoo.data.formats.sheet import Sheet, bounds, flag, located, number, size_of
from ganzoo.data.manifest import Box
from ganzoo.data.outlines import checked_rle, rle_corners

SIGNS = ('"file_name"', '"image_id"', '"categories"')
BESIDE_INSTANCES = ("captions_", "person_keypoints_", "panoptic_", "stuff_")  # in COCO's own download


def recognises(document: Any) -> bool:
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return False
    first = document["annotations"][0] if isinstance(document["annotations"], list) and document["annotations"] else {}
    if not isinstance(first, dict) or {"caption", "segments_info"} & first.keys():
        return False
    return "categories" in document or "category_id" in first


def _id(value: Any) -> str:
    """7, 7.0 and "7" are one id."""
    return str(value).strip().removesuffix(".0")


def _outline(segmentation: Any) -> Any:
    if isinstance(segmentation, dict):
        return checked_rle(segmentation)
    parts = [segmentation] if segmentation and not isinstance(segmentation[0], list) else segmentation or []
    if any(len(part) % 2 for part in parts):
        raise ValueError("a point of its polygon lacks its y")
    return [list(map(number, part)) for part in parts if len(part) >= 6] or None


def _box(entry: dict[str, Any], label: str, outlines: bool) -> Box:
    bbox = list(map(number, entry.get("bbox") or []))
    outline = _outline(entry.get("segmentation")) if outlines or not any(bbox) else None
    if outline and not any(bbox):
        corners = rle_corners(outline) if isinstance(outline, dict) else bounds([v for part in outline for v in part])
    else:
        x, y, width, height = bbox
        corners = [x, y, x + width, y + height]
    return Box(label, corners, flag(entry.get("iscrowd")) or flag(entry.get("ignore")), outline)


def read(document: dict[str, Any], file: str, outlines: bool) -> list[Sheet]:
    labels: dict[str, str] = {}
    sheets: dict[str, Sheet] = {}
    with located(f"{file}, categories", "an id of its own and a name for each"):
        for entry in document["categories"]:
            if labels.setdefault(_id(entry["id"]), name := class_name(entry["name"])) != name:
                raise ValueError(f"two have the id {entry['id']}")
    split = split_in_name(file)
    with located(f"{file}, images", "a list"):
        for place, entry in enumerate(document["images"], 1):
            with located(f"{file}, image {place}", "an id of its own and a file_name"):
                path = clean_path(entry.get("file_name") or entry.get("coco_url") or entry["file_name"])
                sheet = Sheet(file, path, size=size_of(entry.get("width"), entry.get("height")), split=split)
                if sheets.setdefault(_id(entry["id"]), sheet).image != path:
                    raise ValueError(f"another has the id {entry['id']}")
    needs = "an image_id and a category_id that the file declares, and a bbox of four numbers or a segmentation"
    with located(f"{file}, annotations", "a list"):
        for place, entry in enumerate(document["annotations"], 1):
            with located(f"{file}, annotation {place}", needs):
                sheets[_id(entry["image_id"])].boxes.append(_box(entry, labels[_id(entry["category_id"])], outlines))
    return list(sheets.values())


def coco_text(names: list[str], images: list[tuple[str, int, int, list[list[float]]]], description: str) -> str:
    """A COCO file. Each image is its path, width, height and boxes, which are as in a `Batch`."""
    annotations: list[dict[str, Any]] = []
    for place, (_, width, height, boxes) in enumerate(images, 1):
        for x1, y1, x2, y2, label, kind in boxes:
            bbox = [round(value, 2) for value in (x1 * width, y1 * height, (x2 - x1) * width, (y2 - y1) * height)]
            if kind and min(bbox[2:]) > 0:
                ids = {"id": len(annotations) + 1, "image_id": place, "category_id": int(label) + 1}
                annotations.append(ids | {"bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": int(kind < 0)})
    document = {
        "info": {"description": description},
        "images": [
            {"id": n, "file_name": path, "width": w, "height": h} for n, (path, w, h, _) in enumerate(images, 1)
        ],
        "annotations": annotations,
        "categories": [{"id": place, "name": name} for place, name in enumerate(names, 1)],
    }
    return json.dumps(document)
