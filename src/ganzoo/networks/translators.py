"""Generators between two domains, numbered 0 and 1: (images, source, target) to a `Translated`."""

from itertools import pairwise
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Depth, Draws, NotNegative
from ganzoo.layers.norm import LayerInstanceNorm
from ganzoo.layers.resample import UpConv
from ganzoo.layers.weights import Conv, Linear
from ganzoo.networks.resnet import ResnetBlock, mirrored_conv, resnet, resnet_encoder
from ganzoo.networks.trunks import Tap, Trunk
from ganzoo.networks.widths import Dimensions
from ganzoo.ops.convolution import convolve
from ganzoo.ops.interpolation import nearest


class Translated(NamedTuple):
    images: Tensor
    code: Tensor | None = None  # UNIT's, before its noise
    logits: Tensor | None = None  # U-GAT-IT's: whether the input is of the source domain
    heat: Tensor | None = None  # U-GAT-IT's: where it looked, (B, 1, h, w)


def _finished(output: Tensor, images: Tensor, skip: bool) -> Tensor:
    """With `skip`, a last channel says how far each pixel is painted over. A short run learns that far sooner."""
    return images + (output[:, -1:] - 1).sigmoid() * (output.tanh()[:, :-1] - images) if skip else output.tanh()


class CycleGenerators(nn.Module):
    """CycleGAN's (Zhu et al. 2017): one network into each domain."""

    any_source = True

    def __init__(
        self, dims: Dimensions, /, depth: Depth, outer: Literal[1, 3, 5, 7], transposed: bool, skip: bool
    ) -> None:
        super().__init__()
        sizes, channels, self.skip = dims.doubling(dims.halvings(2) + 1), dims.channels, skip
        self.into = nn.ModuleList(resnet(channels, channels + skip, sizes, depth, outer, transposed) for _ in range(2))

    def forward(self, images: Tensor, source: int, target: int) -> Translated:
        return Translated(_finished(self.into[target](images), images, self.skip))


class SharedCodeGenerators(nn.Module):
    """UNIT's (Liu et al. 2017): an encoder and a decoder for each domain, which meet in one space of codes.

    With `tied`, the innermost block of the encoders is one, and so is that of the decoders.
    """

    def __init__(
        self, dims: Dimensions, /, depth: Depth, outer: Literal[1, 3, 5, 7], tied: bool, noise: NotNegative, skip: bool
    ) -> None:
        super().__init__()
        sizes, self.noise, self.skip = dims.doubling(dims.halvings(2) + 1), noise, skip
        self.code_shape = *[dims.resolution >> dims.halvings(2)] * 2, sizes[-1]

        def decoder() -> nn.Module:
            ups = (nn.Sequential(UpConv(a, b), nn.GroupNorm(1, b), nn.ReLU()) for a, b in pairwise(reversed(sizes)))
            blocks = (ResnetBlock(sizes[-1]) for _ in range(depth - tied))
            return nn.Sequential(*blocks, *ups, mirrored_conv(sizes[0], dims.channels + skip, outer))

        self.encoders = nn.ModuleList(resnet_encoder(dims.channels, sizes, depth - tied, outer) for _ in range(2))
        self.inward, self.outward = (ResnetBlock(sizes[-1]) if tied else nn.Identity() for _ in range(2))
        self.decoders = nn.ModuleList(decoder() for _ in range(2))

    def draw_noise(self, draws: Draws) -> Tensor:
        return draws.normal("code", *self.code_shape).permute(0, 3, 1, 2)

    def forward(
        self, images: Tensor, source: int, target: int, noise: Tensor | None = None, code: Tensor | None = None
    ) -> Translated:
        """`code` is that of `images`, if it is at hand."""
        x = code = self.inward(self.encoders[source](images)) if code is None else code
        if noise is not None:
            x = x + self.noise * noise.to(x.dtype)
        return Translated(_finished(self.decoders[target](self.outward(x)), images, self.skip), code)


class ClassActivation(nn.Module):
    """Two logits, from average and max pooling, whose weights then say which channels matter.

    In the `original` it is the stored weights that do so, before their spectral norm.
    """

    def __init__(self, width: int, spectral: bool, slope: float, original: bool = False) -> None:
        super().__init__()
        self.original = original
        self.of_mean, self.of_max = (Linear(width, 1, bias=False, spectral=spectral) for _ in range(2))
        self.fuse, self.slope = Conv(2 * width, width, 1), slope

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Scaling two copies of the map and joining them is the same as scaling and adding the kernel's halves."""
        logits = torch.cat([self.of_mean(x.mean((2, 3))), self.of_max(x.amax((2, 3)))], 1)
        scales = torch.cat([own.weight if self.original else own.kernel() for own in (self.of_mean, self.of_max)], 1)
        kernel = (self.fuse.weight * scales[:, :, None, None]).unflatten(1, (2, -1)).sum(1)
        return F.leaky_relu(F.conv2d(x, kernel, self.fuse.bias), self.slope), logits


class _AdaptiveBlock(nn.Module):
    def __init__(self, width: int, unbiased: bool) -> None:
        super().__init__()
        self.first, self.second = (mirrored_conv(width, width, bias=False) for _ in range(2))
        self.first_norm, self.second_norm = (LayerInstanceNorm(width, True, unbiased) for _ in range(2))

    def forward(self, x: Tensor, affine: tuple[Tensor, Tensor]) -> Tensor:
        return x + self.second_norm(self.second(self.first_norm(self.first(x), affine).relu()), affine)


class _MirroredUpConv(Conv):
    def forward(self, x: Tensor) -> Tensor:
        return convolve(nearest(x), *self.applied(), 1, 1, reflect=True)


class _AttentiveGenerator(nn.Module):
    def __init__(
        self, cells: int, channels: int, outputs: int, sizes: list[int], depth: int, outer: int, original: bool
    ) -> None:
        super().__init__()
        wide, self.light = sizes[-1], cells == 1
        self.encoder = resnet_encoder(channels, sizes, depth, outer, bias=False, reflect=original)
        self.attention = ClassActivation(wide, False, 0.0)
        first, second, last = (Linear(a, b, bias=False) for a, b in pairwise([cells * wide, wide, wide, 2 * wide]))
        self.affine = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)
        self.blocks = nn.ModuleList(_AdaptiveBlock(wide, original) for _ in range(depth))
        up = _MirroredUpConv if original else UpConv
        ups = (
            nn.Sequential(up(a, b, bias=False), LayerInstanceNorm(b, False, original), nn.ReLU())
            for a, b in pairwise(reversed(sizes))
        )
        self.decoder = nn.Sequential(*ups, mirrored_conv(sizes[0], outputs, outer, bias=False))

    def forward(self, images: Tensor) -> Translated:
        x, logits = self.attention(self.encoder(images))
        heat, affine = x.sum(1, keepdim=True), self.affine(x.mean((2, 3)) if self.light else x.flatten(1)).chunk(2, 1)
        for block in self.blocks:
            x = block(x, affine)
        return Translated(self.decoder(x), None, logits, heat)


class AttentiveGenerators(nn.Module):
    """U-GAT-IT's (Kim et al. 2020). If `light`, AdaLIN's gain and shift come from pooled features.

    The `original` pads by reflection where it resamples, which is slower, and has unbiased variances.
    """

    any_source = True

    def __init__(
        self,
        dims: Dimensions,
        /,
        depth: Depth,
        outer: Literal[1, 3, 5, 7],
        light: bool,
        skip: bool,
        original: bool = False,
    ) -> None:
        super().__init__()
        sizes, self.skip = dims.doubling(dims.halvings(2) + 1), skip
        cells = 1 if light else (dims.resolution // 4) ** 2
        self.into = nn.ModuleList(
            _AttentiveGenerator(cells, dims.channels, dims.channels + skip, sizes, depth, outer, original)
            for _ in range(2)
        )

    def forward(self, images: Tensor, source: int, target: int) -> Translated:
        own = self.into[target](images)
        return own._replace(images=_finished(own.images, images, self.skip))


class _AttentiveScore(nn.Module):
    def __init__(self, width: int, original: bool) -> None:
        super().__init__()
        self.attention = ClassActivation(width, True, 0.2, original)
        self.conv = Conv(width, 1, 4, bias=False, spectral=True, reflect=original)

    def forward(self, x: Tensor) -> list[Tensor]:
        x, logits = self.attention(x)
        return [self.conv(x).flatten(1), logits]


class AttentiveDiscriminator(nn.Module):
    """U-GAT-IT's global and local ones, with `depth` + 2 and `depth` halvings, but never below 4×4.

    Their patch and CAM logits are repeated to one count, so that a mean weighs the four alike. Taps see the global one.
    The `original` pads by reflection.
    """

    def __init__(self, dims: Dimensions, /, depth: Depth, original: bool = False) -> None:
        super().__init__()
        self.trunks = nn.ModuleList()
        for halvings in (dims.halvings(count) for count in (depth + 2, depth)):
            sizes = dims.doubling(halvings + 1)
            blocks: list[nn.Module] = [
                nn.Sequential(
                    Conv(*pair, 4, stride=1 + (index < halvings), spectral=True, reflect=original),
                    nn.LeakyReLU(0.2, True),
                )
                for index, pair in enumerate(pairwise([dims.channels, *sizes]))
            ]
            self.trunks.append(Trunk(blocks, sizes, _AttentiveScore(sizes[-1], original), 1, spectral=True))
        self.tap_channels = self.trunks[0].tap_channels

    def forward(self, images: Tensor, tap: Tap | None = None) -> Tensor:
        parts = [*self.trunks[0](images, tap), *self.trunks[1](images)]
        count = parts[2].shape[1]
        return torch.cat([nearest(own[:, None], count, mode="nearest-exact")[:, 0] for own in parts], 1)
