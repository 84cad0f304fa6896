"""Distances between two sets of features (N, D), and the Inception Score. Pass float64."""

import torch
from torch import Tensor

from ganzoo.metrics.pairs import Pairs


def _root(features: Tensor) -> Tensor:
    """A matrix R with RᵀR equal to the covariance, and no more rows than the features have rows or columns."""
    centred = (features - features.mean(0)) / (len(features) - 1) ** 0.5
    if len(centred) <= centred.shape[1]:
        return centred
    return _root_of(centred.T @ centred)


def _root_of(covariance: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(covariance)
    return (vectors * values.clamp_min(0).sqrt()).T


def _frechet(mean: Tensor, root: Tensor, fake: Tensor) -> float:
    # tr √(Σ₁Σ₂) is the sum of the singular values of R₁R₂ᵀ: exact for singular covariances, and cheap for few images.
    other = _root(fake)
    spread = root.square().sum() + other.square().sum() - 2 * torch.linalg.svdvals(root @ other.T).sum()
    return max(0.0, float((mean - fake.mean(0)).square().sum() + spread))


def fid(real: Tensor, fake: Tensor, pairs: Pairs | None = None) -> float:
    return _frechet(real.mean(0), (pairs or Pairs()).once("root", lambda: _root(real)), fake)


def fid_from_statistics(mean: Tensor, covariance: Tensor, fake: Tensor) -> float:
    return _frechet(mean, _root_of(covariance), fake)


def _kernel(dots: Tensor, width: int) -> Tensor:
    return (dots / width + 1).pow_(3)


def _kernel_sums(a: Tensor, b: Tensor, pairs: Pairs) -> Tensor:
    """For each row of `a`, over those of `b`."""
    return pairs.by_row(a, b, lambda _, block: _kernel(block, a.shape[1]).sum(1, dtype=a.dtype))


def _sums_within(a: Tensor, pairs: Pairs) -> Tensor:
    """For each row, over the others."""
    return _kernel_sums(a, a, pairs) - _kernel(a.square().sum(1), a.shape[1])


def kid(real: Tensor, fake: Tensor, pairs: Pairs | None = None) -> tuple[float, float]:
    """The unbiased squared MMD over all pairs, which is what the usual average over random subsets tends to.

    Its standard error is the jackknife's over the fakes, with the real images taken as given.
    """
    own, count = pairs or Pairs(), len(fake)
    among, to_real = _sums_within(fake, own) / (count - 1), _kernel_sums(fake, real, own) / len(real)
    pulls = among * (count - 1) / max(count - 2, 1) - to_real
    among_reals = own.once("kernel", lambda: _sums_within(real, own).mean() / (len(real) - 1))
    return float(among_reals + among.mean() - 2 * to_real.mean()), float(2 * pulls.std() / count**0.5)


def _kept_mean(a: Tensor, b: Tensor, kept_a: Tensor, kept_b: Tensor, within: bool = False) -> Tensor:
    """The kernel's mean (K,) over the pairs that each column of the masks (N, K) keeps."""
    blocks = ((rows, _kernel(block, a.shape[1]).to(a.dtype)) for rows, block in Pairs().products(a, b))
    total = torch.stack([(kept_a[rows] * (block @ kept_b)).sum(0) for rows, block in blocks]).sum(0)
    if within:  # no row is paired with itself
        total -= _kernel(a.square().sum(1), a.shape[1]) @ kept_a
    return total / (kept_a.sum(0) * (kept_b.sum(0) - int(within)))


def kid_changes(real: Tensor, fake: Tensor, count: int, folds: Tensor, fake_folds: Tensor | None = None) -> list[float]:
    """How much KID changes without each of `count` folds of the photos, for a jackknife. Empty if there are too few.

    `folds` (N,) has each real image's. If the fakes were made from photos, they leave with their `fake_folds`.
    """
    of_fakes = torch.full((len(fake),), -1) if fake_folds is None else fake_folds
    reals, fakes = ((own[:, None] != torch.arange(count + 1)).to(real) for own in (folds, of_fakes))  # the last has all
    if min(reals.sum(0).min(), fakes.sum(0).min()) < 2:
        return []
    scores = _kept_mean(real, real, reals, reals, True) - 2 * _kept_mean(real, fake, reals, fakes)
    if fake_folds is not None:
        scores += _kept_mean(fake, fake, fakes, fakes, True)
    return (scores[:-1] - scores[-1]).tolist()


def inception_score(logits: Tensor) -> float:
    """exp of the mean KL(p(y|x) ‖ p(y)), averaged over up to ten splits of 5,000 or more."""
    splits = max(1, min(10, len(logits) // 5000))
    scores = []
    for first in range(splits):
        chances = logits[first::splits].softmax(1)  # strided, since a folder's images are often sorted by class
        marginal = chances.mean(0)
        scores.append((torch.xlogy(chances, chances).sum(1).mean() - torch.xlogy(marginal, marginal).sum()).exp())
    return float(torch.stack(scores).mean())
