"""The single-shot detector (Liu et al. 2016).

Each object is matched to the default boxes that overlap it. With N matches in the batch:

    L = (Σ_matched smooth_L1(offsets) + Σ_matched cross_entropy + Σ_hardest_negatives cross_entropy) / N

Three negatives count for each match, and `losses.multibox` has the details. Unlike the paper, an image without objects
mines eight negatives, and the optimiser is AdamW. Below size=paper it has a timm backbone, a top-down path, and default
boxes that are fitted to the data.
"""

from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Config, Count, Draws, UserError, Width
from ganzoo.core.batch import OBJECT, Batch
from ganzoo.data.dataset import Dataset
from ganzoo.layers.tiles import centred
from ganzoo.losses.multibox import multibox_loss, suppress
from ganzoo.models.builder import Builder
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.optimizers import Phase
from ganzoo.models.supervised import Supervised
from ganzoo.networks import ssd
from ganzoo.runtime.precision import no_autocast


class SSD(Supervised):
    needs = "boxes"

    class Settings(Supervised.Settings):
        neck: Width | None  # without one, it has the paper's VGG
        fitted_boxes: Count | None
        boxes: Literal["paper", "torchvision"]

    def build(self, builder: Builder) -> None:
        neck, settings = self.spec["neck"], self.spec["backbone"]
        pretrained = builder.facts["fresh"], settings["pretrained"], settings["weights"]
        features = ssd.TopDown(builder.part("backbone"), neck) if neck else ssd.VggPyramid(self.resolution, *pretrained)
        boxes: Config = {"sizes": self.spec.get("box_sizes"), "torchvision": self.spec.get("boxes") == "torchvision"}
        self.networks["network"] = ssd.SSD(features, resolution=self.resolution, classes=len(self.classes), **boxes)

    @classmethod
    def spec_for(cls, config: Config, data: Dataset, start: Checkpoint | None) -> Config:
        spec = super().spec_for(config, data, start) | {"box_sizes": None}
        if data.train.boxes and spec["fitted_boxes"]:
            boxes = np.concatenate(data.train.boxes)
            if not len(boxes := boxes[boxes[:, 5] == OBJECT]):
                raise UserError(f"The training images of {data.train.images.title} have no objects. Label some.")
            spec["box_sizes"] = ssd.fitted_sizes(boxes[:, 2:4] - boxes[:, :2], spec["fitted_boxes"])
        if start is not None and start["ganzoo"]["spec"]["classes"] == data.names:
            spec["box_sizes"] = start["ganzoo"]["spec"].get("box_sizes")  # so that its heads still fit
        return spec

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        assert batch.boxes is not None
        with self.kernel_cache.active():
            offsets, logits, defaults = self.networks["network"](batch.images)
        with no_autocast(logits.device):
            return multibox_loss(offsets, logits, defaults, batch.boxes)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Offsets, logits and default boxes, for square images in [-1, 1]."""
        self.prepare_for_inference()
        return self.average["network"](images)

    def _as_torchvision(self, images: Tensor) -> Tensor:
        """Its weights were trained on pictures that were resized without antialiasing."""
        return F.interpolate(self.adapter.signed(images.to(self.device)), self.resolution, mode="bilinear")

    def detect(self, images: Tensor) -> list[dict[str, Tensor]]:
        """For each of images (N, C, H, W) of any size: `boxes` (x1, y1, x2, y2 in pixels), `labels` and `scores`."""
        found, whole = [], torch.tensor([images.shape[-1], images.shape[-2]] * 2)
        with self.exact_inference():
            for part in images.split(self.chunk):
                scaled = self._as_torchvision(part) if self.imported else self.scaled(part)
                square, top, left = centred(scaled, self.resolution, fill=1.0)
                margins, sides = torch.tensor([left, top] * 2), torch.tensor([scaled.shape[3], scaled.shape[2]] * 2)
                for rows in (rows.cpu() for rows in suppress(*self(square))):
                    corners = ((rows[:, :4] * self.resolution - margins) / sides).clamp(0, 1) * whole
                    kept = (corners[:, 2:] > corners[:, :2]).all(1)
                    found.append({"boxes": corners[kept], "labels": rows[kept, 4].long(), "scores": rows[kept, 5]})
        return found
