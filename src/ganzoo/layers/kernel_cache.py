"""The kernels of a whole network, made at once, and once for all the passes of an update.

Layer by layer, spectral norm is a dozen small calls a pass, which would be a sixth of a small GAN's step.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ganzoo.layers.weights import Weighted, cached_kernels
from ganzoo.runtime.precision import no_autocast


class _Normalised(torch.autograd.Function):
    """K = W/σ for σ = |uᵀW|. With v = Wᵀu/σ, a gradient G of K is (G - ⟨G, K⟩uvᵀ)/σ of W."""

    @staticmethod
    def forward(ctx: Any, layers: list[Any], *weights: Tensor) -> tuple[Tensor, ...]:
        rights = [layer.matrix().T.mv(layer.u) for layer in layers]
        norms = torch._foreach_norm(rights)
        kernels = torch._foreach_div(weights, norms)
        ctx.parts = layers, torch._foreach_div(rights, norms), norms
        ctx.save_for_backward(*kernels)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(k for k, w in zip(kernels, weights, strict=True) if not w.requires_grad))
        return tuple(kernels)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        each = zip(gradients, ctx.saved_tensors, *ctx.parts, strict=True)
        return None, *(None if gradient is None else _of_weight(gradient, *rest) for gradient, *rest in each)


def _of_weight(gradient: Tensor, kernel: Tensor, layer: Any, v: Tensor, norm: Tensor) -> Tensor:
    slope = (gradient.permute(layer.order) / norm).contiguous()
    along = slope.view(-1).dot(kernel.permute(layer.order).flatten())
    layer.as_matrix(slope).addr_(layer.u * along, v, alpha=-1)
    return slope.movedim(tuple(range(slope.ndim)), layer.order)


def _kernels(layers: list[Any]) -> dict[Weighted, Tensor]:
    """Those that are not just the stored weight."""
    normed = [layer for layer in layers if layer.u is not None]
    scaled = [layer for layer in layers if layer.u is None and layer.scale != 1]
    kernels: list[Tensor] = []
    with torch.enable_grad(), no_autocast(layers[0].weight.device):
        if normed:
            kernels += _Normalised.apply(normed, *(layer.weight for layer in normed))
        kernels += [layer.weight * layer.scale for layer in scaled]
    return dict(zip([*normed, *scaled], kernels, strict=True))


@contextmanager
def caching_kernels(networks: Iterable[list[Weighted]]) -> Iterator[None]:
    """Within this the weights must not change, and what is computed can be differentiated by them only once."""
    waiting = {layer: layers for layers in networks for layer in layers}
    kernels: dict[Weighted, Tensor] = {}

    def kernel_of(layer: Weighted) -> Tensor | None:
        if layers := waiting.get(layer):
            kernels.update(_kernels(layers))
            for own in layers:
                del waiting[own]
        return kernels.get(layer)

    token = cached_kernels.set(kernel_of)
    try:
        yield
    finally:
        cached_kernels.reset(token)
