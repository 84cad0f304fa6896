"""Discriminating in the features of a frozen network, as Projected GAN and vision-aided GANs do."""

from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor

from ganzoo.core import Batch, Draws
from ganzoo.losses.adversarial import AuxiliaryAdversarial, Hinge
from ganzoo.losses.context import DiscriminatorInput, LossContext, joined
from ganzoo.networks.projected import ProjectedDiscriminator, Projection


class FrozenFeatureContext(LossContext):
    """Frozen features are most of a step's cost. So both updates see the same augmented images, and share them."""

    def augmentation_draws(self, side: str) -> Draws:
        return self.generated.augmentation_draws(side)

    def shared_batch(self, side: str) -> Batch:
        """The augmented reals or fakes. Gradients flow through them, even if the discriminator's update made them."""
        cache = self.generated.cache
        if side not in cache:
            images = self.reals if side == "real" else self.generated.fakes
            cache[side] = self.augmented(images, self.augmentation_draws(side))
        return cache[side]

    def projection(self, network: ProjectedDiscriminator, side: str) -> Projection:
        cache = self.generated.cache
        if (network, side) not in cache:
            cache[network, side] = network.project(self.shared_batch(side).images)
        return cache[network, side]

    def distances(self) -> list[Tensor]:
        """Each fake's mean distance (B,) from the real in its row: in pixels, and then in each frozen map."""
        network = self.networks["discriminator"]
        assert isinstance(network, ProjectedDiscriminator)
        sides = (
            [self.shared_batch(side).images, *self.projection(network, side).features] for side in ("fake", "real")
        )
        return [(a - b).abs().sum((1, 2, 3)).float() / a[0].numel() for a, b in zip(*sides, strict=True)]

    @cached_property
    def real_input(self) -> DiscriminatorInput:
        return self._input(self.shared_batch("real"), self.generated.paired_latents("real"))

    @cached_property
    def fake_input(self) -> DiscriminatorInput:
        return self._input(self.shared_batch("fake"), self.generated.paired_latents("fake"))

    def projected_maps(self, network: ProjectedDiscriminator, *inputs: DiscriminatorInput) -> list[Tensor]:
        """What the heads of `network` read of the joined inputs."""

        def of(own: DiscriminatorInput) -> list[Tensor]:
            if own is not self.real_input and own is not self.fake_input:
                return network.project(own.images).maps
            return [*map(self.cut, self.projection(network, "real" if own is self.real_input else "fake").maps)]

        return [joined(level) for level in zip(*map(of, inputs), strict=True)]

    def discriminator_arguments(self, inputs: tuple[DiscriminatorInput, ...], adversarial: bool) -> dict[str, Any]:
        arguments, network = super().discriminator_arguments(inputs, adversarial), self.networks["discriminator"]
        if isinstance(network, ProjectedDiscriminator):
            arguments["maps"] = self.projected_maps(network, *inputs)
        return arguments


class VisionAided(AuxiliaryAdversarial):
    """The hinge loss of a second discriminator, which reads a pretrained network's features (Kumari et al. 2022)."""

    context, network, loss = FrozenFeatureContext, "aid", Hinge()
    network_facts: ClassVar = {"classes": 0, "key": "model.aid"}

    def _logits(self, ctx: LossContext, *inputs: DiscriminatorInput) -> Tensor:
        aid = ctx.networks["aid"]
        assert isinstance(ctx, FrozenFeatureContext)
        if isinstance(aid, ProjectedDiscriminator):
            return aid.read(ctx.projected_maps(aid, *inputs)).float()
        return aid(joined(tuple(own.images for own in inputs))).float()

    def discriminator(self, ctx: LossContext) -> Tensor:
        return self.loss.discriminator(*self._logits(ctx, ctx.real_input, ctx.fake_input).chunk(2))

    def generator(self, ctx: LossContext) -> Tensor:
        return self.loss.generator(None, self._logits(ctx, ctx.fake_input))
