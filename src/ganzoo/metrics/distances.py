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


def kid(real: Tensor, fake: Tensor, pairs: Pairs | None = None) -> tuple[float, float]:
    """The unbiased squared MMD over all pairs, which is what the usual average over random subsets tends to.

    Its standard error is the jackknife's over the fakes, with the real images taken as given.
    """

    own = pairs or Pairs()

    def kernel(dots: Tensor) -> Tensor:
        return (dots / real.shape[1] + 1).pow_(3)

    def across(a: Tensor, b: Tensor) -> Tensor:
        return own.by_row(a, b, lambda _, block: kernel(block).sum(1, dtype=a.dtype))

    def within(a: Tensor) -> Tensor:
        return (across(a, a) - kernel(a.square().sum(1))) / (len(a) - 1)

    count, among, to_real = len(fake), within(fake), across(fake, real) / len(real)
    pulls = among * (count - 1) / max(count - 2, 1) - to_real
    among_reals = own.once("kernel", lambda: within(real).mean())
    return float(among_reals + among.mean() - 2 * to_real.mean()), float(2 * pulls.std() / count**0.5)


def inception_score(logits: Tensor) -> float:
    """exp of the mean KL(p(y|x) ‖ p(y)), averaged over up to ten splits of 5,000 or more."""
    splits = max(1, min(10, len(logits) // 5000))
    scores = []
    for first in range(splits):
        chances = logits[first::splits].softmax(1)  # strided, since a folder's images are often sorted by class
        marginal = chances.mean(0)
        scores.append((torch.xlogy(chances, chances).sum(1).mean() - torch.xlogy(marginal, marginal).sum()).exp())
    return float(torch.stack(scores).mean())
