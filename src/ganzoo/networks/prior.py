"""The distribution of latents."""

from dataclasses import dataclass
from math import cos, erf, pi, sin, sqrt
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Draws, UserError, Width


@dataclass(frozen=True)
class Prior:
    size: Width
    kind: Literal["normal", "uniform"]  # the uniform one is on [-1, 1]

    def _from_normal(self, values: Tensor) -> Tensor:
        return torch.erf(values / sqrt(2)) if self.kind == "uniform" else values

    def draw(self, draws: Draws, truncation: float | None = None) -> Tensor:
        """Latents (B, Z)."""
        return self.truncated(self._from_normal(draws.normal("latent", self.size)), truncation)

    def circling(self, draws: Draws, turns: float) -> Tensor:
        """A point on a great circle through `draw`'s latents. Unlike those of a line, all its points are typical."""
        first, second = (draws.normal(name, self.size) for name in ("latent", "beyond"))
        return self._from_normal(cos(2 * pi * turns) * first + sin(2 * pi * turns) * second)

    def truncated(self, latents: Tensor, truncation: float | None, keep_length: bool = False) -> Tensor:
        """As if each entry beyond `truncation` were redrawn until it fell within.

        With `keep_length`, each latent is then stretched to the length that it had.
        """
        if truncation is None:
            return latents
        if truncation < 0:
            raise UserError(f"truncation cannot be negative, but it is {truncation}.")
        if keep_length:
            shrunk = self.truncated(latents, max(truncation, 1e-3))  # the direction has a limit at 0
            return F.normalize(shrunk) * latents.norm(dim=1, keepdim=True)
        if self.kind == "uniform":
            return latents * min(1.0, truncation)
        # Mapping quantiles keeps each sample close to its untruncated self, which redrawing would not.
        quantiles = torch.erf(latents / sqrt(2)) * erf(truncation / sqrt(2))
        return (sqrt(2) * torch.erfinv(quantiles)).clamp(-truncation, truncation)
