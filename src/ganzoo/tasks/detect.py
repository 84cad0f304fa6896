"""Image to boxes."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from ganzoo.core import Config
from ganzoo.core.console import counted
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import readable
from ganzoo.data.folder import FolderSource
from ganzoo.data.legend import shown_color
from ganzoo.data.originals import Originals
from ganzoo.files.outputs import Outputs
from ganzoo.files.pictures import as_image, as_pixels, equal_sized, grid, png, with_boxes
from ganzoo.losses.multibox import decode
from ganzoo.metrics.detection import DetectionScores, MeanAveragePrecision
from ganzoo.metrics.labels import gathered
from ganzoo.models.ssd import SSD
from ganzoo.tasks.supervised import HeldOut, Scores, own_chunks, preview_pairs
from ganzoo.tasks.task import Evaluator, Graph, Task, targets_for

CONFIDENT = 0.4


def entries(found: dict[str, Tensor], names: list[str]) -> list[dict[str, Any]]:
    rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
    return [
        {"label": names[label], "score": round(score, 4), "box": [round(x, 2) for x in box]}
        for label, score, box in rows
    ]


class Detect(Task[SSD]):
    draws_images = False
    next_steps = (("Detect", "predict", "input=PHOTOS out=detected"),)
    predict_keys = ("confidence",)

    def _measure(self, split: Split, rows: np.ndarray, originals: Originals | None) -> Scores:
        assert split.boxes is not None
        images, boxes = split.whole().images, [split.boxes[row] for row in rows]
        photos: Iterator[Tensor]
        if originals is None:
            photos = map(images.take, own_chunks(rows, self.model.chunk if self.model.geometry.photo else 1))
        else:
            photos = (originals.photo(item)[None] for (item,) in own_chunks(images.items[rows], 1))
            boxes = [originals.boxes[item] for item in images.items[rows]]
        seen = gathered([(own, part.shape[:1:-1]) for part in photos for own in self.model.detect(part)])
        found, sizes = zip(*seen, strict=True)
        wanted = [Tensor(own * np.float32([*size, *size, 1, 1])) for own, size in zip(boxes, sizes, strict=True)]
        if originals is None:
            return MeanAveragePrecision(found, wanted, self.model.classes)
        return DetectionScores(found, wanted, self.model.classes, CONFIDENT)

    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator:
        return HeldOut(data, metrics, self._measure)

    def _drawn(self, image: Image.Image, found: list[dict[str, Any]], least: float) -> Image.Image:
        sure = (entry for entry in reversed(found) if entry["score"] >= least)
        colors = {name: shown_color(index) for index, name in enumerate(self.model.classes, 1)}
        return with_boxes(image, ((e["box"], colors[e["label"]], f"{e['label']} {e['score']:.2f}") for e in sure))

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        assert data.val is not None
        photos = [photo for photo, _ in preview_pairs(data.val, 12)]
        found = (entries(self.model.detect(photo[None])[0], self.model.classes) for photo in photos)
        drawn = (self._drawn(as_image(photo), own, CONFIDENT) for photo, own in zip(photos, found, strict=True))
        return {"samples": grid(equal_sized([as_pixels(image) for image in drawn]), 4)}

    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        targets, detections, count = targets_for(source, outputs, "detections.json"), [], 0
        least = CONFIDENT if config["confidence"] is None else config["confidence"]
        for index, photo in readable(source, lambda index: source.read(index, None), "Detecting"):
            found = entries(self.model.detect(as_pixels(photo)[None])[0], self.model.classes)
            outputs.write_png(targets[index], png(self._drawn(photo, found, least)), "prediction")
            detections += [json.dumps({"file": source.names[index], **entry}) for entry in found]
            count += 1
        outputs.write(outputs.path / "detections.json", "[\n" + ",\n".join(detections) + "\n]\n")
        return f"{counted(count, 'picture')} and detections.json"

    def graphs(self) -> dict[str, Graph]:
        def before_suppression(images: Tensor) -> tuple[Tensor, Tensor]:
            offsets, logits, defaults = self.model(images)
            return decode(offsets, defaults), logits.softmax(2)[..., 1:]

        return {"detector": Graph(before_suppression, {"images": self.example_images()}, ["boxes", "scores"])}
