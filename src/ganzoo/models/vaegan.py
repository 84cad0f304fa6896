"""A VAE-GAN after Larsen et al. 2016, against Projected GAN's discriminator.

Half of each batch is drawn from the codes z ~ q(z | x) of its photos, and the other half from the prior. All of them
are fakes to the discriminator, under the hinge loss. The generator and the encoder also minimise

    likeness.weight · |φ(x) - φ(G(z))|₁ + kl.weight · KL(q(z | x) ‖ N(0, I))

where the first term runs over the reconstructions. In the paper φ is a hidden layer of the discriminator, and the error
is squared. Here φ is the pixels and the discriminator's frozen features, which do not drift as it learns.
"""

from functools import cached_property

import torch
from torch import Tensor

from ganzoo.core import Batch, Draws, NotNegative, UserError
from ganzoo.losses import GeneratorPass, LossContext, LossTerm
from ganzoo.losses.frozen_features import FrozenFeatureContext
from ganzoo.models.gan import ProjectedGAN
from ganzoo.networks.projected import ProjectedDiscriminator


class VariationalPass(GeneratorPass):
    """The even rows of the global batch are reconstructions, and the odd ones samples.

    So one pass of the generator, and of the frozen network, serves both.
    """

    @cached_property
    def reconstructed(self) -> Tensor:
        return torch.arange(self.draws.start, self.draws.stop, device=self.draws.device) % 2 == 0

    @cached_property
    def latents(self) -> Tensor:
        noise, (mean, scale) = self.prior.draw(self.draws), self.moments
        return torch.where(self.reconstructed[:, None], mean + scale * noise, noise)

    def augmentation_draws(self, side: str) -> Draws:
        """A photo and its reconstruction are augmented alike."""
        return self.draws.within("both")


class FeatureReconstruction(LossTerm):
    """Every photo must be drawn somewhere, which keeps the generator from dropping kinds of picture."""

    works_on = VariationalPass

    def __init__(self, discriminator: object, weight: NotNegative, pixels: NotNegative) -> None:
        super().__init__(weight)
        if not isinstance(discriminator, ProjectedDiscriminator):
            raise UserError("model.likeness needs a discriminator of kind projected. Use that, or set its weight to 0.")
        self.pixels = pixels

    def generator(self, ctx: LossContext) -> Tensor:
        generated = ctx.generated
        assert isinstance(ctx, FrozenFeatureContext) and isinstance(generated, VariationalPass)
        pixels, *layers = ctx.distances()
        errors = self.pixels * pixels + torch.stack(layers).mean(0)
        return 2 * (errors * generated.reconstructed).mean()


class VAEGAN(ProjectedGAN):
    """With `likeness.weight=0`, nothing is reconstructed."""

    pass_class = VariationalPass

    def generator_pass(self, batch: Batch, draws: Draws, differentiable: bool) -> GeneratorPass:
        kind = VariationalPass if "likeness" in self.terms.terms else GeneratorPass
        return kind(self.terms.networks, self.prior, batch, draws, differentiable)
