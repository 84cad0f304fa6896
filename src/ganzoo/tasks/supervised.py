"""What segmentation and detection share: scores on held-out images, which never pick their own checkpoint."""

from collections.abc import Callable, Iterator

import numpy as np

from ganzoo.core import Config, fixed_subset
from ganzoo.data.dataset import Dataset, Split
from ganzoo.metrics.result import Result, jackknife
from ganzoo.runtime import ranks
from ganzoo.tasks.fid_kid import reference_protocol
from ganzoo.tasks.task import Evaluator

FOLDS = 10
Measure = Callable[[Split, np.ndarray], Callable[[np.ndarray], dict[str, float]]]
"""Reads some rows of a split. Returns what scores any of them, given by their places among those rows."""


def own_chunks(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """This rank's share of `rows`, `size` at a time."""
    own = rows[ranks.share(len(rows))]
    return (own[first : first + size] for first in range(0, len(own), size))


def validation_protocol(split: Split, count: int) -> dict[str, object]:
    return reference_protocol(split.whole().images, count) | {"reference_digest": split.digest}


class HeldOut(Evaluator):
    def __init__(self, data: Dataset, metrics: Config, measure: Measure) -> None:
        assert data.val is not None
        self.val, self.curve, self.picks = data.val, data.pick or data.val, data.pick is not None
        self.metrics, self.measure = metrics, measure

    def score(self, final: bool, seed: int = 0) -> Result:
        split = self.val if final else self.curve
        rows = fixed_subset(len(split), self.metrics["validation" if final else "curve_samples"])
        picked = {"picked_on": "images held out of training" if self.picks else "nothing: it is the newest checkpoint"}
        scores_of, places = self.measure(split, rows), np.arange(len(rows))
        result = Result(scores_of(places), validation_protocol(split, len(rows)) | picked)
        if final and (count := min(FOLDS, len(rows))) > 1:
            parts = [scores_of(places[places % count != fold]) for fold in range(count)]
            names = [name for name in result.scores if "/" not in name and all(name in part for part in parts)]
            result.folds = {name: [part[name] for part in parts] for name in names}
            result.errors = {name: jackknife(values) for name, values in result.folds.items()}
        return result
