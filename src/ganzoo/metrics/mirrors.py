"""Tells which samples may be mirrored copies of real images, so that only those need features of their mirror image."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.runtime.precision import no_autocast

SIDE = 24
LEAST_LIKENESS = 0.6


def _edges(images: Tensor) -> Tensor:
    """Unit descriptors (N, 1, SIDE, SIDE) that brightness and contrast do not change."""
    grey = F.adaptive_avg_pool2d(images.cpu().float().mean(1, keepdim=True), SIDE)
    edges = grey - F.avg_pool2d(grey, 5, 1, 2, count_include_pad=False)
    return F.normalize(edges.flatten(1)).view_as(edges)


class Mirrors:
    def __init__(self, real: Iterable[Tensor]) -> None:
        self.real = torch.cat([_edges(images) for images in real]).flatten(1)

    def among(self, images: Tensor) -> Tensor:
        """(N,) whether each image's mirror image is like a real one in its pixels, and more so than itself."""
        edges = _edges(images)
        with no_autocast(edges.device):
            plain, mirrored = ((own.flatten(1) @ self.real.T).amax(1) for own in (edges, edges.flip(3)))
        return (mirrored > plain) & (mirrored >= LEAST_LIKENESS)
