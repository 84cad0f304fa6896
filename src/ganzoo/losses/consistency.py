"""Consistency regularisation: CR (Zhang et al. 2020), bCR and zCR (Zhao et al. 2021)."""

from torch import Tensor
from torch.nn.functional import mse_loss

from ganzoo.core import Draws, NotNegative, Share
from ganzoo.layers.warp import flip, shift_mirrored
from ganzoo.losses.context import DiscriminatorInput, LossContext
from ganzoo.losses.term import LossTerm


class Consistency(LossTerm):
    """|D(x) - D(T(x))|² on the reals, where T flips an image and shifts it by up to the share `shift` of its side.

    A joint discriminator sees the same latent with both images, so only its image and joint logits can differ.
    """

    def __init__(self, weight: NotNegative, flip: bool, shift: Share) -> None:
        super().__init__(weight)
        self.flip, self.shift = flip, shift

    def transformed(self, own: DiscriminatorInput, draws: Draws) -> DiscriminatorInput:
        images = flip(own.images, draws.uniform("flip") < 0.5) if self.flip else own.images
        reach = min(round(self.shift * images.shape[-1]), images.shape[-1] - 1)  # the most that one mirroring fills
        return own._replace(images=shift_mirrored(images, draws.integers("shift", -reach, reach, 2), reach))

    def extra_inputs(self, ctx: LossContext) -> list[DiscriminatorInput]:
        return [self.transformed(ctx.real_input, ctx.draws.within("cr/real"))]

    def discriminator(self, ctx: LossContext) -> Tensor:
        return mse_loss(ctx.real_logits, ctx.extra_logits(self)[0])


class BalancedConsistency(Consistency):
    """The same on the reals and on the fakes."""

    def extra_inputs(self, ctx: LossContext) -> list[DiscriminatorInput]:
        return [*super().extra_inputs(ctx), self.transformed(ctx.fake_input, ctx.draws.within("cr/fake"))]

    def discriminator(self, ctx: LossContext) -> Tensor:
        before, (real, fake) = (ctx.real_logits, ctx.fake_logits), ctx.extra_logits(self)
        return mse_loss(before[0], real) + mse_loss(before[1], fake)


class LatentConsistency(LossTerm):
    """D should give G(z) and G(z + noise) the same logits, while G should draw them apart."""

    def __init__(self, weight: NotNegative, generator_weight: NotNegative, noise: NotNegative) -> None:
        super().__init__(weight)
        self.generator_weight, self.noise = generator_weight, noise

    def strength(self, discriminating: bool) -> float:
        return self.every * (self.weight if discriminating else self.generator_weight)

    def _neighbours(self, ctx: LossContext) -> Tensor:
        latents = ctx.generated.latents
        return ctx.generated.generate(latents + self.noise * ctx.draws.normal("zcr", latents.shape[1]))

    def discriminator(self, ctx: LossContext) -> Tensor:
        (logits,) = ctx.discriminate(ctx.as_input(self._neighbours(ctx), "fake"))
        return mse_loss(logits, ctx.fake_logits)

    def generator(self, ctx: LossContext) -> Tensor:
        return -mse_loss(self._neighbours(ctx), ctx.fakes)
