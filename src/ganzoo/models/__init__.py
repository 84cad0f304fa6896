"""The LightningModules. `base` has the one training loop, and each objective has a file of its own."""

from ganzoo.models.adversarial import AdversarialModule
from ganzoo.models.autoencoder import AAE, AlphaGAN
from ganzoo.models.base import ZooModule
from ganzoo.models.bigan import BiGAN, BigBiGAN
from ganzoo.models.builder import Builder
from ganzoo.models.crn import CRN
from ganzoo.models.fastgan import FastGAN
from ganzoo.models.gan import DCGAN, FQGAN, GAN, R3GAN, SAGAN, YLG, BigGAN, ProjectedGAN
from ganzoo.models.optimizers import Phase
from ganzoo.models.sims import SIMS
from ganzoo.models.spade import SYGAN, GauGAN, Pix2PixHD
from ganzoo.models.ssd import SSD
from ganzoo.models.stylegan import StyleGAN, StyleGAN2
from ganzoo.models.translation import UGATIT, UNIT, CycleGAN
from ganzoo.models.unet import UNet
from ganzoo.models.vaegan import VAEGAN

__all__ = [
    "AAE", "CRN", "DCGAN", "FQGAN", "GAN", "R3GAN", "SAGAN", "SIMS", "SSD", "SYGAN", "UGATIT", "UNIT", "VAEGAN", "YLG",
    "AdversarialModule", "AlphaGAN", "BiGAN", "BigBiGAN", "BigGAN", "Builder", "CycleGAN", "FastGAN", "GauGAN", "Phase",
    "Pix2PixHD", "ProjectedGAN", "StyleGAN", "StyleGAN2", "UNet", "ZooModule",
]  # fmt: skip
