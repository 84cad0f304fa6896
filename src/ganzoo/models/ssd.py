"""The single-shot detector (Liu et al. 2016).

Each object is matched to the default boxes that overlap it. With N matches in the batch:

    L = (Σ_matched smooth_L1(offsets) + Σ_matched cross_entropy + Σ_hardest_negatives cross_entropy) / N

Three negatives count for each match, and `losses.multibox` has the details. Unlike the paper, an image without objects
mines eight negatives, and the optimiser is AdamW. Below size=paper it has a timm backbone, a top-down path, and default
boxes that are fitted to the data.

With a pyramid it is trained as SNIPER is (Singh et al. 2018), and each level reports the objects that fit a crop there.
Its loss is then that of `losses.quality_focal`.
"""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms

from ganzoo.core import Config, Count, Draws, UserError, Width, stream
from ganzoo.core.batch import OBJECT, Batch
from ganzoo.data.crops import objects_of
from ganzoo.data.dataset import Dataset, Split
from ganzoo.layers.pyramid import MULTIPLE, scale_for, tiles_of
from ganzoo.layers.tiles import centred, size_of, tile_starts
from ganzoo.losses.multibox import OVERLAP, multibox_loss, suppress
from ganzoo.losses.quality_focal import quality_focal_loss
from ganzoo.models.builder import Builder
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.optimizers import Phase
from ganzoo.models.scaling import as_input, at_scale, white_of
from ganzoo.models.supervised import Supervised
from ganzoo.networks import ssd
from ganzoo.networks.backbones import Backbone
from ganzoo.runtime.precision import no_autocast

EDGE = 0.02  # of a tile's side: a box that comes this near to its edge may be cut by it
MOST_MERGED, MOST_FOUND = 10_000, 1000  # of the boxes from all the tiles of a photo
SMALLEST_AT_LEVEL = 0.25  # of a crop's side: a smaller object is left to the finer levels of a pyramid
FINE_BELOW = 6  # pixels across: a pyramid that has a smaller default box gets a map of stride 4
OBJECTS_PER_CLASS = 200  # to which a pyramid's default boxes are fitted


def _sides_in_crops(split: Split, crop: int) -> np.ndarray:
    """Widths and heights (N, 2), as shares of a crop, with as many of each class."""
    (_, classes, corners), chance = objects_of(split), stream(0, 0, "default boxes")
    chosen = [chance.choice(np.flatnonzero(classes == own), OBJECTS_PER_CLASS) for own in np.unique(classes)]
    sides = (corners[:, 2:] - corners[:, :2])[np.concatenate(chosen)]
    return sides * scale_for(sides.max(1, keepdims=True), crop) / crop * np.exp(chance.uniform(-0.3, 0.3, sides.shape))


def _merged(rows: Tensor) -> Tensor:
    """Detections (D, 6) from several tiles, best first and without those that a better one suppresses."""
    rows = rows[rows[:, 5].argsort(descending=True, stable=True)[:MOST_MERGED]]
    return rows[batched_nms(rows[:, :4], rows[:, 5], rows[:, 4].long(), OVERLAP)[:MOST_FOUND]]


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
        features: Backbone
        if not neck:
            features = ssd.VggPyramid(self.geometry.side, *pretrained)
        elif not self.spec.get("pyramid"):
            features = ssd.TopDown(builder.part("backbone"), neck)
        else:  # a small crop has no use for the coarsest map, nor for so wide a neck
            fine = np.prod(self.spec.get("box_sizes") or [[1, 1]], 1).min() * side**2 < FINE_BELOW**2
            backbone = builder.part(
                "backbone", settings | {"stride": min(settings["stride"], 16 if side <= 128 else 32)}
            )
            features = ssd.TopDown(backbone, max(2 * neck // 3, 1), 4 if fine else 8)
        boxes: Config = {"sizes": self.spec.get("box_sizes"), "torchvision": self.spec.get("boxes") == "torchvision"}
        boxes |= {"background": 5.0} if self.spec.get("pyramid") else {}
        self.networks["network"] = ssd.SSD(features, resolution=side, classes=len(self.classes), **boxes)

    @classmethod
    def spec_for(cls, config: Config, data: Dataset, start: Checkpoint | None) -> Config:
        spec = super().spec_for(config, data, start) | {"box_sizes": None}
        if data.train.boxes and spec["fitted_boxes"]:
            boxes, pixels = np.concatenate(data.train.boxes), data.train.images.pixels
            if not (objects := boxes[:, 5] == OBJECT).any():
                raise UserError(f"The training images of {data.train.images.title} have no objects. Label some.")
            sides = boxes[:, 2:4] - boxes[:, :2]
            if spec.get("pyramid"):
                sides, objects = _sides_in_crops(data.train, config["data"]["crop"]), np.s_[:]
            elif crop := spec.get("crop"):
                photos = pixels.sizes[data.train.images.rows, ::-1].repeat(list(map(len, data.train.boxes)), 0)
                sides = np.minimum(sides * photos / crop, 1)
            spec["box_sizes"] = ssd.fitted_sizes(sides[objects], spec["fitted_boxes"])
        theirs = {} if start is None else start["ganzoo"]["spec"]
        if theirs.get("classes") == data.names and theirs.get("pyramid") == spec.get("pyramid"):
            spec["box_sizes"] = theirs.get("box_sizes")  # so that its heads still fit
        return spec

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        assert batch.boxes is not None
        with self.kernel_cache.active():
            offsets, logits, defaults = self.networks["network"](batch.images)
        with no_autocast(logits.device):
            loss = quality_focal_loss if self.spec.get("pyramid") else multibox_loss
            return loss(offsets, logits, defaults, batch.boxes)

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
            for rows in self._in_shares(images):
                corners = rows[:, :4].clamp(0, 1) * whole
                kept = (corners[:, 2:] > corners[:, :2]).all(1)
                found.append({"boxes": corners[kept], "labels": rows[kept, 4].long(), "scores": rows[kept, 5]})
        return found

    def _in_shares(self, images: Tensor) -> Iterator[Tensor]:
        if self.spec.get("pyramid"):
            yield from map(self._in_pyramid, images.split(1))
            return
        for part in images.split(self.chunk):
            scaled = self._as_torchvision(part) if self.imported else at_scale(self, part)
            padded, top, left = centred(scaled, self.geometry.window, white_of(scaled))
            margins, sides = torch.tensor([left, top] * 2), torch.tensor(size_of(scaled)[::-1] * 2)
            for rows in self._in_pixels(padded):
                yield torch.cat([(rows[:, :4] - margins) / sides, rows[:, 4:]], 1)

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
        return [_merged(torch.cat(own)) for own in zip(*tiles, strict=True)]

    def _in_pyramid(self, image: Tensor) -> Tensor:
        """The detections (D, 6) of one image (1, C, H, W), as shares of its sides."""
        self.prepare_for_inference()
        network, crop, found = self.average["network"], self.geometry.side, []
        assert isinstance(network, ssd.SSD)
        # A level that is finer than any at which a class was learnt would report pieces of its objects.
        learnt = torch.tensor(self.levels).cumsum(0) > 0
        for level, scaled in enumerate(self.pyramid_of(image)):
            for tile in tiles_of(scaled, crop // 2, min(max(network.backbone.strides), MULTIPLE)):
                (rows,) = (own.cpu() for own in suppress(*network.at_any_size(as_input(self, tile.images), crop)))
                sides, corner = torch.tensor(size_of(tile.images)[::-1] * 2), torch.tensor([tile.left, tile.top] * 2)
                whole = torch.tensor(size_of(scaled)[::-1] * 2)
                first, last = (rows[:, :4] * sides + corner).clamp_min(0).minimum(whole).split(2, 1)
                (x, y), longer = ((first + last) / 2).unbind(1), (last - first).amax(1) / crop
                own = (
                    (tile.columns.start <= x) & (x < tile.columns.stop) & (tile.rows.start <= y) & (y < tile.rows.stop)
                )
                own &= (longer >= SMALLEST_AT_LEVEL * (level > 0)) & ((longer <= 1) | (level == len(self.levels) - 1))
                own &= learnt[level, rows[:, 4].long()]
                found.append(torch.cat([first / whole[:2], last / whole[:2], rows[:, 4:]], 1)[own])
        return _merged(torch.cat(found))
