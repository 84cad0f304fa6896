"""BiGAN (Donahue et al. 2017; Dumoulin et al. 2017, ALI) and CR-BigBiGAN (Donahue and Simonyan 2019).

An encoder E learns beside the generator G. The discriminator tells real pairs (x, E(x)) from fake pairs (G(z), z), and
G and E both work against it. With the hinge loss, which is `losses.adversarial.Hinge`:

    L_D  = E max(0, 1 - D(x, E(x))) + E max(0, 1 + D(G(z), z))
    L_GE = E D(x, E(x)) - E D(G(z), z)

No term compares an image with its reconstruction. G(E(x)) resembles x because only then are the pairs alike.
"""

from typing import Annotated

from torch import Tensor, nn

from ganzoo.core import Component, Config
from ganzoo.losses import GeneratorPass, LossContext
from ganzoo.losses.adversarial import Adversarial
from ganzoo.models.builder import Builder
from ganzoo.models.gan import GAN
from ganzoo.networks.trunks import Trunk


class BidirectionalPass(GeneratorPass):
    def paired_latents(self, side: str) -> Tensor:
        """The real pairs are (x, E(x)), and the fake ones (G(z), z)."""
        return self.codes if side == "real" else self.latents


class JointAdversarial(Adversarial):
    def generator(self, ctx: LossContext) -> Tensor:
        """The encoder learns from the real pairs' logits, and the generator from the fake pairs'."""
        return self.loss.generator(ctx.real_logits, ctx.fake_logits)


class BiGAN(GAN):
    """The discriminator gives one logit for each pair.

    size=paper has the non-saturating loss and a gradient penalty. The smaller sizes have the hinge loss, spectral norm
    and a stochastic encoder. Their logit also gains a term that is bilinear in the image's features and the latent,
    without which a few minutes of training leave reconstructions at chance.
    """

    pass_class, adversarial_term = BidirectionalPass, JointAdversarial

    class Settings(GAN.Settings):
        joint: Annotated[Config, Component("network", "joint")]

    def with_head(self, builder: Builder, trunk: Trunk) -> nn.Module:
        return builder.part("joint", trunk=trunk)


class BigBiGAN(BiGAN):
    """CR-BigBiGAN. The discriminator gives three logits: s_xz for the pair, s_x for the image and s_z for the latent.

    Each is hinged on its own, and the three losses are averaged. The encoder is stochastic, with E(x) = μ(x) + σ(x)·ε.
    Consistency regularisation (Zhang et al. 2020), which is `losses.consistency.Consistency`, adds

        L_CR = weight · |D(x, E(x)) - D(T(x), E(x))|²

    to the discriminator's loss, where T flips and shifts the image. `drop=cr` gives the plain BigBiGAN.

    The encoder is a trunk like the discriminator's, and not a ResNet-50. It sees no more pixels than the generator
    draws. At inference it gives its mean, stretched to the length of a typical draw.
    """
