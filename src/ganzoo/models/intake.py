"""Makes what an ordinary image DataLoader yields into the batch that a model expects."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.batch import Batch
from ganzoo.errors import UserError


def _first(mapping: Mapping[str, Any], *keys: str) -> Any:
    return next((mapping[key] for key in keys if key in mapping), None)


class Intake:
    """Takes images, (images, labels, …) or a dict of them; uint8, or float in [0, 1], [-1, 1] or [0, 255].

    A float range is told from the values, and is remembered once it is certain, so that one bright batch of a
    [-1, 1] loader is not read as [0, 1].
    """

    def __init__(self, resolution: int, channels: int, classes: int) -> None:
        self.resolution, self.channels, self.classes = resolution, channels, classes
        self.low, self.high = 0.0, 1.0

    def __call__(self, raw: Any) -> Batch:
        images, labels = raw, None
        if isinstance(raw, Mapping):
            images, labels = _first(raw, "image", "images", "img", "pixel_values"), _first(raw, "label", "labels")
        elif isinstance(raw, Sequence):
            images, labels = raw[0], raw[1] if len(raw) > 1 else None
        if not self.classes:
            return Batch(self.images(images))
        if not isinstance(labels, Tensor) or labels.min() < 0 or labels.max() >= self.classes:
            raise UserError(f"This model needs batches of (images, labels), with labels from 0 to {self.classes - 1}.")
        return Batch(self.images(images), labels.long())

    def images(self, images: Any) -> Tensor:
        if not isinstance(images, Tensor) or images.ndim != 4 or images.shape[1] not in (1, 3):
            found = tuple(images.shape) if isinstance(images, Tensor) else type(images).__name__
            raise UserError(f"Images must be a tensor of shape (B, 1 or 3, H, W), not {found}.")
        return self._fitted(self._signed(images)).contiguous(memory_format=torch.channels_last)

    def _signed(self, images: Tensor) -> Tensor:
        if not images.is_floating_point():
            return images / 127.5 - 1
        lowest, highest = (float(value) for value in images.aminmax())
        if lowest < -0.1 and self.high == 1:
            self.low = -1.0
        elif highest > 8 and self.low == 0:
            self.high = 255.0
        if lowest < self.low - 0.25 * self.high or highest > 1.25 * self.high:
            warnings.warn(
                f"Pixels beyond [{self.low:g}, {self.high:g}] are clipped. Take Normalize out of the transforms.",
                stacklevel=2,
            )
        return ((images.float() - self.low) * (2 / (self.high - self.low)) - 1).clamp_(-1, 1)

    def _fitted(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        side = min(height, width)
        images = images.narrow(2, (height - side) // 2, side).narrow(3, (width - side) // 2, side)
        if side != self.resolution:
            images = F.interpolate(images, self.resolution, mode="bilinear", antialias=True)
        if images.shape[1] > self.channels:
            return (images * images.new_tensor([0.299, 0.587, 0.114])[:, None, None]).sum(1, keepdim=True)
        return images.expand(-1, self.channels, -1, -1)
