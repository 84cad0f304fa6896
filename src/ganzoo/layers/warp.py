"""Per-image flips, whole-pixel shifts and colour changes of a batch, differentiable in the images."""

from math import gcd
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import VOID
from ganzoo.ops.constants import constant, identity, indices
from ganzoo.runtime.precision import no_autocast


def flip(images: Tensor, chosen: Tensor) -> Tensor:
    """Mirror the images for which `chosen` (B,) is true."""
    return torch.where(chosen[:, None, None, None], images.flip(3), images)


def random_crops(images: Tensor, side: int, places: Tensor) -> Tensor:
    """A square of each image, channels-last. Its `places` (B, 2) go from 0 at one edge to just under 1 at the other."""
    if images.shape[2:] == (side, side):
        return images
    rows, columns = (
        (own[:, None] * (length - side + 1)).long().clamp_max(length - side) + indices(images.device, side)
        for own, length in zip(places.unbind(1), images.shape[2:], strict=True)
    )
    each = indices(images.device, len(images))[:, None, None]
    return images.movedim(1, -1)[each, rows[:, :, None], columns[:, None]].movedim(-1, 1)


@constant
def _line_starts(batch: int, side: int, reach: int) -> Tensor:
    """(B, side): the pixel of a padded batch at which each row of each image starts."""
    whole = side + 2 * reach
    return (torch.arange(batch)[:, None] * whole + torch.arange(side) + reach) * whole + reach


def _cropped(padded: Tensor, offsets: Tensor, reach: int) -> Tensor:
    """The square of each image that lies `offsets` (B, 2) from the middle. Its rows are copied whole."""
    batch, channels, whole, _ = padded.shape
    side, (down, across) = whole - 2 * reach, offsets.split(1, 1)
    lines = padded.movedim(1, -1).flatten().unfold(0, side * channels, channels)  # one starts at every pixel
    starts = _line_starts(padded.device, batch, side, reach) + across.add(down, alpha=whole)
    return lines[starts].view(batch, side, side, channels).movedim(-1, 1)


class _Shift(torch.autograd.Function):
    """With zeros from outside, its gradient is the opposite shift."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, offsets: Tensor, reach: int) -> Tensor:
        ctx.offsets, ctx.reach = offsets, reach
        moved = _cropped(F.pad(images, [reach] * 4), offsets, reach)
        return moved.detach()  # a view could not be changed in place

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Shift.apply(gradient, -ctx.offsets, ctx.reach), None, None


def shift(images: Tensor, offsets: Tensor, reach: int) -> Tensor:
    """out[y, x] = in[y + dy, x + dx] for `offsets` (B, 2) of at most `reach`. What comes from outside is zero."""
    return _Shift.apply(images, offsets, reach)


def shift_mirrored(images: Tensor, offsets: Tensor, reach: int) -> Tensor:
    """The same, but what comes from outside is the mirror image."""
    padded = F.pad(images, [reach] * 4, "reflect")
    if not padded.requires_grad:
        return _cropped(padded, offsets, reach)
    # The gradient of `_cropped` would be as large as a row for every pixel.
    return shift(padded, offsets, reach)[..., reach:-reach, reach:-reach].contiguous(memory_format=torch.channels_last)


def shift_maps(maps: Tensor, offsets: Tensor, reach: int) -> Tensor:
    """The same for label maps (B, H, W). What comes from outside is void."""
    return VOID - shift(VOID - maps[:, None], offsets, reach)[:, 0]


def mix_colors(images: Tensor, mix: Tensor, offset: Tensor) -> Tensor:
    """Each pixel's colour times its image's `mix` (B, C, C), plus `offset` (B, 1, 1).

    A product with only three columns is slow, so several pixels go through at once.
    """
    batch, channels, height, width = images.shape
    together = identity(images.device, gcd(width, 8), images.dtype)
    blocks = (together[:, None, :, None] * mix[:, None, :, None]).flatten(3).flatten(1, 2)
    with no_autocast(images.device):
        cells = torch.bmm(images.movedim(1, -1).reshape(batch, -1, blocks.shape[1]), blocks) + offset
    return cells.view(batch, height, width, channels).movedim(-1, 1)


@constant
def _color_matrices(channels: int, dtype: torch.dtype) -> Tensor:
    """One leaves a colour as it is, and one gives twice its difference from grey."""
    same = torch.eye(channels, dtype=dtype)
    return torch.stack([same, 2 * (same - 1 / channels)])


def color_mix(amounts: Tensor, channels: int) -> Tensor:
    """(B, C, C): the part of `recolor` that does not depend on the images."""
    _, saturation, contrast = amounts.squeeze(-1).unbind(1)  # each (B, 1, 1)
    same, from_grey = _color_matrices(amounts.device, channels, amounts.dtype)
    return (1 + contrast) * (same + saturation * from_grey)


def recolor(images: Tensor, amounts: Tensor, mix: Tensor | None = None) -> Tensor:
    """Brightness, saturation and contrast, in that order. Together they are one affine map of each pixel's colour."""
    brightness, _, contrast = amounts.squeeze(-1).unbind(1)
    mix = color_mix(amounts.to(images.dtype), images.shape[1]) if mix is None else mix
    sums = images.movedim(1, -1).sum((1, 2, 3))[:, None, None]
    return mix_colors(images, mix, brightness - contrast / images[0].numel() * sums)
