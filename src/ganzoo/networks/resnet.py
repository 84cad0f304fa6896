"""The encoder, residual blocks and decoder of Johnson et al. 2016, which pix2pixHD and the translators build on."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from ganzoo.layers.norm import InstanceNorm
from ganzoo.layers.resample import UpConv
from ganzoo.ops.convolution import Conv2d, ConvTranspose2d


def _channels_last(conv: nn.Module) -> nn.Module:
    """Not for a whole network, since `UpConv` has a layout of its own."""
    return conv.to(memory_format=torch.channels_last)


def mirrored_conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, bias: bool = True) -> nn.Module:
    return _channels_last(Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=bias, padding_mode="reflect"))


def normed(conv: nn.Module) -> nn.Module:
    return nn.Sequential(conv, InstanceNorm(), nn.ReLU())


class ResnetBlock(nn.Sequential):
    def __init__(self, width: int, bias: bool = True) -> None:
        first, second = (mirrored_conv(width, width, bias=bias) for _ in range(2))
        super().__init__(first, InstanceNorm(), nn.ReLU(), second, InstanceNorm())

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def resnet_encoder(
    inputs: int, sizes: list[int], depth: int, outer: int = 7, bias: bool = True, reflect: bool = False
) -> nn.Sequential:
    """With `reflect`, the convolutions that halve the side pad as the others do."""
    options: dict[str, Any] = {"bias": bias, "padding_mode": "reflect" if reflect else "zeros"}
    return nn.Sequential(
        normed(mirrored_conv(inputs, sizes[0], outer, bias=bias)),
        *(normed(_channels_last(Conv2d(a, b, 3, 2, 1, **options))) for a, b in pairwise(sizes)),
        *(ResnetBlock(sizes[-1], bias) for _ in range(depth)),
    )


def resnet(
    inputs: int, outputs: int, sizes: list[int], depth: int, outer: int = 7, transposed: bool = True
) -> nn.Sequential:
    """`outer` is the kernel size of the first and last convolutions.

    `transposed` convolutions leave a chequered pattern that a short run does not unlearn. Without, it resizes.
    """
    ups = (
        _channels_last(ConvTranspose2d(a, b, 3, 2, 1, 1)) if transposed else UpConv(a, b)
        for a, b in pairwise(reversed(sizes))
    )
    return nn.Sequential(
        *resnet_encoder(inputs, sizes, depth, outer),
        *map(normed, ups),
        mirrored_conv(sizes[0], outputs, outer),
    )
