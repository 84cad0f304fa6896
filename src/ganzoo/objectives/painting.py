"""The loss terms that compare a painting with the photo whose label map it was painted from."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from ganzoo.batch import Batch
from ganzoo.draws import Draws
from ganzoo.networks.encoders import Encoder
from ganzoo.objectives.round import Players, Proposal, Round
from ganzoo.objectives.term import Term


class Painting(Proposal):
    """The generator's painting of each map. With an encoder, it is in the style of the map's own photo."""

    def __init__(
        self, players: Players, batch: Batch, draws: Draws, track: bool, canvas: Callable[[Tensor], Tensor] | None
    ) -> None:
        super().__init__(players, batch, draws, track)
        self.canvas = canvas

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        assert isinstance(self.players.encoder, Encoder)
        with torch.set_grad_enabled(self.track):
            mean, scale = self.players.encoder.moments(self.batch.images)
        assert scale is not None
        return mean.float(), scale.float()

    def generate(self, latents: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.track):
            if self.players.encoder is not None:
                latents = torch.addcmul(self.moments[0], self.moments[1], latents)
            return self.players.generator(self.batch.labels, latents if self.canvas is None else self.canvas(latents))

    @cached_property
    def rebuilt(self) -> Tensor:
        return self.fakes


class Divergence(Term):
    """KL(q(z | photo) ‖ N(0, I)), summed over the latent. It is what lets a seed stand in for a photo."""

    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight

    def generator(self, this: Round) -> Tensor:
        assert isinstance(this.proposal, Painting)
        mean, scale = this.proposal.moments
        return self.weight * ((mean.square() + scale.square() - 1) / 2 - (scale + 1e-8).log()).sum(1).mean()


class FeatureMatching(Term):
    """L1 between the discriminator's hidden layers on painting and photo: summed over layers, averaged over scales."""

    def __init__(self, weight: float, scales: int) -> None:
        super().__init__()
        self.weight = weight / scales

    def generator(self, this: Round) -> Tensor:
        """The adversarial term comes first, so the paintings' pass has been made."""
        assert this.hidden
        photos: list[Tensor] = []
        with torch.no_grad():
            this.judge(this.as_fake(this.proposal.batch.images), hidden=photos)
        return self.weight * torch.stack([(a - b).abs().mean() for a, b in zip(this.hidden, photos, strict=True)]).sum()
