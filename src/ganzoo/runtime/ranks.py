"""Collective operations. Each does nothing in a single process, and must be called by all ranks otherwise."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if world_size() > 1 else 0


def average_(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the ranks, in one exchange."""
    if world_size() == 1 or not tensors:
        return
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    distributed.all_reduce(flat)
    flat /= world_size()
    for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(mean.view(tensor.shape))


def anywhere(flags: Sequence[bool], device: torch.device) -> list[bool]:
    """For each flag, whether any rank has it set."""
    if world_size() == 1:
        return list(flags)
    votes = torch.tensor(flags, dtype=torch.float32, device=device)
    distributed.all_reduce(votes)
    return [vote > 0 for vote in votes.tolist()]


def share(count: int) -> range:
    """This rank's part of `range(count)`. Parts are in rank order and nothing is padded or repeated."""
    return range(count * rank() // world_size(), count * (rank() + 1) // world_size())
