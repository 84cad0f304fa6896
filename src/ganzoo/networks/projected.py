"""Projected GAN's discriminator (Sauer et al. 2021): small heads on random projections of frozen features."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Depth, Width, whole
from ganzoo.layers.norm import Norm
from ganzoo.layers.weights import Conv
from ganzoo.networks.patches import PatchScore
from ganzoo.networks.perceptual import Frozen
from ganzoo.networks.trunks import Tap, Trunk, plain_block
from ganzoo.networks.widths import Dimensions
from ganzoo.ops.interpolation import nearest


class Projection(NamedTuple):
    features: list[Tensor]  # of the frozen network
    maps: list[Tensor]  # their projections, which the heads read


class _RandomConv(nn.Module):
    """A 1×1 convolution that is never trained."""

    weight: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.randn(outputs, inputs, 1, 1) / inputs**0.5)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight)


class ProjectedDiscriminator(nn.Module):
    """It reads the last `levels` of the network's first `depth` maps, of images that are enlarged to at least `side`.

    With `pixels`, one more head of that width reads the image itself. Taps see the first head.
    """

    def __init__(
        self,
        dims: Dimensions,
        /,
        network: str,
        weights: str | None,
        depth: Depth,
        levels: Depth,
        side: Width,
        pixels: Annotated[int, whole(0, 65536)] = 0,
        norm: Norm = None,
        stage_blocks: Depth | None = None,
        key: str = "model.discriminator",
    ) -> None:
        super().__init__()
        self.frozen = Frozen(key, network, depth, weights, stage_blocks=stage_blocks)
        self.side = max(side, dims.resolution)
        inputs = self.frozen.widths(dims.channels)[-levels:]
        sizes = dims.doubling(len(inputs))
        self.across = nn.ModuleList(_RandomConv(*pair) for pair in zip(inputs, sizes, strict=True))
        self.down = nn.ModuleList(_RandomConv(coarse, fine) for fine, coarse in pairwise(sizes))

        def head(inputs: int, side: int, width: int, raw: bool = False) -> Trunk:
            """Halvings down to 7×7 or less. A map that is already as small gets one plain convolution."""
            own = replace(dims, width=width).doubling(side.bit_length() - 3)
            blocks = [plain_block(*pair, raw and not i, norm, True) for i, pair in enumerate(pairwise([inputs, *own]))]
            blocks = blocks or [nn.Sequential(Conv(inputs, width, spectral=True), nn.LeakyReLU(0.2, True))]
            return Trunk(blocks, own or [width], nn.Identity(), (own or [width])[-1], spectral=True)

        finest = depth - len(sizes) + (network != "pixels")
        self.heads = nn.ModuleList(head(size, self.side >> (finest + i), size) for i, size in enumerate(sizes))
        self.heads.extend([head(dims.channels, dims.resolution, pixels, raw=True)] if pixels else [])
        self.scores = nn.ModuleList(PatchScore(own.features, dims.classes) for own in self.heads)  # type: ignore[arg-type]
        self.tap_channels = self.heads[0].tap_channels

    def project(self, images: Tensor) -> Projection:
        """The part of a pass that has no weights to train, and so holds from one update to the next."""
        large = images if images.shape[-1] == self.side else F.interpolate(images, self.side, mode="bilinear")
        features = self.frozen(large)[-len(self.across) :]
        maps = [conv(x) for conv, x in zip(self.across, features, strict=True)]
        for level in reversed(range(len(self.down))):
            maps[level] = maps[level] + nearest(self.down[level](maps[level + 1]), maps[level].shape[2:])
        return Projection(features, maps)

    def forward(
        self, images: Tensor, labels: Tensor | None = None, tap: Tap | None = None, maps: list[Tensor] | None = None
    ) -> Tensor:
        """`maps` are those of `project(images)`, if they are at hand."""
        return self.read([*(maps or self.project(images).maps), images], labels, tap)

    def read(self, maps: list[Tensor], labels: Tensor | None = None, tap: Tap | None = None) -> Tensor:
        """Logits from a map for each head."""
        logits = []
        for index, (head, score, x) in enumerate(zip(self.heads, self.scores, maps, strict=False)):
            x = head(x, None if index else tap)
            logits.append(score(x if x.shape[-1] >= 4 else nearest(x, 4), labels))
        return torch.cat(logits, 1)
