"""Training crops round objects, each at a scale at which its object fits, as in SNIPER (Singh et al. 2018).

Classes are drawn evenly, so a rare one is seen as often as a common one.
"""

from collections.abc import Callable, Sequence
from math import exp
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ganzoo.core import VOID
from ganzoo.core.batch import IGNORED, OBJECT, PADDING
from ganzoo.data.dataset import Split
from ganzoo.layers.pyramid import BORDER, GREY, scale_for

STRETCH = 1.12  # the most by which each axis strays from a crop's scale
ROOM = 4  # pixels between an object and the edge of its crop
LEAST_SEEN, LEAST_SIDE = 0.6, 4  # an object is ignored if a crop shows less of its area, or if it has fewer pixels
NUMBERS = 12  # random ones that a crop takes


class CropRule(NamedTuple):
    """A model's choice of crops."""

    share: float = 0.6  # of crops that are round an object; the others lie anywhere
    side: Callable[..., np.ndarray] = np.max  # which of an object's two sides must fit
    classes: list[int] | None = None  # of the boxes that crops are taken round; by default all
    least_scale: float = 0  # an object that would have to be shrunk further is learnt in parts


def objects_of(split: Split) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each object's row, its class, and its corners (N, 4) in the pixels of the cache."""
    assert split.boxes is not None
    rows, boxes = np.repeat(np.arange(len(split)), list(map(len, split.boxes))), np.concatenate(split.boxes)
    rows, boxes = (own[boxes[:, 5] == OBJECT] for own in (rows, boxes))
    sides = split.images.pixels.sizes[split.images.rows[rows], ::-1]
    return rows, boxes[:, 4].astype(int), boxes[:, :4] * np.tile(sides, 2)


def _cut(image: np.ndarray, box: np.ndarray, size: np.ndarray, resample: Image.Resampling) -> np.ndarray:
    """Reads little more of `image` (H, W, C) than the `box`."""
    left, top = np.maximum(box[:2] - 2, 0).astype(int)
    right, bottom = (box[2:] + 3).astype(int)
    part = image[top:bottom, left:right]
    own = Image.fromarray(part[..., 0] if part.shape[2] == 1 else part)
    within = np.minimum(box - [left, top] * 2, own.size * 2)
    return np.atleast_3d(own.resize(tuple(size.tolist()), resample, tuple(within.tolist())))


def _exposure(gain: float, gamma: float) -> np.ndarray:
    """A table of bytes, for two numbers from -1 to 1."""
    return (255 * (np.arange(256) / 255 * exp(gain)).clip(max=1) ** exp(0.6 * gamma)).round().astype(np.uint8)


class ObjectCrops:
    """Of one split, whose images have boxes and may have maps. With `flip` they are mirrored along both axes."""

    def __init__(
        self,
        split: Split,
        side: int,
        rule: CropRule,
        zoom: Sequence[float] = (1, 1),
        flip: bool = False,
        color: float = 0,
    ) -> None:
        self.split, self.side, self.rule = split, side, rule
        self.zoom, self.flips, self.exposure = zoom, (0, 1) * flip, 1.25 * color
        self.rows, classes, self.corners = objects_of(split)
        self.members = [np.flatnonzero(classes == own) for own in np.unique(classes) if own in (rule.classes or [own])]

    def _window(self, numbers: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
        """A row, the size to which its image is brought, and the crop's corner at that size."""
        box, row, focused = np.zeros(4), int(numbers[11] * len(self.split)), False
        if self.members:  # a crop that lies anywhere takes an object's scale too
            members = self.members[int(numbers[0] * len(self.members))]
            box, focused = self.corners[chosen := members[int(numbers[1] * len(members))]], numbers[2] < self.rule.share
            row = int(self.rows[chosen]) if focused else row
        scale = (
            scale_for(self.rule.side(box[2:] - box[:2]), self.side, self.rule.least_scale)
            * self.zoom[0]
            * (self.zoom[1] / self.zoom[0]) ** numbers[3]
        )
        whole = self.split.images.pixels.sizes[self.split.images.rows[row], ::-1]
        size = np.maximum((whole * scale * STRETCH ** ((2 * numbers[4] - 1) * np.array([1, -1]))).round(), 1)
        if focused:
            first, last = box[2:] * size / whole - self.side + ROOM, box[:2] * size / whole - ROOM
            corner = first + (last - first) * numbers[5:7]
        else:
            corner = numbers[5:7] * size - self.side / 2
        spare = size - self.side
        corner = corner.clip(np.minimum(-BORDER, spare), np.maximum(spare + BORDER, 0))
        return row, size.astype(int), corner.round().astype(int)

    def row_of(self, numbers: np.ndarray) -> int:
        """The photo from which `crop` cuts."""
        return self._window(numbers)[0]

    def _boxes(self, row: int, size: np.ndarray, corner: np.ndarray) -> np.ndarray:
        assert self.split.boxes is not None
        boxes = self.split.boxes[row].copy()
        whole = (boxes[:, :4] * np.tile(size, 2) - np.tile(corner, 2)) / self.side
        boxes[:, :4] = whole.clip(0, 1)
        before, after = (own[:, 2:4] - own[:, :2] for own in (whole, boxes))
        slight = (after.prod(1) < LEAST_SEEN * before.prod(1)) | (before.max(1) * self.side < LEAST_SIDE)
        boxes[slight, 5] = IGNORED
        return boxes[(after > 0).all(1) & (boxes[:, 5] != PADDING)]

    def crop(self, numbers: np.ndarray) -> dict[str, Tensor]:
        """From `NUMBERS` in [0, 1): uint8 `images` (S, S, C), and `maps` (S, S) or else `boxes` (M, 6)."""
        split, side = self.split, self.side
        row, size, corner = self._window(numbers)
        first, last = np.maximum(corner, 0), np.minimum(corner + side, size)
        shown = np.s_[first[1] - corner[1] : last[1] - corner[1], first[0] - corner[0] : last[0] - corner[0]]
        (photo,) = split.images.pixels.each(split.images.rows[[row]])
        box = np.concatenate([first, last]) * np.tile(photo.shape[1::-1] / size, 2)
        image, flips = (
            np.full((side, side, photo.shape[2]), GREY, np.uint8),
            [a for a in self.flips if numbers[7 + a] < 0.5],
        )
        table = _exposure(*self.exposure * (2 * numbers[9:11] - 1))
        image[shown] = table[_cut(photo, box, last - first, Image.Resampling.BILINEAR)]
        found = {"images": image}
        if split.maps:
            (labels,) = split.maps.pixels.each(split.maps.rows[[row]])
            labels = _cut(labels, box, last - first, Image.Resampling.NEAREST)[..., 0]
            found["maps"] = np.full((side, side), VOID, np.uint8)
            found["maps"][shown] = labels if split.relabel is None else split.relabel[labels]
        found = {name: np.flip(own, tuple(1 - axis for axis in flips)).copy() for name, own in found.items()}
        if not split.maps:
            found["boxes"] = boxes = self._boxes(row, size, corner)
            for axis in flips:
                boxes[:, [axis, axis + 2]] = 1 - boxes[:, [axis + 2, axis]]
        return {name: torch.from_numpy(own) for name, own in found.items()}
