"""Stepping into and out of mixed precision."""

from contextlib import AbstractContextManager, nullcontext

import torch


def no_autocast(device: torch.device) -> AbstractContextManager[object]:
    active = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if active else nullcontext()


def autocast_on_gpu(x: torch.Tensor) -> torch.Tensor:
    """In the precision that CUDA's autocast gives to products. For a tensor that several of those would each cast."""
    return x.to(torch.get_autocast_dtype("cuda")) if x.is_cuda and torch.is_autocast_enabled("cuda") else x


def no_gpu_autocast(x: torch.Tensor) -> AbstractContextManager[object]:
    """CUDA's autocast, unlike the CPU's, casts to float32 and back round kernels that add up in float32 anyway."""
    return no_autocast(x.device) if x.is_cuda else nullcontext()
