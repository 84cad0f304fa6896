"""Scores of label maps and of boxes, through torchmetrics. On several ranks, each gives its own share of the images."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torchmetrics.classification import MulticlassConfusionMatrix
from torchmetrics.detection import MeanAveragePrecision

from ganzoo import ranks
from ganzoo.batch import IGNORED, VOID


def gathered(own: list[Any]) -> list[Any]:
    """All ranks' lists, joined in order of rank."""
    shares: list[Any] = [own] * ranks.world_size()
    if ranks.world_size() > 1:
        distributed.all_gather_object(shares, own)
    return [item for share in shares for item in share]


class Overlap:
    """One confusion matrix over a whole set. Void pixels do not count."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        options = {"ignore_index": VOID, "validate_args": False, "sync_on_compute": False}
        self.metric = MulticlassConfusionMatrix(len(names), **options)  # type: ignore[arg-type]

    def update(self, found: Tensor, wanted: Tensor) -> None:
        self.metric.update(found.long().cpu(), wanted.long().cpu())

    def scores(self) -> dict[str, float]:
        """Labels that the true maps lack are left out of the mean. With no labelled pixel there are no scores."""
        matrix = torch.stack(gathered([self.metric.confmat])).sum(0).double()
        right, true = matrix.diag(), matrix.sum(1)
        each = right / (true + matrix.sum(0) - right)
        ious = {f"iou/{name}": float(iou) for name, iou, pixels in zip(self.names, each, true, strict=True) if pixels}
        return (
            {"miou": float(each[true > 0].mean()), "pixel_accuracy": float(right.sum() / true.sum()), **ious}
            if ious
            else {}
        )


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
