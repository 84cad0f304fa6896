"""R3GAN (Huang et al. 2024): inverted bottlenecks with grouped convolutions, and no normalisation."""

from itertools import pairwise
from math import sqrt

import torch
from torch import Tensor, nn

from ganzoo.core import Depth, Width
from ganzoo.layers.blur import doubled, halved
from ganzoo.layers.weights import Conv, Embedding, Linear
from ganzoo.networks.trunks import Tap, Trunk
from ganzoo.networks.widths import Dimensions


class Bottleneck(nn.Sequential):
    """It starts as the identity. `total` is the number of such blocks in the network."""

    def __init__(self, width: int, group: int, total: int) -> None:
        wide, gain = 2 * width, sqrt(2 / 1.04) * total**-0.25
        super().__init__(
            Conv(width, wide, 1).drawn(gain),
            nn.LeakyReLU(0.2, True),
            Conv(wide, wide, groups=wide // group if wide % group == 0 else 1).drawn(gain),
            nn.LeakyReLU(0.2, True),
            Conv(wide, width, 1, bias=False).drawn(0),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _linear(inputs: int, outputs: int) -> Conv:
    return Conv(inputs, outputs, 1, bias=False).drawn(1)


class _Resample(nn.Module):
    """Any change of width is made at the smaller side. The `original` has [1, 3, 3, 1] and zero padding both ways."""

    def __init__(self, inputs: int, outputs: int, up: bool, original: bool) -> None:
        super().__init__()
        self.original = original
        self.up, self.conv = up, nn.Identity() if inputs == outputs else _linear(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        if self.up:
            return doubled(self.conv(x), "zeros" if self.original else "replicate")
        return self.conv(halved(x, 4 if self.original else 3))


def _blocks(sizes: list[int], depth: int, group: int) -> list[list[nn.Module]]:
    return [[Bottleneck(size, group, depth * len(sizes)) for _ in range(depth)] for size in sizes]


class R3Generator(nn.Module):
    def __init__(self, dims: Dimensions, /, depth: Depth, group: Width, original: bool = False) -> None:
        super().__init__()
        sizes, classes, latent = dims.by_side(), dims.classes, dims.latent
        self.embedding = Embedding(classes, latent).drawn(sqrt(latent / classes)) if classes else None
        self.basis = nn.Parameter(torch.randn(4, 4, sizes[0]))
        self.first = Linear(latent * (2 if classes else 1), sizes[0], bias=False).drawn(1)
        self.fades_at_zero = True  # for want of that bias
        first, *rest = _blocks(sizes, depth, group)
        stages = (
            nn.Sequential(_Resample(*pair, True, original), *own)
            for pair, own in zip(pairwise(sizes), rest, strict=True)
        )
        self.stages = nn.Sequential(*first, *stages, _linear(sizes[-1], dims.channels))

    def forward(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        scales = self.first(latents if self.embedding is None else torch.cat([latents, self.embedding(labels)], 1))
        return self.stages((scales[:, None, None] * self.basis.to(scales.dtype)).permute(0, 3, 1, 2))


class R3Discriminator(nn.Module):
    """With classes, its score is the product of its output and the class's embedding."""

    def __init__(self, dims: Dimensions, /, depth: Depth, group: Width, original: bool = False) -> None:
        super().__init__()
        sizes = dims.by_side()[::-1]
        *early, last = _blocks(sizes, depth, group)
        early[0].insert(0, _linear(dims.channels, sizes[0]))
        stages = [
            nn.Sequential(*own, _Resample(*pair, False, original))
            for pair, own in zip(pairwise(sizes), early, strict=True)
        ]
        self.trunk = Trunk([*stages], sizes[1:], nn.Sequential(*last), sizes[-1], spectral=False)
        self.basis = nn.Parameter(torch.randn(sizes[-1], 4, 4) / 4)  # a depthwise 4×4 convolution
        self.head = Linear(sizes[-1], sizes[-1] if dims.classes else 1, bias=False).drawn(1)
        self.embedding = Embedding(dims.classes, sizes[-1]).drawn(1) if dims.classes else None

    def forward(self, images: Tensor, labels: Tensor | None = None, tap: Tap | None = None) -> Tensor:
        x = self.head((self.trunk(images, tap) * self.basis).sum((2, 3)))
        return x if self.embedding is None else (x * self.embedding(labels)).sum(1, keepdim=True)
