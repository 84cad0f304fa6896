"""How sure a mean is."""

from statistics import median

from scipy.special import stdtrit

MOST_BORROWED = 4  # degrees of freedom
Part = tuple[float, float]
"""A variance, and its degrees of freedom."""


def margin(parts: list[Part]) -> float:
    """Half of the 95% interval of a value whose variance is the sum of `parts`, by Satterthwaite's rule."""
    if not (total := sum(variance for variance, _ in parts)):
        return 0.0
    spread = sum(variance**2 / free for variance, free in parts)
    return float(stdtrit(min(total**2 / spread, 1e6) if spread else 1e6, 0.975) * total**0.5)


def moderated(own: Part, others: list[Part]) -> Part | None:
    """Two or three seeds say little of their variance, so it is pooled with the median of other rows' variances."""
    known = [part for part in others if part[1]]
    borrowed = min(sum(free for _, free in known), MOST_BORROWED)
    if not (free := own[1] + borrowed):
        return None
    return (own[0] * own[1] + (median(variance for variance, _ in known) * borrowed if known else 0)) / free, free
