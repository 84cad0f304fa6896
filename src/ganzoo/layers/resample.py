"""A 3×3 convolution and a resampling by two, done as one 4×4 convolution with 4/9 of the arithmetic.

Both layers store the 3×3 weight, and spectral norm acts on it, so they are the textbook layers in all but cost.
"""

from torch import Tensor
from torch.nn import functional as F

from ganzoo.layers.weights import Conv


def _averaged(kernel: Tensor) -> Tensor:
    """The mean of a kernel's four one-pixel shifts: (O, I, 3, 3) to (O, I, 4, 4)."""
    return F.avg_pool2d(kernel, 2, stride=1, padding=1)  # ONNX would silently drop a divisor_override


class UpConv(Conv):
    """Nearest-neighbour upsampling by two, then a 3×3 convolution."""

    def forward(self, x: Tensor) -> Tensor:
        kernel = _averaged(self.kernel().flip(2, 3).mul_(4)).transpose(0, 1)
        return F.conv_transpose2d(x, kernel, self.bias, stride=2, padding=1)


class DownConv(Conv):
    """A 3×3 convolution, then 2×2 average pooling."""

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, _averaged(self.kernel()), self.bias, stride=2, padding=1)
