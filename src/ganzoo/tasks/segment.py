"""Image to label map."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from ganzoo.core import Config, fixed_subset
from ganzoo.core.console import counted
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import readable
from ganzoo.data.folder import FolderSource
from ganzoo.data.legend import Legend
from ganzoo.files.outputs import Outputs
from ganzoo.files.pictures import as_pixels, png, side_by_side
from ganzoo.metrics.labels import Overlap
from ganzoo.models.unet import UNet
from ganzoo.tasks.supervised import HeldOut, own_chunks
from ganzoo.tasks.task import Evaluator, Graph, Task, targets_for


class Segment(Task[UNet]):
    draws_images = False
    next_steps = (("Make masks", "predict", "input=PHOTOS out=masks"),)

    def __init__(self, model: UNet) -> None:
        super().__init__(model)
        self.legend = Legend(**model.spec["legend"])

    def _measure(self, split: Split, rows: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
        overlap = Overlap(self.model.classes)
        for images, maps in map(
            split.whole().pairs, own_chunks(rows, self.model.chunk if self.model.geometry.photo else 1)
        ):
            overlap.update(self.model.segment(images), maps)
        return overlap.measured()

    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator:
        return HeldOut(data, metrics, self._measure)

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        """Photo, true map, predicted map."""
        assert data.val is not None
        images, maps = data.val.pairs(fixed_subset(len(data.val), 18))
        found = self.model.segment(images)
        return {"samples": side_by_side(images, self.legend.shown(maps), self.legend.shown(found), groups=3)}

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
