"""Wide 3×3 convolutions by Winograd's F(4×4, 3×3) (Lavin and Gray 2016), with a quarter of the multiplications.

It serves float32 on a CPU alone. cuDNN makes this choice itself, and bfloat16 is too coarse for the transforms.

The transforms are sparse matrices on pixels, one for each axis, which also do the padding and the cutting into tiles.
"""

from functools import cache, lru_cache
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.ops.gradients import wanted
from ganzoo.ops.sparse import Sparse
from ganzoo.runtime.hardware import ONLY_AVX2

# Below any of these, the transforms cost more than they save.
LEAST_CHANNELS, LEAST_TILES, LEAST_VALUES = 64 if ONLY_AVX2 else 80, 32, 3 << 16
TILES_AT_ONCE = 2048  # so that neither the matrices nor what lies between them grow with the batch
MOST_PIXELS = 256**2  # of an image, since the matrices take a kilobyte for each
POINTS = (0.0, 1.0, -1.0, 0.5, -2.0)  # and infinity. These round less than ±1 and ±2 do (Barabasz et al. 2020)


def _evaluation(terms: int) -> Tensor:
    """(6, terms): from a polynomial's coefficients to its values at the points."""
    powers = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([powers, torch.eye(terms, dtype=torch.float64)[-1:]])


def _numbered(*shape: int) -> Tensor:
    return torch.arange(prod(shape), dtype=torch.int32).view(shape)


def _axis(length: int, padding: int, reflect: bool, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Dense matrices from a line of pixels to its (6, tiles) values, and from those of the products to a line."""
    outputs = length + 2 * padding - 2
    tiles, mode = -(-outputs // 4), "reflect" if reflect else "constant"
    padded = F.pad(torch.eye(length, dtype=torch.float64), (padding, padding), mode)
    windows = F.pad(padded, (0, 4 * tiles - outputs)).unfold(1, 6, 4)  # (length, tiles, 6)
    inward = (windows @ torch.linalg.inv(_evaluation(6))).permute(2, 1, 0).flatten(0, 1)
    outward = torch.einsum("ts,pk->tkps", torch.eye(tiles, dtype=torch.float64), _evaluation(4))
    return (inward * (inward.abs() > 1e-9)).to(dtype), outward.reshape(4 * tiles, -1)[:outputs].to(dtype)


@lru_cache(maxsize=32)
def _transforms(batch: int, height: int, width: int, padding: int, reflect: bool, dtype: torch.dtype) -> list[Sparse]:
    """Two from pixels (B, H, W) to values (6, 6, B, rows, columns), and two back."""
    (down, up), (across, back) = (_axis(length, padding, reflect, dtype) for length in (height, width))
    rows, columns = len(down) // 6, len(across) // 6
    values = _numbered(6, 6, batch, rows, columns).permute(2, 0, 3, 1, 4).reshape(batch, len(down), len(across))
    entering, leaving = _numbered(batch, len(down), width), _numbered(batch, len(up), len(across))
    return [
        Sparse.along(down, _numbered(batch, height, width).mT, entering.mT),
        Sparse.along(across, entering, values),
        Sparse.along(up, values.mT, leaving.mT),
        Sparse.along(back, leaving, _numbered(batch, len(up), len(back))),
    ]


@cache
def _kernel_transform(outputs: int, dtype: torch.dtype) -> Sparse:
    """From (outputs, 3, 3) to (6, 6, outputs)."""
    both_ways = torch.kron(_evaluation(3), _evaluation(3)).to(dtype)
    return Sparse.along(both_ways, _numbered(outputs, 9), _numbered(36, outputs).T)


def _tiles(cells: Tensor, down: Sparse, across: Sparse) -> Tensor:
    return (across @ (down @ cells)).view(36, -1, cells.shape[1])


class _Products(torch.autograd.Function):
    """Transformed tiles @ weightsᵀ. The tiles are 2.25 times the map, so the backward pass makes them again."""

    @staticmethod
    def forward(ctx: Any, cells: Tensor, weights: Tensor, down: Sparse, across: Sparse) -> Tensor:
        ctx.save_for_backward(cells if weights.requires_grad else None, weights)
        ctx.transforms = down, across
        return _tiles(cells, down, across) @ weights.mT

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        (cells, weights), (down, across), (of_cells, of_weights) = ctx.saved_tensors, ctx.transforms, wanted(ctx)
        return (
            down.transposed @ (across.transposed @ (gradient @ weights).flatten(0, 1)) if of_cells else None,
            gradient.mT @ _tiles(cells, down, across) if of_weights else None,
            None,
            None,
        )


def convolved(x: Tensor, kernel: Tensor, bias: Tensor | None, padding: int, reflect: bool) -> Tensor:
    (outputs, inputs), (height, width) = kernel.shape[:2], x.shape[2:]
    weights = (_kernel_transform(outputs, x.dtype) @ kernel.movedim(1, -1).flatten(0, 2)).view(36, outputs, inputs)
    parts = []
    for part in x.movedim(1, -1).split(max(1, 16 * TILES_AT_ONCE // (height * width))):
        down, across, up, back = _transforms(len(part), height, width, padding, reflect, x.dtype)
        products = _Products.apply(part.flatten(0, 2), weights, down, across)
        cells = (back @ (up @ products.flatten(0, 1))).view(len(part), height + 2 * padding - 2, -1, outputs)
        parts.append(cells.movedim(-1, 1))
    if bias is None:
        return torch.cat(parts)  # even of one part, since a view is slow to change in place
    return parts[0] + bias[:, None, None] if len(parts) == 1 else torch.cat(parts).add_(bias[:, None, None])


def pays(x: Tensor, kernel: Tensor) -> bool:
    if min(kernel.shape[:2]) < LEAST_CHANNELS or kernel.shape[1:] != (x.shape[1], 3, 3) or x.device.type != "cpu":
        return False
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu") or x.element_size() < 4:
        return False
    enough = x.numel() >= max(16 * LEAST_TILES * x.shape[1], LEAST_VALUES)
    return enough and min(x.shape[2:]) >= 4 and prod(x.shape[2:]) <= MOST_PIXELS
