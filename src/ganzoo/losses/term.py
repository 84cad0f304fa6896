"""The interface of a loss term."""

from collections.abc import Hashable
from enum import Flag, auto
from typing import Any, ClassVar

import torch
from torch import Tensor

from ganzoo.core import Batch, Count, Draws, NotNegative
from ganzoo.layers.scheduled import Scheduled
from ganzoo.losses.context import DiscriminatorInput, LossContext
from ganzoo.losses.generator_pass import GeneratorPass
from ganzoo.runtime import ranks


class Requires(Flag):
    REAL_FEATURES = auto()  # ctx.features, in the discriminator's update
    FAKE_FEATURES = auto()  # ctx.features, in the generator's update
    GENERATOR_FEATURES = auto()  # ctx.generated.features
    INDEPENDENT_SAMPLES = auto()  # a discriminator without BatchNorm
    SEPARATE_EXTRAS = auto()  # no other inputs in the pass of the reals and fakes


class LossTerm(Scheduled):
    """A part of an objective. It overrides `generator`, `discriminator` or both, and returns an unweighted scalar.

    The objective multiplies that by `weight`. It runs the term on one step in `every`, and that much more strongly.
    """

    requires = Requires(0)
    works_on: type[GeneratorPass] = GeneratorPass  # the model's pass must be of this class
    context: type[LossContext] = LossContext  # and the context that it is given is of this one
    network: str | None = None  # the section of a network of its own, which the discriminator's update trains
    network_facts: ClassVar[dict[str, Any]] = {}  # what that network is told, in place of the run's own facts

    def __init__(self, weight: NotNegative = 1.0, every: Count = 1) -> None:
        super().__init__()
        self.weight, self.every = weight, every

    def discriminator(self, ctx: LossContext) -> Tensor | None:
        """What it adds to the discriminator's loss, if anything."""
        return None

    def generator(self, ctx: LossContext) -> Tensor | None:
        """What it adds to the loss of the generator and the encoder, if anything."""
        return None

    def strength(self, discriminating: bool) -> float:
        return self.weight * self.every

    def variant(self, step: int) -> Hashable:
        return step % self.every == 0 and (self.strength(True), self.strength(False))

    def value(self, ctx: LossContext) -> Tensor | None:
        """Its weighted share of this update's loss."""
        if ctx.draws.step % self.every:
            return None
        loss = self.discriminator(ctx) if ctx.discriminating else self.generator(ctx)
        return loss if loss is None or (strength := self.strength(ctx.discriminating)) == 1 else strength * loss

    def extra_inputs(self, ctx: LossContext) -> list[DiscriminatorInput]:
        """Inputs whose `ctx.extra_logits` it will need in the discriminator's update. They join the main pass."""
        return []

    def discriminator_arguments(self, ctx: LossContext, inputs: int, adversarial: bool) -> dict[str, Any]:
        """Further keyword arguments for a pass of the discriminator over that many joined inputs."""
        return {}

    def after_update(self) -> dict[str, Tensor]:
        """Advance any running state, on all ranks. Returns values to log."""
        return {}


class DiscriminatorAugmentation(LossTerm):
    """A differentiable transform of all that the discriminator sees."""

    def images(self, images: Tensor, draws: Draws) -> Tensor:
        raise NotImplementedError

    def maps(self, maps: Tensor, draws: Draws) -> Tensor:
        """Label maps (B, H, W), moved as their images are by the same draws."""
        return maps

    def augment(self, batch: Batch, draws: Draws) -> Batch:
        maps = None if batch.maps is None else self.maps(batch.maps, draws)
        return batch._replace(images=self.images(batch.images, draws), maps=maps)


class UpdateMean:
    """The mean of some statistic over the micro-batches and ranks of one update."""

    def __init__(self) -> None:
        self.values: list[Tensor] = []

    def add(self, per_sample: Tensor) -> None:
        self.values.append(per_sample.detach().float())

    def take(self, fallback: Tensor) -> Tensor | None:
        """The mean since the last call, or `fallback` where that is not finite. None if nothing has been added."""
        if not self.values:
            return None
        mean, self.values = torch.cat(self.values).mean(0), []
        ranks.average_([mean])
        return mean.where(mean.isfinite(), fallback)
