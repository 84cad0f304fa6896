"""Collective operations. Each does nothing in a single process, and must be called by all ranks otherwise."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if world_size() > 1 else 0


def _in_memory_order(tensor: Tensor) -> Tensor:
    """A view that can be flattened without a copy. Every rank's tensor has the same layout."""
    return tensor if tensor.is_contiguous() else tensor.permute(tensor.dim_order())


def average_(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the ranks, in one exchange."""
    if world_size() == 1 or not tensors:
        return
    lines = [_in_memory_order(tensor) for tensor in tensors]
    flat = torch.cat([line.flatten() for line in lines])
    distributed.all_reduce(flat)
    flat /= world_size()
    means = flat.split([line.numel() for line in lines])
    torch._foreach_copy_(lines, [mean.view(line.shape) for mean, line in zip(means, lines, strict=True)])


def anywhere(flags: Sequence[bool], device: torch.device) -> list[bool]:
    """For each flag, whether any rank has it set."""
    if world_size() == 1:
        return list(flags)
    votes = torch.tensor(flags, dtype=torch.float32, device=device)
    distributed.all_reduce(votes)
    return [vote > 0 for vote in votes.tolist()]


def lowest(value: float, device: torch.device) -> float:
    if world_size() == 1:
        return value
    distributed.all_reduce(least := torch.tensor(value, dtype=torch.float64, device=device), distributed.ReduceOp.MIN)
    return float(least)


def summed(tensor: Tensor) -> Tensor:
    """In place."""
    if world_size() > 1:
        distributed.all_reduce(tensor)
    return tensor


def share(count: int) -> range:
    """This rank's part of `range(count)`. Parts are in rank order and nothing is padded or repeated."""
    return range(count * rank() // world_size(), count * (rank() + 1) // world_size())
