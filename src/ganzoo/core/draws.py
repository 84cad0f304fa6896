"""Randomness as a function of (seed, step, purpose).

Every draw is made for the global batch and then cut down to one rank's or one micro-batch's rows. No generator state
is kept, so a resumed run, a run on more devices and a run that is scored more often all see the same numbers.
"""

from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import torch
from torch import Tensor


def stream(seed: int, step: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, step, crc32(purpose.encode())])


def fixed_subset(count: int, most: int | None) -> np.ndarray:
    """At most `most` of `range(count)`, in order, and the same ones in every run."""
    return np.sort(stream(0, 0, "reference").permutation(count)[:most])


@dataclass(frozen=True)
class Draws:
    """Random tensors for rows `start` to `stop` of a batch of `total`. Asking twice gives the same values."""

    seed: int
    step: int
    total: int
    start: int
    stop: int
    device: torch.device
    scope: str = ""

    @classmethod
    def for_rank(cls, seed: int, step: int, rows: int, device: torch.device, rank: int = 0, world: int = 1) -> "Draws":
        return cls(seed, step, rows * world, rank * rows, (rank + 1) * rows, device)

    def within(self, scope: str) -> "Draws":
        """Draws that are independent of this one's, purpose for purpose."""
        return replace(self, scope=f"{self.scope}{scope}/")

    def rows(self, start: int, stop: int) -> "Draws":
        return replace(self, start=self.start + start, stop=self.start + stop)

    def normal(self, purpose: str, *shape: int) -> Tensor:
        return self._own(self._stream(purpose).standard_normal((self.total, *shape), dtype=np.float32))

    def uniform(self, purpose: str, *shape: int) -> Tensor:
        """Values in [0, 1)."""
        return self._own(self._stream(purpose).random((self.total, *shape), dtype=np.float32))

    def integers(self, purpose: str, low: int, high: int, *shape: int) -> Tensor:
        """Values from `low` to `high`, both included."""
        return self._own(self._stream(purpose).integers(low, high, (self.total, *shape), endpoint=True))

    def choice(self, purpose: str, weights: list[int]) -> Tensor:
        """Indices into `weights`, each as likely as its weight."""
        return self._own(self._stream(purpose).choice(len(weights), self.total, p=np.divide(weights, sum(weights))))

    def _stream(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, self.step, self.scope + purpose)

    def _own(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values[self.start : self.stop]).to(self.device, non_blocking=self.device.type == "cuda")
