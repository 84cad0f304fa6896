"""What the loss terms of one update share. Each tensor is computed when a term first asks for it, and only once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from inspect import signature
from typing import TYPE_CHECKING, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from ganzoo.batch import Batch
from ganzoo.draws import Draws
from ganzoo.networks.prior import Prior

if TYPE_CHECKING:
    from ganzoo.objectives.quantization import FeatureQuantization


class Pair(NamedTuple):
    """What the discriminator is shown. Only a joint one is shown latents."""

    images: Tensor
    latents: Tensor | None
    labels: Tensor | None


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
    separable: bool = True  # whether D scores each sample on its own, so that batches may be joined into one pass
    joint: bool = False  # whether D is shown latents
    watched: str | None = None  # the side, real or fake, on which a term needs D's hidden layers
    watches_generator: bool = False
    critic: nn.Module | None = None  # of the encoder's codes
    aid: nn.Module | None = None  # a second discriminator, on frozen features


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


class Round:
    """A proposal as the discriminator sees it. In D's own update, `detach` cuts it off from G and E."""

    def __init__(self, proposal: Proposal, draws: Draws, detach: bool) -> None:
        self.proposal, self.players, self.draws, self.detach = proposal, proposal.players, draws, detach
        self.commitments: list[Tensor] = []  # feature quantisation's losses, from the adversarial passes
        # D's hidden layers: on the reals in its own update, or on the fakes in G's.
        self.hidden: list[Tensor] | None = [] if self.players.watched == ("real" if detach else "fake") else None

    def shown(self, images: Tensor, latents: Tensor | None, side: str) -> Pair:
        if self.detach:
            images, latents = images.detach(), None if latents is None else latents.detach()
        images = images.to(self.proposal.batch.images.dtype)
        labels = self.proposal.batch.labels
        if self.players.augment is not None:
            images = self.players.augment.images(images, self.draws.within(side))
            if labels is not None and labels.ndim == 3:
                labels = self.players.augment.maps(labels, self.draws.within(side))
        return Pair(images, latents, labels)

    def as_fake(self, images: Tensor) -> Pair:
        """Generated images with the fakes' latents and the fakes' augmentation."""
        return self.shown(images, self.proposal.latents if self.players.joint else None, "fake")

    @cached_property
    def real(self) -> Pair:
        return self.shown(self.proposal.batch.images, self.proposal.codes if self.players.joint else None, "real")

    @cached_property
    def fake(self) -> Pair:
        return self.as_fake(self.proposal.fakes)

    @cached_property
    def _both_scores(self) -> list[Tensor] | None:
        """G's update keeps the passes apart: joined, the backward pass would run through the real images too."""
        return self.judge(self.real, self.fake, adversarial=True) if self.detach and self.hidden is None else None

    @cached_property
    def real_scores(self) -> Tensor:
        hidden = self.hidden if self.detach else None
        return (self._both_scores or self.judge(self.real, adversarial=True, hidden=hidden))[0]

    @cached_property
    def fake_scores(self) -> Tensor:
        hidden = None if self.detach else self.hidden
        return (self._both_scores or self.judge(self.fake, adversarial=True, hidden=hidden))[-1]

    def judge(self, *pairs: Pair, adversarial: bool = False, hidden: list[Tensor] | None = None) -> list[Tensor]:
        """Logits (B, S) for each of `pairs`. Feature quantisation learns from `adversarial` passes only."""
        if len(pairs) > 1 and not self.players.separable:
            return [self.judge(pair, adversarial=adversarial)[0] for pair in pairs]
        inputs: dict[str, object] = {
            name: parts[0] if len(parts) == 1 else torch.cat(parts)
            for name, parts in zip(Pair._fields, zip(*pairs, strict=True), strict=True)
            if parts[0] is not None
        }
        if self.players.quantization is not None:
            inputs["tap"] = self.players.quantization.tap(self.commitments if adversarial else None, len(pairs))
        if hidden is not None:
            inputs["hidden"] = hidden
        assert self.players.discriminator is not None
        logits = self.players.discriminator(inputs.pop("images"), **inputs)
        return list(logits.reshape(len(logits), -1).to(pairs[0].images.dtype).chunk(len(pairs)))
