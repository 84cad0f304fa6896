"""Consistency regularisation: CR (Zhang et al. 2020), bCR and zCR (Zhao et al. 2021)."""

from torch import Tensor
from torch.nn.functional import mse_loss

from ganzoo.core.draws import Draws
from ganzoo.layers.warp import flip, shift_mirrored
from ganzoo.losses.context import Pair, Round
from ganzoo.losses.term import Term


class Consistency(Term):
    """D should score an image and a flipped, shifted copy alike: on reals, and on fakes too if `balanced`.

    A joint discriminator is shown the same latent with both, so only its image and joint scores are held.
    """

    def __init__(self, weight: float, flip: bool, shift: float, balanced: bool = False) -> None:
        super().__init__()
        self.weight, self.flip, self.shift, self.balanced = weight, flip, shift, balanced

    def _moved(self, pair: Pair, draws: Draws) -> Pair:
        images = flip(pair.images, draws.uniform("flip") < 0.5) if self.flip else pair.images
        reach = min(round(self.shift * images.shape[-1]), images.shape[-1] - 1)  # the most that one mirroring fills
        return pair._replace(images=shift_mirrored(images, draws.integers("shift", -reach, reach, 2), reach))

    def prepare(self, this: Round) -> None:
        sides = {"real": this.real} | ({"fake": this.fake} if self.balanced else {})
        this.extras["cr"] = [self._moved(pair, this.draws.within(f"cr/{name}")) for name, pair in sides.items()]

    def discriminator(self, this: Round) -> Tensor:
        pairs = zip((this.real_scores, this.fake_scores), this.extra_scores("cr"), strict=False)
        costs = [mse_loss(scores, again) for scores, again in pairs]
        return self.weight * sum(costs[1:], costs[0])


class LatentConsistency(Term):
    """D should score G(z) and G(z + noise) alike, while G should draw them apart."""

    def __init__(self, weight: float, generator_weight: float, noise: float) -> None:
        super().__init__()
        self.weight, self.generator_weight, self.noise = weight, generator_weight, noise

    def _neighbours(self, this: Round) -> Tensor:
        latents = this.proposal.latents
        return this.proposal.generate(latents + self.noise * this.draws.normal("zcr", latents.shape[1]))

    def discriminator(self, this: Round) -> Tensor:
        (scores,) = this.judge(this.as_fake(self._neighbours(this)))
        return self.weight * mse_loss(scores, this.fake_scores)

    def generator(self, this: Round) -> Tensor:
        return -self.generator_weight * mse_loss(self._neighbours(this), this.proposal.fakes)
