"""Draws samples with their classes, and can keep those that are most like the training photos."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import fixed_subset
from ganzoo.data.dataset import Split
from ganzoo.metrics.features import load_features
from ganzoo.models.sampling import Drawn, NoiseToImage

NEIGHBOURS = 5
MOST_PHOTOS = 2000  # of a class

Choices = tuple[int, int | str | None, float | None, str]
"""The seed, the label, the truncation and the purpose."""


def best(scores: Tensor, labels: Tensor, count: int) -> Tensor:
    """Whether each is among the `count` best. Scores are compared within a class, so each class keeps its share."""
    standing = torch.empty(len(scores))
    for label in labels.unique():
        own = labels == label
        standing[own] = (scores[own].argsort(descending=True, stable=True).argsort() + 0.5) / own.sum()
    return standing.argsort(stable=True).argsort() < count


class Realism:
    """A sample's mean cosine to the nearest few photos of its class, in ResNet-18's features.

    Several neighbours count, so that a copy of one photo gains little. The discriminator's logits would need no photos,
    but a short run's do not tell its good samples from its bad ones.
    """

    def __init__(self, model: NoiseToImage, photos: Split) -> None:
        self.model, self.photos, self.network = model, photos, load_features("fast", model.resolution)
        self._real: dict[int, Tensor] = {}

    def _features_of(self, label: int) -> Tensor:
        if label not in self._real:
            classes = self.photos.classes
            rows = np.arange(len(self.photos)) if classes is None else np.flatnonzero(classes == label)
            rows = rows[fixed_subset(len(rows), MOST_PHOTOS)]
            batches = (self.photos.images.take(rows[first : first + 32]) for first in range(0, len(rows), 32))
            self._real[label] = F.normalize(self.network(batches, self.model.device))
        return self._real[label]

    def __call__(self, pictures: Tensor, labels: Tensor) -> Tensor:
        features, scores = F.normalize(self.network([pictures], self.model.device)), torch.empty(len(pictures))
        for label in labels.unique().tolist():
            cosines = features[labels == label] @ self._features_of(label).T
            scores[labels == label] = cosines.topk(min(NEIGHBOURS, cosines.shape[1])).values.mean(1)
        return scores


def _taken(model: NoiseToImage, drawn: Drawn, chosen: Tensor | slice) -> tuple[Tensor, Tensor]:
    labels = torch.full((len(drawn.images),), -1) if drawn.labels is None else drawn.labels.cpu()
    with model.exact_inference():
        return model.as_pictures(drawn.images[drawn.rows][chosen]).cpu(), labels[drawn.rows][chosen]


def samples(
    model: NoiseToImage, count: int, keep: float, realism: Realism | None, choices: Choices
) -> Iterator[tuple[Tensor, int]]:
    """`count` uint8 pictures on the CPU, each with its class or -1. With `realism`, they are the best share `keep`.

    Samples are drawn twice, so that they need not be held.
    """
    total = count if realism is None else ceil(round(count / keep, 6))
    kept = torch.ones(total, dtype=torch.bool)
    if realism is not None:
        each = (_taken(model, drawn, slice(None)) for drawn in model.drawn(range(total), *choices))
        scores, labels = zip(*((realism(*own), own[1]) for own in each), strict=True)
        kept = best(torch.cat(scores), torch.cat(labels), count)
    for drawn, chosen in zip(model.drawn(range(total), *choices), kept.split(model.chunk), strict=True):
        if chosen.any():
            pictures, classes = _taken(model, drawn, chosen)
            yield from zip(pictures, classes.tolist(), strict=True)
