"""The parts of a variational autoencoder: its KL term, and VAE-GAN's proposal and likeness (Larsen et al. 2016)."""

from functools import cached_property

import torch
from torch import Tensor

from ganzoo.core.draws import Draws
from ganzoo.core.errors import UserError
from ganzoo.losses.context import Round
from ganzoo.losses.generator_pass import Proposal
from ganzoo.losses.term import Term
from ganzoo.networks.projected import ProjectedDiscriminator


class Divergence(Term):
    """KL(q(z | photo) ‖ N(0, I)), summed over the latent. It is what lets a seed stand in for a photo."""

    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight

    def generator(self, this: Round) -> Tensor:
        mean, scale = this.proposal.moments
        return self.weight * ((mean.square() + scale.square() - 1) / 2 - (scale + 1e-8).log()).sum(1).mean()


class HalfRebuilt(Proposal):
    """The even rows of the global batch are drawn from their photos' codes, and the odd ones from the prior.

    So one pass of the generator, and of the frozen network, serves both the reconstructions and the samples.
    """

    @cached_property
    def anchored(self) -> Tensor:
        return torch.arange(self.draws.start, self.draws.stop, device=self.draws.device) % 2 == 0

    @cached_property
    def latents(self) -> Tensor:
        noise, (mean, scale) = self.players.prior.draw(self.draws), self.moments
        return torch.where(self.anchored[:, None], mean + scale * noise, noise)

    def look(self, side: str) -> Draws:
        """A photo and its reconstruction are augmented alike."""
        return self.draws.within("both")


class Likeness(Term):
    """L1 between photos and their reconstructions: on the discriminator's frozen features, and by `pixels` on those.

    Every photo must be drawn somewhere, which keeps the generator from dropping kinds of picture.
    """

    def __init__(self, discriminator: object, weight: float, pixels: float) -> None:
        super().__init__()
        if not isinstance(discriminator, ProjectedDiscriminator):
            raise UserError("model.likeness needs a discriminator of kind projected. Use that, or set its weight to 0.")
        self.weight, self.pixels = weight, pixels

    def generator(self, this: Round) -> Tensor:
        proposal, judge = this.proposal, this.players.discriminator
        assert isinstance(proposal, HalfRebuilt) and isinstance(judge, ProjectedDiscriminator)
        sides = ([proposal.view(side).images, *proposal.seen(judge, side).features] for side in ("fake", "real"))
        pixels, *layers = ((a - b).abs().sum((1, 2, 3)).float() / a[0].numel() for a, b in zip(*sides, strict=True))
        errors = self.pixels * pixels + torch.stack(layers).mean(0)
        return self.weight * 2 * (errors * proposal.anchored).mean()
