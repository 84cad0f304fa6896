"""Scores of label maps, through torchmetrics. On several ranks, each gives its own share of the images."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torchmetrics.functional.classification import multiclass_confusion_matrix

from ganzoo.core import VOID
from ganzoo.runtime import ranks


def gathered(own: list[Any]) -> list[Any]:
    """All ranks' lists, joined in order of rank."""
    shares: list[Any] = [own] * ranks.world_size()
    if ranks.world_size() > 1:
        distributed.all_gather_object(shares, own)
    return [item for share in shares for item in share]


class Overlap:
    """Pixel counts, pooled over a whole set. Void pixels do not count."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.counts: list[Tensor] = []  # for each image and label: right, wrongly given and missed pixels

    def update(self, found: Tensor, wanted: Tensor) -> None:
        for pair in zip(found.long().cpu(), wanted.long().cpu(), strict=True):
            matrix = multiclass_confusion_matrix(*pair, len(self.names), ignore_index=VOID, validate_args=False)
            self.counts.append(
                torch.stack([matrix.diag(), matrix.sum(0) - matrix.diag(), matrix.sum(1) - matrix.diag()])
            )

    def measured(self) -> Callable[[np.ndarray | slice], dict[str, float]]:
        """What scores the images at some places, among those of all ranks. Labels that they lack are left out."""
        counts = torch.stack([*gathered(self.counts), torch.zeros(3, len(self.names))]).double()

        def scores(places: np.ndarray | slice) -> dict[str, float]:
            right, wrong, missed = counts[places].sum(0)
            each, true = right / (right + wrong + missed), right + missed
            if not true.any():
                return {}
            ious = {f"iou/{name}": float(iou) for name, iou, n in zip(self.names, each, true, strict=True) if n}
            return {"miou": float(each[true > 0].mean()), "pixel_accuracy": float(right.sum() / true.sum()), **ious}

        return scores

    def scores(self) -> dict[str, float]:
        return self.measured()(slice(None))
