"""Linear, embedding and convolution layers that share one spectral norm (Miyato et al. 2018) and one initialiser.

Forward passes never change the norm's state. `track_spectral_norms` does the power iteration, once after each update
of the weights, so all passes of an update see one function.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.ops.cached_weights import Weights, cached_weights
from ganzoo.ops.convolution import convolve, convolve_up
from ganzoo.runtime.precision import no_autocast

INITS: dict[str, Callable[[Tensor], Tensor]] = {
    "normal": partial(nn.init.normal_, std=0.02),
    "xavier": nn.init.xavier_uniform_,
    "orthogonal": nn.init.orthogonal_,
}
SMALL_PRODUCT = 2**24  # multiplications
_drawing = ContextVar("drawing", default=True)


@contextmanager
def drawing_weights(wanted: bool) -> Iterator[None]:
    """Unless that is `wanted`, layers that are made within it have empty weights, which must then be loaded."""
    before = _drawing.set(wanted)
    try:
        yield
    finally:
        _drawing.reset(before)


class Weighted(nn.Module):
    """A weight in PyTorch's usual shape, an optional bias and, with `spectral`, the top left singular vector `u`."""

    u: Tensor | None
    order: tuple[int, ...] = (0, 1)  # of the weight's axes in memory, which is as its operator wants them
    outputs_axis = 0  # it must come first or last in `order`
    scale = 1.0  # applied to the stored weight on each use
    bias_scale = 1.0
    own_init = False

    def __init__(self, shape: tuple[int, ...], outputs: int, bias: bool, spectral: bool) -> None:
        super().__init__()
        weight = torch.empty_permuted(shape, self.order)
        self.weight = nn.Parameter(weight.copy_(INITS["xavier"](torch.empty(shape))) if _drawing.get() else weight)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        self.register_buffer("u", F.normalize(torch.randn(outputs), dim=0) if spectral else None)

    def as_matrix(self, stored: Tensor) -> Tensor:
        """A weight whose axes are in `order`, as (outputs, rest)."""
        return stored.flatten(1) if self.order[0] == self.outputs_axis else stored.flatten(0, -2).T

    def matrix(self) -> Tensor:
        """The weight as (outputs, rest), with columns in whichever order needs no copy."""
        return self.weight if len(self.order) == 2 else self.as_matrix(self.weight.permute(self.order))

    def drawn(self, gain: float) -> Self:
        """With weights from N(0, gain²/fan-in), whatever scheme its network is initialised by."""
        return self._normal(gain / self.matrix().shape[1] ** 0.5)

    def equalised(self, gain: float = 1.0, rate: float = 1.0) -> Self:
        """The same, but stored at unit scale, so that Adam moves all layers alike (Karras et al. 2018)."""
        self.scale = gain * rate / self.matrix().shape[1] ** 0.5
        return self._normal(1 / rate)

    def _normal(self, std: float) -> Self:
        self.own_init = True
        if _drawing.get():
            nn.init.normal_(self.weight, std=std)
        return self

    def own_kernel(self) -> Tensor:
        """The weight as it is applied, in its own precision."""
        if self.u is None:
            return self.weight if self.scale == 1 else self.weight * self.scale
        # |uᵀW| equals uᵀWv for v = Wᵀu / |Wᵀu|, and has the same gradient uvᵀ, so v need not be kept.
        with no_autocast(self.weight.device):
            return self.weight * torch.linalg.vector_norm(self.u @ self.matrix()).reciprocal()  # half the backward of /

    def own_bias(self) -> Tensor | None:
        return self.bias if self.bias is None or self.bias_scale == 1 else self.bias_scale * self.bias

    def applied(self) -> Weights:
        """The kernel and the bias. During an update on a GPU, they are in autocast's precision already."""
        kernel, bias = cached_weights(self) or (self.own_kernel(), None)
        return kernel, self.own_bias() if bias is None else bias

    def kernel(self) -> Tensor:
        return self.own_kernel() if (cached := cached_weights(self)) is None else cached[0]


def linear(x: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """On a CPU, a small product steps out of bfloat16, whose casts and set-up would take longer than it does."""
    if not x.is_cpu or not torch.is_autocast_enabled("cpu") or x.numel() * len(kernel) > SMALL_PRODUCT:
        return F.linear(x, kernel, bias)
    with no_autocast(x.device):
        return F.linear(x.to(kernel.dtype), kernel, bias)


class Linear(Weighted):
    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, spectral: bool = False) -> None:
        super().__init__((outputs, inputs), outputs, bias, spectral)

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, *self.applied())


class Embedding(Weighted):
    def __init__(self, classes: int, width: int, *, spectral: bool = False) -> None:
        super().__init__((classes, width), classes, False, spectral)

    def forward(self, labels: Tensor) -> Tensor:
        return F.embedding(labels, self.kernel())


class Conv(Weighted):
    """Keeps the size with an odd kernel; halves it with kernel 4 and stride 2."""

    order = (0, 2, 3, 1)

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
        reflect: bool = False,
    ) -> None:
        super().__init__((outputs, inputs // groups, size, size), outputs, bias, spectral)
        self.reflect = reflect
        self.stride, self.padding, self.groups = stride, (size - 1) // 2 if padding is None else padding, groups

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, *self.applied(), self.stride, self.padding, self.groups, self.reflect)


class ConvTranspose(Weighted):
    """Doubles the size: kernel 4, stride 2, padding 1."""

    order, outputs_axis = (0, 2, 3, 1), 1

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, spectral: bool = False) -> None:
        super().__init__((inputs, outputs, 4, 4), outputs, bias, spectral)

    def forward(self, x: Tensor) -> Tensor:
        return convolve_up(x, *self.applied())


def weighted_layers(network: nn.Module) -> list[Weighted]:
    return [layer for layer in network.modules() if isinstance(layer, Weighted)]


@torch.no_grad()
def track_spectral_norms(layers: Iterable[Weighted], iterations: int = 1) -> None:
    normed = {layer: u for layer in layers if (u := layer.u) is not None}
    matrices, us = [layer.matrix() for layer in normed], list(normed.values())
    for _ in range(iterations if us else 0):
        longer = [matrix.mv(matrix.T.mv(u)) for matrix, u in zip(matrices, us, strict=True)]
        torch._foreach_copy_(us, torch._foreach_div(longer, torch._foreach_norm(longer)))


@torch.no_grad()
def initialise(network: nn.Module, scheme: str) -> None:
    """Draw all weights by one of `INITS`, and fit the spectral norms to them."""
    for layer in (layers := weighted_layers(network)):
        if not layer.own_init:
            layer.weight.copy_(INITS[scheme](torch.empty(layer.weight.shape)))
    track_spectral_norms(layers, iterations=15)
