"""DiffAugment (Zhao et al. 2020): a random differentiable transform of all that the discriminator sees."""

import torch
from torch import Tensor

from ganzoo.core import Draws, Share
from ganzoo.layers.warp import recolor, shift, shift_maps, shift_mirrored
from ganzoo.losses.term import DiscriminatorAugmentation
from ganzoo.ops.constants import constant


def _offsets(draws: Draws, reach: int) -> Tensor:
    return draws.integers("translation", -reach, reach, 2)


@constant
def _outside(side: int, size: int) -> Tensor:
    """For each centre of a stretch of `size`, which places of a line lie outside it."""
    within = torch.arange(side) - (torch.arange(side + 1)[:, None] - size // 2)
    return (within < 0) | (within >= size)


class DiffAugment(DiscriminatorAugmentation):
    """Each strength is 1 for the paper's range, and 0 to leave that transform out.

    The paper fills what a translation uncovers with grey. Against frozen features, a generator can take to drawing
    that grey along an edge. `mirror` fills it with the mirror image, as ADA does.
    """

    def __init__(self, color: Share, translation: Share, cutout: Share, mirror: bool = False) -> None:
        super().__init__()
        self.color, self.translation, self.cutout, self.mirror = color, translation, cutout, mirror

    def images(self, images: Tensor, draws: Draws) -> Tensor:
        side = images.shape[-1]
        if self.color:
            images = recolor(images, self.color * (draws.uniform("color", 3, 1, 1, 1) - 0.5))
        if reach := self._reach(side):
            images = (shift_mirrored if self.mirror else shift)(images, _offsets(draws, reach), reach)
        if size := round(self.cutout * side / 2):
            kept = _outside(images.device, side, size)[draws.integers("cutout", 0, side - size % 2, 2)]  # (B, 2, S)
            images = images * (kept[:, 0, None, :, None] | kept[:, 1, None, None, :])
        return images

    def _reach(self, side: int) -> int:
        return round(self.translation * side / 8)

    def maps(self, maps: Tensor, draws: Draws) -> Tensor:
        if not (reach := self._reach(maps.shape[-1])):
            return maps
        offsets = _offsets(draws, reach)
        return shift_mirrored(maps[:, None], offsets, reach)[:, 0] if self.mirror else shift_maps(maps, offsets, reach)
