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
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}  # COCO's, in pixels of area
Areas = tuple[float, float]


def _areas(corners: np.ndarray) -> np.ndarray:
    return (corners[:, 2:4] - corners[:, :2]).prod(1)


def _within(corners: np.ndarray, areas: Areas) -> np.ndarray:
    return (areas[0] <= (own := _areas(corners))) & (own <= areas[1])


def _outcomes(boxes: np.ndarray, labels: np.ndarray, wanted: np.ndarray, areas: Areas) -> np.ndarray:
    """(D, overlaps), for one image's detections, best first. Each takes the free object that it overlaps most.

    Failing that it may take one that does not count, because it is a crowd or because its size is outside `areas`.
    """
    found: np.ndarray = boxes[:, None]
    starts: np.ndarray = found[..., :2].clip(min=wanted[:, :2])
    ends: np.ndarray = found[..., 2:].clip(max=wanted[:, 2:4])
    sides: np.ndarray = ends - starts
    shared, crowd = sides.clip(0).prod(2) * (labels[:, None] == wanted[:, 4]), wanted[:, 5] == IGNORED
    overlaps = shared / np.maximum(_areas(boxes)[:, None] + (_areas(wanted) - shared) * ~crowd, 1e-12)  # (D, M)
    outcomes = np.where(_within(boxes, areas), MISS, NEITHER).astype(np.int8)[:, None].repeat(len(OVERLAPS), 1)
    free, counts = np.ones((len(OVERLAPS), len(wanted)), bool), ~crowd & _within(wanted, areas)
    for row in np.flatnonzero((overlaps >= OVERLAPS[0]).any(1)):
        offers = (overlaps[row] + counts) * ((overlaps[row] >= OVERLAPS[:, None]) & free)
        taken, best = offers.any(1), len(wanted) - 1 - offers[:, ::-1].argmax(1)  # COCO gives a tie to the last
        free[taken, best[taken]] = crowd[best[taken]]
        outcomes[row, taken] = np.where(counts[best[taken]], HIT, NEITHER)
    return outcomes


def _precisions(outcomes: np.ndarray, objects: int) -> np.ndarray:
    """The average precision at each overlap, of one class's detections, best first."""
    hits, misses = (np.equal(outcomes.T, kind).cumsum(1) for kind in (HIT, MISS))
    precision = np.pad(hits / np.maximum(hits + misses, 1), ((0, 0), (0, 1)))  # 0 at recalls that are never reached
    envelope = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
    return np.take_along_axis(envelope, np.stack([own.searchsorted(RECALLS) for own in hits / objects]), 1).mean(1)


class MeanAveragePrecision:
    """`wanted` has each image's (M, 6), in the units of `found`. Only objects whose area is within `areas` count."""

    def __init__(
        self, found: Iterable[dict[str, Tensor]], wanted: Sequence[Tensor], names: list[str], areas: Areas = (0, np.inf)
    ) -> None:
        self.names, self.count, rows, outcomes, objects = names, len(wanted), [], [], []
        for image, (own, truth) in enumerate(zip(found, (boxes.double().numpy() for boxes in wanted), strict=True)):
            boxes, labels, scores = (own[key].double().numpy() for key in ("boxes", "labels", "scores"))
            order = np.lexsort((-scores, labels))
            order = order[np.arange(len(order)) - labels[order].searchsorted(labels[order]) < MOST_DETECTIONS]
            outcomes.append(_outcomes(boxes[order], labels[order], truth, areas))
            rows.append(np.column_stack([np.full(len(order), image), labels[order], scores[order]]))
            objects += [(image, int(label)) for label in truth[(truth[:, 5] != IGNORED) & _within(truth, areas), 4]]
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


class DetectionScores:
    """mAP, that of each size of object, and false alarms: boxes of `confidence` or more on photos with no object."""

    def __init__(
        self, found: Sequence[dict[str, Tensor]], wanted: Sequence[Tensor], names: list[str], confidence: float
    ) -> None:
        self.overall = MeanAveragePrecision(found, wanted, names)
        self.by_size = {size: MeanAveragePrecision(found, wanted, names, areas) for size, areas in SIZES.items()}
        self.clean = np.array([not len(own) for own in wanted])
        self.alarms = np.array([int((own["scores"] >= confidence).sum()) for own in found])

    def __call__(self, places: np.ndarray) -> dict[str, float]:
        """A score is left out if these images have nothing to measure it on."""
        scores = self.overall(places)
        for size, metric in self.by_size.items():
            if np.isin(metric.objects[:, 0], places).any():
                scores[f"map_{size}"] = metric(places)["map"]
        if len(clean := places[self.clean[places]]):
            scores["false_alarms"] = float(self.alarms[clean].mean())
        return scores
