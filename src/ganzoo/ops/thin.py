"""Convolutions of stride two between an image and a wide map.

A CPU's kernels fill their vectors with output channels, so the way toward the image leaves most lanes idle. Here the
four pixels of each 2×2 cell are channels of one plain convolution, which is up to three times as fast.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.ops.gradients import wanted

MOST_CHANNELS = 4


def _toward_image(x: Tensor, kernel: Tensor, bias: Tensor | None, padding: int) -> Tensor:
    """conv_transpose2d, to an even size."""
    kernel = F.pad(kernel, (0, 1, 0, 1)) if kernel.shape[-1] % 2 else kernel
    inputs, outputs, taps = *kernel.shape[:2], kernel.shape[-1] // 2
    phases = kernel.reshape(inputs, outputs, taps, 2, taps, 2).flip(2, 4).permute(3, 5, 1, 2, 4, 0).flatten(0, 2)
    biases = None if bias is None else bias.repeat(4)
    cells = F.conv2d(x, phases.movedim(-1, 1), biases, padding=taps - 1 - padding // 2).movedim(1, -1)
    pixels = cells.unflatten(3, (2, -1)).transpose(2, 3).reshape(len(x), 2 * cells.shape[1], -1, outputs)
    return (pixels[:, 1:-1, 1:-1] if padding % 2 else pixels).contiguous().movedim(-1, 1)


class _Strided(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, bias: Tensor, padding: int, transposed: bool) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.padding, ctx.transposed = padding, transposed
        if transposed:
            return _toward_image(x, kernel, bias, padding).detach()  # a view could not be changed in place
        return F.conv2d(x, kernel, bias, 2, padding)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, kernel), (of_x, *of_weights) = ctx.saved_tensors, wanted(ctx)
        settings = [gradient.shape[1]], [2, 2], [ctx.padding] * 2, [1, 1], ctx.transposed, [0, 0], 1
        mask = [of_x and ctx.transposed, *of_weights]
        slope, *rest = (
            torch.ops.aten.convolution_backward(gradient, x, kernel, *settings, mask) if any(mask) else [None] * 3
        )
        if of_x and not ctx.transposed:
            slope = _toward_image(gradient, kernel, None, ctx.padding)
        return slope, *(own if asked else None for own, asked in zip(rest, of_weights, strict=True)), None, None


def suits(x: Tensor, kernel: Tensor) -> bool:
    return x.is_cpu and kernel.shape[1] <= MOST_CHANNELS < kernel.shape[0] and not torch.compiler.is_compiling()


def strided(x: Tensor, kernel: Tensor, bias: Tensor | None, padding: int, transposed: bool) -> Tensor:
    """For an image of even sides, and a kernel (wide, thin, K, K) that is larger than the padding."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    bias = kernel.new_zeros(kernel.shape[transposed]) if bias is None else bias
    return _Strided.apply(*(own.view_as(own).to(dtype) for own in (x, kernel, bias)), padding, transposed)
