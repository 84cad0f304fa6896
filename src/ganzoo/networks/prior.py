"""The distribution of latents."""

from dataclasses import dataclass
from math import erf, sqrt

import torch
from torch import Tensor

from ganzoo.draws import Draws
from ganzoo.errors import UserError


@dataclass(frozen=True)
class Prior:
    size: int
    kind: str  # normal, or uniform on [-1, 1]

    def draw(self, draws: Draws, truncation: float | None = None) -> Tensor:
        """Latents (B, Z). With `truncation`, as if each entry beyond it were redrawn until it fell within."""
        if truncation is not None and truncation < 0:
            raise UserError(f"truncation cannot be negative, but it is {truncation}.")
        if self.kind == "uniform":
            return (2 * draws.uniform("latent", self.size) - 1) * min(1.0, 1.0 if truncation is None else truncation)
        latents = draws.normal("latent", self.size)
        if truncation is None:
            return latents
        # Mapping quantiles keeps each sample close to its untruncated self, which redrawing would not.
        quantiles = torch.erf(latents / sqrt(2)) * erf(truncation / sqrt(2))
        return (sqrt(2) * torch.erfinv(quantiles)).clamp(-truncation, truncation)
