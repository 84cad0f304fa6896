"""Binomial low-pass filters, with no compiled operator."""

from math import comb
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.ops.constants import constant

Edges = Literal["replicate", "zeros"]  # what a filter finds beyond the picture


@constant
def _kernel(channels: int, taps: int, gain: int, dtype: torch.dtype) -> Tensor:
    row = torch.tensor([comb(taps - 1, place) / 2 ** (taps - 1) for place in range(taps)], dtype=dtype)
    return (gain * row[:, None] * row).repeat(channels, 1, 1, 1)


def _filtered(x: Tensor, taps: int, padding: int, gain: int) -> Tensor:
    return F.conv2d(x, _kernel(x.device, x.shape[1], taps, gain, x.dtype), padding=padding, groups=x.shape[1])


class _Blur(torch.autograd.Function):
    """Its gradient is another blur. torch's own second derivative of a depthwise convolution loops over channels."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: int, padding: int, gain: int) -> Tensor:
        ctx.adjoint = taps, taps - 1 - padding, gain
        return _filtered(x, taps, padding, gain)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _Blur.apply(gradient, *ctx.adjoint), None, None, None


def blur(x: Tensor, taps: int = 3, padding: int = 1, gain: int = 1) -> Tensor:
    """By [1, 1], [1, 2, 1] or [1, 3, 3, 1] each way, with zeros beyond the edge."""
    differentiated = x.requires_grad and not torch.compiler.is_compiling()
    return (_Blur.apply if differentiated else _filtered)(x, taps, padding, gain)


def halved(x: Tensor, taps: int = 3) -> Tensor:
    """Every second pixel of the blur. Pooling picks them: a slice's gradient is not channels-last."""
    return F.avg_pool2d(blur(x, taps), 1, stride=2)


@constant
def _inside(side: int, dtype: torch.dtype) -> Tensor:
    """The share of each upsampled pixel's filter that lies within the picture."""
    line = F.pad(torch.ones(side - 2, dtype=dtype), (1, 1), value=0.75)
    return line[:, None] * line


def doubled(x: Tensor, edges: Edges = "replicate") -> Tensor:
    """Upsampling of a square by two with [1, 3, 3, 1], which is bilinear."""
    x = F.interpolate(x, scale_factor=2, mode="bilinear")
    return x if edges == "replicate" else x * _inside(x.device, x.shape[-1], x.dtype)
