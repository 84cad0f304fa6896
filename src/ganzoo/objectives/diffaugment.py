"""DiffAugment (Zhao et al. 2020): a random differentiable transform of all that the discriminator sees."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ganzoo.draws import Draws
from ganzoo.layers.precision import no_autocast
from ganzoo.layers.warp import shift


@dataclass(frozen=True)
class DiffAugment:
    """Each strength is 1 for the paper's range, and 0 to leave that transform out."""

    color: float
    translation: float
    cutout: float

    def __call__(self, images: Tensor, draws: Draws) -> Tensor:
        side = images.shape[-1]
        if self.color:
            images = _recolor(images, self.color * (draws.uniform("color", 3, 1, 1, 1) - 0.5))
        if reach := round(self.translation * side / 8):
            images = shift(images, draws.integers("translation", -reach, reach, 2), reflect=False)
        if size := round(self.cutout * side / 2):
            corner = draws.integers("cutout", 0, side - size % 2, 2, 1) - size // 2  # (B, 2, 1)
            within = torch.arange(side, device=images.device) - corner  # (B, 2, S)
            cut = (within >= 0) & (within < size)
            images = images * ~(cut[:, 0, None, :, None] & cut[:, 1, None, None, :])
        return images


def _recolor(images: Tensor, amounts: Tensor) -> Tensor:
    """Brightness, saturation and contrast, in that order. Together they are one affine map of each pixel's colour."""
    brightness, saturation, contrast = amounts[:, 0], 1 + 2 * amounts[:, 1], 1 + amounts[:, 2]  # each (B, 1, 1, 1)
    channels = images.shape[1]
    cells = images.flatten(2).mT  # (B, HW, C)
    identity = torch.eye(channels, device=images.device, dtype=images.dtype)
    mix = (contrast * (saturation * identity + (1 - saturation) / channels)).squeeze(1)  # (B, C, C)
    offset = brightness.squeeze(1) + (1 - contrast.squeeze(1)) * cells.mean((1, 2), keepdim=True)  # (B, 1, 1)
    with no_autocast(images.device):
        return torch.baddbmm(offset, cells, mix).unflatten(1, images.shape[2:]).permute(0, 3, 1, 2)
