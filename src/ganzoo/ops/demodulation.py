"""StyleGAN2's demodulation, with its gradient written out. That is half as many launches for a GPU."""

from typing import Any

import torch
from torch import Tensor

from ganzoo.ops.constants import numbers

EPSILON = 1e-8


def _squares(scales: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
    return scales * scales, (kernel * kernel).sum((2, 3))


class Demodulation(torch.autograd.Function):
    """d = gain / √(s² · Σk² + ε), for scales s (B, inputs) and a kernel k. So ∂d = -d³/gain² · (s ∂s k² + s² k ∂k)."""

    @staticmethod
    def forward(ctx: Any, scales: Tensor, kernel: Tensor, gain: float) -> Tensor:
        of_scales, of_kernel = ctx.squares = _squares(scales, kernel)
        least, ctx.factor = numbers(kernel.device, kernel.dtype, EPSILON), gain**-2
        result = torch.addmm(least, of_scales, of_kernel.T, beta=ctx.factor, alpha=ctx.factor).rsqrt_()
        ctx.save_for_backward(scales, kernel, result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        scales, kernel, result = ctx.saved_tensors
        of_scales, of_kernel = _squares(scales, kernel) if torch.is_grad_enabled() else ctx.squares  # for path length
        slope, unused = gradient * result**3, numbers(kernel.device, kernel.dtype, 0.0)
        by_scale = torch.addmm(unused, slope, of_kernel, beta=0, alpha=-ctx.factor)
        by_kernel = torch.addmm(unused, slope.T, of_scales, beta=0, alpha=-ctx.factor)
        return scales * by_scale, kernel * by_kernel[:, :, None, None], None
