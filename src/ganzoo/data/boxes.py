"""Photos with boxes, from whichever of Pascal VOC, COCO and YOLO a folder holds."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch
from PIL import Image

from ganzoo.batch import IGNORED, OBJECT, PADDING, VOID
from ganzoo.console import listed
from ganzoo.data import annotations
from ganzoo.data.annotations import Sheet
from ganzoo.data.cache import read_all, remembered
from ganzoo.data.folder import FolderSource
from ganzoo.data.labelled import Labelled, split_in
from ganzoo.data.legend import Legend
from ganzoo.data.masks import MASK_FOLDERS, pictures_in, stem_key, unpaired_notes
from ganzoo.data.provenance import Identity
from ganzoo.errors import UserError
from ganzoo.layers.windows import clipped, filled


def _key(path: str) -> list[str]:
    path = path.casefold()
    return stem_key(path.removesuffix(".xml").removesuffix(".txt")).split("/")


class _Finder:
    """Finds the photo that a path means, though its folders may be another machine's and its suffix be wrong."""

    def __init__(self, photos: dict[int, str]) -> None:
        self.photos = photos
        self.by_stem: dict[str, list[int]] = defaultdict(list)
        for index, name in photos.items():
            self.by_stem[_key(name)[-1]].append(index)

    def find(self, path: str, split: str | None, source: str) -> int | None:
        *folders, stem = _key(path) or [""]

        def likeness(index: int) -> tuple[bool, int, bool]:
            name = self.photos[index]
            same_file = PurePosixPath(name).name.casefold() == PurePosixPath(path).name.casefold()
            return split_in(name) == (split or split_in(path)), len(set(folders) & set(_key(name)[:-1])), same_file

        wanted = split or split_in(path)
        own = [
            index
            for index in self.by_stem.get(stem, [])
            if not wanted or split_in(self.photos[index]) in (wanted, None)
        ]
        best = sorted(own, key=likeness)[-2:]
        if len(best) == 2 and likeness(best[0]) == likeness(best[1]):
            raise UserError(
                f"{source} could mean {self.photos[best[0]]} or {self.photos[best[1]]}. Rename one of them."
            )
        return best[-1] if best else None


def _upright_boxes(sheet: Sheet, frame: tuple[int, int, int]) -> np.ndarray:
    """Corners as shares of the upright photo's sides. Whatever the format, they are rounded to 0.01 of a pixel."""
    width, height, orientation = frame
    corners = np.array([box.corners for box in sheet.boxes], np.float64).reshape(-1, 4)
    if sheet.relative:
        corners *= [width, height] * 2
    elif orientation in (5, 6, 7, 8) and width != height and sheet.size == (height, width):
        corners = corners[:, [1, 0, 3, 2]]  # the tool showed the stored pixels, and not the turned photo
        if orientation in (6, 7):
            corners[:, [0, 2]] = width - corners[:, [2, 0]]
        if orientation in (7, 8):
            corners[:, [1, 3]] = height - corners[:, [3, 1]]
    return corners.round(2).clip(0, [width, height] * 2) / ([width, height] * 2)


def _sheets(files: FolderSource, finder: _Finder) -> tuple[dict[int, Sheet], list[str]]:
    """The annotations of each photo, in the first format that has any, and those that name no photo."""
    for read in (annotations.coco, annotations.voc, lambda files: annotations.yolo(files, set(finder.by_stem))):
        matched: dict[int, Sheet] = {}
        orphans = []
        for sheet in read(files):
            found = (finder.find(target, sheet.split, sheet.file) for target in sheet.targets)
            if (index := next((index for index in found if index is not None), None)) is None:
                orphans.append(sheet.targets[0])
            elif index not in matched or (sheet.split or "train") > (matched[index].split or ""):
                matched[index] = sheet  # a photo in two files is validation if either says so
            if index is not None and sheet.split == "test" and matched[index].split != "val":
                matched[index].split = "test"
        if matched:
            return matched, orphans
    raise UserError(
        f"{files.root} has {len(finder.photos):,} photos and no boxes for them. It needs Pascal VOC .xml files, "
        "a COCO .json or YOLO .txt files. For masks, use data=masks."
    )


def _listed_splits(files: FolderSource, finder: _Finder) -> dict[int, str]:
    lists, splits = annotations.split_lists(files, set(finder.by_stem)), {}
    for split in ("trainval", "train", "test", "val"):  # a photo in two lists stays out of training
        for line in lists.get(split, []):
            if (index := finder.find(line, None, f"{split}.txt")) is not None:
                splits[index] = split.removesuffix("val") or "val"
    return splits


def _index(files: FolderSource) -> dict[str, Any]:
    photos = {
        i: name
        for i, name in pictures_in(files)
        if not (MASK_FOLDERS - {"labels", "annotations"}) & set(_key(name)[:-1])
    }
    photos = {i: name for i, name in photos.items() if "segmentationobject" not in _key(name)}
    finder = _Finder(photos)
    sheets, orphans = _sheets(files, finder)
    listed_splits = _listed_splits(files, finder)
    if next(iter(sheets.values())).relative:  # in YOLO, a photo without a file has no objects
        folders = {PurePosixPath(photos[index]).parent for index in sheets}
        beside = (index for index, name in photos.items() if PurePosixPath(name).parent in folders)
        sheets = {index: Sheet(photos[index], []) for index in beside} | sheets
    order = sorted(sheets, key=lambda index: _key(photos[index])[::-1])
    labels = sorted({box.name for sheet in sheets.values() for box in sheet.boxes})
    places = {name: place for place, name in enumerate(labels)}
    found: dict[str, Any] = {"items": order, "labels": labels, "splits": [], "aspects": [], "boxes": []}
    dropped = []
    for index, item in zip(order, read_all(len(order), lambda place: files.frame(order[place])), strict=True):
        sheet, frame = sheets[index], item.value or (1, 1, 1)  # the cache names a broken photo
        rows = zip(_upright_boxes(sheet, frame).tolist(), sheet.boxes, strict=True)
        boxes = [
            [*c, places[box.name], IGNORED if box.ignored else OBJECT] for c, box in rows if c[2] > c[0] and c[3] > c[1]
        ]
        if len(boxes) < len(sheet.boxes) and item.value:
            dropped += [sheet.file if sheet.file == sheet.targets[0] else f"{sheet.file}: {photos[index]}"] * (
                len(sheet.boxes) - len(boxes)
            )
        found["boxes"].append(sorted(boxes))
        found["aspects"].append(frame[0] / frame[1])
        found["splits"].append(listed_splits.get(index) or sheet.split or split_in(photos[index]))
    notes = unpaired_notes((name for index, name in photos.items() if index not in sheets), orphans, "annotation")
    if dropped:
        notes.append(f"Dropped {len(dropped):,} empty or reversed boxes, in:{listed(dict.fromkeys(dropped), None)}")
    return found | {"notes": notes}


class BoxFolder(Labelled):
    """Classes are those that occur, in order of name, and photos are in order of stem, so formats do not differ."""

    has_boxes = True

    def __init__(self, files: FolderSource) -> None:
        found = remembered(f"boxes {files.version}", lambda: _index(files))
        if not any(found["boxes"]):
            raise UserError(f"The annotations in {files.root} hold no box that has an area.")
        self.photos = files.only(found["items"])
        self.title, self.names, self.version = files.title, self.photos.names, self.photos.version
        self.splits, self.notes, self.aspects = found["splits"], found["notes"], found["aspects"]
        self._boxes = [np.array(boxes, np.float32).reshape(-1, 6) for boxes in found["boxes"]]
        self.legend = Legend(["background", *found["labels"]], [*range(len(found["labels"]) + 1), VOID])

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return self.photos.read(index, resolution)

    def identity(self, index: int) -> Identity:
        return self.photos.identity(index)

    def read_map(self, index: int, resolution: int) -> Image.Image:
        if len(self.legend.names) >= VOID:
            raise UserError(
                f"Label maps hold at most {VOID - 1} labels, and {self.title} has {len(self.legend.names)}."
            )
        aspect = min(max(self.aspects[index], 1 / 16), 16)
        size = round(resolution * max(aspect, 1)), round(resolution * max(1 / aspect, 1))
        return Image.fromarray(filled(self._boxes[index], *size))

    def boxes(self, fit: str) -> dict[str, np.ndarray]:
        found = {}
        for name, boxes, aspect in zip(self.names, self._boxes, self.aspects, strict=True):
            if fit != "stretch":
                sides = np.array([aspect, 1] * 2, np.float32) / (max if fit == "pad" else min)(aspect, 1)
                moved = np.concatenate([(boxes[:, :4] - 0.5) * sides + 0.5, boxes[:, 4:]], 1)
                boxes = clipped(torch.from_numpy(moved)).numpy()
            found[name] = boxes[boxes[:, 5] != PADDING]
        return found

    def close(self) -> None:
        self.photos.close()
