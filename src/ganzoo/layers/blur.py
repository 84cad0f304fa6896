"""Binomial low-pass filters, with no compiled operator."""

from functools import cache
from math import comb
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


@cache
def _kernel(channels: int, taps: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        row = torch.tensor([comb(taps - 1, place) / 2 ** (taps - 1) for place in range(taps)], dtype=dtype)
        return (row[:, None] * row).to(device, non_blocking=device.type == "cuda").repeat(channels, 1, 1, 1)


def _filtered(x: Tensor, taps: int, padding: int) -> Tensor:
    made = _kernel if type(x) is Tensor else _kernel.__wrapped__  # a tracer's stand-ins must not be kept
    return F.conv2d(x, made(x.shape[1], taps, x.dtype, x.device), padding=padding, groups=x.shape[1])


class _Blur(torch.autograd.Function):
    """Its gradient is another blur. torch's own second derivative of a depthwise convolution loops over channels."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: int, padding: int) -> Tensor:
        ctx.adjoint = taps, taps - 1 - padding
        return _filtered(x, taps, padding)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Blur.apply(gradient, *ctx.adjoint), None, None


def blur(x: Tensor, taps: int = 3, padding: int = 1) -> Tensor:
    """By [1, 1], [1, 2, 1] or [1, 3, 3, 1] each way, with zeros beyond the edge."""
    return _Blur.apply(x, taps, padding) if x.requires_grad else _filtered(x, taps, padding)


def halved(x: Tensor) -> Tensor:
    """Every second pixel of the blur by [1, 2, 1]. Pooling picks them: a slice's gradient is not channels-last."""
    return F.avg_pool2d(blur(x), 1, stride=2)


def doubled(x: Tensor) -> Tensor:
    """Upsampling by two with [1, 3, 3, 1], which is bilinear."""
    return F.interpolate(x, scale_factor=2, mode="bilinear")
