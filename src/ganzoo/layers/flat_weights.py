"""All of a network's weights, cast and scaled in one buffer. On a GPU that saves several launches for each layer.

The buffer is cut into rows of `ROW` numbers, and each tensor starts on a row of its own. So one factor for each row
scales every tensor by its own number, and one sum for each row leads to every tensor's own sum.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ganzoo.ops.cached_weights import Weights

ROW = 512


def _owners(counts: list[int]) -> Tensor:
    return torch.arange(len(counts)).repeat_interleave(torch.tensor(counts, dtype=torch.int64))


class FlatWeights:
    """`layers` are `Weighted` ones or torch's own convolutions, with weights of one dtype on one device."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self.normed = [layer for layer in layers if getattr(layer, "u", None) is not None]
        self.layers = self.normed + [layer for layer in layers if layer not in self.normed]
        self.biased = [layer for layer in self.layers if layer.bias is not None]
        tensors, count = self.stored(), len(self.normed)
        self.device, dtype = tensors[0].device, tensors[0].dtype
        rows = [-(-tensor.numel() // ROW) for tensor in tensors]
        *starts, self.rows = accumulate(rows, initial=0)
        orders = [layer.order for layer in self.normed] + [tensor.dim_order() for tensor in tensors[count:]]
        self.layouts = [
            (tensor.shape, torch.empty_permuted(tensor.shape, order, device="meta").stride(), ROW * start)
            for tensor, order, start in zip(tensors, orders, starts, strict=True)
        ]

        scales = [getattr(layer, "scale", 1.0) for layer in self.layers[count:]]
        scales += [getattr(layer, "bias_scale", 1.0) for layer in self.biased]
        self.scales, self.rescales = torch.tensor(scales, dtype=dtype).to(self.device), count or set(scales) != {1.0}
        self.u_sizes = [len(layer.u) for layer in self.normed]
        self.u_owners, self.row_owners = (_owners(own).to(self.device) for own in (self.u_sizes, rows))
        # (normed layers, their rows). A product with it is deterministic, which adding by index is not.
        self.members = (torch.arange(count)[:, None] == _owners(rows[:count])).to(self.device, dtype)

    def stored(self) -> list[Tensor]:
        return [layer.weight for layer in self.layers] + [layer.bias for layer in self.biased]

    def packed(self, tensors: Sequence[Tensor | None], dtype: torch.dtype) -> tuple[Tensor, list[Tensor]]:
        """A buffer (rows, ROW) with copies of `tensors`, and each one's place in it."""
        flat = torch.zeros(self.rows, ROW, dtype=dtype, device=self.device)
        places = [flat.as_strided(*layout) for layout in self.layouts]
        groups: dict[object, tuple[list[Tensor], list[Tensor]]] = {}
        for place, tensor in zip(places, tensors, strict=True):
            if tensor is not None:  # one tensor of another layout would make CUDA copy all of them one by one
                targets, sources = groups.setdefault(_same_layout(place, tensor), ([], []))
                targets.append(place)
                sources.append(tensor)
        for targets, sources in groups.values():
            torch._foreach_copy_(targets, sources)
        return flat, places

    def weights(self, dtype: torch.dtype) -> dict[Any, Weights]:
        applied = _Applied.apply(self, dtype, *self.stored())
        biases = dict(zip(self.biased, applied[len(self.layers) :], strict=True))
        return {layer: (kernel, biases.get(layer)) for layer, kernel in zip(self.layers, applied, strict=False)}


def _same_layout(first: Tensor, second: Tensor) -> bool:
    return all(a == b or size == 1 for size, a, b in zip(first.shape, first.stride(), second.stride(), strict=True))


class _Applied(torch.autograd.Function):
    """K = W/σ for σ = |uᵀW|, or else W times its scale. A gradient G of the former is G/σ - ⟨G, K⟩u(Wᵀu)ᵀ/σ² of W."""

    @staticmethod
    def forward(ctx: Any, plan: FlatWeights, dtype: torch.dtype, *stored: Tensor) -> tuple[Tensor, ...]:
        flat, applied = plan.packed(stored, dtype)
        factors, ctx.rights = plan.scales, [layer.matrix().T.mv(layer.u) for layer in plan.normed]
        if plan.normed:
            factors = torch.cat([torch.stack(torch._foreach_norm(ctx.rights)).reciprocal_(), factors])
        if plan.rescales:
            ctx.row_factors = factors[plan.row_owners][:, None]
            flat.mul_(ctx.row_factors)
        ctx.plan, ctx.factors, ctx.kernels = plan, factors, flat.detach()[: plan.members.shape[1]]
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(a for a, own in zip(applied, stored, strict=True) if not own.requires_grad))
        return tuple(applied)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        plan: FlatWeights = ctx.plan
        flat, slopes = plan.packed(gradients, ctx.factors.dtype)
        if plan.rescales:
            flat.mul_(ctx.row_factors)
        if plan.normed:
            along = plan.members.mv((flat[: len(ctx.kernels)] * ctx.kernels).sum(1)) * ctx.factors[: len(plan.normed)]
            lefts = (torch.cat([layer.u for layer in plan.normed]) * along[plan.u_owners]).split(plan.u_sizes)
            for layer, slope, left, right in zip(plan.normed, slopes, lefts, ctx.rights, strict=False):
                layer.as_matrix(slope.permute(layer.order)).addr_(left, right, alpha=-1)
        return None, None, *(None if given is None else own for own, given in zip(slopes, gradients, strict=True))
