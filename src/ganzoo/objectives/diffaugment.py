"""DiffAugment (Zhao et al. 2020): a random differentiable transform of all that the discriminator sees."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ganzoo.draws import Draws
from ganzoo.layers.warp import recolor, shift, shift_maps


@dataclass(frozen=True)
class DiffAugment:
    """Each strength is 1 for the paper's range, and 0 to leave that transform out."""

    color: float
    translation: float
    cutout: float

    def images(self, images: Tensor, draws: Draws) -> Tensor:
        side = images.shape[-1]
        if self.color:
            images = recolor(images, self.color * (draws.uniform("color", 3, 1, 1, 1) - 0.5))
        if (offsets := self._offsets(side, draws)) is not None:
            images = shift(images, offsets, reflect=False)
        if size := round(self.cutout * side / 2):
            corner = draws.integers("cutout", 0, side - size % 2, 2, 1) - size // 2  # (B, 2, 1)
            within = torch.arange(side, device=images.device) - corner  # (B, 2, S)
            cut = (within >= 0) & (within < size)
            images = images * ~(cut[:, 0, None, :, None] & cut[:, 1, None, None, :])
        return images

    def _offsets(self, side: int, draws: Draws) -> Tensor | None:
        reach = round(self.translation * side / 8)
        return draws.integers("translation", -reach, reach, 2) if reach else None

    def maps(self, maps: Tensor, draws: Draws) -> Tensor:
        offsets = self._offsets(maps.shape[-1], draws)
        return maps if offsets is None else shift_maps(maps, offsets)
