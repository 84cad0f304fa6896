"""Finds samples that replay a real image in their pixels, even mirrored, shifted or blurred.

Blur moves a picture's features far from its original's, so this goes by coarse grey patterns. A sample is a copy if one
real image is much nearer to it than the others are, as in Carlini et al. (2023).
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2.functional import gaussian_blur

from ganzoo.runtime.precision import no_autocast

SIDE, MOST_SHIFT = 40, 5
MOST_TRIED = 128  # pictures
NEIGHBOUR, RATIO = 10, 0.25  # a copy's distance to its nearest real image, at most, over that to its tenth nearest
BLOCK_ENTRIES = 2**23


def patterns(images: Tensor) -> Tensor:
    """(N, SIDE, SIDE): grey, without fine detail or broad shading."""
    with no_autocast(torch.device("cpu")):
        grey = F.interpolate(images.cpu().float().mean(1, keepdim=True), SIDE, mode="bilinear", antialias=True)
        return (gaussian_blur(grey, [9, 9], [1.5, 1.5]) - gaussian_blur(grey, [21, 21], [4.0, 4.0]))[:, 0]


def _unit(windows: Tensor) -> Tensor:
    """A flat picture gives zeros, and so is like no other."""
    return F.normalize(windows[..., ::2, ::2].flatten(-2), dim=-1, eps=1.0)


class Replays:
    def __init__(self, real: Iterable[Tensor]) -> None:
        """Each real image is kept as it is, and blurred."""
        middle, banks = slice(MOST_SHIFT, -MOST_SHIFT), []
        for own in map(patterns, real):
            with no_autocast(own.device):
                both = torch.stack([own, gaussian_blur(own[:, None], [11, 11], [1.7, 1.7])[:, 0]])
            banks.append(_unit(both[..., middle, middle]))
        self.banks = torch.cat(banks, 1)

    def share(self, own: Tensor, are_real: bool = False) -> float:
        """That of copies among some `patterns`. If they `are_real`, each one's nearest is itself, and is left out."""
        length, copies = SIDE - 2 * MOST_SHIFT, torch.zeros(len(own), dtype=torch.bool)
        views = _unit(torch.stack([own, own.flip(2)], 1).unfold(2, length, 1).unfold(3, length, 1)).flatten(1, 3)
        for real in self.banks:
            with no_autocast(views.device):
                blocks = views.split(max(1, BLOCK_ENTRIES // views.shape[1] // len(real)))
                distances = 1 - torch.cat([(block @ real.T).amax(1) for block in blocks])
            nearest = distances.topk(min(NEIGHBOUR + are_real, len(real)), largest=False).values.clamp_min(1e-4)
            copies |= nearest[:, int(are_real)] < RATIO * nearest[:, -1]
        return float(copies.double().mean())
