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


class FlatWeights:
    """`layers` are `Weighted` ones or torch's own convolutions, with weights of one dtype on one device."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self.normed = [layer for layer in layers if getattr(layer, "u", None) is not None]
        self.layers = self.normed + [layer for layer in layers if layer not in self.normed]
        self.biased = [layer for layer in self.layers if layer.bias is not None]
        tensors = self.stored()
        self.device = device = tensors[0].device
        rows = [-(-tensor.numel() // ROW) for tensor in tensors]
        *starts, self.rows = accumulate(rows, initial=0)
        # The strides of empty_like are the tensor's own, unless it has gaps.
        strides = (torch.empty_like(tensor, device="meta").stride() for tensor in tensors)
        self.layouts = list(
            zip((tensor.shape for tensor in tensors), strides, (ROW * at for at in starts), strict=True)
        )

        def owners(counts: list[int]) -> Tensor:
            return torch.arange(len(counts)).repeat_interleave(torch.tensor(counts, dtype=torch.int64)).to(device)

        scales = [getattr(layer, "scale", 1.0) for layer in self.layers[len(self.normed) :]]
        scales += [getattr(layer, "bias_scale", 1.0) for layer in self.biased]
        self.scales, self.row_owners = torch.tensor(scales, dtype=tensors[0].dtype).to(device), owners(rows)[:, None]
        self.rescales = bool(self.normed) or set(scales) != {1.0}
        self.u_sizes = [len(layer.u) for layer in self.normed]
        self.u_owners = owners(self.u_sizes)
        self.normed_ends = (
            torch.tensor([*starts, self.rows][1 : len(self.normed) + 1], dtype=torch.int64).to(device) - 1
        )
        self.normed_rows = sum(rows[: len(self.normed)])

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
            ctx.row_factors = factors[plan.row_owners]
            flat.mul_(ctx.row_factors)
        ctx.plan, ctx.factors, ctx.kernels = plan, factors, flat.detach()[: plan.normed_rows] if plan.normed else None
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
            # Differences of a running sum are deterministic, which adding by index is not.
            sums = (flat[: plan.normed_rows] * ctx.kernels).sum(1).cumsum(0, dtype=torch.float64)[plan.normed_ends]
            along = (sums.diff(prepend=sums.new_zeros(1)) * ctx.factors[: len(sums)]).to(flat.dtype)
            lefts = (torch.cat([layer.u for layer in plan.normed]) * along[plan.u_owners]).split(plan.u_sizes)
            for layer, slope, left, right in zip(plan.normed, slopes, lefts, ctx.rights, strict=False):
                layer.as_matrix(slope.permute(layer.order)).addr_(left, right, alpha=-1)
        return None, None, *(None if given is None else own for own, given in zip(slopes, gradients, strict=True))
