"""A 3×3 convolution and a resampling by two, done as one strided convolution and a 2×2 mean.

The mean is taken of the kernel, which makes it 4×4 and leaves 4/9 of the arithmetic. Wide layers on a CPU take it of
the map, which leaves a quarter. Both store the 3×3 weight, and spectral norm acts on it, so they are the textbook
layers in all but cost.
"""

from torch import Tensor
from torch.nn import functional as F

from ganzoo.layers.blur import blur
from ganzoo.layers.weights import Conv
from ganzoo.ops.convolution import convolve_up

WIDE = 48  # channels, from which the saving is worth a further pass over the map


def _averaged(kernel: Tensor) -> Tensor:
    """The mean of a kernel's four one-pixel shifts: (O, I, 3, 3) to (O, I, 4, 4)."""
    if kernel.is_cpu:
        return F.avg_pool2d(kernel, 2, stride=1, padding=1)  # ONNX would silently drop a divisor_override
    return F.avg_pool2d(F.pad(kernel, [1] * 4), 2, stride=1)  # padded, its gradient was wrong: pytorch/pytorch#188344


def _is_wide(kernel: Tensor) -> bool:
    return min(kernel.shape[:2]) >= WIDE and kernel.device.type == "cpu"


class UpConv(Conv):
    """Nearest-neighbour upsampling by two, then a 3×3 convolution."""

    order = (1, 2, 3, 0)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.kernel().transpose(0, 1).flip(2, 3).mul_(4)
        if _is_wide(kernel):
            return blur(F.conv_transpose2d(x, kernel, self.bias, stride=2), 2, 0)
        return convolve_up(x, _averaged(kernel), self.bias)


class DownConv(Conv):
    """A 3×3 convolution, then 2×2 average pooling."""

    def forward(self, x: Tensor) -> Tensor:
        if _is_wide(kernel := self.kernel()):
            return F.conv2d(blur(x, 2, 1), kernel, self.bias, stride=2)
        return F.conv2d(x, _averaged(kernel), self.bias, stride=2, padding=1)
