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


def kid_changes(real: Tensor, fake: Tensor, folds: Tensor) -> list[float]:
    """How much KID changes if each of the `folds` (N,) of the real images is left out, for a jackknife over those."""
    pairs, count, changes = Pairs(), len(real), []
    among, to_fake = _sums_within(real, pairs), _kernel_sums(real, fake, pairs) / len(fake)
    whole = among.sum() / count / (count - 1) - 2 * to_fake.mean()
    for inside in (folds == fold for fold in folds.unique()):
        left = count - int(inside.sum())
        if left < 2:
            return []
        total = among.sum() - 2 * among[inside].sum() + _sums_within(real[inside], pairs).sum()
        changes.append(float(total / left / (left - 1) - 2 * to_fake[~inside].mean() - whole))
    return changes


def inception_score(logits: Tensor) -> float:
    """exp of the mean KL(p(y|x) ‖ p(y)), averaged over up to ten splits of 5,000 or more."""
    splits = max(1, min(10, len(logits) // 5000))
    scores = []
    for first in range(splits):
        chances = logits[first::splits].softmax(1)  # strided, since a folder's images are often sorted by class
        marginal = chances.mean(0)
        scores.append((torch.xlogy(chances, chances).sum(1).mean() - torch.xlogy(marginal, marginal).sum()).exp())
    return float(torch.stack(scores).mean())
