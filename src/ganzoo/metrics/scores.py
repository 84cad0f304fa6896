"""All image scores as one torchmetrics metric."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ganzoo.metrics.distances import fid, kid
from ganzoo.metrics.neighbours import manifold_scores, memorization, mifid, spread
from ganzoo.metrics.pairs import Pairs


class ImageScores(Metric):
    """Update it with generated images' features, on any number of ranks; it scores them against `real` features."""

    fake: list[Tensor]
    mirrored: list[Tensor]
    full_state_update = False
    is_differentiable = False

    def __init__(self, real: Tensor, pairs: Pairs | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.real, self.pairs = real, pairs or Pairs()
        self.add_state("fake", [], dist_reduce_fx="cat")
        self.add_state("mirrored", [], dist_reduce_fx="cat")

    def update(self, features: Tensor, mirrored: Tensor | None = None) -> None:
        """`mirrored` has the features of the same images, any of them mirrored. They count for memorisation alone."""
        self.fake.append(features.to(self.device))
        self.mirrored.append(self.fake[-1] if mirrored is None else mirrored.to(self.device))

    def compute(self) -> dict[str, Tensor]:
        device = self.device if self.device.type == "cuda" else torch.device("cpu")  # Apple's GPU has no float64
        real, fake = (features.to(device).double() for features in (self.real, dim_zero_cat(self.fake)))
        near = memorization(real, fake, dim_zero_cat(self.mirrored).to(device), self.pairs)
        frechet, (kernel, error) = fid(real, fake, self.pairs), kid(real, fake, self.pairs)
        scores = {
            "fid": frechet,
            "kid": kernel,
            "kid_error": error,
            **manifold_scores(real, fake, self.pairs),
            "spread": spread(real, fake, self.pairs),
            "mifid": mifid(frechet, near.distance, near.threshold),
            "memorization_distance": near.distance,
            "memorization_threshold": near.threshold,
            "copies": near.copies,
            "copies_among_reals": near.usual_copies,
        }
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in scores.items()}
