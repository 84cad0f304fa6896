"""Per-image flips and whole-pixel shifts of a batch, differentiable in the images."""

import torch
from torch import Tensor


def flip(images: Tensor, chosen: Tensor) -> Tensor:
    """Mirror the images for which `chosen` (B,) is true."""
    return torch.where(chosen[:, None, None, None], images.flip(3), images)


def shift(images: Tensor, offsets: Tensor, reflect: bool) -> Tensor:
    """out[y, x] = in[y + dy, x + dx] for `offsets` (B, 2). What comes from outside is mirrored, or else zero."""
    batch, channels, side, _ = images.shape
    wanted = torch.arange(side, device=images.device) + offsets[:, :, None]  # (B, 2, S)
    source = (side - 1) - ((side - 1) - wanted.abs()).abs()
    index = (source[:, 0, :, None] * side + source[:, 1, None, :]).view(batch, -1, 1)  # (B, S·S, 1)
    cells = images.flatten(2).mT.gather(1, index.expand(-1, -1, channels))  # (B, S·S, C)
    moved = cells.unflatten(1, (side, side)).permute(0, 3, 1, 2)
    if reflect:
        return moved
    inside = source == wanted
    return moved * (inside[:, 0, None, :, None] & inside[:, 1, None, None, :])
