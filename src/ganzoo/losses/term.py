"""The interface of a loss term, and the adversarial term itself."""

import torch
from torch import Tensor, nn

from ganzoo.layers.scheduled import Scheduled
from ganzoo.losses.adversarial import LOSSES, Loss
from ganzoo.losses.context import Pair, Round
from ganzoo.networks.projected import ProjectedDiscriminator
from ganzoo.runtime import ranks


class Term(Scheduled):
    """A part of the objective. It adds to either side's loss, or returns None to stay out of it."""

    def prepare(self, this: Round) -> None:
        """Add to the `extras` of the discriminator's update, before any term has asked for a score."""

    def discriminator(self, this: Round) -> Tensor | None:
        return None

    def generator(self, this: Round) -> Tensor | None:
        return None

    def after_update(self) -> dict[str, Tensor]:
        """Advance any running state, on all ranks. Returns values to log."""
        return {}


def advanced(terms: nn.Module) -> dict[str, Tensor]:
    """Call `after_update` of the children of `terms`, and join what they give."""
    own = (term for term in terms.children() if isinstance(term, Term))
    return {key: value for term in own for key, value in term.after_update().items()}


class Tally:
    """The mean of some statistic over the micro-batches and ranks of one update."""

    def __init__(self) -> None:
        self.values: list[Tensor] = []

    def add(self, per_sample: Tensor) -> None:
        self.values.append(per_sample.detach().float())

    def toward(self, state: Tensor) -> Tensor | None:
        """The mean since the last call, or `state` where that is not finite. None if nothing has been added."""
        if not self.values:
            return None
        mean, self.values = torch.cat(self.values).mean(0), []
        ranks.average_([mean])
        return mean.where(mean.isfinite(), state)


class Adversarial(Term):
    def __init__(self, loss: Loss, weight: float = 1.0) -> None:
        super().__init__()
        self.loss, self.weight = loss, weight

    def discriminator(self, this: Round) -> Tensor:
        return self.weight * self.loss.discriminator(this.real_scores, this.fake_scores)

    def generator(self, this: Round) -> Tensor:
        needs_reals = self.loss.needs_reals or this.players.joint
        return self.weight * self.loss.generator(this.real_scores if needs_reals else None, this.fake_scores)


class Aided(Term):
    """The hinge loss of a second discriminator, which sees in a pretrained network's features (Kumari et al. 2022)."""

    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight, self.loss = weight, LOSSES["hinge"]

    def _scores(self, this: Round, *pairs: Pair) -> Tensor:
        aid = this.players.aid
        assert isinstance(aid, ProjectedDiscriminator)
        return aid.read(this.maps(aid, *pairs)).float()

    def discriminator(self, this: Round) -> Tensor:
        return self.loss.discriminator(*self._scores(this, this.real, this.fake).chunk(2))

    def generator(self, this: Round) -> Tensor:
        return self.weight * self.loss.generator(None, self._scores(this, this.fake))
