"""Scores of label maps, through torchmetrics. On several ranks, each gives its own share of the images."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, distributed
from torchmetrics.functional.classification import multiclass_confusion_matrix

from ganzoo.core import VOID
from ganzoo.metrics.detection import SIZES
from ganzoo.runtime import ranks

SPECK = 10  # pixels; a smaller region is neither an object nor an alarm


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


def _regions(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each pixel's connected region, from 1, and each region's area."""
    numbers, count = ndimage.label(mask, np.ones((3, 3)))
    return numbers, np.bincount(numbers[mask], minlength=count + 1)[1:]


class SegmentationScores(Overlap):
    """It adds the mean IoU without the `background`, the regions of each size that are found, and false alarms.

    A region is found if half of it has the right label. A false alarm is a region in a photo that is all background.
    """

    def __init__(self, names: list[str], background: int) -> None:
        super().__init__(names)
        self.background = background
        self.tallies: list[np.ndarray] = []  # for each image, as a numerator and a denominator: each size, then alarms

    def update(self, found: Tensor, wanted: Tensor) -> None:
        super().update(found, wanted)
        for own, truth in zip(found.cpu().numpy(), wanted.cpu().numpy(), strict=True):
            tally, present = np.zeros((len(SIZES) + 1, 2)), np.flatnonzero(np.bincount(truth.ravel())[:VOID])
            for label in (labels := present[present != self.background]):
                numbers, areas = _regions(truth == label)
                hits = 2 * np.bincount(numbers[own == label], minlength=len(areas) + 1)[1:] >= areas
                for row, (least, most) in zip(tally, SIZES.values(), strict=False):
                    sized = (max(least, SPECK) <= areas) & (areas < most)
                    row += hits[sized].sum(), sized.sum()
            if not len(labels):
                tally[-1] = (_regions((own != self.background) & (truth != VOID))[1] >= SPECK).sum(), 1
            self.tallies.append(tally)

    def measured(self) -> Callable[[np.ndarray | slice], dict[str, float]]:
        overall, tallies = super().measured(), np.array(gathered(self.tallies)).reshape(-1, len(SIZES) + 1, 2)
        objects = [f"iou/{name}" for label, name in enumerate(self.names) if label != self.background]

        def scores(places: np.ndarray | slice) -> dict[str, float]:
            found = overall(places)
            if ious := [found[name] for name in objects if name in found]:
                found["miou_foreground"] = sum(ious) / len(ious)
            names = [*(f"found_{size}" for size in SIZES), "false_alarms"]
            return found | {name: float(a / b) for name, (a, b) in zip(names, tallies[places].sum(0), strict=True) if b}

        return scores
