"""How sure a mean is."""

from functools import cache
from statistics import median
from typing import NamedTuple

from scipy.special import fdtri, stdtrit

MOST_BORROWED = 4  # degrees of freedom
Part = tuple[float, float]
"""A variance, and its degrees of freedom."""


class Change(NamedTuple):
    change: float
    margin: float  # half of its 95% interval

    @property
    def is_gain(self) -> bool:
        return self.change > self.margin

    def __str__(self) -> str:
        return f"{self.change:+.3f} ± {self.margin:.3f}"


def margin(parts: list[Part]) -> float:
    """Half of the 95% interval of a value whose variance is the sum of `parts`, by Satterthwaite's rule."""
    if not (total := sum(variance for variance, _ in parts)):
        return 0.0
    spread = sum(variance**2 / free for variance, free in parts)
    return float(stdtrit(min(total**2 / spread, 1e6) if spread else 1e6, 0.975) * total**0.5)


def moderated(own: Part, others: list[Part]) -> Part | None:
    """Two or three seeds say little of their variance, so it is pooled with that of other rows (Smyth 2004).

    Theirs is taken from the median, which a wild row does not move, and which falls short by the median of an F.
    """
    known = [part for part in others if part[1]]
    borrowed = min(sum(free for _, free in known), MOST_BORROWED)
    if not (free := own[1] + borrowed):
        return None
    usual = median(variance / _median_of_f(theirs, borrowed) for variance, theirs in known) if known else 0.0
    return (own[0] * own[1] + usual * borrowed) / free, free


@cache
def _median_of_f(first: float, second: float) -> float:
    return float(fdtri(first, second, 0.5))
