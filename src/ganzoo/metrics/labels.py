"""Scores of label maps and of boxes, through torchmetrics. On several ranks, each gives its own share of the images."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torchmetrics.detection import MeanAveragePrecision
from torchmetrics.functional.classification import multiclass_confusion_matrix

from ganzoo import ranks
from ganzoo.batch import IGNORED, VOID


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


def average_precision(found: list[dict[str, Tensor]], wanted: list[Tensor], names: list[str]) -> dict[str, float]:
    """COCO's mAP, overall and for each class that occurs. `wanted` has each image's (M, 6), in the units of `found`."""
    metric = MeanAveragePrecision(
        # torchmetrics' own are float32, in which a recall of 3/5 falls short of 0.6.
        iou_thresholds=np.linspace(0.5, 0.95, 10).tolist(),
        rec_thresholds=np.linspace(0, 1, 101).tolist(),
        extended_summary=True,
        backend="faster_coco_eval",
        sync_on_compute=False,
    )
    metric.warn_on_many_detections = False
    truths = [
        {"boxes": own[:, :4], "labels": own[:, 4].long(), "iscrowd": (own[:, 5] == IGNORED).long()} for own in wanted
    ]
    metric.update(found, truths)
    with warnings.catch_warnings(action="ignore"):
        result = metric.compute()
    classes = result["classes"].reshape(-1).tolist()
    if "precision" not in result or not len(result["precision"].shape):  # nothing was detected
        present = torch.cat(wanted)[:, 4].unique().long().tolist()
        return {"map": 0.0, "map_50": 0.0} | {
            f"{key}/{names[label]}": 0.0 for label in present for key in ("map", "map_50")
        }
    curves = result["precision"][..., 0, -1].double()  # (IoU, recall, class), at any size and 100 detections
    present = [place for place in range(len(classes)) if curves[0, 0, place] >= 0]
    scores = {"map": 0.0, "map_50": 0.0}
    for key, own in (("map", curves), ("map_50", curves[:1])):
        each = {f"{key}/{names[classes[place]]}": float(own[..., place].mean()) for place in present}
        scores |= {key: sum(each.values()) / max(len(each), 1), **each}
    return scores
