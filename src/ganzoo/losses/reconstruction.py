"""The loss terms of models that rebuild their training images: painters, autoencoders, and FastGAN's decoders."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.layers.spade import Layout
from ganzoo.losses.adversarial import LOSSES, mean_error
from ganzoo.losses.context import Round
from ganzoo.losses.term import Adversarial, Term
from ganzoo.networks.fastgan import FastDiscriminator
from ganzoo.networks.painters import CascadeGenerator
from ganzoo.networks.perceptual import Frozen


class _Comparison(Term):
    """L1 on the pixels, weighted by `pixels`, and on a frozen network's layers, weighted by `layers`."""

    key = "perceptual"

    def __init__(self, weight: float, network: str, layers: list[float], pixels: float, weights: str | None) -> None:
        super().__init__()
        self.shares = [weight * share for share in (pixels, *layers)]
        self.frozen = Frozen(f"model.{self.key}", network, len(layers), weights)

    def layers(self, made: Tensor, wanted: Tensor) -> list[tuple[float, Tensor, Tensor]]:
        with torch.no_grad():
            targets = [wanted, *self.frozen(wanted)]
        return list(zip(self.shares, [made, *self.frozen(made)], targets, strict=False))

    def distance(self, made: Tensor, wanted: Tensor) -> Tensor:
        return torch.stack([share * mean_error(a, b) for share, a, b in self.layers(made, wanted)]).sum()


class Perceptual(_Comparison):
    """Between each image and the generator's attempt at it.

    Where the generator draws several candidates, each label is charged for its best one (Chen and Koltun 2017).
    """

    def generator(self, this: Round) -> Tensor:
        batch, generator = this.proposal.batch, this.players.generator
        if not isinstance(generator, CascadeGenerator):
            return self.distance(this.proposal.rebuilt, batch.images)
        assert batch.labels is not None
        candidates = generator.candidates(batch.labels, batch.images.dtype)  # (B, N, C, H, W)
        one_hot, costs = Layout(batch.labels, generator.labels).one_hot(batch.images.dtype), []
        for share, own, theirs in self.layers(candidates.flatten(0, 1), batch.images):
            cells = own.movedim(1, -1).unflatten(0, candidates.shape[:2])  # (B, N, h, w, C)
            errors = (cells - theirs.movedim(1, -1)[:, None]).abs().mean(-1)
            regions = F.adaptive_avg_pool2d(one_hot, errors.shape[2:])  # (B, K, h, w)
            costs.append(share * (errors.flatten(2) @ regions.flatten(2).mT).float() / errors[0, 0].numel())
        by_label = torch.stack(costs).sum(0)  # (B, N, K)
        return by_label.amin(1).lerp(by_label.mean(1), generator.losers).sum(1).mean()


class SelfSupervision(_Comparison):
    """FastGAN's discriminator must rebuild the real images, and a quarter of each, from its features."""

    key = "decoders"

    def discriminator(self, this: Round) -> Tensor:
        assert isinstance(this.players.discriminator, FastDiscriminator) and this.hidden
        return self.distance(*this.players.discriminator.rebuild(this.real.images, this.hidden, this.draws.step % 4))


class RebuiltAdversarial(Adversarial):
    """α-GAN's discriminator takes reconstructions for fakes too, and the real images count once more against them."""

    def _scores(self, this: Round) -> Tensor:
        return this.judge(this.shown(this.proposal.rebuilt, None, "rebuilt"))[0]

    def discriminator(self, this: Round) -> Tensor:
        return self.weight * self.loss.discriminator(this.real_scores, self._scores(this))

    def generator(self, this: Round) -> Tensor:
        real = this.real_scores if self.loss.needs_reals else None
        return self.weight * self.loss.generator(real, self._scores(this))


class CodeAdversarial(Term):
    """The encoder's codes should pass for the prior's latents, which are the critic's real class."""

    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight, self.loss = weight, LOSSES["nonsaturating"]

    def _scores(self, this: Round, latents: Tensor) -> Tensor:
        assert this.players.critic is not None
        return this.players.critic(latents, this.proposal.batch.labels).float()

    def discriminator(self, this: Round) -> Tensor:
        prior, codes = this.proposal.latents, this.proposal.codes.detach()
        return self.loss.discriminator(self._scores(this, prior), self._scores(this, codes))

    def generator(self, this: Round) -> Tensor:
        return self.weight * self.loss.generator(None, self._scores(this, this.proposal.codes))
