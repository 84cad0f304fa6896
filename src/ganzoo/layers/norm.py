"""Conditional BatchNorm (de Vries et al. 2017), and refitting BatchNorm statistics to a set of weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


class ConditionalNorm(nn.Module):
    """BN(x)·(1 + gain(c)) + shift(c), where `affine` maps the condition to both. Without it, plain BatchNorm."""

    def __init__(self, channels: int, affine: tuple[nn.Module, nn.Module] | None) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=affine is None)
        self.gain = affine[0] if affine else None
        self.shift = affine[1] if affine else None

    def forward(self, x: Tensor, condition: Tensor | None) -> Tensor:
        x = self.norm(x)
        if self.gain is None or self.shift is None:
            return x
        gain, shift = (part.to(x.dtype)[:, :, None, None] for part in (1 + self.gain(condition), self.shift(condition)))
        return torch.addcmul(shift, x, gain)


def batch_norms(network: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]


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
