"""The loss terms that compare a painting with the photo whose label map it was painted from."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.batch import Batch
from ganzoo.draws import Draws
from ganzoo.layers.spade import Layout
from ganzoo.networks.encoders import Encoder
from ganzoo.networks.painters import CascadeGenerator
from ganzoo.networks.perceptual import perceptual_network
from ganzoo.objectives.round import Players, Proposal, Round
from ganzoo.objectives.term import Term


class Painting(Proposal):
    """The generator's painting of each map. With an encoder, it is in the style of the map's own photo."""

    def __init__(
        self, players: Players, batch: Batch, draws: Draws, track: bool, canvas: Callable[[Tensor], Tensor] | None
    ) -> None:
        super().__init__(players, batch, draws, track)
        self.joint, self.matches_features, self.canvas = False, True, canvas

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


class Perceptual(Term):
    """L1 on the pixels, weighted by `pixels`, and on a frozen network's layers, each weighted by its entry in `layers`.

    Where the generator draws several candidates, each label is charged for its best one (Chen and Koltun 2017).
    """

    def __init__(self, weight: float, network: str, layers: list[float], pixels: float, weights: str | None) -> None:
        super().__init__()
        self.shares = [weight * share for share in (pixels, *layers)]
        self._settings = network, len(layers), weights
        self._frozen: list[nn.Module] = []  # in a list, which keeps it out of checkpoints and in eval mode

    def fetch(self) -> None:
        self._frozen = self._frozen or [perceptual_network(*self._settings)]

    def _features(self, images: Tensor) -> list[Tensor]:
        self.fetch()
        return [images, *self._frozen[0].to(images.device)(images)]

    def generator(self, this: Round) -> Tensor:
        batch, generator = this.proposal.batch, this.players.generator
        with torch.no_grad():
            photos = self._features(batch.images)
        if not isinstance(generator, CascadeGenerator):
            layers = zip(self.shares, self._features(this.proposal.fakes), photos, strict=False)
            return torch.stack([share * (own - theirs).abs().mean().float() for share, own, theirs in layers]).sum()
        assert batch.labels is not None
        candidates = generator.candidates(batch.labels, batch.images.dtype)  # (B, N, C, H, W)
        one_hot, costs = Layout(batch.labels, generator.labels).one_hot(batch.images.dtype), []
        for share, own, theirs in zip(self.shares, self._features(candidates.flatten(0, 1)), photos, strict=False):
            errors = (own.unflatten(0, candidates.shape[:2]) - theirs[:, None]).abs().mean(2)  # (B, N, h, w)
            regions = F.adaptive_avg_pool2d(one_hot, errors.shape[2:])  # (B, K, h, w)
            costs.append(share * (errors.flatten(2) @ regions.flatten(2).mT).float() / errors[0, 0].numel())
        by_label = torch.stack(costs).sum(0)  # (B, N, K)
        return (0.999 * by_label.amin(1) + 0.001 * by_label.mean(1)).sum(1).mean()
