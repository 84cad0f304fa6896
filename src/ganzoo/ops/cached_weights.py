"""Where a layer finds its weights during an update. `layers.kernel_cache` puts them there."""

from collections.abc import Callable
from contextvars import ContextVar

import torch
from torch import Tensor, nn

Weights = tuple[Tensor, Tensor | None]
"""A layer's kernel and bias, as they are applied."""

source: ContextVar[Callable[[nn.Module], Weights | None] | None] = ContextVar("cached_weights", default=None)


def cached_weights(layer: nn.Module) -> Weights | None:
    """None outside an update, and in a compiled network, which fuses that work by itself."""
    lookup = None if torch.compiler.is_compiling() else source.get()
    return None if lookup is None else lookup(layer)
