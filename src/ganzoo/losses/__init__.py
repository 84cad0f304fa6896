"""Adversarial losses, regularisers, and what a loss term is given. All of it is plain PyTorch."""

from ganzoo.losses.adversarial import AdversarialLoss
from ganzoo.losses.context import LossContext
from ganzoo.losses.generator_pass import GeneratorPass
from ganzoo.losses.term import DiscriminatorAugmentation, LossTerm, Requires

__all__ = ["AdversarialLoss", "DiscriminatorAugmentation", "GeneratorPass", "LossContext", "LossTerm", "Requires"]
