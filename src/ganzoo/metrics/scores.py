"""All image scores as one torchmetrics metric, and the result that carries them with their protocol."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ganzoo.metrics.distances import fid, kid
from ganzoo.metrics.neighbours import manifold_scores, memorization, spread

COLLAPSED_BELOW = 0.4  # of spread


class ImageScores(Metric):
    """Update it with generated images' features, on any number of ranks; it scores them against `real` features."""

    fake: list[Tensor]
    full_state_update = False
    is_differentiable = False

    def __init__(self, real: Tensor, **options: Any) -> None:
        super().__init__(**options)
        self.real = real
        self.add_state("fake", [], dist_reduce_fx="cat")

    def update(self, features: Tensor) -> None:
        self.fake.append(features.to(self.device))

    def compute(self) -> dict[str, Tensor]:
        device = self.device if self.device.type == "cuda" else torch.device("cpu")  # Apple's GPU has no float64
        real, fake = (features.to(device).double() for features in (self.real, dim_zero_cat(self.fake)))
        near, frechet = memorization(real, fake), fid(real, fake)
        scores = {
            "fid": frechet,
            "kid": kid(real, fake),
            **manifold_scores(real, fake),
            "spread": spread(real, fake),
            "mifid": near.mifid(frechet),
            "memorization_distance": near.distance,
            "memorization_threshold": near.threshold,
            "copies": near.copies,
            "copies_among_reals": near.usual_copies,
        }
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in scores.items()}


@dataclass
class Result:
    scores: dict[str, float] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        if not self.scores:
            return []
        scores, samples = self.scores, self.protocol["fake_count"]
        # Copies of training images outside the reference set cannot be seen, so fewer are allowed for.
        seen = self.protocol["real_count"] / self.protocol["real_available"]
        allowed = 2 * scores["copies_among_reals"] + 0.05 * seen + 2 / samples
        memorized = scores["memorization_distance"] < scores["memorization_threshold"] or scores["copies"] > allowed
        return ["memorized"] * memorized + ["collapsed"] * (scores["spread"] < COLLAPSED_BELOW)

    @property
    def standing(self) -> list[float]:
        """Lower is better: the lowest KID wins, among those that have neither collapsed nor memorised."""
        return [float(bool(self.flags)), self.scores["kid"]]

    def logged(self, prefix: str = "") -> dict[str, float]:
        """The scores under keys that name their network."""
        return {f"{prefix}{self.protocol['metrics']}/{name}": value for name, value in self.scores.items()}

    def as_dict(self) -> dict[str, Any]:
        return {"scores": self.scores, "protocol": self.protocol, "flags": self.flags}
