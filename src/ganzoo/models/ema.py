"""The exponential moving average of a model's networks, which inference uses."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ganzoo.core import Decay, NotNegative
from ganzoo.layers.weights import track_spectral_norms, weighted_layers


@dataclass(frozen=True)
class EMA:
    """Its half-life is `ramp` times the steps made so far, until the decay reaches `decay`.

    Without the ramp, a short run's average would still be mostly its initial weights.
    """

    decay: Decay
    ramp: NotNegative

    def decay_at(self, steps: int) -> float:
        return min(self.decay, 0.5 ** (1 / (self.ramp * steps))) if self.ramp else self.decay


class AveragedNetworks(nn.ModuleDict):
    """Frozen copies of some networks. Without an `ema` they take the latest weights."""

    def __init__(self, sources: dict[str, nn.Module], ema: EMA | None) -> None:
        super().__init__({name: deepcopy(network).requires_grad_(False) for name, network in sources.items()})
        self.ema = ema

    def paired(self, sources: nn.ModuleDict) -> tuple[list[Tensor], list[Tensor]]:
        """Its parameters, and those that they follow."""
        return list(self.parameters()), [parameter for name in self for parameter in sources[name].parameters()]

    @torch.no_grad()
    def follow(self, own: list[Tensor], latest: list[Tensor], steps: int) -> None:
        torch._foreach_lerp_(own, latest, 1.0 if self.ema is None else 1 - self.ema.decay_at(steps))

    @torch.no_grad()
    def give_weights(self, name: str, source: nn.Module) -> None:
        """While the `source` rests with these, following it leaves the average where it is."""
        torch._foreach_copy_(list(source.parameters()), list(self[name].parameters()))

    @torch.no_grad()
    def copy_buffers(self, sources: nn.ModuleDict) -> None:
        """Buffers cannot be averaged, so this takes the latest, and then fits the spectral norms to its own weights."""
        for name, network in self.items():
            for own, latest in zip(network.buffers(), sources[name].buffers(), strict=True):
                own.copy_(latest)
            track_spectral_norms(weighted_layers(network), iterations=5)
