"""Scores that rest on nearest neighbours among features (N, D). Pass float64."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.metrics.distances import products

NEIGHBOURS = 5
SAME = 1e-7  # a cosine distance below which two features are those of one picture


def _distances(a: Tensor, b: Tensor) -> Iterator[tuple[slice, Tensor]]:
    squares_a, squares_b = a.square().sum(1, keepdim=True), b.square().sum(1)
    for rows, dots in products(a, b):
        yield rows, dots.mul_(-2).add_(squares_a[rows]).add_(squares_b).clamp_min_(0).sqrt_()


def _radii(features: Tensor, k: int) -> Tensor:
    """Each point's distance to its k-th nearest other point."""
    return torch.cat([block.topk(k + 1, largest=False).values[:, k] for _, block in _distances(features, features)])


def manifold_scores(real: Tensor, fake: Tensor) -> dict[str, float]:
    """Precision and recall (Kynkäänniemi et al. 2019); density and coverage (Naeem et al. 2020)."""
    k = min(NEIGHBOURS, len(real) - 1, len(fake) - 1)
    real_radii, fake_radii = _radii(real, k), _radii(fake, k)
    balls = torch.zeros(len(fake), device=real.device)  # how many real balls each fake lies in
    recalled = covered = 0
    for rows, block in _distances(real, fake):
        inside = block < real_radii[rows, None]
        balls += inside.sum(0)
        covered += int(inside.any(1).sum())
        recalled += int((block < fake_radii).any(1).sum())
    return {
        "precision": int((balls > 0).sum()) / len(fake),
        "recall": recalled / len(real),
        "density": float(balls.double().mean()) / k,
        "coverage": covered / len(real),
    }


def spread(real: Tensor, fake: Tensor) -> float:
    """The fakes' mean distance to their nearest other fake, over the same for reals. Collapse shrinks it.

    Neighbours lie nearer in a larger set, so both sides are cut to one size.
    """
    count = min(len(real), len(fake), 5000)
    means = []
    for features in (fake, real):
        chosen = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))[:count]
        means.append(float(_radii(features[chosen.to(features.device)], 1).mean()))
    return means[0] / means[1] if means[1] > 0 else 1.0


@dataclass(frozen=True)
class Memorization:
    """How near the fakes lie to the reals, by 1 - |cosine|, set against how near the reals lie to one another."""

    distance: float  # MiFID's d: the mean over fakes of the distance to the nearest real
    threshold: float  # MiFID's τ: half of the same mean for each real among the others
    copies: float  # the share of fakes within τ/2 of a real
    usual_copies: float  # the same share among the reals themselves

    def mifid(self, fid: float) -> float:
        # Exact copies of the whole set have a FID of 0, and must not come out as the best there is.
        return fid if self.distance >= self.threshold else max(fid, 1.0) / (self.distance + 1e-14)


def _to_nearest(fake: Tensor, real: Tensor) -> Tensor:
    return torch.cat([(1 - dots.abs_().amax(1)).clamp_min(0) for _, dots in products(F.normalize(fake), real)])


def memorization(real: Tensor, fake: Tensor, mirrored: Tensor | None = None) -> Memorization:
    """A fake is as near as its mirror image, where `mirrored` has that image's features in place of its own."""
    real, kept = F.normalize(real[real.sum(1) != 0]), fake.sum(1) != 0
    if not len(real) or not kept.any():
        return Memorization(1.0, 0.0, 0.0, 0.0)
    to_real = _to_nearest(fake[kept], real)
    if mirrored is not None and (turned := (mirrored.to(fake.dtype) != fake).any(1) & kept).any():
        to_real[turned[kept]] = to_real[turned[kept]].minimum(_to_nearest(mirrored[turned].to(fake.dtype), real))
    # A real image is not its own neighbour, nor is an exact duplicate of it.
    among = torch.cat([1 - dots.abs_().masked_fill_(dots > 1 - SAME, 0).amax(1) for _, dots in products(real, real)])
    threshold = float(among.mean()) / 2
    copies, usual = (float((distances < threshold / 2).double().mean()) for distances in (to_real, among))
    return Memorization(float(to_real.mean()), threshold, copies, usual)
