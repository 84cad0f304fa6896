"""Self-attention over a feature map (Zhang et al. 2019, SAGAN)."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.layers.weights import Conv
from ganzoo.layers.ylg import HEADS, SparsePattern
from ganzoo.runtime.precision import no_gpu_autocast

_twice_differentiable = ContextVar("twice_differentiable", default=False)

# Below this many queries the map is small, and plain matrix products beat the fused kernel with its padding.
FUSED_FROM_QUERIES = 1024


@contextmanager
def second_derivatives() -> Iterator[None]:
    """Within this, layers avoid kernels that can be differentiated only once."""
    token = _twice_differentiable.set(True)
    try:
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):  # for networks that users bring
            yield
    finally:
        _twice_differentiable.reset(token)


def twice_differentiable() -> bool:
    return not torch.compiler.is_compiling() and _twice_differentiable.get()


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """softmax(QKᵀ)V, unscaled, for queries (B, N, d), keys (B, M, d) and values (B, M, e) with e >= d."""
    if twice_differentiable() or queries.shape[1] < FUSED_FROM_QUERIES:
        return (queries @ keys.mT).softmax(-1) @ values
    # The fused kernel wants one width throughout, and zeros add nothing to the products.
    padding = (0, values.shape[-1] - queries.shape[-1])
    q, k, v = (tensor.unsqueeze(1) for tensor in (F.pad(queries, padding), F.pad(keys, padding), values.contiguous()))
    return F.scaled_dot_product_attention(q, k, v, scale=1.0).squeeze(1)


def _cells(x: Tensor) -> Tensor:
    return x.flatten(2).mT  # (B, C, H, W) to (B, HW, C)


class SelfAttention(nn.Module):
    """Starts as the identity. Keys and values are max-pooled 2×2. Given the map's side as `sparse`, it is YLG's."""

    def __init__(self, channels: int, *, spectral: bool, sparse: int | None = None) -> None:
        super().__init__()
        heads = HEADS if sparse else 1
        narrow, half = (heads * max(channels // (part * heads), 1) for part in (8, 2))
        self.pattern = SparsePattern(sparse // 2) if sparse else None
        self.query = Conv(channels, narrow, 1, bias=False, spectral=spectral)
        self.key = Conv(channels, narrow, 1, bias=False, spectral=spectral)
        self.value = Conv(channels, half, 1, bias=False, spectral=spectral)
        self.out = Conv(half, channels, 1, bias=False, spectral=spectral)
        self.gamma = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        kernels = [self.query.kernel(), self.key.kernel(), self.value.kernel()]
        narrow, _, half = (len(kernel) for kernel in kernels)
        queries, rest = F.conv2d(x, torch.cat(kernels)).split([narrow, narrow + half], 1)
        keys, values = _cells(F.max_pool2d(rest, 2)).split([narrow, half], -1)  # (B, HW/4, ·)
        with no_gpu_autocast(x):
            mixed = (self.pattern or attend)(_cells(queries), keys, values)  # (B, HW, C/2)
        added = torch.addmm(_cells(x).flatten(0, 1), mixed.flatten(0, 1), self.gamma * self.out.kernel().flatten(1).T)
        return added.unflatten(0, (-1, *x.shape[2:])).permute(0, 3, 1, 2)
