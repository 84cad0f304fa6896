"""The files of a new labelled set: with masks as the training set has them, or as COCO or YOLO."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Literal, NamedTuple

import numpy as np
import yaml
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from ganzoo.core.batch import OBJECT
from ganzoo.data.formats.coco import coco_text
from ganzoo.data.formats.mask_labels import LEGEND_FILE
from ganzoo.data.legend import Legend
from ganzoo.data.regions import boxes_round
from ganzoo.files.paths import BOXES_FILE, YOLO_FILE
from ganzoo.files.pictures import as_image, png

YOLO_NOTE = "# Every picture here is generated. Point val at real photos before you trust a score.\n"


class Picture(NamedTuple):
    pixels: Tensor  # uint8 (C, H, W)
    labels: np.ndarray  # (H, W)
    boxes: np.ndarray | None  # (M, 6), as in a `Batch`; by default those round the regions of `labels`
    chunks: PngInfo  # its provenance


class SetWriter(NamedTuple):
    legend: Legend
    format: Literal["masks", "coco", "yolo"] | None  # by default masks
    from_boxes: bool  # whether its maps are only filled boxes, so that masks come with the boxes too
    description: str

    def _lists(self) -> list[str]:
        with_masks = [LEGEND_FILE, *[BOXES_FILE] * self.from_boxes]
        return {"masks": with_masks, "coco": [BOXES_FILE], "yolo": [YOLO_FILE]}[self.format or "masks"]

    def _names_of(self, index: int) -> list[str]:
        labels = {"masks": [f"masks/{index:06d}.png"], "coco": [], "yolo": [f"labels/{index:06d}.txt"]}
        return [f"images/{index:06d}.png", *labels[self.format or "masks"]]

    def names(self, count: int) -> list[str]:
        """The relative paths that `files` will give."""
        return [name for index in range(count) for name in self._names_of(index)] + self._lists()

    def files(self, pictures: Iterable[Picture]) -> Iterator[tuple[str, bytes]]:
        legend, lists, listing = self.legend, self._lists(), []
        for index, (pixels, labels, boxes, chunks) in enumerate(pictures):
            names = self._names_of(index)
            yield names[0], png(as_image(pixels), chunks)
            if self.format in (None, "masks"):
                yield names[1], png(legend.write(labels))
            if lists != [LEGEND_FILE]:
                rows = (boxes_round(labels, legend) if boxes is None else boxes).tolist()
                listing.append((names[0], labels.shape[1], labels.shape[0], rows))
                if self.format == "yolo":
                    yield names[1], _yolo_text(rows).encode()
        classes = [legend.names[label] for label in legend.objects]
        texts = {
            LEGEND_FILE: lambda: json.dumps({"ganzoo": asdict(legend)}),
            BOXES_FILE: lambda: coco_text(classes, listing, self.description),
            YOLO_FILE: lambda: YOLO_NOTE + yaml.safe_dump({"train": "images", "val": "images", "names": classes}),
        }
        yield from ((name, texts[name]().encode()) for name in lists)


def _yolo_text(boxes: list[list[float]]) -> str:
    """YOLO has no way to say that a box is ignored, so such boxes are left out."""
    return "".join(
        f"{int(label)} {(x1 + x2) / 2:.6f} {(y1 + y2) / 2:.6f} {x2 - x1:.6f} {y2 - y1:.6f}\n"
        for x1, y1, x2, y2, label, kind in boxes
        if kind == OBJECT
    )
