"""Runs a convolutional network over a photo at several scales, each half the one before, in memory that is bounded."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core.geometry import Shape, times
from ganzoo.layers.tiles import resized, size_of

FILL = 0.7  # the most of a crop's side that an object takes, at the scale at which it is learnt
BORDER, GREY = 16, 128  # round a photo, so that a network can tell the photo's edge from a crop's
LARGEST_TILE = 768
MULTIPLE = 32  # of every network's stride, as far as the size of a tile goes


def scale_for(sides: np.ndarray | float, crop: int, least: float = 0) -> np.ndarray:
    """At which objects with these sides, in pixels, fit a crop. None is enlarged, or shrunk below `least`."""
    return np.clip(FILL * crop / np.maximum(sides, 1), least, 1)


class Tile(NamedTuple):
    images: Tensor  # uint8 (N, C, h, w)
    top: int  # of its first pixel, in the level; it is negative on the border
    left: int
    rows: slice  # the part of the level that this tile answers for
    columns: slice


def level_of(images: Tensor, level: int) -> Tensor:
    return resized(images, times(size_of(images), 0.5**level))


def _spans(length: int, context: int, stride: int) -> Iterator[tuple[slice, int, int]]:
    """Each part of an axis, with the start and the end of the tile that sees it."""
    step = -(-length // (MULTIPLE * -(-length // LARGEST_TILE))) * MULTIPLE
    for start in range(0, length, step):
        first, last = max(start - context, 0) - BORDER, min(start + step + context, length) + BORDER
        yield slice(start, min(start + step, length)), first, last + (first - last) % stride


def tiles_of(images: Tensor, context: int, stride: int) -> Iterator[Tile]:
    """Each sees `context` pixels beyond its own part, and its sides are multiples of `stride`."""
    shape: Shape = size_of(images)
    context += -context % MULTIPLE
    for (rows, top, bottom), (columns, left, right) in product(*(_spans(own, context, stride) for own in shape)):
        seen = images[..., max(top, 0) : bottom, max(left, 0) : right]
        margins = max(-left, 0), max(right - shape[1], 0), max(-top, 0), max(bottom - shape[0], 0)
        yield Tile(F.pad(seen, margins, value=GREY), top, left, rows, columns)


def enlarged_part(values: Tensor, shape: Shape, tile: Tile) -> Tensor:
    """A tile's own part of `values` (1, K, h, w), were they enlarged to `shape`."""
    rows, columns = (
        (torch.arange(own.start, own.stop) + 0.5) * (2 / side) - 1
        for own, side in zip((tile.rows, tile.columns), shape, strict=True)
    )
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2)
    return F.grid_sample(values, grid[None], padding_mode="border", align_corners=False)
