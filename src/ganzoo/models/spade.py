"""The painters that have a discriminator: GauGAN (Park et al. 2019), SYGAN, and pix2pixHD (Wang et al. 2018).

A generator paints a label map m, and patch discriminators at two scales see the painting or the photo x beside the map.
With the discriminators' hidden layers D_l, and the layers φ_l of a frozen network:

    L_D = E max(0, 1 - D(x, m)) + E max(0, 1 + D(G(m, z), m))
    L_G = -E D(G(m, z), m) + matching.weight · Σ_l |D_l(G(m, z), m) - D_l(x, m)|₁
          + perceptual.weight · Σ_l w_l |φ_l(G(m, z)) - φ_l(x)|₁

φ is VGG-19, as published, but ResNet-18 at size=small. The terms are in `losses.reconstruction`.
"""

from torch import nn

from ganzoo.core import Config
from ganzoo.models.builder import Builder
from ganzoo.models.painter import Painter


class Pix2PixHD(Painter):
    """The global generator alone, with the least-squares loss. It has no local enhancer and no instance maps."""


class GauGAN(Painter):
    """The map sets the gain and the shift of each BatchNorm (SPADE). Below size=paper it starts no lower than 4×4."""

    class Settings(Painter.Settings):
        spade: bool

    def build(self, builder: Builder) -> None:
        builder.facts["spade"] = self.spec.get("spade", True)
        super().build(builder)


class SYGAN(GauGAN):
    """GauGAN with YLG's sparse attention in both networks, and with an encoder of styles.

    In training z is drawn from q(z | x), and L_G gains kl.weight · KL(q(z | x) ‖ N(0, I)) as a mean over the batch.
    `spade=false` and `ylg=false` give its ablations.
    """

    class Settings(GauGAN.Settings):
        ylg: bool

    def _attention(self, settings: Config) -> Config:
        return settings if self.spec["ylg"] else settings | {"attention": None}

    def build_generator(self, builder: Builder) -> nn.Module:
        return builder.network("generator", self._attention(self.spec["generator"]))

    def build_discriminator(self, builder: Builder, settings: Config) -> nn.Module:
        return super().build_discriminator(builder, self._attention(settings))
