"""Runs a network that was trained on squares over a picture of any shape, without distorting it."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import UserError

MOST_ASPECT = 50
BAND_VALUES = 2**21


def scaled_size(height: int, width: int, side: int, fit: str) -> tuple[int, int]:
    """The size at which a picture's things are as large as training showed them."""
    if fit == "stretch":
        return side, side
    if max(height, width) > MOST_ASPECT * min(height, width):
        raise UserError(f"A picture of {width}×{height} is over {MOST_ASPECT} times as long as it is wide. Cut it up.")
    scale = side / (min if fit == "crop" else max)(height, width)
    return max(1, round(height * scale)), max(1, round(width * scale))


def resized(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Bicubic, as the cache resizes."""
    return images if images.shape[2:] == size else F.interpolate(images, size, mode="bicubic", antialias=True)


def resized_in_bands(images: Tensor, size: tuple[int, int]) -> Iterator[tuple[slice, Tensor]]:
    """`resized` for floats, some rows at a time, so that a very large result is never held whole."""
    wide = resized(images, (images.shape[2], size[1]))
    weights = resized(torch.eye(images.shape[2])[None, None], (size[0], images.shape[2]))[0, 0]  # (H, h)
    step = max(BAND_VALUES // wide[:, :, 0].numel(), 1)
    for top in range(0, size[0], step):
        yield slice(top, top + step), weights[top : top + step] @ wide


def resized_maps(maps: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(maps[:, None], size, mode="nearest-exact")[:, 0]


def centred(x: Tensor, side: int, fill: float) -> tuple[Tensor, int, int]:
    """`x` padded to at least `side` each way, and its top and left margins."""
    rows, columns = (max(side - length, 0) for length in x.shape[-2:])
    top, left = round(rows / 2), round(columns / 2)
    return F.pad(x, (left, columns - left, top, rows - top), value=fill), top, left


def tiled(network: Callable[[Tensor], Tensor], x: Tensor, side: int, fill: float) -> Tensor:
    """For `x` (B, ..., H, W) of which at most one side exceeds `side`. Tiles overlap by half or more, and fade."""
    height, width = x.shape[-2:]
    x, top, left = centred(x, side, fill)
    dim = -2 if x.shape[-2] > side else -1
    length = x.shape[dim]
    if length == side:
        return network(x)[..., top : top + height, left : left + width]
    gaps = -(-2 * (length - side) // side)
    fade = torch.hann_window(side + 2, periodic=False, device=x.device)[1:-1].pow(2)[(slice(None), None)[:-dim]]
    total, weights = None, torch.zeros(length, *fade.shape[1:], device=x.device)
    for start in (round(gap * (length - side) / gaps) for gap in range(gaps + 1)):
        tile = network(x.narrow(dim, start, side))
        total = tile.new_zeros(*tile.shape[:2], *x.shape[-2:]) if total is None else total
        total.narrow(dim, start, side).add_(tile * fade)
        weights[start : start + side] += fade
    assert total is not None
    return (total / weights)[..., top : top + height, left : left + width]
