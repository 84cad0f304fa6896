"""What the loss terms of one update share. Each tensor is computed when a term first asks for it, and only once."""

from functools import cached_property
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.losses.generator_pass import Proposal
from ganzoo.networks.projected import ProjectedDiscriminator


class Pair(NamedTuple):
    """What the discriminator is shown. Only a joint one is shown latents."""

    images: Tensor
    latents: Tensor | None
    labels: Tensor | None


def _joined(parts: tuple[Tensor, ...]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class Round:
    """A proposal as the discriminator sees it. In D's own update, `detach` cuts it off from G and E."""

    def __init__(self, proposal: Proposal, draws: Draws, detach: bool) -> None:
        self.proposal, self.players, self.draws, self.detach = proposal, proposal.players, draws, detach
        self.commitments: list[Tensor] = []  # feature quantisation's losses, from the adversarial passes
        # D's hidden layers: on the reals in its own update, or on the fakes in G's.
        self.hidden: list[Tensor] | None = [] if self.players.watched == ("real" if detach else "fake") else None
        self.extras: dict[str, list[Pair]] = {}  # by name, what terms will have D score besides the reals and fakes

    def _cut(self, x: Tensor) -> Tensor:
        return x.detach() if self.detach else x

    def _paired(self, view: Batch, latents: Tensor | None) -> Pair:
        return Pair(self._cut(view.images), None if latents is None else self._cut(latents), view.labels)

    def shown(self, images: Tensor, latents: Tensor | None, side: str) -> Pair:
        draws = self.proposal.look(side) if self.players.keeps_views else self.draws.within(side)
        return self._paired(self.proposal.augmented(self._cut(images), draws), latents)

    def _own(self, images: Tensor, latents: Tensor | None, side: str) -> Pair:
        """For the proposal's own reals or fakes."""
        kept = self.players.keeps_views
        return self._paired(self.proposal.view(side), latents) if kept else self.shown(images, latents, side)

    def maps(self, network: ProjectedDiscriminator, *pairs: Pair) -> list[Tensor]:
        """What the heads of `network` read of `pairs`, joined."""

        def of(pair: Pair) -> list[Tensor]:
            if pair is not self.real and pair is not self.fake:
                return network.see(pair.images).maps
            return [*map(self._cut, self.proposal.seen(network, "real" if pair is self.real else "fake").maps)]

        return [_joined(level) for level in zip(*map(of, pairs), strict=True)]

    def as_fake(self, images: Tensor) -> Pair:
        """Generated images with the fakes' latents and the fakes' augmentation."""
        return self.shown(images, self.proposal.latents if self.players.joint else None, "fake")

    @cached_property
    def real(self) -> Pair:
        return self._own(self.proposal.batch.images, self.proposal.codes if self.players.joint else None, "real")

    @cached_property
    def fake(self) -> Pair:
        return self._own(self.proposal.fakes, self.proposal.latents if self.players.joint else None, "fake")

    @cached_property
    def _joint_scores(self) -> dict[str, list[Tensor]]:
        """Of all that can share one pass. Feature quantisation must not learn from the extras.

        G's update keeps the passes apart: joined, the backward pass would run through the real images too.
        """
        if not self.detach or self.hidden is not None:
            return {}
        named = {"real": [self.real], "fake": [self.fake]} | (self.extras if self.players.quantization is None else {})
        scores = iter(self.judge(*chain(*named.values()), adversarial=True))
        return {name: [next(scores) for _ in pairs] for name, pairs in named.items()}

    @cached_property
    def real_scores(self) -> Tensor:
        hidden = self.hidden if self.detach else None
        return (self._joint_scores.get("real") or self.judge(self.real, adversarial=True, hidden=hidden))[0]

    @cached_property
    def fake_scores(self) -> Tensor:
        hidden = None if self.detach else self.hidden
        return (self._joint_scores.get("fake") or self.judge(self.fake, adversarial=True, hidden=hidden))[0]

    def extra_scores(self, name: str) -> list[Tensor]:
        return self._joint_scores.get(name) or self.judge(*self.extras[name])

    def judge(self, *pairs: Pair, adversarial: bool = False, hidden: list[Tensor] | None = None) -> list[Tensor]:
        """Logits (B, S) for each of `pairs`. Feature quantisation learns from `adversarial` passes only."""
        if len(pairs) > 1 and not self.players.joins(len(pairs[0].images)):
            return [self.judge(pair, adversarial=adversarial)[0] for pair in pairs]
        inputs: dict[str, object] = {
            name: _joined(parts)
            for name, parts in zip(Pair._fields, zip(*pairs, strict=True), strict=True)
            if parts[0] is not None
        }
        if self.players.quantization is not None:
            inputs["tap"] = self.players.quantization.tap(self.commitments if adversarial else None, len(pairs))
        if hidden is not None:
            inputs["hidden"] = hidden
        if isinstance(self.players.discriminator, ProjectedDiscriminator):
            inputs["maps"] = self.maps(self.players.discriminator, *pairs)
        assert self.players.discriminator is not None
        logits = self.players.discriminator(inputs.pop("images"), **inputs)
        return list(logits.reshape(len(logits), -1).to(pairs[0].images.dtype).chunk(len(pairs)))
