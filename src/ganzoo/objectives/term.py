"""The interface of a loss term, and the adversarial term itself."""

from torch import Tensor, nn

from ganzoo.objectives.losses import Loss
from ganzoo.objectives.round import Round


class Term(nn.Module):
    """A part of the objective. It adds to either side's loss, or returns None to stay out of it."""

    def discriminator(self, this: Round) -> Tensor | None:
        return None

    def generator(self, this: Round) -> Tensor | None:
        return None

    def fetch(self) -> None:
        """Load whatever training needs and checkpoints do not hold."""

    def after_update(self) -> dict[str, Tensor]:
        """Advance any running state, on all ranks. Returns values to log."""
        return {}


class Adversarial(Term):
    def __init__(self, loss: Loss) -> None:
        super().__init__()
        self.loss = loss

    def discriminator(self, this: Round) -> Tensor:
        return self.loss.discriminator(this.real_scores, this.fake_scores)

    def generator(self, this: Round) -> Tensor:
        needs_reals = self.loss.needs_reals or this.proposal.joint
        return self.loss.generator(this.real_scores if needs_reals else None, this.fake_scores)
