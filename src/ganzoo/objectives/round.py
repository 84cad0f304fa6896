"""What the loss terms of one update share. Each tensor is computed when a term first asks for it, and only once."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from ganzoo.batch import Batch
from ganzoo.draws import Draws
from ganzoo.networks.prior import Prior
from ganzoo.objectives.diffaugment import DiffAugment

if TYPE_CHECKING:
    from ganzoo.objectives.quantization import FeatureQuantization


class Pair(NamedTuple):
    """What the discriminator is shown. Only models with an encoder show it latents."""

    images: Tensor
    latents: Tensor | None
    labels: Tensor | None


@dataclass(frozen=True)
class Players:
    generator: nn.Module
    discriminator: nn.Module | None
    encoder: nn.Module | None
    prior: Prior
    augment: DiffAugment | None
    quantization: "FeatureQuantization | None"
    separable: bool  # whether D scores each sample on its own, so that batches may be joined into one pass


def generate(generator: nn.Module, latents: Tensor, labels: Tensor | None) -> Tensor:
    return generator(latents) if labels is None else generator(latents, labels)


class Proposal:
    """The generator's and the encoder's outputs for one micro-batch. With `track`, gradients can reach them."""

    def __init__(self, players: Players, batch: Batch, draws: Draws, track: bool) -> None:
        self.players, self.batch, self.draws, self.track = players, batch, draws, track
        self.latents = players.prior.draw(draws)
        self.joint = players.encoder is not None  # whether D is shown latents
        self.matches_features = False

    def generate(self, latents: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.track):
            return generate(self.players.generator, latents, self.batch.labels)

    @cached_property
    def fakes(self) -> Tensor:
        return self.generate(self.latents)

    @cached_property
    def codes(self) -> Tensor | None:
        if self.players.encoder is None or not self.joint:
            return None
        with torch.set_grad_enabled(self.track):
            return self.players.encoder(self.batch.images, self.draws.normal("code", self.players.prior.size))


class Round:
    """A proposal as the discriminator sees it. In D's own update, `detach` cuts it off from G and E."""

    def __init__(self, proposal: Proposal, draws: Draws, detach: bool) -> None:
        self.proposal, self.players, self.draws, self.detach = proposal, proposal.players, draws, detach
        self.commitments: list[Tensor] = []  # feature quantisation's losses, from the adversarial passes
        self.hidden: list[Tensor] | None = [] if proposal.matches_features and not detach else None  # D's, on fakes

    def _shown(self, images: Tensor, latents: Tensor | None, side: str) -> Pair:
        if self.detach:
            images, latents = images.detach(), None if latents is None else latents.detach()
        images = images.to(self.proposal.batch.images.dtype)
        labels = self.proposal.batch.labels
        if self.players.augment is not None:
            images = self.players.augment(images, self.draws.within(side))
            if labels is not None and labels.ndim == 3:
                labels = self.players.augment.maps(labels, self.draws.within(side))
        return Pair(images, latents, labels)

    def as_fake(self, images: Tensor) -> Pair:
        """Generated images with the fakes' latents and the fakes' augmentation."""
        return self._shown(images, self.proposal.latents if self.proposal.joint else None, "fake")

    @cached_property
    def real(self) -> Pair:
        return self._shown(self.proposal.batch.images, self.proposal.codes, "real")

    @cached_property
    def fake(self) -> Pair:
        return self.as_fake(self.proposal.fakes)

    @cached_property
    def _both_scores(self) -> list[Tensor]:
        return self.judge(self.real, self.fake, adversarial=True)

    @cached_property
    def real_scores(self) -> Tensor:
        return self._both_scores[0] if self.detach else self.judge(self.real, adversarial=True)[0]

    @cached_property
    def fake_scores(self) -> Tensor:
        # G's update keeps the passes apart: joined, the backward pass would run through the real images too.
        return self._both_scores[1] if self.detach else self.judge(self.fake, adversarial=True, hidden=self.hidden)[0]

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
