"""Wide convolutions whose kernel's gradient is one matrix product.

oneDNN has a fast kernel for that gradient only with AVX-512. With AVX2 it is two to seven times as slow as this.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.ops.gradients import wanted
from ganzoo.runtime.hardware import ONLY_AVX2

LEAST_CHANNELS = 64
LEAST_WINDOW = 1024  # values, for a convolution that gives an image
ROWS_AT_ONCE = 2048  # windows, so that their copy stays small


def _kernel_gradient(fine: Tensor, coarse: Tensor, size: int, stride: int, padding: int) -> Tensor:
    """(coarse's channels, fine's, size, size): the sum over pixels of the one times its window in the other."""
    cells, height = F.pad(fine.movedim(1, -1), (0, 0, *[padding] * 4)), coarse.shape[2]
    windows = cells.unfold(1, size, stride).unfold(2, size, stride)[:, :height, : coarse.shape[3]].movedim(3, -1)
    lines = max(1, ROWS_AT_ONCE // coarse.shape[3])
    images, total = max(1, lines // height), None
    for left, right in zip(coarse.movedim(1, -1).split(images), windows.split(images), strict=True):
        for a, b in zip(left.split(lines, 1), right.split(lines, 1), strict=True):
            a, b = a.flatten(0, 2).T, b.flatten(3).flatten(0, 2)
            total = a @ b if total is None else total.addmm_(a, b)
    assert total is not None
    return total.unflatten(1, (size, size, -1)).movedim(-1, 1)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, stride: int, padding: int, transposed: bool, extra: int) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.settings = [stride] * 2, [padding] * 2, [1, 1], transposed, [extra] * 2, 1
        return torch.ops.aten.convolution(x, kernel, None, *ctx.settings)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, kernel), (of_x, of_kernel) = ctx.saved_tensors, wanted(ctx)
        (stride, _), (padding, _), _, transposed, *_ = ctx.settings
        slope = by_kernel = None
        if of_x:
            slope = torch.ops.aten.convolution_backward(gradient, x, kernel, None, *ctx.settings, [True, False, False])[
                0
            ]
        if of_kernel:
            fine, coarse = (gradient, x) if transposed else (x, gradient)
            by_kernel = _kernel_gradient(fine, coarse, kernel.shape[-1], stride, padding)
        return slope, by_kernel, None, None, None, None


def _serves(x: Tensor, kernel: Tensor) -> bool:
    if not (ONLY_AVX2 and x.is_cpu and kernel.requires_grad):
        return False
    return x.element_size() >= 4 and not torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling()


def pays(x: Tensor, kernel: Tensor) -> bool:
    return min(kernel.shape[:2]) >= LEAST_CHANNELS and _serves(x, kernel)


def pays_toward_image(x: Tensor, kernel: Tensor) -> bool:
    return kernel.shape[0] <= 4 and kernel[0].numel() >= LEAST_WINDOW and _serves(x, kernel)


def convolved(
    x: Tensor, kernel: Tensor, bias: Tensor | None, stride: int, padding: int, transposed: bool = False, extra: int = 0
) -> Tensor:
    """`extra` is a transposed convolution's output_padding."""
    y = _Convolution.apply(x.view_as(x), kernel.view_as(kernel), stride, padding, transposed, extra)
    return y if bias is None else y.add_(bias[:, None, None])


def toward_image(x: Tensor, kernel: Tensor, bias: Tensor | None, padding: int) -> Tensor:
    """Of stride one. As a transposed convolution, the windows that it copies are the image's and not the map's."""
    flipped = kernel.flip(2, 3).transpose(0, 1).contiguous(memory_format=torch.channels_last)
    return convolved(x, flipped, bias, 1, kernel.shape[-1] - 1 - padding, transposed=True)
