"""Small tensors that never change, made once for each device and not in every pass."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import torch
from torch import Tensor


def constant(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`make` builds a tensor on the host from hashable values. The result takes a device before those.

    Callers share the tensor, so none may change it.
    """

    @cache  # none is ever let go, since a CUDA graph may still read it
    def kept(device: torch.device, *values: Any) -> Tensor:
        with torch.inference_mode(False):
            return make(*values).to(device, non_blocking=device.type == "cuda")

    @wraps(make)
    def on_device(device: torch.device, *values: Any) -> Tensor:
        if torch.compiler.is_compiling():  # a tracer's stand-ins must not be kept
            return make(*values).to(device)
        return kept(device, *values)

    return on_device


@constant
def indices(count: int) -> Tensor:
    return torch.arange(count)


@constant
def identity(size: int, dtype: torch.dtype) -> Tensor:
    return torch.eye(size, dtype=dtype)


@constant
def numbers(dtype: torch.dtype, *values: float) -> Tensor:
    return torch.tensor(values, dtype=dtype)
