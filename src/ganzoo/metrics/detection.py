"""COCO's mean average precision. Detections are matched once, so that any subset of the images is scored quickly.

torchmetrics would match them again for each part of the jackknife, in time that grows with images times classes.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor

from ganzoo.core.batch import IGNORED

OVERLAPS, RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
MOST_DETECTIONS = 100  # of one class in one image
HIT, MISS, NEITHER = 1, 0, -1  # a detection on a crowd counts as neither


def _outcomes(boxes: np.ndarray, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(D, overlaps), for one image's detections, best first. Each takes the free object that it overlaps most."""
    sides = np.minimum(boxes[:, None, 2:], wanted[:, 2:4]) - np.maximum(boxes[:, None, :2], wanted[:, :2])
    shared, crowd = sides.clip(0).prod(2) * (labels[:, None] == wanted[:, 4]), wanted[:, 5] == IGNORED
    own, theirs = ((corners[:, 2:4] - corners[:, :2]).prod(1) for corners in (boxes, wanted))
    overlaps = shared / np.maximum(own[:, None] + (theirs - shared) * ~crowd, 1e-12)  # (D, M)
    outcomes = np.full((len(boxes), len(OVERLAPS)), MISS, np.int8)
    free = np.tile(~crowd, (len(OVERLAPS), 1))
    for row in np.flatnonzero((overlaps >= OVERLAPS[0]).any(1)):
        enough = overlaps[row] >= OVERLAPS[:, None]
        offers = overlaps[row] * (enough & free)
        hit, best = offers.any(1), len(wanted) - 1 - offers[:, ::-1].argmax(1)  # COCO gives a tie to the last
        free[hit, best[hit]] = False
        outcomes[row] = np.where(hit, HIT, np.where((enough & crowd).any(1), NEITHER, MISS))
    return outcomes


def _precisions(outcomes: np.ndarray, objects: int) -> np.ndarray:
    """The average precision at each overlap, of one class's detections, best first."""
    hits, misses = (np.equal(outcomes.T, kind).cumsum(1) for kind in (HIT, MISS))
    precision = np.pad(hits / np.maximum(hits + misses, 1), ((0, 0), (0, 1)))  # 0 at recalls that are never reached
    envelope = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
    return np.take_along_axis(envelope, np.stack([own.searchsorted(RECALLS) for own in hits / objects]), 1).mean(1)


class MeanAveragePrecision:
    """`wanted` has each image's (M, 6), in the units of `found`."""

    def __init__(self, found: Iterable[dict[str, Tensor]], wanted: Sequence[Tensor], names: list[str]) -> None:
        self.names, self.count, rows, outcomes, objects = names, len(wanted), [], [], []
        for image, (own, truth) in enumerate(zip(found, (boxes.double().numpy() for boxes in wanted), strict=True)):
            boxes, labels, scores = (own[key].double().numpy() for key in ("boxes", "labels", "scores"))
            order = np.lexsort((-scores, labels))
            order = order[np.arange(len(order)) - labels[order].searchsorted(labels[order]) < MOST_DETECTIONS]
            outcomes.append(_outcomes(boxes[order], labels[order], truth))
            rows.append(np.column_stack([np.full(len(order), image), labels[order], scores[order]]))
            objects += [(image, int(label)) for label in truth[truth[:, 5] != IGNORED, 4]]
        images, labels, scores = np.concatenate(rows).T
        order = np.lexsort((-scores, labels))
        self.images, self.labels = images[order].astype(int), labels[order]
        self.outcomes = np.concatenate(outcomes)[order]
        self.objects = np.array(objects, int).reshape(-1, 2)

    def __call__(self, places: np.ndarray | slice = slice(None)) -> dict[str, float]:
        """Of the images at these places: overall, and for each class that occurs in them."""
        chosen = np.zeros(self.count, bool)
        chosen[places] = True
        labels, outcomes = self.labels[chosen[self.images]], self.outcomes[chosen[self.images]]
        precisions = {
            self.names[label]: _precisions(outcomes[slice(*labels.searchsorted([label, label + 1]))], int(count))
            for label, count in zip(
                *np.unique(self.objects[chosen[self.objects[:, 0]], 1], return_counts=True), strict=True
            )
        }
        scores = {"map": 0.0, "map_50": 0.0}
        for key, overlaps in (("map", slice(None)), ("map_50", slice(1))):
            each = {f"{key}/{name}": float(own[overlaps].mean()) for name, own in precisions.items()}
            scores |= {key: sum(each.values()) / max(len(each), 1), **each}
        return scores
