"""Linear, embedding and convolution layers that share one spectral norm (Miyato et al. 2018) and one initialiser.

Forward passes never change the norm's state. `track_spectral_norms` does the power iteration, once after each update
of the weights, so all passes of an update see one function.
"""

from collections.abc import Callable
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.layers.precision import no_autocast
from ganzoo.layers.winograd import convolve

INITS: dict[str, Callable[[Tensor], Tensor]] = {
    "normal": partial(nn.init.normal_, std=0.02),
    "xavier": nn.init.xavier_uniform_,
    "orthogonal": nn.init.orthogonal_,
}


class Weighted(nn.Module):
    """A weight in PyTorch's usual shape, an optional bias and, with `spectral`, the top left singular vector `u`."""

    u: Tensor | None
    scale = 1.0  # applied to the stored weight on each use
    own_init = False

    def __init__(self, shape: tuple[int, ...], outputs: int, bias: bool, spectral: bool) -> None:
        super().__init__()
        weight = INITS["xavier"](torch.empty(shape))
        self.weight = nn.Parameter(weight.to(memory_format=torch.channels_last) if len(shape) == 4 else weight)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        self.register_buffer("u", F.normalize(torch.randn(outputs), dim=0) if spectral else None)

    def matrix(self) -> Tensor:
        """The weight as (outputs, rest), with columns in whichever order needs no copy."""
        return self.weight.movedim(1, -1).flatten(1)

    def drawn(self, gain: float) -> Self:
        """With weights from N(0, gain²/fan-in), whatever scheme its network is initialised by."""
        self.own_init = True
        nn.init.normal_(self.weight, std=gain / self.matrix().shape[1] ** 0.5)
        return self

    def equalised(self, gain: float = 1.0, rate: float = 1.0) -> Self:
        """The same, but stored at unit scale, so that Adam moves all layers alike (Karras et al. 2018)."""
        self.own_init, self.scale = True, gain * rate / self.matrix().shape[1] ** 0.5
        nn.init.normal_(self.weight, std=1 / rate)
        return self

    def kernel(self) -> Tensor:
        """The weight as it is applied."""
        if self.u is None:
            return self.weight if self.scale == 1 else self.weight * self.scale
        # |uᵀW| equals uᵀWv for v = Wᵀu / |Wᵀu|, and has the same gradient uvᵀ, so v need not be kept.
        with no_autocast(self.weight.device):
            return self.weight * torch.linalg.vector_norm(self.u @ self.matrix()).reciprocal()  # half the backward of /


class Linear(Weighted):
    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, spectral: bool = False) -> None:
        super().__init__((outputs, inputs), outputs, bias, spectral)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.kernel(), self.bias)


class Embedding(Weighted):
    def __init__(self, classes: int, width: int, *, spectral: bool = False) -> None:
        super().__init__((classes, width), classes, False, spectral)

    def forward(self, labels: Tensor) -> Tensor:
        return F.embedding(labels, self.kernel())


class Conv(Weighted):
    """Keeps the size with an odd kernel; halves it with kernel 4 and stride 2."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 3,
        *,
        stride: int = 1,
        padding: int | None = None,
        groups: int = 1,
        bias: bool = True,
        spectral: bool = False,
    ) -> None:
        super().__init__((outputs, inputs // groups, size, size), outputs, bias, spectral)
        self.stride, self.padding, self.groups = stride, (size - 1) // 2 if padding is None else padding, groups

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.kernel(), self.bias, self.stride, self.padding, self.groups)


class ConvTranspose(Weighted):
    """Doubles the size: kernel 4, stride 2, padding 1."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, spectral: bool = False) -> None:
        super().__init__((inputs, outputs, 4, 4), outputs, bias, spectral)

    def matrix(self) -> Tensor:
        return self.weight.movedim(1, -1).flatten(0, 2).T

    def forward(self, x: Tensor) -> Tensor:
        return F.conv_transpose2d(x, self.kernel(), self.bias, stride=2, padding=1)


@torch.no_grad()
def track_spectral_norms(network: nn.Module, iterations: int = 1) -> None:
    for layer in network.modules():
        if isinstance(layer, Weighted) and layer.u is not None:
            matrix = layer.matrix()
            for _ in range(iterations):
                u = matrix @ (layer.u @ matrix)
                torch.div(u, torch.linalg.vector_norm(u), out=layer.u)


@torch.no_grad()
def initialise(network: nn.Module, scheme: str) -> None:
    """Draw all weights by one of `INITS`, and settle the spectral norms on them."""
    for layer in network.modules():
        if isinstance(layer, Weighted) and not layer.own_init:
            layer.weight.copy_(INITS[scheme](torch.empty(layer.weight.shape)))
    track_spectral_norms(network, iterations=15)
