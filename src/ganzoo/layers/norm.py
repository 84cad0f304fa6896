"""Conditional BatchNorm (de Vries et al. 2017), and refitting BatchNorm statistics to a set of weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.modules.batchnorm import _BatchNorm

from ganzoo.runtime.precision import no_gpu_autocast

Norm = Literal["batch", "layer", "instance", None]
LARGE_MAP = 1 << 15  # values of one image
VECTOR = 32  # bfloat16 numbers


def adds_slowly(x: Tensor) -> bool:
    """On a CPU, torch adds bfloat16 rows that are shorter than a vector one number at a time."""
    return x.is_cpu and x.dtype == torch.bfloat16 and x.shape[1] < VECTOR


def modulated(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    """x·gain + shift in the precision of x, for a gain and shift per pixel, or (B, C) per channel.

    addcmul would be one pass over the map, but its gradient makes two more.
    """
    gain, shift = (part.to(x.dtype)[(..., *[None] * (4 - part.ndim))] for part in (gain, shift))
    if adds_slowly(x) and shift.shape[-1] == 1:
        shift = shift.expand(-1, -1, -1, x.shape[-1]).contiguous(memory_format=torch.channels_last)
    return (x * gain).add_(shift)


class ConditionalNorm(nn.Module):
    """BN(x)·(1 + gain(c)) + shift(c), where `affine` maps the condition to both. Without it, plain BatchNorm."""

    def __init__(self, channels: int, affine: tuple[nn.Module, nn.Module] | None, eps: float = 1e-5) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, eps, affine=affine is None)
        self.gain = affine[0] if affine else None
        self.shift = affine[1] if affine else None

    def forward(self, x: Tensor, condition: Tensor | None) -> Tensor:
        x = self.norm(x)
        if self.gain is None or self.shift is None:
            return x
        return modulated(x, 1 + self.gain(condition), self.shift(condition))


def batch_norms(network: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]


def _without_waiting(layer: nn.SyncBatchNorm, x: Tensor) -> Tensor:
    """torch's layer makes the host wait, to see whether a rank has no images, unless it is being captured. None has."""
    if torch.compiler.is_compiling():
        return type(layer).forward(layer, x)
    asks, torch.cuda.is_current_stream_capturing = torch.cuda.is_current_stream_capturing, lambda: True
    try:
        return type(layer).forward(layer, x)
    finally:
        torch.cuda.is_current_stream_capturing = asks


def synchronise_batch_norms(network: nn.Module) -> None:
    """Make its BatchNorms span all ranks. A subclass that we do not know would lose its `forward`, so it is left."""
    from timm.layers import BatchNormAct2d, convert_sync_batchnorm

    for name, layer in network.named_children():
        if type(layer) in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, BatchNormAct2d):
            setattr(network, name, synchronised := convert_sync_batchnorm(layer))
            synchronised.forward = partial(_without_waiting, synchronised)
        else:
            synchronise_batch_norms(layer)


@contextmanager
def not_counting_batches(layers: list[_BatchNorm]) -> Iterator[None]:
    """BatchNorm's count costs a GPU a launch in each pass, and only a layer without a momentum reads it."""
    counts = {own: own._buffers["num_batches_tracked"] for own in layers if own.momentum is not None}
    counts = {own: count for own, count in counts.items() if not isinstance(own, nn.SyncBatchNorm)}  # it insists
    for layer in counts:
        layer._buffers["num_batches_tracked"] = None
    try:
        yield
    finally:
        for layer, count in counts.items():
            layer._buffers["num_batches_tracked"] = count


def running_statistics(network: nn.Module) -> list[Tensor]:
    pairs = ((layer.running_mean, layer.running_var) for layer in batch_norms(network))
    return [statistic for pair in pairs for statistic in pair if statistic is not None]


@contextmanager
def refitting(network: nn.Module) -> Iterator[None]:
    """Afterwards, the statistics of an eval-mode `network` are the plain means over the passes made within."""
    layers = batch_norms(network)
    momenta = [layer.momentum for layer in layers]
    for layer in layers:
        layer.reset_running_stats()
        layer.momentum = None
        layer.train()
    try:
        yield
    finally:
        for layer, momentum in zip(layers, momenta, strict=True):
            layer.momentum = momentum
            layer.eval()


class InstanceNorm(nn.Module):
    """torch's kernel for channels-last maps is slow. So small ones leave that layout and come back.

    On a CPU, each large one is a batch of its own for BatchNorm, which is four times as fast again.
    """

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and not torch.compiler.is_compiling() and x[0].numel() >= LARGE_MAP:
            each = [F.batch_norm(own, None, None, training=True) for own in x.split(1)]
            return each[0] if len(each) == 1 else torch.cat(each)
        with no_gpu_autocast(x):
            return F.group_norm(x.contiguous(), x.shape[1]).contiguous(memory_format=torch.channels_last)


class LayerInstanceNorm(nn.Module):
    """γ·(ρ·IN(x) + (1 - ρ)·LN(x)) + β (Kim et al. 2020). If it is `adaptive`, it is given γ and β with each pass."""

    def __init__(self, channels: int, adaptive: bool, unbiased: bool = False) -> None:
        super().__init__()
        self.unbiased = unbiased
        self.rho = nn.Parameter(torch.full((channels,), 0.9 * adaptive))
        if not adaptive:
            self.gain, self.shift = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))

    def _normed(self, x: Tensor, groups: int, gain: Tensor, shift: Tensor | None) -> Tensor:
        if not self.unbiased:
            return F.group_norm(x, groups, gain, shift)
        share = 1 - groups / (x.shape[1] * x.shape[2] * x.shape[3])  # of the unbiased variance that the biased one is
        return F.group_norm(x, groups, gain * share**0.5, shift, 1e-5 * share)

    def forward(self, x: Tensor, affine: tuple[Tensor, Tensor] | None = None) -> Tensor:
        gain, shift = (1, None) if affine else (self.gain, self.shift)
        planes, own = x.contiguous(), gain * self.rho
        mixed = self._normed(planes, x.shape[1], own, shift) + self._normed(planes, 1, gain - own, None)
        return (modulated(mixed, *affine) if affine else mixed).contiguous(memory_format=torch.channels_last)
