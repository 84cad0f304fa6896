"""What segmentation and detection share: scores on held-out images, which never pick their own checkpoint."""

from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from typing import Any

import numpy as np
from torch import Tensor

from ganzoo.core import Config, fixed_subset
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.originals import Originals
from ganzoo.metrics.result import Result, fold_numbers, jackknife
from ganzoo.runtime import ranks
from ganzoo.tasks.fid_kid import reference_protocol
from ganzoo.tasks.task import Evaluator

Scores = Callable[[np.ndarray], dict[str, float]]
"""Scores any of some rows, given by their places among those rows."""
Measure = Callable[[Split, np.ndarray, Originals | None], Scores]
"""Reads some rows of a split: as they are cached, or if it is given the originals, from those."""


def own_chunks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """This rank's share of `rows`, `size` at a time."""
    own = rows[ranks.share(len(rows))]
    return (own[first : first + size] for first in range(0, len(own), size))


def preview_pairs(split: Split, count: int) -> Iterator[tuple[Tensor, Any]]:
    """Some whole photos, each with its map if it has one. They may differ in size."""
    for row in fixed_subset(len(split), count):
        batch = split.whole().take(row[None])
        yield batch.images[0], None if batch.maps is None else batch.maps[0]


def validation_protocol(split: Split, count: int) -> dict[str, object]:
    return reference_protocol(split.whole().images, count) | {"reference_digest": split.digest}


def with_errors(scores_of: Scores, groups: np.ndarray, protocol: Config) -> Result:
    """By a jackknife that leaves out whole `groups` of near-copies."""
    places, numbers = np.arange(len(groups)), np.array(fold_numbers(groups.tolist()))
    result = Result(scores_of(places), protocol)
    if (count := int(numbers.max()) + 1) > 1:
        parts = [scores_of(places[numbers != fold]) for fold in range(count)]
        names = [name for name in result.scores if "/" not in name and all(name in part for part in parts)]
        result.folds = {name: [part[name] for part in parts] for name in names}
        result.errors = {name: jackknife(values) for name, values in result.folds.items()}
    return result


class HeldOut(Evaluator):
    """A final score is of whole photos at their own size."""

    def __init__(self, data: Dataset, metrics: Config, measure: Measure) -> None:
        assert data.val is not None
        self.val, self.curve, self.picks = data.val, data.pick or data.val, data.pick is not None
        self.metrics, self.measure, self.originals = metrics, measure, data.originals

    def score(self, final: bool, seed: int = 0) -> Result:
        split = self.val if final else self.curve
        rows = fixed_subset(len(split), self.metrics["validation" if final else "curve_samples"])
        picked = {"picked_on": "images held out of training" if self.picks else "nothing: it is the newest checkpoint"}
        protocol = validation_protocol(split, len(rows)) | picked
        with closing(self.originals()) if final and self.originals else nullcontext() as originals:
            scores_of = self.measure(split, rows, originals)
        if not final:
            return Result(scores_of(np.arange(len(rows))), protocol)
        return with_errors(scores_of, split.groups_of(rows), protocol | ({"whole_photos": True} if originals else {}))
