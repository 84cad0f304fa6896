"""Scores with their protocol. Quick to import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isclose
from statistics import pvariance
from typing import Any

FOLDS = 20
COLLAPSED_BELOW = 0.4  # of spread
MAIN_SCORES = {"kid": "KID", "map": "mAP", "miou": "mIoU"}  # and their titles
SIGNS = {"kid": 1, "fid": 1, "mifid": 1, "map": -1, "map_50": -1, "miou": -1}  # of what can rank; 1 if lower is better
# Scores whose names begin like these use no feature network.
LABEL_SCORES = ("miou", "iou", "pixel_accuracy", "map", "edit_miou", "edit_accuracy", "found_", "false_alarms")


def fold_numbers(groups: Sequence[int]) -> list[int]:
    """The part of a jackknife that each image is in. Near-copies are no independent evidence, and so stay together."""
    numbers = {group: place % FOLDS for place, group in enumerate(sorted(set(groups)))}
    return [numbers[group] for group in groups]


def jackknife(without: list[float]) -> float:
    """The standard error of a score, from its values without each of some equal parts of its images."""
    return ((len(without) - 1) * pvariance(without)) ** 0.5


@dataclass
class Result:
    scores: dict[str, float] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)  # standard errors from the finite number of images
    folds: dict[str, list[float]] = field(default_factory=dict)  # scores without each part of the validation images

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Result":
        return cls(*(saved.get(key) or {} for key in ("scores", "protocol", "errors", "folds")))

    def add_folds(self, name: str, changes: Sequence[float], whole_error: bool = False) -> None:
        """`changes` are a score's, without each part of the photos. Its `whole_error` is then the jackknife's."""
        if changes:
            self.folds[name] = [self.scores[name] + change for change in changes]
            self.errors |= {name: jackknife(self.folds[name])} if whole_error else {}

    def error_is_the_photos(self, name: str) -> bool:
        """Whether a score's error is that of its folds, and so is shared by all runs that had these photos."""
        return name in self.folds and isclose(self.errors.get(name, 0.0), jackknife(self.folds[name]), rel_tol=1e-6)

    def scale_mifid_error(self) -> None:
        self.errors["mifid"] = self.errors["fid"] * self.scores["mifid"] / max(self.scores["fid"], 1e-9)

    @property
    def main(self) -> str | None:
        """The score that runs are ranked by."""
        return next((name for name in MAIN_SCORES if name in self.scores), None)

    @property
    def main_value(self) -> float | None:
        return None if self.main is None else self.scores[self.main]

    @property
    def flags(self) -> list[str]:
        if "spread" not in self.scores:
            return []
        scores, samples = self.scores, self.protocol["fake_count"]
        # Copies of training images that were not searched cannot be seen, so fewer are allowed for.
        seen = self.protocol.get("searched") or self.protocol["real_count"] / self.protocol["real_available"]

        def too_many(name: str, most: float) -> bool:
            usual = scores[f"{name}_among_reals"]
            return scores[name] > min(2 * usual + 0.05 * seen + 2 / samples, usual + most * (1 - usual))

        memorized = scores["memorization_distance"] < scores["memorization_threshold"] or too_many("copies", 1)
        memorized |= "pixel_copies" in scores and too_many("pixel_copies", 0.5)
        return ["memorized"] * memorized + ["collapsed"] * (scores["spread"] < COLLAPSED_BELOW)

    @property
    def standing(self) -> list[float]:
        """Lower is better: the best main score wins, among those that have neither collapsed nor memorised."""
        return [
            float(bool(self.flags)),
            0.0 if self.main is None else SIGNS[self.main] * self.scores[self.main],
        ]

    def logged(self, prefix: str = "") -> dict[str, float]:
        """The scores under keys that name their feature network, or else under val/."""
        groups = {name: "val" if name.startswith(LABEL_SCORES) else self.protocol["metrics"] for name in self.scores}
        return {f"{prefix}{groups[name]}/{name}": value for name, value in self.scores.items()}

    def as_dict(self) -> dict[str, Any]:
        folds = {"folds": self.folds} if self.folds else {}
        return {"scores": self.scores, "protocol": self.protocol, "flags": self.flags, "errors": self.errors, **folds}
