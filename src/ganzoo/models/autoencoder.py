"""The adversarial autoencoder (Makhzani et al. 2015) and α-GAN (Rosca et al. 2017).

The encoder E and the generator G reconstruct each image, and a code discriminator C, which the config calls the critic,
makes the codes pass for latents of the prior:

    L_C  = E softplus(-C(z)) + E softplus(C(E(x)))
    L_GE = perceptual.weight · |x - G(E(x))|₁ + codes.weight · E softplus(-C(E(x)))

α-GAN adds a discriminator of images, for which both G(z) and G(E(x)) are fakes.
"""

from typing import Annotated

from torch import Tensor

from ganzoo.core import Component, Config, NotNegative
from ganzoo.losses import LossContext
from ganzoo.losses.adversarial import Adversarial, AdversarialLoss, AuxiliaryAdversarial, NonSaturating
from ganzoo.models.builder import Builder
from ganzoo.models.gan import GAN


class CodeAdversarial(AuxiliaryAdversarial):
    """The prior's latents are the critic's real class, and the encoder's codes its fake one."""

    loss = NonSaturating()

    def _logits(self, ctx: LossContext, latents: Tensor) -> Tensor:
        return ctx.networks["critic"](latents, ctx.batch.labels).float()

    def discriminator(self, ctx: LossContext) -> Tensor:
        prior, codes = ctx.generated.latents, ctx.generated.codes.detach()
        return self.loss.discriminator(self._logits(ctx, prior), self._logits(ctx, codes))

    def generator(self, ctx: LossContext) -> Tensor:
        return self.loss.generator(None, self._logits(ctx, ctx.generated.codes))


class ReconstructionAdversarial(Adversarial):
    """The adversarial loss with reconstructions as the fakes. The real images count once more against them."""

    def __init__(self, loss: AdversarialLoss, weight: NotNegative) -> None:
        super().__init__(loss, weight)

    def _logits(self, ctx: LossContext) -> Tensor:
        return ctx.discriminate(ctx.as_input(ctx.generated.reconstructions, "rebuilt"))[0]

    def discriminator(self, ctx: LossContext) -> Tensor:
        return self.loss.discriminator(ctx.real_logits, self._logits(ctx))

    def generator(self, ctx: LossContext) -> Tensor:
        return self.loss.generator(ctx.real_logits if self.loss.needs_reals else None, self._logits(ctx))


class AAE(GAN):
    """Its networks are convolutional. At size=small and size=medium it also reconstructs ResNet-18's features."""

    class Settings(GAN.Settings):
        critic: Annotated[Config, Component("network", "critic")]

    def build(self, builder: Builder) -> None:
        super().build(builder)
        self.networks["critic"] = self.terms.networks["critic"] = builder.network("critic")


class AlphaGAN(AAE):
    """Its losses are non-saturating, and the encoder also learns from the adversarial loss on reconstructions."""
