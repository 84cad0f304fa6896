"""The judge of does_it_help for class folders: a linear classifier on a frozen network's features."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ganzoo.core import Config, Draws, fixed_subset, to_bytes
from ganzoo.data.augment import Augmentation
from ganzoo.data.dataset import Dataset, Split
from ganzoo.layers.tiles import size_of
from ganzoo.layers.windows import Windows
from ganzoo.metrics.classes import MOST_PHOTOS, Examples, classifier
from ganzoo.metrics.features import load_features
from ganzoo.metrics.result import Result
from ganzoo.runtime.hardware import pick_device
from ganzoo.tasks.supervised import with_errors

VIEWS, ZOOM, TURN, COLOR = 2, (1.0, 1.6), 15.0, 0.4  # of each photo, under stronger augmentation


class Probe:
    """For one repeat. It computes the features of each set of pictures once, whichever arms use them."""

    def __init__(self, data: Dataset, config: Config, seed: int) -> None:
        assert data.val is not None
        self.seed, self.share, self.classes = seed, config["data"]["extra_share"], len(data.names)
        self.device = pick_device(config["trainer"]["accelerator"])
        side = max(data.train.take(range(1)).images.shape[2:])
        self.network = load_features(config["metrics"]["name"], side, config["metrics"]["weights"])
        self.train, self.real, self.held_out = data.train, self.examples(data.train), self.examples(data.val)
        rows = self._rows(data.val)
        self.groups = data.val.groups_of(rows)

    def _rows(self, split: Split) -> np.ndarray:
        assert split.classes is not None
        known = np.flatnonzero(split.classes >= 0)
        return known[fixed_subset(len(known), MOST_PHOTOS)]

    def _batches(self, split: Split, view: int | None) -> Iterator[Tensor]:
        rows, changes = self._rows(split), Augmentation(color=COLOR)
        for first in range(0, len(rows), 64):
            images = split.images.take(rows[first : first + 64])
            if view is not None:
                draws = Draws.for_rank(self.seed, first, len(images), images.device).within(f"view {view}")
                drawn = changes.drawn(draws, images.shape[1], False, None)
                drawn["windows"] = Windows.drawn(draws, ZOOM, TURN, True).matrices
                images = to_bytes(changes.applied(images, None, size_of(images), drawn).images)
            yield images

    def examples(self, split: Split, view: int | None = None) -> Examples:
        """Of the pictures as they are, or of a random `view` of each."""
        assert split.classes is not None
        return self.network(self._batches(split, view), self.device), torch.from_numpy(split.classes[self._rows(split)])

    def augmented(self) -> list[Examples]:
        return [self.examples(self.train, view) for view in range(VIEWS)]

    def result(self, views: list[Examples], extra: Examples | None) -> Result:
        """Its accuracy, if it learns from the photos, these `views` of them, and an `extra` set that has its share."""
        features, labels = map(torch.cat, zip(self.real, *views, strict=True))
        weights = torch.full((len(labels),), 1 / len(labels))
        if extra is not None:
            weights = torch.cat([weights * (1 - self.share), torch.full((len(extra[1]),), self.share / len(extra[1]))])
            features, labels = torch.cat([features, extra[0]]), torch.cat([labels, extra[1]])
        read = classifier((features, labels), weights, self.classes, self.real[0])
        right = (read(self.held_out[0]) == self.held_out[1]).numpy()
        return with_errors(lambda places: {"accuracy": float(right[places].mean())}, self.groups, self.network.protocol)
