"""The intervals and the verdicts of a board, in simulation and against scipy."""

import numpy as np
import pytest
from scipy import stats

from ganzoo.metrics.result import Result
from ganzoo.report.ranking import Ranking

GROUPS = 20


def board(chance, truths, seeds, unlike=0.0, photos=0.0, sampling=0.5):
    """A seed's luck is about 1, and varies by the factor exp(unlike) between rows. `sampling` is a part of it.

    The groups of held-out photos have luck that all rows share, and half as much for each row.
    """
    shared, rows = chance.normal(0, photos * GROUPS**0.5, GROUPS), []
    for truth in truths:
        luck, each = np.exp(chance.normal(0, unlike)), shared + chance.normal(0, photos * GROUPS**0.5 / 2, GROUPS)
        without = (each.sum() - each) / (GROUPS - 1)
        rows.append(
            [
                Result(
                    {"kid": own + each.mean()},
                    {},
                    {"kid": sampling * luck},
                    {"kid": list(own + without)} if photos else {},
                )
                for own in chance.normal(truth, luck, seeds)
            ]
        )
    return Ranking(rows, "kid", [True] * len(truths))


CASES = [(2, 3, 0.0, 0.0), (4, 2, 0.0, 0.0), (4, 3, 0.4, 0.0), (4, 3, 0.4, 1.0), (16, 3, 0.4, 0.0), (16, 3, 0.0, 1.0)]


@pytest.mark.parametrize(("count", "seeds", "unlike", "photos"), CASES)
def test_intervals_cover_the_truth_and_equal_models_are_not_told_apart(count, seeds, unlike, photos):
    chance, covered, changes, alarms = np.random.default_rng(0), [], [], []
    for _ in range(600 if count < 16 else 250):
        own = board(chance, [5.0] * count, seeds, unlike, photos, sampling=0.3)
        covered += [abs(own.means[row] - 5) <= own.margin(row) for row in range(count)]
        changes += [abs(change.change) <= change.margin for change in (own.change(row, 0) for row in range(1, count))]
        alarms.append(any(own.beaten_by(row).any() for row in range(count)))
    print(f"covered {np.mean(covered):.3f}, changes {np.mean(changes):.3f}, alarms {np.mean(alarms):.3f}")
    assert 0.92 <= np.mean(covered) <= 0.98 and 0.92 <= np.mean(changes) <= 0.985 and np.mean(alarms) <= 0.05


def test_a_large_difference_is_found_though_the_photos_luck_is_larger():
    chance = np.random.default_rng(0)
    boards = [board(chance, [0.0, 14.0, 14.0], 3, photos=4.0) for _ in range(50)]
    assert np.mean([own.beaten_by(0)[1] for own in boards]) > 0.8 and not any(own.beaten_by(1)[0] for own in boards)
    assert np.mean([own.margin(0) + own.margin(1) > own.means[1] - own.means[0] for own in boards]) > 0.8


def test_two_rows_of_equal_variance_get_students_test():
    first, second = [1.0, 2.0, 4.0], [5.0, 6.0, 8.0]
    own = Ranking([[Result({"kid": value}) for value in row] for row in (first, second)], "kid", [True, True])
    low, high = stats.ttest_ind(second, first).confidence_interval()
    assert tuple(own.change(1, 0)) == pytest.approx(((low + high) / 2, (high - low) / 2))
