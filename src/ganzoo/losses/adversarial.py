"""Adversarial losses on logits r = D(real) and f = D(fake), each (B, S), averaged over samples and scores; and L1."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import relu, softplus

OfLogits = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Pointwise:
    """A loss in which each logit counts alone: what D pays on reals and fakes, and what G and E pay on them."""

    d_real: OfLogits
    d_fake: OfLogits
    g_real: OfLogits
    g_fake: OfLogits
    boundary: float | None = 0.0  # the logit above which a sample counts as real
    needs_reals = False

    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return self.d_real(real).mean() + self.d_fake(fake).mean()

    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        """`real` is given when an encoder has a hand in the real logits."""
        return self.g_fake(fake).mean() + (0 if real is None else self.g_real(real).mean())


@dataclass(frozen=True)
class Relativistic:
    """A loss on how much more real the reals look than the fakes. The generator's swaps their roles."""

    compare: Callable[[Tensor, Tensor], Tensor]
    needs_reals, boundary = True, None

    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return self.compare(real, fake).mean()

    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        assert real is not None
        return self.compare(fake, real).mean()


def mean_error(found: Tensor, wanted: Tensor) -> Tensor:
    """The L1 loss. The gradient of a `mean` is not channels-last, which would slow every layer behind it."""
    return (found - wanted).abs().sum().float() / found.numel()


def _softplus_neg(logits: Tensor) -> Tensor:
    return softplus(-logits)


def _from_one(logits: Tensor) -> Tensor:
    return (logits - 1).square()


Loss = Pointwise | Relativistic

LOSSES: dict[str, Loss] = {
    "minimax": Pointwise(_softplus_neg, softplus, lambda r: -softplus(-r), lambda f: -softplus(f)),
    "nonsaturating": Pointwise(_softplus_neg, softplus, softplus, _softplus_neg),
    "least_squares": Pointwise(_from_one, Tensor.square, Tensor.square, _from_one, 0.5),
    "hinge": Pointwise(lambda r: relu(1 - r), lambda f: relu(1 + f), Tensor.positive, Tensor.neg),
    "wasserstein": Pointwise(Tensor.neg, Tensor.positive, Tensor.positive, Tensor.neg, None),
    "relativistic": Relativistic(lambda r, f: softplus(f - r)),
    "relativistic_average": Relativistic(
        lambda r, f: ((r - f.mean(0) - 1).square() + (f - r.mean(0) + 1).square()) / 2
    ),
}
