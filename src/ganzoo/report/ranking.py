"""Which rows of a board differ, given the luck of their seeds and of the held-out photos."""

from collections.abc import Sequence
from math import inf
from statistics import fmean, variance

import numpy as np
from scipy.special import stdtr

from ganzoo.metrics.intervals import Change, Part, margin, moderated
from ganzoo.metrics.result import SIGNS, Result

# The chance that a board of equal models calls any pair different is to be under 5%. Where the rows' variances are
# unlike, the tests err up to twice as often as they claim.
FALSE_ALARMS = 0.025
MOST_FREEDOM = 1e6


def _over_photos(folds: np.ndarray) -> np.ndarray:
    """The jackknife's variance, along the last axis."""
    count = folds.shape[-1]
    return (count - 1) * folds.var(-1) if count else np.zeros(folds.shape[:-1])


class Ranking:
    """Each row has a result for each of its seeds. Rows that are not `sound` lend no variance, and lose to all others.

    All rows are scored on the same photos, so most of the photos' luck cancels in a difference.
    """

    def __init__(self, rows: Sequence[Sequence[Result]], score: str, sound: Sequence[bool]) -> None:
        values = [[result.scores[score] for result in row] for row in rows]
        self.sign, self.sound, self.means = SIGNS[score], np.array(sound), np.array(list(map(fmean, values)))
        spreads = [(variance(own) if len(own) > 1 else 0.0, len(own) - 1.0) for own in values]
        lenders = [index for index, part in enumerate(spreads) if part[1] and sound[index]][:100]
        paired = len({len(result.folds.get(score, [])) for row in rows for result in row}) == 1
        self.folds = np.array([np.mean([own.folds.get(score, []) * paired for own in row], 0) for row in rows])
        self.seeds_count, luck = [], []
        for index, row in enumerate(rows):
            seeds = moderated(spreads[index], [spreads[other] for other in lenders if other != index])
            error = fmean(result.errors.get(score, 0.0) ** 2 for result in row)
            of_photos = row[0].error_is_the_photos(score)
            # The variance over seeds holds the sampling error of each score, so it cannot be less than that.
            own, free = seeds or (0.0, inf)
            own = max(own, 0.0 if of_photos else error) / len(row) + error * (of_photos and not paired)
            luck.append((own, min(free, MOST_FREEDOM)))
            self.seeds_count.append(seeds is not None)
        self.variances, self.freedoms = np.array(luck).T
        self.all_freedom = sum(free for _, free in spreads) or MOST_FREEDOM

    def _parts(self, variance: float, free: float, folds: np.ndarray) -> list[Part]:
        return [(variance, free), (float(_over_photos(folds)), max(len(folds) - 1, 1))]

    def margin(self, row: int) -> float:
        """Half of the 95% interval of a row's mean."""
        return margin(self._parts(self.variances[row], self.freedoms[row], self.folds[row]))

    def _of_seeds(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The variance of each row's difference from this one, and its degrees of freedom.

        Rows borrow from each other's variances, so a pair has no more freedom than the whole board.
        """
        total, parts = self.variances + self.variances[row], self.variances**2 / self.freedoms
        return total, np.clip(total**2 / (parts + parts[row] + 1e-300), 1, self.all_freedom)

    def change(self, row: int, base: int) -> Change:
        """With a 95% interval for this one comparison."""
        total, free = self._of_seeds(base)
        parts = self._parts(total[row], free[row], self.folds[row] - self.folds[base])
        return Change(float(self.means[row] - self.means[base]), margin(parts))

    def seeds_matter(self, row: int, other: int) -> bool:
        """Whether the seeds' luck is the larger part of the doubt about a pair."""
        return bool(self._of_seeds(row)[0][other] >= _over_photos(self.folds[row] - self.folds[other]))

    def beaten_by(self, row: int) -> np.ndarray:
        """Which rows this one clearly beats, by Welch's test with Bonferroni's allowance for all the pairs."""
        (seeds, free), photos = self._of_seeds(row), _over_photos(self.folds - self.folds[row])
        total, lead = seeds + photos, self.sign * (self.means - self.means[row])
        free = np.maximum(total**2 / (seeds**2 / free + photos**2 / max(self.folds.shape[1] - 1, 1) + 1e-300), 1)
        count, clear = int(self.sound.sum()), lead > 1.9 * total**0.5
        chance = 2 * stdtr(free[clear], -lead[clear] / (total[clear] ** 0.5 + 1e-150))
        clear[clear] = chance < FALSE_ALARMS / max(count * (count - 1) / 2, 1)
        return np.where(self.sound == self.sound[row], clear, self.sound[row])
