"""Randomness as a function of (seed, step, purpose).

Every draw is made for the global batch and then cut down to one rank's or one micro-batch's rows. No generator state
is kept, so a resumed run, a run on more devices and a run that is scored more often all see the same numbers.

NumPy makes them, so that a seed gives the same samples on any hardware. Only a training step on a GPU draws there.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor


def stream(seed: int, step: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, step, crc32(purpose.encode())])


def fixed_subset(count: int, most: int | None) -> np.ndarray:
    """At most `most` of `range(count)`, in order, and the same ones in every run."""
    return np.sort(stream(0, 0, "reference").permutation(count)[:most])


class DeviceNoise:
    """One step's numbers from a GPU's own generator, in the order of asking. Each is kept for whoever asks again."""

    def __init__(self, seed: int, step: int, device: torch.device, alone: bool) -> None:
        """A rank that is `alone` takes torch's default generator, which a CUDA graph follows by itself.

        Several ranks need one that is the same for all, whereas the default one gives each its own dropout.
        """
        key = int(stream(seed, step, "device").integers(2**63))
        self._options: dict[str, Any] = {"device": device}
        self._kept: dict[object, Tensor] = {}
        if alone:
            torch.cuda.manual_seed(key)
        else:
            self._options["generator"] = torch.Generator(device).manual_seed(key)

    def draw(self, purpose: str, make: Callable[..., Tensor], *arguments: object) -> Tensor:
        if (key := (purpose, make, arguments)) not in self._kept:
            self._kept[key] = make(*arguments, **self._options)
        return self._kept[key]


@dataclass(frozen=True)
class Draws:
    """Random tensors for rows `start` to `stop` of a batch of `total`. Asking twice gives the same values.

    That may be the same tensor, so it must not be changed in place.
    """

    seed: int
    step: int
    total: int
    start: int
    stop: int
    device: torch.device
    scope: str = ""
    on_device: DeviceNoise | None = None

    @classmethod
    def for_rank(cls, seed: int, step: int, rows: int, device: torch.device, rank: int = 0, world: int = 1) -> "Draws":
        return cls(seed, step, rows * world, rank * rows, (rank + 1) * rows, device)

    def within(self, scope: str) -> "Draws":
        """Draws that are independent of this one's, purpose for purpose."""
        return replace(self, scope=f"{self.scope}{scope}/")

    def rows(self, start: int, stop: int) -> "Draws":
        return replace(self, start=self.start + start, stop=self.start + stop)

    def normal(self, purpose: str, *shape: int) -> Tensor:
        if self.on_device:
            return self._drawn_by(self.on_device, purpose, torch.randn, shape)
        return self._own(self._stream(purpose).standard_normal((self.total, *shape), dtype=np.float32))

    def uniform(self, purpose: str, *shape: int) -> Tensor:
        """Values in [0, 1)."""
        if self.on_device:
            return self._drawn_by(self.on_device, purpose, torch.rand, shape)
        return self._own(self._stream(purpose).random((self.total, *shape), dtype=np.float32))

    def integers(self, purpose: str, low: int, high: int, *shape: int) -> Tensor:
        """Values from `low` to `high`, both included."""
        if self.on_device:
            return self._drawn_by(self.on_device, purpose, torch.randint, shape, low, high + 1)
        return self._own(self._stream(purpose).integers(low, high, (self.total, *shape), endpoint=True))

    def choice(self, purpose: str, weights: list[int]) -> Tensor:
        """Indices into `weights`, each as likely as its weight."""
        return self._own(self._stream(purpose).choice(len(weights), self.total, p=np.divide(weights, sum(weights))))

    def _drawn_by(
        self, noise: DeviceNoise, purpose: str, make: Callable[..., Tensor], shape: tuple[int, ...], *bounds: int
    ) -> Tensor:
        return noise.draw(self.scope + purpose, make, *bounds, (self.total, *shape))[self.start : self.stop]

    def _stream(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, self.step, self.scope + purpose)

    def _own(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values[self.start : self.stop]).to(self.device, non_blocking=self.device.type == "cuda")
