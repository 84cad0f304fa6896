"""What the generator and the encoder make of one micro-batch. Each tensor is computed once, when first needed."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from ganzoo.core import Batch, Draws, UserError
from ganzoo.networks.prior import Prior


@cache
def takes(forward: Callable[..., Tensor], argument: str) -> bool:
    return argument in signature(forward).parameters


def own_noise(generator: Any, draws: Draws | None) -> dict[str, Any]:
    """The argument `noise`, for a generator that has `draw_noise`. Drawing within a pass would break its graph."""
    return {"noise": generator.draw_noise(draws)} if draws is not None and hasattr(generator, "draw_noise") else {}


def generate(
    generator: nn.Module, latents: Tensor, labels: Tensor | None, draws: Draws | None = None, **options: object
) -> Tensor:
    """A generator that has noise of its own is given it in training."""
    return generator(*([latents] if labels is None else [latents, labels]), **own_noise(generator, draws), **options)


class GeneratorPass:
    """This is the plain GAN's, in which the fakes are G(z). A model that makes its fakes in another way extends it.

    The discriminator's update and the generator's may share one pass. Gradients flow only if it is `differentiable`.
    """

    def __init__(
        self, networks: Mapping[str, nn.Module], prior: Prior, batch: Batch, draws: Draws, differentiable: bool
    ) -> None:
        self.networks, self.prior, self.batch, self.draws = networks, prior, batch, draws
        self.differentiable = differentiable
        self.features: list[Tensor] | None = None  # if it is a list, the first pass adds its hidden layers to it
        self.cache: dict[object, Any] = {}  # for whatever else both updates need

    @cached_property
    def latents(self) -> Tensor:
        return self.prior.draw(self.draws)

    def generate(self, latents: Tensor) -> Tensor:
        options = {"hidden": self.features} if self.features == [] else {}
        with torch.set_grad_enabled(self.differentiable):
            return generate(self.networks["generator"], latents, self.batch.labels, self.draws, **options)

    @cached_property
    def fakes(self) -> Tensor:
        return self.generate(self.latents)

    def paired_latents(self, side: str) -> Tensor | None:
        """The latents that the discriminator sees beside the images of a `side`, which is real or fake."""
        return None

    def augmentation_draws(self, side: str) -> Draws:
        """For an augmentation that both updates share."""
        return self.draws.within(side)

    @cached_property
    def codes(self) -> Tensor:
        """E(x), for the batch's images."""
        if "encoder" not in self.networks:
            raise UserError("A loss term needs the encoder's codes, and this model has no encoder. Leave the term out.")
        with torch.set_grad_enabled(self.differentiable):
            return self.networks["encoder"](self.batch.images, self.draws.normal("code", self.prior.size))

    @cached_property
    def reconstructions(self) -> Tensor:
        return self.generate(self.codes)

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation of a stochastic encoder's codes."""
        encoder: Any = self.networks.get("encoder")
        with torch.set_grad_enabled(self.differentiable):
            mean, scale = encoder.moments(self.batch.images) if hasattr(encoder, "moments") else (None, None)
        if mean is None or scale is None:
            raise UserError("This model needs ganzoo's own encoder, with model.encoder.stochastic=true.")
        return mean.float(), scale.float()
