"""The copy of a model's networks that is used for inference."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import nn

from ganzoo.layers.weights import track_spectral_norms


@dataclass(frozen=True)
class Ema:
    """A moving average whose half-life is `ramp` times the steps made so far, until it reaches `decay`.

    Without the ramp, a short run's average would still be mostly its initial weights.
    """

    decay: float
    ramp: float

    def keep(self, steps: int) -> float:
        return min(self.decay, 0.5 ** (1 / (self.ramp * steps))) if self.ramp else self.decay


class Average(nn.ModuleDict):
    """Frozen copies of some networks. Without an `ema` they take the latest weights."""

    def __init__(self, sources: dict[str, nn.Module], ema: Ema | None) -> None:
        super().__init__({name: deepcopy(network).requires_grad_(False) for name, network in sources.items()})
        self.ema = ema

    @torch.no_grad()
    def follow(self, sources: nn.ModuleDict, steps: int) -> None:
        share = 1.0 if self.ema is None else 1 - self.ema.keep(steps)
        for name, network in self.items():
            torch._foreach_lerp_(list(network.parameters()), list(sources[name].parameters()), share)

    @torch.no_grad()
    def adopt_buffers(self, sources: nn.ModuleDict) -> None:
        """Buffers cannot be averaged: take the latest, and move spectral norms on to the averaged weights."""
        for name, network in self.items():
            for own, latest in zip(network.buffers(), sources[name].buffers(), strict=True):
                own.copy_(latest)
            track_spectral_norms(network, iterations=5)
