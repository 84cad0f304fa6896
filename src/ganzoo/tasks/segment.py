"""Image to label map."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganzoo.core import Config
from ganzoo.core.console import counted
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import readable
from ganzoo.data.folder import FolderSource
from ganzoo.data.legend import Legend
from ganzoo.data.originals import Originals
from ganzoo.files.outputs import Outputs
from ganzoo.files.pictures import as_pixels, equal_sized, png, side_by_side
from ganzoo.metrics.labels import SegmentationScores
from ganzoo.models.unet import UNet
from ganzoo.tasks.supervised import HeldOut, Scores, own_chunks, preview_pairs
from ganzoo.tasks.task import Evaluator, Graph, Task, targets_for


class Segment(Task[UNet]):
    draws_images = False
    next_steps = (("Make masks", "predict", "input=PHOTOS out=masks"),)

    def __init__(self, model: UNet) -> None:
        super().__init__(model)
        self.legend = Legend(**model.spec["legend"])

    def _measure(self, split: Split, rows: np.ndarray, originals: Originals | None) -> Scores:
        scores = SegmentationScores(self.model.classes, self.legend.background)
        pairs: Iterator[tuple[Tensor, Tensor]]
        if originals is None:
            pairs = map(split.whole().pairs, own_chunks(rows, self.model.chunk if self.model.geometry.photo else 1))
        else:
            each = (originals.pair(item) for (item,) in own_chunks(split.images.items[rows], 1))
            pairs = ((photo[None], labels[None]) for photo, labels in each)
        for images, maps in pairs:
            scores.update(self.model.segment(images), maps)
        return scores.measured()

    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator:
        return HeldOut(data, metrics, self._measure)

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        """Photo, true map, predicted map."""
        assert data.val is not None
        columns: tuple[list[Tensor], ...] = [], [], []
        for photo, labels in preview_pairs(data.val, 18):
            maps = self.legend.shown(torch.stack([labels, self.model.segment(photo[None])[0]]))
            for column, picture in zip(columns, (photo, *maps), strict=True):
                column.append(picture)
        return {"samples": side_by_side(*map(equal_sized, columns), groups=3)}

    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        targets, count = targets_for(source, outputs), 0
        for index, photo in readable(source, lambda index: as_pixels(source.read(index, None)), "Segmenting"):
            outputs.write_png(
                targets[index], png(self.legend.write(self.model.segment(photo[None])[0].numpy())), "mask"
            )
            count += 1
        return counted(count, "mask")

    def graphs(self) -> dict[str, Graph]:
        return {"segmenter": Graph(self.model, {"images": self.example_images()}, ["logits"])}
