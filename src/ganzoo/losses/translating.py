"""The loss terms of unpaired translation. Each is counted once for either direction."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.losses.adversarial import mean_error
from ganzoo.losses.context import Round
from ganzoo.losses.generator_pass import Players, Proposal
from ganzoo.losses.term import Term
from ganzoo.networks.translators import Translated


class Direction(Proposal):
    """Translation into the domain `target`, whose images are the batch's and so the reals."""

    def __init__(
        self, players: Players, domains: list[Tensor], target: int, draws: Draws, track: bool, codes: dict[int, Tensor]
    ) -> None:
        """Both directions are given the same `codes`, in which UNIT keeps those of each domain's images."""
        super().__init__(players, Batch(domains[target]), draws, track)
        self.domains, self.source, self.target, self._codes = domains, 1 - target, target, codes
        self.inputs = domains[self.source]

    def _pass(self, name: str, images: Tensor, source: int, target: int, **known: Tensor) -> Translated:
        with torch.set_grad_enabled(self.track):
            return self.players.generator(images, source, target, self.draws.within(name), **known)

    def _from(self, name: str, domain: int) -> Translated:
        known = {"code": self._codes[domain]} if domain in self._codes else {}
        found = self._pass(name, self.domains[domain], domain, self.target, **known)
        if found.code is not None:
            self._codes[domain] = found.code
        return found

    @cached_property
    def _together(self) -> list[Translated] | None:
        """`there` and `kept` from one pass, if both will be wanted and the generator need not know its source."""
        if not (self.track and self.players.keeps_images and getattr(self.players.generator, "any_source", False)):
            return None
        both = self._pass("there", torch.cat([self.inputs, self.batch.images]), self.source, self.target)
        halves = ((None, None) if part is None else part.chunk(2) for part in both)
        return [Translated(*half) for half in zip(*halves, strict=True)]

    @cached_property
    def there(self) -> Translated:
        return self._together[0] if self._together else self._from("there", self.source)

    @cached_property
    def back(self) -> Translated:
        return self._pass("back", self.there.images, self.target, self.source)

    @cached_property
    def kept(self) -> Translated:
        """Images that are in the target domain already, sent into it."""
        return self._together[1] if self._together else self._from("kept", self.target)

    @cached_property
    def fakes(self) -> Tensor:
        return self.there.images


class _Directed(Term):
    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight

    def cost(self, direction: Direction) -> Tensor:
        raise NotImplementedError

    def generator(self, this: Round) -> Tensor:
        assert isinstance(this.proposal, Direction)
        return self.weight * self.cost(this.proposal).float()


class Cycle(_Directed):
    def cost(self, direction: Direction) -> Tensor:
        return mean_error(direction.back.images, direction.inputs)


class Identity(_Directed):
    """In UNIT, this is the reconstruction through a domain's own encoder and decoder."""

    def cost(self, direction: Direction) -> Tensor:
        return mean_error(direction.kept.images, direction.batch.images)


class Outline(_Directed):
    """The squared change of a translation's coarse colours. It lets a surface change, but not where things end."""

    def cost(self, direction: Direction) -> Tensor:
        change = direction.there.images - direction.inputs
        return F.avg_pool2d(change, change.shape[-1] // 16).square().mean()


class CodeEnergy(_Directed):
    """UNIT's KL terms, for codes of unit variance: on the first code, and on that of the translation."""

    def cost(self, direction: Direction) -> Tensor:
        assert direction.there.code is not None and direction.back.code is not None
        return direction.there.code.square().mean() + direction.back.code.square().mean()


class Activation(_Directed):
    """U-GAT-IT's CAM loss: the generator must tell which domain its input is of."""

    def cost(self, direction: Direction) -> Tensor:
        assert direction.there.logits is not None and direction.kept.logits is not None
        return F.softplus(-direction.there.logits.float()).mean() + F.softplus(direction.kept.logits.float()).mean()
