"""A 3×3 convolution and a resampling by two, done as one strided convolution and a 2×2 mean.

The mean is taken of the kernel, which makes it 4×4 and leaves 4/9 of the arithmetic. Wide layers on a CPU take it of
the map, which leaves a quarter. Both store the 3×3 weight, and spectral norm acts on it, so they are the textbook
layers in all but cost.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.layers.blur import blur
from ganzoo.layers.weights import Conv
from ganzoo.ops.constants import constant
from ganzoo.ops.convolution import convolve, convolve_up

WIDE = 48  # channels, from which the saving is worth a further pass over the map


@constant
def _averaging(up: bool, dtype: torch.dtype) -> Tensor:
    """(16, 9): `_averaged` as a matrix on a kernel's places."""
    kernels = torch.eye(9, dtype=dtype).view(9, 1, 3, 3)
    return F.avg_pool2d(4 * kernels.flip(2, 3) if up else kernels, 2, 1, 1).flatten(1).T.contiguous()


def _averaged(kernel: Tensor, up: bool) -> Tensor:
    """The mean of a kernel's four one-pixel shifts, from 3×3 to 4×4. For going `up`, it is their sum, turned over."""
    if kernel.is_cpu:  # ONNX would silently drop a divisor_override
        return F.avg_pool2d(kernel.flip(2, 3).mul_(4) if up else kernel, 2, stride=1, padding=1)
    # That is one launch. The gradient of a padded pooling was also wrong on CUDA: pytorch/pytorch#188344.
    matrices = _averaging(kernel.device, up, kernel.dtype).expand(len(kernel), -1, -1)
    return torch.bmm(matrices, kernel.movedim(1, -1).flatten(1, 2)).unflatten(1, (4, 4)).movedim(-1, 1)


def _is_wide(kernel: Tensor) -> bool:
    return min(kernel.shape[:2]) >= WIDE and kernel.device.type == "cpu"


class UpConv(Conv):
    """Nearest-neighbour upsampling by two, then a 3×3 convolution."""

    order = (1, 2, 3, 0)

    def forward(self, x: Tensor) -> Tensor:
        kernel, bias = self.applied()
        if _is_wide(kernel := kernel.transpose(0, 1)):
            return blur(convolve_up(x, kernel.flip(2, 3).mul_(4), bias, 0), 2, 0)
        return convolve_up(x, _averaged(kernel, up=True), bias)


class DownConv(Conv):
    """A 3×3 convolution, then 2×2 average pooling."""

    def forward(self, x: Tensor) -> Tensor:
        kernel, bias = self.applied()
        if _is_wide(kernel):
            return convolve(blur(x, 2, 1), kernel, bias, 2, 0)
        return F.conv2d(x, _averaged(kernel, up=False), bias, stride=2, padding=1)
