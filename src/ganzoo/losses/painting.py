"""The loss terms that compare a painting with the photo whose label map it was painted from."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.losses.adversarial import mean_error
from ganzoo.losses.context import Round
from ganzoo.losses.generator_pass import Players, Proposal
from ganzoo.losses.term import Term


class Painting(Proposal):
    """The generator's painting of each map. With an encoder, it is in the style of the map's own photo."""

    def __init__(
        self, players: Players, batch: Batch, draws: Draws, track: bool, canvas: Callable[[Tensor], Tensor] | None
    ) -> None:
        super().__init__(players, batch, draws, track)
        self.canvas = canvas

    def generate(self, latents: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.track):
            if self.players.encoder is not None:
                latents = torch.addcmul(self.moments[0], self.moments[1], latents)
            return self.players.generator(self.batch.labels, latents if self.canvas is None else self.canvas(latents))

    @cached_property
    def rebuilt(self) -> Tensor:
        return self.fakes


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
        return self.weight * torch.stack([mean_error(a, b) for a, b in zip(this.hidden, photos, strict=True)]).sum()
