"""The loss terms that painters and autoencoders share: each compares an image with the model's attempt at it."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor

from ganzoo.core import NotNegative, list_of
from ganzoo.losses.context import LossContext
from ganzoo.losses.term import LossTerm, Requires
from ganzoo.networks.perceptual import Frozen
from ganzoo.ops.constants import numbers

LayerWeights = Annotated[list[float], list_of(NotNegative, "a weight for each layer, such as [0.5,1]")]


def l1_loss(found: Tensor, wanted: Tensor) -> Tensor:
    """The gradient of a `mean` is not channels-last, which would slow every layer behind it, so this uses a sum."""
    return (found - wanted).abs().sum().float() / found.numel()


def summed_l1(weights: Sequence[float], found: Sequence[Tensor], wanted: Sequence[Tensor]) -> Tensor:
    """The weighted sum of each pair's `l1_loss`. A GPU takes all pairs at once."""
    if not found[0].is_cuda:
        return torch.stack([weight * l1_loss(a, b) for weight, a, b in zip(weights, found, wanted, strict=True)]).sum()
    shares = [weight / own.numel() for weight, own in zip(weights, found, strict=True)]
    differences = torch._foreach_sub(list(found), [b.to(a.dtype) for a, b in zip(found, wanted, strict=True)])
    sums = torch.stack(torch._foreach_norm(differences, 1, torch.float32))
    return (sums * numbers(sums.device, sums.dtype, *shares)).sum()


class PerceptualDistance(LossTerm):
    """L1 on the pixels, weighted by `pixels`, and on the layers of a frozen `network`, weighted by `layers`."""

    def __init__(
        self,
        key: str,
        weight: NotNegative,
        network: str,
        layers: LayerWeights,
        pixels: NotNegative,
        weights: str | None,
        raw: bool = False,
    ) -> None:
        super().__init__(weight)
        self.shares = [pixels, *layers]
        self.frozen = Frozen(key, network, len(layers), weights, raw)

    def strength(self, discriminating: bool) -> float:
        return self.every  # `layers` has applied the weight

    def layers(self, made: Tensor, wanted: Tensor) -> list[tuple[float, Tensor, Tensor]]:
        """The weight of each layer, and its features of both images."""
        with torch.no_grad():
            targets = [wanted, *self.frozen(wanted)]
        weights = (self.weight * share for share in self.shares)
        return list(zip(weights, [made, *self.frozen(made)], targets, strict=False))

    def distance(self, made: Tensor, wanted: Tensor) -> Tensor:
        return summed_l1(*zip(*self.layers(made, wanted), strict=True))


class Perceptual(PerceptualDistance):
    """The distance between each image and its reconstruction."""

    def generator(self, ctx: LossContext) -> Tensor:
        return self.distance(ctx.generated.reconstructions, ctx.reals)


class FeatureMatching(LossTerm):
    """L1 between the discriminator's hidden layers on fake and real, summed over layers and averaged over scales."""

    requires = Requires.FAKE_FEATURES

    def __init__(self, weight: NotNegative, scales: int) -> None:
        super().__init__(weight)
        self.scales = scales

    def strength(self, discriminating: bool) -> float:
        return super().strength(discriminating) / self.scales

    def generator(self, ctx: LossContext) -> Tensor:
        assert ctx.features, "the adversarial term comes first, and its pass of the fakes leaves them"
        of_reals: list[Tensor] = []
        with torch.no_grad():
            ctx.discriminate(ctx.as_input(ctx.reals, "fake"), features=of_reals)  # augmented as their fakes were
        return summed_l1([1.0] * len(of_reals), ctx.features, of_reals)


class KLDivergence(LossTerm):
    """KL(q(z | x) ‖ N(0, I)), summed over the latent. It is what lets a random latent stand in for a photo's code."""

    def generator(self, ctx: LossContext) -> Tensor:
        mean, scale = ctx.generated.moments
        return ((mean.square() + scale.square() - 1) / 2 - (scale + 1e-8).log()).sum(1).mean()
