"""The networks of a game, and what its generator proposes. Each tensor is computed when first asked for, and once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from inspect import signature
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor, nn

from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.core.errors import UserError
from ganzoo.networks.encoders import Encoder
from ganzoo.networks.prior import Prior
from ganzoo.networks.projected import ProjectedDiscriminator, Seen

if TYPE_CHECKING:
    from ganzoo.losses.quantization import FeatureQuantization


class Augment(Protocol):
    def images(self, images: Tensor, draws: Draws) -> Tensor: ...

    def maps(self, maps: Tensor, draws: Draws) -> Tensor:
        """Label maps (B, H, W), moved as their images are by the same draws."""


@dataclass(frozen=True)
class Players:
    generator: nn.Module
    discriminator: nn.Module | None
    encoder: nn.Module | None
    prior: Prior
    augment: Augment | None = None
    quantization: "FeatureQuantization | None" = None
    group: int | None = 1  # D scores samples in groups of this many, each on its own; None if it mixes a whole batch
    joint: bool = False  # whether D is shown latents
    watched: str | None = None  # the side, real or fake, on which a term needs D's hidden layers
    watches_generator: bool = False
    keeps_images: bool = False  # whether a translator is also given images of its target domain
    critic: nn.Module | None = None  # of the encoder's codes
    aid: nn.Module | None = None  # a second discriminator, on frozen features

    def joins(self, rows: int) -> bool:
        """Whether batches of `rows` get the same scores in one pass as in a pass each."""
        return self.group is not None and rows % self.group == 0

    @property
    def keeps_views(self) -> bool:
        """Frozen features are most of a step. If both updates see the same augmented images, they are made once."""
        return self.aid is not None or isinstance(self.discriminator, ProjectedDiscriminator)


@cache
def _takes_draws(forward: Callable[..., Tensor]) -> bool:
    return "draws" in signature(forward).parameters


def generate(
    generator: nn.Module, latents: Tensor, labels: Tensor | None, draws: Draws | None = None, **options: object
) -> Tensor:
    """A generator that has noise of its own is given `draws` in training."""
    noise = {"draws": draws} if draws is not None and _takes_draws(type(generator).forward) else {}
    return generator(*([latents] if labels is None else [latents, labels]), **noise, **options)


class Proposal:
    """The generator's and the encoder's outputs for one micro-batch. With `track`, gradients can reach them."""

    def __init__(self, players: Players, batch: Batch, draws: Draws, track: bool) -> None:
        self.players, self.batch, self.draws, self.track = players, batch, draws, track
        self.stages: list[Tensor] = []  # the generator's hidden layers in its first pass, if a term needs them
        self._views: dict[str, Batch] = {}
        self._seen: dict[tuple[nn.Module, str], Seen] = {}

    @cached_property
    def latents(self) -> Tensor:
        return self.players.prior.draw(self.draws)

    def generate(self, latents: Tensor) -> Tensor:
        watched = {"hidden": self.stages} if self.players.watches_generator and not self.stages else {}
        with torch.set_grad_enabled(self.track):
            return generate(self.players.generator, latents, self.batch.labels, self.draws, **watched)

    @cached_property
    def fakes(self) -> Tensor:
        return self.generate(self.latents)

    @cached_property
    def codes(self) -> Tensor:
        assert self.players.encoder is not None
        with torch.set_grad_enabled(self.track):
            return self.players.encoder(self.batch.images, self.draws.normal("code", self.players.prior.size))

    @cached_property
    def rebuilt(self) -> Tensor:
        """The generator's attempt at the batch's own images."""
        return self.generate(self.codes)

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        """Of a stochastic encoder's codes: their mean and standard deviation."""
        encoder = self.players.encoder
        if not isinstance(encoder, Encoder) or encoder.scale is None:
            raise UserError("This model needs ganzoo's own encoder, with model.encoder.stochastic=true.")
        with torch.set_grad_enabled(self.track):
            mean, scale = encoder.moments(self.batch.images)
        assert scale is not None
        return mean.float(), scale.float()

    def augmented(self, images: Tensor, draws: Draws) -> Batch:
        """`images` with the batch's labels, as a discriminator is shown them."""
        images, labels, augment = images.to(self.batch.images.dtype), self.batch.labels, self.players.augment
        if augment is None:
            return Batch(images, labels)
        if labels is not None and labels.ndim == 3:
            labels = augment.maps(labels, draws)
        return Batch(augment.images(images, draws), labels)

    def look(self, side: str) -> Draws:
        """The draws of the augmentation of one side, in a game that keeps its views."""
        return self.draws.within(side)

    def view(self, side: str) -> Batch:
        """The real or the fake images, augmented once for all the updates that share this proposal."""
        if side not in self._views:
            self._views[side] = self.augmented(self.batch.images if side == "real" else self.fakes, self.look(side))
        return self._views[side]

    def seen(self, network: ProjectedDiscriminator, side: str) -> Seen:
        if (network, side) not in self._seen:
            self._seen[network, side] = network.see(self.view(side).images)
        return self._seen[network, side]
