"""Scores that rest on nearest neighbours among features (N, D). Pass float64."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.metrics.pairs import Pairs

NEIGHBOURS = 5
SAME = {torch.float64: 1e-7, torch.float32: 1e-5}  # a cosine distance below which two features are those of one picture


def _distances(a: Tensor, b: Tensor) -> Callable[[slice, Tensor], Tensor]:
    """What turns a block of a·bᵀ into distances."""
    squares_a, squares_b = a.square().sum(1, keepdim=True), b.square().sum(1)

    def of(rows: slice, dots: Tensor) -> Tensor:
        return dots.mul_(-2).add_(squares_a[rows].to(dots)).add_(squares_b.to(dots)).clamp_min_(0).sqrt_()

    return of


def _radii(features: Tensor, k: int, pairs: Pairs) -> Tensor:
    """Each point's distance to its k-th nearest other point."""
    distances = _distances(features, features)
    return pairs.by_row(features, features, lambda *block: distances(*block).topk(k + 1, largest=False).values[:, k])


def manifold_scores(real: Tensor, fake: Tensor, pairs: Pairs | None = None) -> dict[str, float]:
    """Precision and recall (Kynkäänniemi et al. 2019); density and coverage (Naeem et al. 2020)."""
    k, own, distances = min(NEIGHBOURS, len(real) - 1, len(fake) - 1), pairs or Pairs(), _distances(real, fake)
    real_radii, fake_radii = own.once(("radii", k), lambda: _radii(real, k, own)), _radii(fake, k, own)
    counts = torch.zeros(len(fake) + 2, dtype=torch.int64, device=real.device)
    balls, covered, recalled = counts.split([len(fake), 1, 1])  # the first is how many real balls each fake lies in
    for rows, dots in own.products(real, fake):
        block = distances(rows, dots)
        inside = block < real_radii[rows, None].to(block)
        balls += inside.sum(0)
        covered += inside.any(1).sum()
        recalled += (block < fake_radii.to(block)).any(1).sum()
    own.total(real, fake, counts)
    return {
        "precision": int((balls > 0).sum()) / len(fake),
        "recall": int(recalled) / len(real),
        "density": float(balls.double().mean()) / k,
        "coverage": int(covered) / len(real),
    }


def spread(real: Tensor, fake: Tensor, pairs: Pairs | None = None) -> float:
    """The fakes' mean distance to their nearest other fake, over the same for reals. Collapse shrinks it.

    Neighbours lie nearer in a larger set, so both sides are cut to one size.
    """
    count, own = min(len(real), len(fake), 5000), pairs or Pairs()

    def mean(features: Tensor) -> float:
        chosen = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))[:count]
        return float(_radii(features[chosen.to(features.device)], 1, own).mean())

    usual = own.once(("spread", count), lambda: mean(real))
    return mean(fake) / usual if usual > 0 else 1.0


@dataclass(frozen=True)
class Memorization:
    """How near the fakes lie to the reals, by 1 - |cosine|, set against how near the reals lie to one another."""

    distance: float  # MiFID's d: the mean over fakes of the distance to the nearest real
    threshold: float  # MiFID's τ: half of the same mean for each real among the others
    copies: float  # the share of fakes within τ/2 of a real
    usual_copies: float  # the same share among the reals themselves


def mifid(fid: float, distance: float, threshold: float) -> float:
    """Exact copies of the whole set have a FID of 0, and must not come out as the best there is."""
    return fid if distance >= threshold else max(fid, 1.0) / (distance + 1e-14)


def _to_nearest(fake: Tensor, real: Tensor, pairs: Pairs) -> Tensor:
    """The nearest is measured again, so that a copy's distance does not depend on the precision of the search."""
    fake = F.normalize(fake)
    nearest = pairs.by_row(fake, real, lambda _, dots: dots.abs_().argmax(1)).long()
    return (1 - (fake * real[nearest]).sum(1).abs()).clamp_min(0)


def _to_nearest_other(_: slice, dots: Tensor) -> Tensor:
    """A real image is not its own neighbour, nor is an exact duplicate of it."""
    return 1 - dots.abs_().masked_fill_(dots > 1 - SAME[dots.dtype], 0).amax(1)


def memorization(
    real: Tensor, fake: Tensor, mirrored: Tensor | None = None, pairs: Pairs | None = None
) -> Memorization:
    """A fake is as near as its mirror image, where `mirrored` has that image's features in place of its own."""
    real, kept, own = F.normalize(real[real.sum(1) != 0]), fake.sum(1) != 0, pairs or Pairs()
    if not len(real) or not kept.any():
        return Memorization(1.0, 0.0, 0.0, 0.0)
    to_real = _to_nearest(fake[kept], real, own)
    if mirrored is not None and (turned := (mirrored.to(fake.dtype) != fake).any(1) & kept).any():
        to_real[turned[kept]] = to_real[turned[kept]].minimum(_to_nearest(mirrored[turned].to(fake.dtype), real, own))
    among = own.once("nearest", lambda: own.by_row(real, real, _to_nearest_other))
    threshold = float(among.mean()) / 2
    copies, usual = (float((distances < threshold / 2).double().mean()) for distances in (to_real, among))
    return Memorization(float(to_real.mean()), threshold, copies, usual)
