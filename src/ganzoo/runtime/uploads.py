"""Sends several tensors to a GPU in one copy, for which the host does not wait."""

from itertools import accumulate

import torch
from torch import Tensor

ALIGNMENT = 16  # bytes
PINNED_FROM = 1 << 16  # bytes. CUDA takes a smaller copy from ordinary memory without waiting


def uploaded(tensors: dict[str, Tensor], device: torch.device) -> dict[str, Tensor]:
    """Each keeps its layout."""
    if device.type != "cuda":
        return {name: tensor.to(device) for name, tensor in tensors.items()}
    *starts, size = accumulate((own.nbytes + -own.nbytes % ALIGNMENT for own in tensors.values()), initial=0)
    strides = [torch.empty_like(own, device="meta").stride() for own in tensors.values()]

    def places(buffer: Tensor) -> list[Tensor]:
        layouts = zip(tensors.values(), strides, starts, strict=True)
        return [buffer.view(own.dtype).as_strided(own.shape, steps, at // own.itemsize) for own, steps, at in layouts]

    on_host = torch.empty(size, dtype=torch.uint8, pin_memory=size >= PINNED_FROM)
    torch._foreach_copy_(places(on_host), list(tensors.values()))
    return dict(zip(tensors, places(on_host.to(device, non_blocking=True)), strict=True))
