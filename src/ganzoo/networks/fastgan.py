"""FastGAN (Liu et al. 2021): skip-layer excitation, and a discriminator that must also reconstruct what it sees."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Draws
from ganzoo.layers.norm import Norm
from ganzoo.layers.resample import UpConv
from ganzoo.layers.style import Noise, unit_length
from ganzoo.layers.weights import Conv, Linear
from ganzoo.networks.generators import Conditioner
from ganzoo.networks.patches import PatchScore
from ganzoo.networks.trunks import Tap, Trunk, plain_block, watching
from ganzoo.networks.widths import Dimensions

UNITS = (32, 16, 8, 4, 4, 2, 1, 1, 1)  # the generator's widths from 4×4 up. The authors' go on halving after 256 px


def _gated(x: Tensor) -> Tensor:
    return F.glu(x.movedim(1, -1)).movedim(-1, 1)


class _Stage(nn.Module):
    """With `twice`, it has noise and a second convolution."""

    def __init__(self, inputs: int, outputs: int, side: int, twice: bool, conditioner: Conditioner) -> None:
        super().__init__()
        options = {"bias": False, "spectral": conditioner.spectral}
        convs = [UpConv(inputs, 2 * outputs, **options), Conv(outputs, 2 * outputs, **options)]
        self.convs = nn.ModuleList(convs[: 1 + twice])
        self.norms = nn.ModuleList(conditioner.norm(2 * outputs) for _ in self.convs)
        self.noises = nn.ModuleList(Noise(side, 1) for _ in self.convs) if twice else None

    def draw_noise(self, draws: Draws) -> list[Tensor]:
        return [noise.draw(draws.within(str(index))) for index, noise in enumerate(self.noises or [])]  # type: ignore[operator]

    def forward(self, x: Tensor, labels: Tensor | None, noise: list[Tensor] | None) -> Tensor:
        for index, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            x = conv(x) if self.noises is None else self.noises[index](conv(x), noise[index] if noise else None)
            x = _gated(norm(x, labels))
        return x


def _excitation(small: int, large: int, side: int, spectral: bool) -> nn.Module:
    first, second = (Conv(a, large, k, padding=0, bias=False, spectral=spectral) for a, k in ((small, 4), (large, 1)))
    return nn.Sequential(nn.AvgPool2d(side // 4), first, nn.SiLU(), second, nn.Sigmoid())


class FastGenerator(nn.Module):
    """Each map of 64 px or more is gated by the one that is 16 times smaller. At 32 px, the last is by the first.

    An `original` has its authors' widths, no gate at 1024 px, and no tanh, but for FastGAN's at 1024 px. Projected
    GAN's also scales its latents to one length, and has two convolutions in every stage, or in none if it is `lite`.
    """

    fades_at_zero = True  # its first layer has no bias

    def __init__(
        self, dims: Dimensions, /, spectral: bool, original: Literal["fastgan", "projected", "lite", None] = None
    ) -> None:
        super().__init__()
        sizes = dims.widths(UNITS[: dims.resolution.bit_length() - 2])
        if original:
            sizes[7:] = [max(size >> level, 1) for level, size in enumerate(sizes[7:], 1)]
        self.projected = projected = original in ("projected", "lite")
        self.tanh = not original or (not projected and dims.resolution == 1024)
        twice = [original == "projected" if projected else level % 2 == 0 for level in range(len(sizes))]
        conditioner, self.reach = Conditioner(dims.latent, dims.classes, 0, False, 0, spectral), min(4, len(sizes) - 1)
        self.first = Linear(dims.latent, 32 * sizes[0], bias=False, spectral=spectral)
        self.norm = conditioner.norm(2 * sizes[0])
        self.stages = nn.ModuleList(
            _Stage(*pair, 8 << level, twice[level], conditioner) for level, pair in enumerate(pairwise(sizes))
        )
        pairs = enumerate(zip(sizes, sizes[self.reach : 8 if original else None], strict=False))
        self.gates = nn.ModuleList(_excitation(*pair, 4 << level, spectral) for level, pair in pairs)
        self.head = Conv(sizes[-1], dims.channels, bias=original != "fastgan", spectral=spectral)

    def draw_noise(self, draws: Draws) -> list[list[Tensor]]:
        return [stage.draw_noise(draws.within(str(level))) for level, stage in enumerate(self.stages, 1)]  # type: ignore[operator]

    def forward(self, latents: Tensor, labels: Tensor | None = None, noise: list[list[Tensor]] | None = None) -> Tensor:
        latents = unit_length(latents) if self.projected else latents
        maps = [_gated(self.norm(self.first(latents).unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2), labels))]
        for level, stage in enumerate(self.stages, 1):
            x = stage(maps[-1], labels, noise[level - 1] if noise else None)
            gate = level - self.reach
            maps.append(x * self.gates[gate](maps[gate]) if 0 <= gate < len(self.gates) else x)
        images = self.head(maps[-1])
        return images.tanh() if self.tanh else images


def _decoder(inputs: int, channels: int, width: int, doublings: int) -> nn.Module:
    sizes = [inputs, *(width << level for level in reversed(range(doublings)))]
    stages = (nn.Sequential(UpConv(*pair), nn.LeakyReLU(0.2, True)) for pair in pairwise(sizes))
    return nn.Sequential(*stages, Conv(sizes[-1], channels), nn.Tanh())


class FastDiscriminator(nn.Module):
    """5×5 logits from the image and from a half-size copy. Its decoders draw images of `rebuilt` px."""

    def __init__(self, dims: Dimensions, /, rebuilt: Literal[16, 32, 64, 128], norm: Norm) -> None:
        super().__init__()

        def trunk(side: int) -> Trunk:
            sizes = dims.doubling(side.bit_length() - 4)  # down to 8×8
            blocks = [plain_block(*pair, not i, norm, True) for i, pair in enumerate(pairwise([dims.channels, *sizes]))]
            return Trunk(blocks, sizes, nn.Identity(), sizes[-1], spectral=True)

        self.trunk, self.half_trunk = trunk(dims.resolution), trunk(dims.resolution // 2)
        self.scores = nn.ModuleList(PatchScore(own.features, dims.classes) for own in (self.trunk, self.half_trunk))
        doublings = min(rebuilt, dims.resolution // 2).bit_length() - 4
        self.decoders = nn.ModuleList(
            _decoder(size, dims.channels, max(dims.width // 2, 4), doublings)
            for size in self.trunk.tap_channels[:-3:-1]
        )

    def forward(
        self, images: Tensor, labels: Tensor | None = None, tap: Tap | None = None, hidden: list[Tensor] | None = None
    ) -> Tensor:
        maps = self.trunk(images, watching(tap, hidden)), self.half_trunk(F.avg_pool2d(images, 2))
        return torch.cat([score(x, labels) for score, x in zip(self.scores, maps, strict=True)], 1)

    def reconstruct(self, images: Tensor, hidden: list[Tensor], quarter: int) -> tuple[Tensor, Tensor]:
        """The decoders' images, and what they should be."""

        def part(x: Tensor) -> Tensor:
            return x.chunk(2, 2)[quarter // 2].chunk(2, 3)[quarter % 2]

        found = torch.cat([self.decoders[0](hidden[-1]), self.decoders[1](part(hidden[-2]))])
        return found, torch.cat([F.avg_pool2d(x, x.shape[-1] // found.shape[-1]) for x in (images, part(images))])
