"""Runs a network that was trained on squares over a picture of any shape and size, in tiles."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core.geometry import Shape

BAND_VALUES = 2**21
PIXELS_AT_ONCE = 2**16  # small tiles go through a network together

Bands = Iterator[tuple[slice, Tensor]]
"""Pictures from top to bottom, some rows at a time, so that a very large one is never held whole in floats."""


def size_of(x: Tensor) -> Shape:
    return x.shape[-2], x.shape[-1]


def resized(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Bicubic, as the cache resizes."""
    return images if images.shape[2:] == size else F.interpolate(images, size, mode="bicubic", antialias=True)


def resized_in_bands(images: Tensor, size: Shape) -> Bands:
    """`resized` for floats."""
    wide = resized(images, (images.shape[2], size[1]))
    weights = resized(torch.eye(images.shape[2])[None, None], (size[0], images.shape[2]))[0, 0]  # (H, h)
    step = max(BAND_VALUES // wide[:, :, 0].numel(), 1)
    for top in range(0, size[0], step):
        yield slice(top, top + step), weights[top : top + step] @ wide


def resized_maps(maps: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(maps[:, None], size, mode="nearest-exact")[:, 0]


def centred(x: Tensor, shape: Shape, fill: float) -> tuple[Tensor, int, int]:
    """`x` padded to at least `shape`, and its top and left margins."""
    rows, columns = (max(least - length, 0) for least, length in zip(shape, size_of(x), strict=True))
    top, left = round(rows / 2), round(columns / 2)
    return F.pad(x, (left, columns - left, top, rows - top), value=fill) if rows or columns else x, top, left


def tile_starts(length: int, side: int) -> list[int]:
    """Of tiles that overlap by half or more."""
    gaps = -(-2 * (length - side) // side)
    return [round(gap * (length - side) / gaps) for gap in range(gaps + 1)] if gaps else [0]


def _fades(length: int, side: int, device: torch.device) -> dict[int, Tensor]:
    """By its start, each tile's weights along one axis. At every pixel they add up to 1."""
    fade = torch.hann_window(side + 2, periodic=False, device=device)[1:-1].pow(2)
    starts, total = tile_starts(length, side), torch.zeros(length, device=device)
    for start in starts:
        total[start : start + side] += fade
    return {start: fade / total[start : start + side] for start in starts}


def _row_of_tiles(network: Callable[[Tensor], Tensor], x: Tensor, side: int) -> Tensor:
    starts, total = tile_starts(x.shape[-1], side), None
    count = max(1, PIXELS_AT_ONCE // (len(x) * side**2))
    for group in (starts[first : first + count] for first in range(0, len(starts), count)):
        tiles = network(torch.cat([x[..., start : start + side] for start in group]))
        if total is None:
            total, fades = (
                tiles.new_zeros(len(x), *tiles.shape[1:-1], x.shape[-1]),
                _fades(x.shape[-1], side, tiles.device),
            )
        for start, tile in zip(group, tiles.split(len(x)), strict=True):
            total[..., start : start + side].addcmul_(tile, fades[start])
    assert total is not None
    return total


def tiled(network: Callable[[Tensor], Tensor], x: Tensor, side: int, fill: float) -> Bands:
    """For `x` (B, ..., H, W). Tiles fade into one another. `network` may be given several of each picture at once."""
    height, width = size_of(x)
    x, top, left = centred(x, (side, side), fill)
    if size_of(x) == (side, side):
        yield slice(0, height), network(x)[..., top : top + height, left : left + width]
        return
    unfinished = None
    for start, after in pairwise([*tile_starts(x.shape[-2], side), x.shape[-2]]):
        band = _row_of_tiles(network, x[..., start : start + side, :], side)[..., left : left + width]
        if unfinished is None:
            fades = _fades(x.shape[-2], side, band.device)
        band *= fades[start][:, None]
        if unfinished is not None:
            band[..., : unfinished.shape[-2], :] += unfinished
        stop, unfinished = min(after, height), band[..., after - start :, :]
        yield slice(start, stop), band[..., top : top + stop - start, :]


def joined(bands: Bands) -> Tensor:
    return torch.cat([band for _, band in bands], -2)
