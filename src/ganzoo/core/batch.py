"""The batch that data hands to models, and the two pixel formats: uint8, and float in [-1, 1]."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

OBJECT, PADDING, IGNORED = 1, 0, -1  # the kinds of box; crowds and difficult objects are ignored


class Batch(NamedTuple):
    """A batch has `images`, and those of the other fields that its model needs.

    A box is x1, y1, x2, y2 as shares of the image's sides, then its class and its kind.
    """

    images: Tensor  # (B, C, H, W)
    labels: Tensor | None = None  # (B,) the index of each image's class
    maps: Tensor | None = None  # (B, H, W) uint8 label maps
    boxes: Tensor | None = None  # (B, M, 6)
    images_b: Tensor | None = None  # as many unrelated images of a second domain
    ids: Tensor | None = None  # (B,) each image's place in the training set, or -1
    patches: Tensor | None = None  # (B, C, S, S) at the full resolution, if an upsampler is to learn from them

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch(change(self.images), *(None if field is None else change(field) for field in self[1:]))

    def rows(self, start: int, stop: int) -> "Batch":
        return self.map(lambda field: field[start:stop])

    def to(self, device: torch.device) -> "Batch":
        """The host does not wait for the copy to a GPU, and so not for the step before it either."""
        return self.map(partial(Tensor.to, device=device, non_blocking=torch.device(device).type == "cuda"))


def padded(boxes: Sequence[Tensor]) -> Tensor:
    """Each image's boxes (M, 6) as one (B, most, 6), with room for one at least."""
    return pad_sequence([*boxes, boxes[0].new_zeros(1, 6) if boxes else torch.zeros(1, 6)], batch_first=True)[:-1]


def to_signed(images: Tensor) -> Tensor:
    """uint8 to float in [-1, 1], channels-last."""
    return images.to(torch.float32, memory_format=torch.channels_last).div_(127.5).sub_(1)


def to_bytes(images: Tensor) -> Tensor:
    """Float in [-1, 1] to uint8, rounded and clamped."""
    return ((images.float() + 1) * 127.5).round_().clamp_(0, 255).to(torch.uint8)
