"""Resampling that CUDA's own kernels would do in another precision, or not deterministically."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.runtime.precision import no_gpu_autocast


def nearest(x: Tensor, size: int | Sequence[int] | None = None, mode: str = "nearest") -> Tensor:
    """At `size`, or by default doubled. It keeps the precision of `x`, which CUDA's autocast would make float32."""
    with no_gpu_autocast(x):
        return F.interpolate(x, size, 2 if size is None else None, mode)


def gathered_bilinear(images: Tensor, grid: Tensor) -> Tensor:
    """`grid_sample` of square images with reflection. Its gradient is that of indexing, which can be deterministic."""
    side, rows = images.shape[-1], torch.arange(len(images), device=images.device)[:, None, None, None, None]
    places = ((grid + 1) * side - 1) / 2
    corners = (places.floor().long()[..., None] + torch.arange(2, device=images.device)) % (2 * side)
    x, y = torch.minimum(corners, 2 * side - 1 - corners).unbind(3)  # each (B, H, W, 2)
    pixels = images.movedim(1, -1)[rows, y[..., None], x[..., None, :]]  # (B, H, W, 2, 2, C)
    across, down = (places - places.floor()).to(images.dtype).split(1, -1)
    lines = torch.lerp(pixels[..., 0, :], pixels[..., 1, :], across[..., None])
    return torch.lerp(lines[..., 0, :], lines[..., 1, :], down).movedim(-1, 1)
