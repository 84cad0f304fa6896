"""The single-shot detector (Liu et al. 2016).

Each object is matched to the default boxes that overlap it. With N matches in the batch:

    L = (Σ_matched smooth_L1(offsets) + Σ_matched cross_entropy + Σ_hardest_negatives cross_entropy) / N

Three negatives count for each match, and `losses.multibox` has the details. Unlike the paper, an image without objects
mines eight negatives, and the optimiser is AdamW. Below size=paper it has a timm backbone, a top-down path, and default
boxes that are fitted to the data.
"""

from itertools import product
from math import prod
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms

from ganzoo.core import Config, Count, Draws, UserError, Width
from ganzoo.core.batch import OBJECT, Batch
from ganzoo.data.dataset import Dataset
from ganzoo.layers.tiles import centred, size_of, tile_starts
from ganzoo.losses.multibox import OVERLAP, multibox_loss, suppress
from ganzoo.models.builder import Builder
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.optimizers import Phase
from ganzoo.models.scaling import as_input, at_scale, white_of
from ganzoo.models.supervised import Supervised
from ganzoo.networks import ssd
from ganzoo.runtime.precision import no_autocast

EDGE = 0.02  # of a tile's side: a box that comes this near to its edge may be cut by it
MOST_MERGED, MOST_FOUND = 10_000, 1000  # of the boxes from all the tiles of a photo


class SSD(Supervised):
    needs = "boxes"

    class Settings(Supervised.Settings):
        neck: Width | None  # without one, it has the paper's VGG
        fitted_boxes: Count | None
        boxes: Literal["paper", "torchvision"]

    def build(self, builder: Builder) -> None:
        neck, settings = self.spec["neck"], self.spec["backbone"]
        side = round(prod(self.geometry.window) ** 0.5)
        pretrained = builder.facts["fresh"], settings["pretrained"], settings["weights"]
        features = (
            ssd.TopDown(builder.part("backbone"), neck) if neck else ssd.VggPyramid(self.geometry.side, *pretrained)
        )
        boxes: Config = {"sizes": self.spec.get("box_sizes"), "torchvision": self.spec.get("boxes") == "torchvision"}
        self.networks["network"] = ssd.SSD(features, resolution=side, classes=len(self.classes), **boxes)

    @classmethod
    def spec_for(cls, config: Config, data: Dataset, start: Checkpoint | None) -> Config:
        spec = super().spec_for(config, data, start) | {"box_sizes": None}
        if data.train.boxes and spec["fitted_boxes"]:
            boxes, pixels = np.concatenate(data.train.boxes), data.train.images.pixels
            if not (objects := boxes[:, 5] == OBJECT).any():
                raise UserError(f"The training images of {data.train.images.title} have no objects. Label some.")
            sides = boxes[:, 2:4] - boxes[:, :2]
            if crop := spec.get("crop"):
                photos = pixels.sizes[data.train.images.rows, ::-1].repeat(list(map(len, data.train.boxes)), 0)
                sides = np.minimum(sides * photos / crop, 1)
            spec["box_sizes"] = ssd.fitted_sizes(sides[objects], spec["fitted_boxes"])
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
        """Offsets, logits and default boxes, for images of its own shape in [-1, 1]."""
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
                scaled = self._as_torchvision(part) if self.imported else at_scale(self, part)
                padded, top, left = centred(scaled, self.geometry.window, white_of(scaled))
                margins, sides = torch.tensor([left, top] * 2), torch.tensor(size_of(scaled)[::-1] * 2)
                for rows in self._in_pixels(padded):
                    corners = ((rows[:, :4] - margins) / sides).clamp(0, 1) * whole
                    kept = (corners[:, 2:] > corners[:, :2]).all(1)
                    found.append({"boxes": corners[kept], "labels": rows[kept, 4].long(), "scores": rows[kept, 5]})
        return found

    def _in_pixels(self, images: Tensor) -> list[Tensor]:
        """Each image's detections (D, 6) on the CPU, best first, from tiles that overlap by half.

        An object that a tile's edge cuts is left to the tile that sees it whole, unless it is too large for that.
        """
        (height, width), tiles = self.geometry.window, list[list[Tensor]]()
        sides, whole = torch.tensor([width, height]), torch.tensor(size_of(images)[::-1])
        for top, left in product(*map(tile_starts, size_of(images), self.geometry.window)):
            tile, corner = (
                as_input(self, images[..., top : top + height, left : left + width]),
                torch.tensor([left, top]),
            )
            tiles.append([])
            for rows in (rows.cpu() for rows in suppress(*self(tile))):
                first, last = rows[:, :2], rows[:, 2:4]
                cut = ((first < EDGE) & (corner > 0)) | ((last > 1 - EDGE) & (corner + sides < whole))
                rows = rows[~(cut & (last - first < 0.5 - 2 * EDGE)).any(1)]
                rows[:, :4] = rows[:, :4] * sides.repeat(2) + corner.repeat(2)
                tiles[-1].append(rows)
        if len(tiles) == 1:
            return tiles[0]
        merged = [torch.cat(own) for own in zip(*tiles, strict=True)]
        merged = [rows[rows[:, 5].argsort(descending=True, stable=True)[:MOST_MERGED]] for rows in merged]
        return [rows[batched_nms(rows[:, :4], rows[:, 5], rows[:, 4].long(), OVERLAP)[:MOST_FOUND]] for rows in merged]
