"""Fills holes from their surroundings, and blends a patch into a photo without a seam."""

import torch
from torch import Tensor
from torch.nn import functional as F

DARK = 8  # is added to bytes before their logarithm is taken, or the noise of black pixels would rule


def continued(values: Tensor, weights: Tensor) -> Tensor:
    """`values` (B, C, H, W) where `weights` is 1, and a smooth continuation of them elsewhere, by pull and push."""
    if max(values.shape[2:]) == 1:
        return values * weights
    sums, shares = (
        F.avg_pool2d(x, 2, ceil_mode=True) if min(x.shape[2:]) > 1 else x.mean((2, 3), True)
        for x in (values * weights, weights)
    )
    coarse = continued(sums / shares.clamp_min(1e-6), (4 * shares).clamp(max=1))
    return torch.lerp(F.interpolate(coarse, values.shape[2:], mode="bilinear"), values, weights)


def dilated(regions: Tensor, reach: int) -> Tensor:
    """Boolean (B, H, W) as floats (B, 1, H, W), grown by `reach` pixels."""
    rows = F.max_pool2d(regions[:, None].float(), (2 * reach + 1, 1), 1, (reach, 0))
    return F.max_pool2d(rows, (1, 2 * reach + 1), 1, (0, reach))


def cloned(patch: Tensor, photo: Tensor, hole: Tensor, alike: Tensor) -> Tensor:
    """The uint8 `photo` (C, H, W) with the `patch` in its `hole` (H, W), relit so that the two meet.

    This is seamless cloning (Pérez et al. 2003) of logarithms, with `continued` in place of the Poisson equation. The
    light is read where both show `alike` things. Only its brightness reaches beyond the seam, or rot from a red apple
    would turn green on a yellow one.
    """
    own, wanted = ((x[None].float() + DARK).log() for x in (patch, photo))
    apart = torch.cat([wanted.amax(1, keepdim=True) - own.amax(1, keepdim=True), wanted - own], 1)
    brightness, colour = continued(apart, (alike & ~hole)[None, None].float()).split([1, len(photo)], 1)
    light = colour.lerp(brightness, F.avg_pool2d(hole[None, None].float(), 5, 1, 2, count_include_pad=False) ** 2)
    return torch.where(hole, ((own + light)[0].exp() - DARK).round().clamp(0, 255).byte(), photo)
