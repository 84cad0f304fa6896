"""Per-image flips, whole-pixel shifts and colour changes of a batch, differentiable in the images."""

import torch
from torch import Tensor

from ganzoo.batch import VOID
from ganzoo.layers.precision import no_autocast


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


def shift_maps(maps: Tensor, offsets: Tensor) -> Tensor:
    """The same for label maps (B, H, W). What comes from outside is void."""
    return VOID - shift(VOID - maps[:, None], offsets, reflect=False)[:, 0]


def recolor(images: Tensor, amounts: Tensor) -> Tensor:
    """Brightness, saturation and contrast, in that order. Together they are one affine map of each pixel's colour."""
    brightness, saturation, contrast = amounts[:, 0], 1 + 2 * amounts[:, 1], 1 + amounts[:, 2]  # each (B, 1, 1, 1)
    channels = images.shape[1]
    cells = images.flatten(2).mT  # (B, HW, C)
    identity = torch.eye(channels, device=images.device, dtype=images.dtype)
    mix = (contrast * (saturation * identity + (1 - saturation) / channels)).squeeze(1)  # (B, C, C)
    offset = brightness.squeeze(1) + (1 - contrast.squeeze(1)) * cells.mean((1, 2), keepdim=True)  # (B, 1, 1)
    with no_autocast(images.device):
        return torch.baddbmm(offset, cells, mix).unflatten(1, images.shape[2:]).permute(0, 3, 1, 2)
