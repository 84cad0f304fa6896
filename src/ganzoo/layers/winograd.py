"""Wide 3×3 convolutions by Winograd's F(4×4, 3×3) (Lavin and Gray 2016), with a quarter of the multiplications.

It serves float32 on a CPU alone. cuDNN makes this choice itself, and bfloat16 is too coarse for the transforms.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

LEAST_CHANNELS, LEAST_TILES = 192, 256  # below these, the transforms cost more than they save
TILES_AT_ONCE = 256  # so that the transformed tiles, 2.25 times the image, never grow with the batch
POINTS = (0.0, 1.0, -1.0, 0.5, -2.0)  # and infinity. These round less than ±1 and ±2 do (Barabasz et al. 2020)


@cache
def _transforms(dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Of flattened input tiles (36, 36), kernels (36, 9) and output tiles (36, 16)."""

    def evaluation(terms: int) -> Tensor:
        powers = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
        return torch.cat([powers, torch.eye(terms, dtype=torch.float64)[-1:]])

    sides = torch.linalg.inv(evaluation(6)).T.contiguous(), evaluation(3), evaluation(4)
    inputs, kernels, outputs = (torch.kron(side, side).to(dtype) for side in sides)
    return inputs, kernels, outputs


def _parts(x: Tensor) -> tuple[Tensor, ...]:
    return x.permute(0, 2, 3, 1).split(max(1, 16 * TILES_AT_ONCE // (x.shape[2] * x.shape[3])))


def _tiles(cells: Tensor, side: int) -> Tensor:
    """A view of (B, H, W, C) as (side, side, B, rows, columns, C), with a tile at every fourth pixel."""
    return cells.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)


def _transformed(x: Tensor, transform: Tensor, margin: int) -> Iterator[Tensor]:
    """(36, tiles, C) for each part of the batch."""
    for part in _parts(x):
        tiles = _tiles(F.pad(part, (0, 0, *[margin] * 4)) if margin else part, 4 + 2 * margin)
        yield (transform @ tiles.reshape(transform.shape[1], -1)).view(36, -1, x.shape[1])


def _convolved(x: Tensor, kernel: Tensor) -> Tensor:
    inputs, kernels, outputs = _transforms(x.dtype)
    order = (1, 0) if kernel.stride(0) < kernel.stride(1) else (0, 1)  # whichever needs no transposing
    weights = (kernels @ kernel.permute(2, 3, *order).reshape(9, -1)).view(36, kernel.shape[order[0]], -1)
    weights = weights if order[0] else weights.mT  # (36, inputs, outputs)
    y = torch.empty(len(x), len(kernel), *x.shape[2:], dtype=x.dtype, memory_format=torch.channels_last)
    for tiles, part in zip(_transformed(x, inputs, 1), _parts(y), strict=True):
        target = _tiles(part, 4)
        target.copy_((outputs.T @ (tiles @ weights).flatten(1)).view(target.shape))
    return y


def _kernel_gradient(x: Tensor, gradient: Tensor) -> Tensor:
    inputs, kernels, outputs = _transforms(x.dtype)
    sums = x.new_zeros(36, gradient.shape[1], x.shape[1])
    for tiles, slopes in zip(_transformed(x, inputs, 1), _transformed(gradient, outputs, 0), strict=True):
        sums.baddbmm_(slopes.mT, tiles)
    return (kernels.T @ sums.flatten(1)).view(3, 3, *sums.shape[1:]).permute(2, 3, 0, 1)


class _Product(torch.autograd.Function):
    """The convolution, with the gradient of its input alone."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor) -> Tensor:
        ctx.save_for_backward(kernel)
        return _convolved(x, kernel)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None]:
        (kernel,) = ctx.saved_tensors
        return _winograd(gradient, kernel.flip(2, 3).transpose(0, 1), None) if ctx.needs_input_grad[0] else None, None


class _Bias(torch.autograd.Function):
    """The bias at every pixel, with the gradients of both weights.

    A function is not told which gradients a pass wants. On a branch of their own, these are skipped in the other
    network's update. The input comes in a list, which keeps it off that branch.
    """

    @staticmethod
    def forward(ctx: Any, kernel: Tensor, bias: Tensor, held: list[Tensor]) -> Tensor:
        ctx.save_for_backward(*held)
        return bias.clone()[:, None, None].expand(len(held[0]), -1, *held[0].shape[2:])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (x,), of_bias = ctx.saved_tensors, gradient.sum((0, 2, 3))
        if torch.is_grad_enabled():  # it will be differentiated again
            return conv2d_weight(x, (len(of_bias), x.shape[1], 3, 3), gradient, padding=1), of_bias, None
        return _kernel_gradient(x, gradient), of_bias, None


def _winograd(x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    y = _Product.apply(x, kernel)
    if bias is None and not torch.is_grad_enabled():
        return y
    return y.add_(_Bias.apply(kernel, x.new_zeros(len(kernel)) if bias is None else bias, [x]))


def _pays(x: Tensor, kernel: Tensor) -> bool:
    if min(kernel.shape[:2]) < LEAST_CHANNELS or kernel.shape[1:] != (x.shape[1], 3, 3) or x.device.type != "cpu":
        return False
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu") or x.element_size() < 4:
        return False
    return x.shape[2] % 4 == x.shape[3] % 4 == 0 and x.numel() >= 16 * LEAST_TILES * x.shape[1]


def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, stride: int, padding: int, groups: int = 1) -> Tensor:
    """conv2d, by whichever way is faster."""
    if stride != 1 or padding != 1 or not _pays(x, kernel):
        return F.conv2d(x, kernel, bias, stride, padding, groups=groups)
    return _winograd(x, kernel, bias)
