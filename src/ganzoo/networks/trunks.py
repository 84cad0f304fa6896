"""Trunks: images to feature vectors. Discriminators and encoders put their heads on them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Depth, Share, Width
from ganzoo.layers.attention import SelfAttention
from ganzoo.layers.norm import Norm
from ganzoo.layers.resample import DownConv
from ganzoo.layers.weights import Conv, Linear
from ganzoo.networks import widths
from ganzoo.networks.widths import Dimensions, Widths

Tap = Callable[[int, Tensor], Tensor]
"""Is shown the index and the output of each block, and returns what the next block gets."""


def watching(tap: Tap | None, hidden: list[Tensor] | None) -> Tap:
    """`tap`, which also adds each block's output to `hidden`."""

    def watch(index: int, features: Tensor) -> Tensor:
        if hidden is not None:
            hidden.append(features)
        return features if tap is None else tap(index, features)

    return watch


class Trunk(nn.Module):
    """Blocks in a row, then `pool`. `tap_channels` is the width of each block's output, and `features` the trunk's.

    A tap sees a block's output after any attention, or with `tap_first` before it.
    """

    def __init__(
        self,
        blocks: list[nn.Module],
        tap_channels: list[int],
        pool: nn.Module,
        features: int,
        *,
        spectral: bool,
        bias: bool = True,
        equalised: bool = False,
        class_mapping: int | None = None,
        attend_after: int | None = None,
        sparse: int | None = None,
        tap_first: bool = False,
    ) -> None:
        super().__init__()
        self.blocks, self.pool = nn.ModuleList(blocks), pool
        self.tap_channels, self.features = tap_channels, features
        self.spectral, self.bias, self.equalised = spectral, bias, equalised  # heads follow their trunk in these
        self.class_mapping, self.attend_after, self.tap_first = class_mapping, attend_after, tap_first
        if attend_after is not None:
            self.attention = SelfAttention(tap_channels[attend_after], spectral=spectral, sparse=sparse)

    def forward(self, x: Tensor, tap: Tap | None = None) -> Tensor:
        for index, block in enumerate(self.blocks):
            x, attends = block(x), index == self.attend_after
            x = self.attention(x) if attends and not self.tap_first else x
            x = x if tap is None else tap(index, x)
            x = self.attention(x) if attends and self.tap_first else x
        return self.pool(x)  # (B, F)


def mlp_trunk(
    *, resolution: int, channels: int, width: Width, depth: Depth, slope: Share, spectral: bool = False
) -> Trunk:
    """Fully connected layers, with a leaky ReLU of the given slope."""
    blocks: list[nn.Module] = [
        nn.Sequential(nn.Flatten(), Linear(*pair, spectral=spectral), nn.LeakyReLU(slope, True))
        for pair in pairwise([channels * resolution**2] + [width] * depth)
    ]
    return Trunk(blocks, [width] * depth, nn.Identity(), width, spectral=spectral)


class FlattenCells(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, -1).flatten(1)


class _SumCells(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.relu().sum((2, 3))


class _ResidualBlock(nn.Module):
    def __init__(
        self, inputs: int, inner: int, outputs: int, down: bool, first: bool, spectral: bool, activated_skip: bool
    ) -> None:
        super().__init__()
        self.down, self.first, self.activated_skip = down, first, activated_skip
        self.conv1 = Conv(inputs, inner, spectral=spectral)
        self.conv2 = (DownConv if down else Conv)(inner, outputs, spectral=spectral)
        self.skip = Conv(inputs, outputs, 1, spectral=spectral) if down or inputs != outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        activated = x if self.first else x.relu()
        h, x = self.conv2(self.conv1(activated).relu_()), activated if self.activated_skip else x
        return h.add_(self.skip(F.avg_pool2d(x, 2) if self.down else x))  # a 1×1 convolution commutes with pooling


def plain_block(inputs: int, outputs: int, first: bool, norm: str | None, spectral: bool) -> nn.Module:
    block = nn.Sequential(Conv(inputs, outputs, 4, stride=2, bias=norm is None, spectral=spectral))
    if norm is not None and not first:
        block.append(nn.BatchNorm2d(outputs) if norm == "batch" else nn.GroupNorm(1, outputs))
    return block.append(nn.LeakyReLU(0.2, True))


def conv_trunk(
    dims: Dimensions,
    /,
    blocks: Literal["plain", "residual"],
    spectral: bool = False,
    attention: Width | None = None,
    sparse: bool = False,
    norm: Norm = None,
    stage_widths: Widths | None = None,
    inner_widths: Widths | None = None,
    activated_skip: bool = False,
) -> Trunk:
    """DCGAN's strided convolutions (`plain`, with `batch`, `layer` or no norm), or BigGAN's `residual` blocks.

    The last three settings are for residual blocks: the channels after each, those between its two convolutions, and
    whether its skip starts after the ReLU, as an in-place ReLU makes it do in StudioGAN and torch-mimicry.
    """
    layers: list[nn.Module]
    pool: nn.Module
    if blocks == "residual":
        sizes = widths.replaced(dims.widths(widths.DISCRIMINATOR_UNITS[dims.resolution]), stage_widths)
        inner = widths.replaced(sizes, inner_widths)
        halvings = 2 if dims.resolution == 32 else len(sizes) - 1
        pairs = enumerate(pairwise([dims.channels, *sizes]))
        layers = [_ResidualBlock(a, inner[i], b, i < halvings, i == 0, spectral, activated_skip) for i, (a, b) in pairs]
        pool, features = _SumCells(), sizes[-1]
    else:
        sizes = dims.doubling(dims.halvings())
        halvings = len(sizes)
        pairs = enumerate(pairwise([dims.channels, *sizes]))
        layers = [plain_block(*pair, index == 0, norm, spectral) for index, pair in pairs]
        pool, features = FlattenCells(), 16 * sizes[-1]
    after = widths.attention_stage(attention, [dims.resolution >> (index + 1) for index in range(halvings)])
    side = attention if sparse else None
    return Trunk(
        layers,
        sizes,
        pool,
        features,
        spectral=spectral,
        bias=norm is None,
        attend_after=after,
        sparse=side,
        tap_first=True,
    )
