"""The GAN (Goodfellow et al. 2014), and the variants that keep its objective and change its networks or regularisers.

With z from the prior, x from the data, and D giving logits, the non-saturating form is

    L_D = E softplus(-D(x)) + E softplus(D(G(z)))
    L_G = E softplus(-D(G(z)))

`model.loss` chooses another pair from `losses.adversarial`, and `add=` attaches regularisers. With classes, both
networks are conditioned on the class. In every model here, spectral norm makes one power iteration per update, and
below size=paper inference uses an EMA of the generator.
"""

from torch import nn

from ganzoo.losses import LossContext
from ganzoo.losses.frozen_features import FrozenFeatureContext
from ganzoo.models.sampling import NoiseToImage
from ganzoo.networks.projected import ProjectedDiscriminator


class GAN(NoiseToImage):
    """Fully connected networks. The updates alternate, and size=small and size=medium add R1."""


class DCGAN(GAN):
    """Strided convolutions with BatchNorm (Radford et al. 2016). Classes enter by conditional BatchNorm."""


class SAGAN(GAN):
    """Self-attention and spectral norm in both networks (Zhang et al. 2019), with the hinge loss:

        L_D = E max(0, 1 - D(x)) + E max(0, 1 + D(G(z)))
        L_G = -E D(G(z))

    At size=small it has DCGAN's blocks in place of residual ones.
    """


class YLG(SAGAN):
    """SAGAN with eight sparse heads (Daras et al. 2020, Your Local GAN). Only the allowed pairs are computed."""


class BigGAN(SAGAN):
    """SAGAN with shared class embeddings, and a latent that is split among the blocks (Brock et al. 2019).

    What does not split evenly goes to the first layer. The EMA ramps up, and has no start step.
    """


class FQGAN(BigGAN):
    """BigGAN with feature quantisation in its discriminator (Zhao et al. 2020). Both losses gain

        weight · Σ_l |h_l - stop_gradient(e(h_l))|²

    where h_l are the features of block l, and e(h) is the nearest entry of a moving-average dictionary. The term is
    `losses.quantization.FeatureQuantization`. Counts start at 1, and a dictionary moves once per update.
    """


class R3GAN(GAN):
    """A relativistic loss with both gradient penalties (Huang et al. 2024):

        L_D = E softplus(D(G(z)) - D(x)) + γ/2 · (E |∇D(x)|² + E |∇D(G(z))|²)
        L_G = E softplus(D(x) - D(G(z)))

    The rates fall in a straight line, β₂ is fixed, and ADA adapts its chance. At size=small the penalties are lazy.
    """


class ProjectedGAN(GAN):
    """The hinge loss, with a discriminator that reads random projections of frozen features (Sauer et al. 2021).

    Both updates of a step see the same augmented images, so that their features are computed once.
    """

    preset = "projected"

    def context_class(self, networks: dict[str, nn.Module]) -> type[LossContext]:
        return FrozenFeatureContext if isinstance(networks["discriminator"], ProjectedDiscriminator) else LossContext
