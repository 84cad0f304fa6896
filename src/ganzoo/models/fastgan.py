"""FastGAN (Liu et al. 2021): the hinge loss, and a discriminator that must also reconstruct the real images.

Two small decoders draw the whole image, and a quarter of it, from the discriminator's features f:

    L_D = hinge + decoders.weight · |φ(decoder(f(x))) - φ(x)|₁

The paper's distance is LPIPS. Here φ is VGG-16's features, or the pixels at size=small. The hinge has no random
margins, and the discriminator has DCGAN's blocks with no excitation.
"""

from collections.abc import Hashable

from torch import Tensor

from ganzoo.losses import LossContext, Requires
from ganzoo.losses.reconstruction import PerceptualDistance
from ganzoo.models.gan import GAN
from ganzoo.networks.fastgan import FastDiscriminator


class SelfSupervision(PerceptualDistance):
    requires = Requires.REAL_FEATURES

    def variant(self, step: int) -> Hashable:
        return super().variant(step), step % 4

    def discriminator(self, ctx: LossContext) -> Tensor:
        network = ctx.networks["discriminator"]
        assert isinstance(network, FastDiscriminator) and ctx.features
        return self.distance(*network.reconstruct(ctx.real_input.images, ctx.features, ctx.draws.step % 4))


class FastGAN(GAN):
    """Its generator has skip-layer excitation, and its discriminator's loss has the term `SelfSupervision`."""
