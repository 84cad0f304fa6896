"""Convolutions, each by whichever way is fastest for its shape and device."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.ops import thin, wide, winograd
from ganzoo.ops.cached_weights import Weights, cached_weights
from ganzoo.runtime.precision import no_autocast


def convolve(
    x: Tensor, kernel: Tensor, bias: Tensor | None, stride: int, padding: int, groups: int = 1, reflect: bool = False
) -> Tensor:
    if stride == 1 and winograd.pays(x, kernel):
        return winograd.convolved(x, kernel, bias, padding, reflect)
    halves = stride == 2 and groups == 1 and padding == (kernel.shape[-1] - 1) // 2 and not reflect
    if halves and x.requires_grad and thin.suits(x, kernel) and x.shape[2] % 2 == x.shape[3] % 2 == 0:
        return thin.strided(x, kernel, bias, padding, transposed=False)
    if reflect:
        with no_autocast(x.device):  # which would pad in float32
            x = F.pad(x, [padding] * 4, "reflect")
    padding = 0 if reflect else padding
    if groups == 1 and kernel.shape[-1] > 1 and wide.pays(x, kernel):
        return wide.convolved(x, kernel, bias, stride, padding)
    if groups == stride == 1 and kernel.shape[-1] > max(1, padding) and wide.pays_toward_image(x, kernel):
        return wide.toward_image(x, kernel, bias, padding)
    return F.conv2d(x, kernel, bias, stride, padding, groups=groups)


def convolve_up(x: Tensor, kernel: Tensor, bias: Tensor | None, padding: int = 1, extra: int = 0) -> Tensor:
    """conv_transpose2d of stride two, with `extra` as its output_padding."""
    if (kernel.shape[-1], padding, extra) == (4, 1, 0) and thin.suits(x, kernel):
        return thin.strided(x, kernel, bias, 1, transposed=True)
    if wide.pays(x, kernel):
        return wide.convolved(x, kernel, bias, 2, padding, True, extra)
    return F.conv_transpose2d(x, kernel, bias, 2, padding, extra)


class CachedConv2d(nn.Conv2d):
    """torch's layer, whose weights an update on a GPU casts together with the rest."""

    def applied(self) -> Weights:
        return cached_weights(self) or (self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self._conv_forward(x, *self.applied())


class Conv2d(CachedConv2d):
    """The same through `convolve`. Its kernel, stride and padding must be the same both ways, with no dilation."""

    def forward(self, x: Tensor) -> Tensor:
        reflect = self.padding_mode == "reflect"
        return convolve(x, *self.applied(), self.stride[0], int(self.padding[0]), self.groups, reflect)


class ConvTranspose2d(nn.ConvTranspose2d):
    """torch's layer through `convolve_up`. Its stride must be two."""

    def forward(self, x: Tensor, output_size: None = None) -> Tensor:  # type: ignore[override]
        return convolve_up(x, self.weight, self.bias, int(self.padding[0]), self.output_padding[0])


def use_fast_convolutions(network: nn.Module) -> nn.Module:
    """Make a network of torch's own layers channels-last, and its plain convolutions into `Conv2d`."""
    for layer in network.modules():
        if type(layer) is not nn.Conv2d or layer.padding_mode != "zeros" or layer.dilation != (1, 1):
            continue
        pairs = layer.kernel_size, layer.stride, layer.padding  # a padding by name is no equal pair either
        if all(pair == (pair[0], pair[0]) for pair in pairs):
            layer.__class__ = Conv2d
    return network.to(memory_format=torch.channels_last)
