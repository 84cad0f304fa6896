"""The adversarial losses that `model.loss` chooses from, on logits r = D(real) and f = D(fake).

Logits are (B, S). Each of the S logits of an image counts alone, and a loss is the mean over all of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import relu, softplus

from ganzoo.losses.context import LossContext
from ganzoo.losses.term import LossTerm


class AdversarialLoss(ABC):
    boundary: float | None = 0.0  # the logit above which an image counts as real, if there is one
    needs_reals = False  # whether the generator's loss depends on the real logits even without an encoder

    @abstractmethod
    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor: ...

    @abstractmethod
    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        """`real` is given if the loss needs it, or if an encoder has a hand in the real logits."""


def _with_encoder(on_fakes: Tensor, on_reals: Tensor | None) -> Tensor:
    return on_fakes.mean() + (0 if on_reals is None else on_reals.mean())


class NonSaturating(AdversarialLoss):
    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return softplus(-real).mean() + softplus(fake).mean()

    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        return _with_encoder(softplus(-fake), None if real is None else softplus(real))


class Minimax(NonSaturating):
    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        return _with_encoder(-softplus(fake), None if real is None else -softplus(-real))


class LeastSquares(AdversarialLoss):
    boundary = 0.5

    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return (real - 1).square().mean() + fake.square().mean()

    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        return _with_encoder((fake - 1).square(), None if real is None else real.square())


class Hinge(AdversarialLoss):
    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return relu(1 - real).mean() + relu(1 + fake).mean()

    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        return _with_encoder(-fake, real)


class Wasserstein(Hinge):
    boundary = None

    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return (-real).mean() + fake.mean()


class Relativistic(AdversarialLoss):
    """A loss on how much more real each real image looks than its fake. The generator's swaps their roles."""

    needs_reals, boundary = True, None

    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return softplus(fake - real).mean()

    def generator(self, real: Tensor | None, fake: Tensor) -> Tensor:
        assert real is not None
        return self.discriminator(fake, real)


class RelativisticAverage(Relativistic):
    """The least-squares form, against the other side's mean."""

    def discriminator(self, real: Tensor, fake: Tensor) -> Tensor:
        return (((real - fake.mean(0) - 1).square() + (fake - real.mean(0) + 1).square()) / 2).mean()


class Adversarial(LossTerm):
    """The term that applies one of these to the reals and the fakes. The discriminator's is also times `d_weight`.

    If the discriminator has `logit_counts`, its logits are in sections of those sizes, and the sections weigh alike.
    """

    def __init__(self, loss: AdversarialLoss, weight: float = 1.0, d_weight: float = 1.0) -> None:
        super().__init__(weight)
        self.loss, self.d_weight = loss, d_weight

    def strength(self, discriminating: bool) -> float:
        return super().strength(discriminating) * (self.d_weight if discriminating else 1)

    def _applied(self, loss: Callable[..., Tensor], real: Tensor | None, ctx: LossContext) -> Tensor:
        if not (counts := getattr(ctx.networks["discriminator"], "logit_counts", None)):
            return loss(real, ctx.fake_logits)
        reals = [None] * len(counts) if real is None else real.split(counts, 1)
        return torch.stack(list(map(loss, reals, ctx.fake_logits.split(counts, 1)))).mean()

    def discriminator(self, ctx: LossContext) -> Tensor:
        return self._applied(self.loss.discriminator, ctx.real_logits, ctx)

    def generator(self, ctx: LossContext) -> Tensor:
        return self._applied(self.loss.generator, ctx.real_logits if self.loss.needs_reals else None, ctx)


class AuxiliaryAdversarial(LossTerm):
    """The term of a second discriminator. Its weight acts on the generator alone, so that it always learns in full."""

    def strength(self, discriminating: bool) -> float:
        return self.every if discriminating else super().strength(False)
