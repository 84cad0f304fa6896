"""StyleGAN (Karras et al. 2019) and StyleGAN2 (Karras et al. 2020)."""

from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Count, Depth, Draws, Positive, Share
from ganzoo.layers.blur import Edges, blur, doubled
from ganzoo.layers.resample import DownConv
from ganzoo.layers.scheduled import Growing
from ganzoo.layers.style import GAIN, AdaptiveLayer, Mapping, MinibatchDeviation, ModulatedLayer, ToImage, clamped
from ganzoo.layers.weights import Conv, Linear
from ganzoo.networks.trunks import FlattenCells, Tap, Trunk
from ganzoo.networks.widths import Dimensions
from ganzoo.ops.constants import indices
from ganzoo.ops.interpolation import nearest
from ganzoo.runtime.precision import autocast_on_gpu


def growth(progress: float, share: float, doublings: int) -> tuple[int, float]:
    """How many of the `doublings` above 4×4 are in use, and how far the newest has faded in.

    It starts at 8×8. Holds and fades of equal length follow, and the last fade ends at `share` of the schedule.
    """
    if progress >= share:
        return doublings, 1.0
    phase, within = divmod(progress / share * 2 * (doublings - 1), 1)
    return 1 + (int(phase) + 1) // 2, within if phase % 2 else 1.0


class StyleNoise(NamedTuple):
    """What a pass in training takes beside its latents."""

    pixels: list[Tensor]  # for each layer
    second: Tensor | None = None  # other latents
    mixed: Tensor | None = None  # (B, count, 1) whether a layer takes its style from those


class StyleGenerator(nn.Module):
    """A mapping network, and a synthesis network that takes a style for each layer.

    Without `noise`, an image depends on its latent alone.
    """

    centres: Tensor
    layers: nn.ModuleList

    def __init__(self, dims: Dimensions, mapping: int, mixing: float) -> None:
        super().__init__()
        self.mapping, self.mixing = Mapping(dims.latent, dims.classes, mapping), mixing
        self.count = 2 * dims.resolution.bit_length() - 4
        self.register_buffer("centres", torch.zeros(max(dims.classes, 1), dims.latent))  # each class's mean style

    def synthesis(self, styles: Tensor, noise: StyleNoise | None = None) -> Tensor:
        """From styles (B, count, W)."""
        raise NotImplementedError

    def layers_in_use(self) -> list[Any]:
        return list(self.layers)

    def draw_noise(self, draws: Draws) -> StyleNoise:
        pixels = [layer.noise.draw(draws.within(str(index))) for index, layer in enumerate(self.layers_in_use())]
        if not self.mixing:
            return StyleNoise(pixels)
        later = indices(draws.device, self.count) >= draws.integers("cut", 1, self.count - 1, 1)
        mixed = later & (draws.uniform("mix", 1) < self.mixing)
        return StyleNoise(pixels, draws.normal("second latent", self.centres.shape[1]), mixed[..., None])

    def find_centres(self, latents: Tensor) -> None:
        for label, centre in enumerate(self.centres):
            centre.copy_(self.mapping(latents, torch.full((len(latents),), label, device=latents.device)).mean(0))

    def styles(
        self, latents: Tensor, labels: Tensor | None, noise: StyleNoise | None = None, psi: float = 1.0
    ) -> Tensor:
        if noise is None or noise.second is None or noise.mixed is None:
            styles = self.mapping(latents, labels)
            styles = styles if psi == 1 else self.centres[0 if labels is None else labels].lerp(styles, psi)
            return styles[:, None].expand(-1, self.count, -1)
        if latents.is_cuda:  # where one pass costs as much as each of two
            both = torch.cat([latents, noise.second]), None if labels is None else labels.repeat(2)
            first, second = self.mapping(*both).chunk(2)
        else:
            first, second = self.mapping(latents, labels), self.mapping(noise.second, labels)
        return torch.where(noise.mixed, second[:, None], first[:, None].expand(-1, self.count, -1))

    def forward(
        self, latents: Tensor, labels: Tensor | None = None, noise: StyleNoise | None = None, psi: float = 1.0
    ) -> Tensor:
        return self.synthesis(self.styles(latents, labels, noise, psi), noise)


def _layers(kind: type[nn.Module], sizes: list[int], latent: int) -> list[nn.Module]:
    """Two for each side from 8 up, of which the first doubles it."""
    return [
        kind(a if up else b, b, latent, 8 << level, up)
        for level, (a, b) in enumerate(pairwise(sizes))
        for up in (True, False)
    ]


def _by_layer(styles: Tensor) -> tuple[Tensor, ...]:
    """On a GPU they are cast once, and not by each layer."""
    return autocast_on_gpu(styles).unbind(1)


def _constant(constant: Tensor, styles: Tensor) -> Tensor:
    return constant.expand(styles.shape[0], -1, -1, -1).permute(0, 3, 1, 2)


class AdaptiveGenerator(StyleGenerator, Growing):
    """StyleGAN's. It grows over the first `growing` of the schedule, and until then its small images are enlarged."""

    def __init__(self, dims: Dimensions, /, mapping: Depth, mixing: Share, growing: float) -> None:
        super().__init__(dims, mapping, mixing)
        sizes = dims.by_side()
        self.resolution, self.growing = dims.resolution, growing
        self.constant = nn.Parameter(torch.ones(1, 4, 4, sizes[0]))
        first = [AdaptiveLayer(inputs, sizes[0], dims.latent, 4) for inputs in (None, sizes[0])]
        self.layers = nn.ModuleList([*first, *_layers(AdaptiveLayer, sizes, dims.latent)])
        self.rgb = nn.ModuleList(Conv(size, dims.channels, 1).equalised(0.5) for size in sizes[1:])

    def layers_in_use(self) -> list[Any]:
        return list(self.layers)[: 2 * growth(self.progress, self.growing, len(self.rgb))[0] + 2]

    def synthesis(self, styles: Tensor, noise: StyleNoise | None = None) -> Tensor:
        level, fade = growth(self.progress, self.growing, len(self.rgb))
        x, each = _constant(self.constant, styles), _by_layer(styles)
        maps = [
            x := layer(x, each[index], noise and noise.pixels[index])
            for index, layer in enumerate(self.layers_in_use())
        ]
        images = self.rgb[level - 1](x)
        if fade < 1:
            images = nearest(self.rgb[level - 2](maps[-3])).lerp(images, fade)
        return images if level == len(self.rgb) else nearest(images, self.resolution)


class ModulatedGenerator(StyleGenerator):
    """StyleGAN2's: the sum of an image from each side, upsampled with `edges`. `clamp` bounds each layer's output."""

    def __init__(
        self,
        dims: Dimensions,
        /,
        mapping: Depth,
        mixing: Share,
        edges: Edges = "replicate",
        clamp: Positive | None = None,
    ) -> None:
        super().__init__(dims, mapping, mixing)
        sizes, self.edges, self.clamp = dims.by_side(), edges, clamp
        self.constant = nn.Parameter(torch.randn(1, 4, 4, sizes[0]))
        first = ModulatedLayer(sizes[0], sizes[0], dims.latent, 4)
        self.layers = nn.ModuleList([first, *_layers(ModulatedLayer, sizes, dims.latent)])
        self.rgb = nn.ModuleList(ToImage(size, dims.channels, dims.latent) for size in sizes)
        for layer in self.rgb:
            assert isinstance(layer, ToImage)
            layer.conv.scale /= len(sizes)  # so that the first images lie within [-1, 1]

    def synthesis(self, styles: Tensor, noise: StyleNoise | None = None) -> Tensor:
        x, each, images = _constant(self.constant, styles), _by_layer(styles), None
        for index, layer in enumerate(self.layers):
            x = clamped(layer(x, each[index], noise and noise.pixels[index]), self.clamp)
            if index % 2 == 0:
                own = clamped(self.rgb[index // 2](x, each[index + 1]), self.clamp)
                images = own if images is None else doubled(images, self.edges) + own
        assert images is not None
        return images


def _activated(layer: Conv | Linear, clamp: float | None = None) -> nn.Sequential:
    bound = [] if clamp is None else [nn.Hardtanh(-clamp, clamp)]
    return nn.Sequential(layer.equalised(GAIN), nn.LeakyReLU(0.2, True), *bound)


def _last_layers(width: int, group: int = 4, clamp: float | None = None) -> nn.Sequential:
    layers = _activated(Conv(width + 1, width), clamp), FlattenCells(), _activated(Linear(16 * width, width))
    return nn.Sequential(MinibatchDeviation(group), *layers)


class _Block(nn.Module):
    """StyleGAN2's. Without `residual` it has no skip."""

    def __init__(self, inputs: int, outputs: int, residual: bool, clamp: float | None) -> None:
        super().__init__()
        share = 1 / GAIN if residual else 1.0
        self.first, self.clamp = _activated(Conv(inputs, inputs), clamp), clamp and clamp * share
        self.second = Conv(inputs, outputs, stride=2, padding=0).equalised(GAIN * share)
        self.skip = Conv(inputs, outputs, 1, stride=2, bias=False).equalised(share) if residual else None

    def forward(self, x: Tensor) -> Tensor:
        h = clamped(F.leaky_relu_(self.second(blur(self.first(x), 4, 2)), 0.2), self.clamp)
        return h if self.skip is None else h + self.skip(blur(x, 4))


def modulated_trunk(
    dims: Dimensions, /, residual: bool, clamp: Positive | None = None, group: Count = 4, mapping: Depth | None = None
) -> Trunk:
    """`group` is that of the minibatch deviation. With `mapping`, a network of that depth embeds the classes."""
    sizes = dims.by_side()[::-1]
    blocks: list[nn.Module] = [_Block(*pair, residual, clamp) for pair in pairwise(sizes)]
    blocks[0] = nn.Sequential(_activated(Conv(dims.channels, sizes[0], 1), clamp), blocks[0])
    pool = _last_layers(sizes[-1], group, clamp)
    return Trunk(blocks, sizes[1:], pool, sizes[-1], spectral=False, equalised=True, class_mapping=mapping)


class _Blurred(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return blur(x)


class GrowingTrunk(Trunk, Growing):
    """StyleGAN's. Until it has grown, it shrinks its images to the side that the generator has reached."""

    def __init__(self, dims: Dimensions, /, growing: float) -> None:
        sizes = dims.by_side()[::-1]
        blocks: list[nn.Module] = [
            nn.Sequential(_activated(Conv(a, a)), _Blurred(), _activated(DownConv(a, b))) for a, b in pairwise(sizes)
        ]
        super().__init__(blocks, sizes[1:], _last_layers(sizes[-1]), sizes[-1], spectral=False, equalised=True)
        self.growing, self.rgb = growing, nn.ModuleList(_activated(Conv(dims.channels, size, 1)) for size in sizes[:-1])

    def forward(self, x: Tensor, tap: Tap | None = None) -> Tensor:
        level, fade = growth(self.progress, self.growing, len(self.blocks))
        first = len(self.blocks) - level
        images = F.avg_pool2d(x, 1 << first) if first else x
        coarse = F.avg_pool2d(images, 2)
        x = self.rgb[first](images if fade == 1 else nearest(coarse).lerp(images, fade))
        for index in range(first, len(self.blocks)):
            x = self.blocks[index](x)
            if index == first and fade < 1:
                x = self.rgb[first + 1](coarse).lerp(x, fade)
            x = x if tap is None else tap(index, x)
        return self.pool(x)
