"""The batch that data hands to models, and the two pixel formats: uint8, and float in [-1, 1]."""

from typing import NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    images: Tensor  # (B, C, H, W)
    labels: Tensor | None = None  # (B,) class indices

    def rows(self, start: int, stop: int) -> "Batch":
        return Batch(self.images[start:stop], None if self.labels is None else self.labels[start:stop])


def to_signed(images: Tensor) -> Tensor:
    """uint8 to float in [-1, 1], channels-last."""
    return images.to(torch.float32, memory_format=torch.channels_last).div_(127.5).sub_(1)


def to_bytes(images: Tensor) -> Tensor:
    """Float in [-1, 1] to uint8, rounded and clamped."""
    return ((images.float() + 1) * 127.5).round_().clamp_(0, 255).to(torch.uint8)
