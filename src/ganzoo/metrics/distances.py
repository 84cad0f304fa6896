"""Distances between two sets of features (N, D), and the Inception Score. Pass float64."""

from collections.abc import Iterator

import torch
from torch import Tensor

BLOCK_ENTRIES = 2**23


def products(a: Tensor, b: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """a·bᵀ a block of rows at a time, so that memory stays flat however many images there are."""
    rows = max(1, BLOCK_ENTRIES // len(b))
    for first in range(0, len(a), rows):
        yield slice(first, first + rows), a[first : first + rows] @ b.T


def _root(features: Tensor) -> Tensor:
    """A matrix R with RᵀR equal to the covariance, and no more rows than the features have rows or columns."""
    centred = (features - features.mean(0)) / (len(features) - 1) ** 0.5
    if len(centred) <= centred.shape[1]:
        return centred
    values, vectors = torch.linalg.eigh(centred.T @ centred)
    return (vectors * values.clamp_min(0).sqrt()).T


def fid(real: Tensor, fake: Tensor) -> float:
    # tr √(Σ₁Σ₂) is the sum of the singular values of R₁R₂ᵀ: exact for singular covariances, and cheap for few images.
    a, b = _root(real), _root(fake)
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return max(0.0, float((real.mean(0) - fake.mean(0)).square().sum() + spread))


def kid(real: Tensor, fake: Tensor) -> float:
    """The unbiased squared MMD over all pairs, which is what the usual average over random subsets tends to."""

    def kernel(dots: Tensor) -> Tensor:
        return (dots / real.shape[1] + 1).pow_(3).sum()

    def across(a: Tensor, b: Tensor) -> float:
        return sum(float(kernel(block)) for _, block in products(a, b))

    def within(a: Tensor) -> float:
        return (across(a, a) - float(kernel(a.square().sum(1)))) / (len(a) * (len(a) - 1))

    return within(real) + within(fake) - 2 * across(real, fake) / (len(real) * len(fake))


def inception_score(logits: Tensor) -> float:
    """exp of the mean KL(p(y|x) ‖ p(y)), averaged over up to ten splits of 5,000 or more."""
    splits = max(1, min(10, len(logits) // 5000))
    scores = []
    for first in range(splits):
        chances = logits[first::splits].softmax(1)  # strided, since a folder's images are often sorted by class
        marginal = chances.mean(0)
        scores.append((torch.xlogy(chances, chances).sum(1).mean() - torch.xlogy(marginal, marginal).sum()).exp())
    return float(torch.stack(scores).mean())
