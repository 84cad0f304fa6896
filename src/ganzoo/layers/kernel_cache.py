"""The kernels of a whole network, made at once, and once for all the passes of an update.

Layer by layer, spectral norm is a dozen small calls a pass, which would be a sixth of a small GAN's step. A CPU
works on one weight at a time, which stays in its caches. A GPU works on all at once, in `flat_weights`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ganzoo.layers.flat_weights import FlatWeights
from ganzoo.layers.weights import weighted_layers
from ganzoo.ops import cached_weights
from ganzoo.ops.cached_weights import Weights
from ganzoo.ops.convolution import CachedConv2d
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


def _cpu_weights(layers: list[Any]) -> dict[Any, Weights]:
    """Of the layers whose kernel is not just the stored weight. Their biases are left to them."""
    normed = [layer for layer in layers if layer.u is not None]
    scaled = [layer for layer in layers if layer.u is None and layer.scale != 1]
    kernels = [*_Normalised.apply(normed, *(layer.weight for layer in normed))] if normed else []
    kernels += [layer.weight * layer.scale for layer in scaled]
    return {layer: (kernel, None) for layer, kernel in zip([*normed, *scaled], kernels, strict=True)}


class _Network:
    def __init__(self, network: nn.Module) -> None:
        self.weighted = weighted_layers(network)
        self.layers: list[Any] = [
            *self.weighted,
            *(layer for layer in network.modules() if isinstance(layer, CachedConv2d)),
        ]
        self.flat: FlatWeights | None = None

    def weights(self, dtype: torch.dtype | None) -> dict[Any, Weights]:
        stored = self.layers[0].weight
        with torch.enable_grad(), no_autocast(stored.device):
            if not stored.is_cuda:
                return _cpu_weights(self.weighted)
            if self.flat is None or self.flat.device != stored.device:
                self.flat = FlatWeights(self.layers)
            return self.flat.weights(dtype or stored.dtype)


class KernelCache:
    """A network's weights are made when its first layer asks for them, and again for a pass outside autocast."""

    def __init__(self, networks: Iterable[nn.Module]) -> None:
        self._owners = {layer: own for own in map(_Network, networks) for layer in own.layers}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within this the weights must not change, and what is computed can be differentiated by them only once."""
        made: dict[tuple[_Network, torch.dtype | None], dict[Any, Weights]] = {}

        def weights_of(layer: nn.Module) -> Weights | None:
            if (owner := self._owners.get(layer)) is None:
                return None
            key = owner, torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else None
            if key not in made:
                made[key] = owner.weights(key[1])
            return made[key].get(layer)

        token = cached_weights.source.set(weights_of)
        try:
            yield
        finally:
            cached_weights.source.reset(token)
