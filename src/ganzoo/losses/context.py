"""What the loss terms of one update share. Each tensor is computed when a term first asks for it, and only once."""

from collections import defaultdict
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from ganzoo.core import Batch, Draws, UserError
from ganzoo.losses.generator_pass import GeneratorPass

if TYPE_CHECKING:
    from ganzoo.losses.objective import Objective


class DiscriminatorInput(NamedTuple):
    images: Tensor
    latents: Tensor | None  # for a joint discriminator
    labels: Tensor | None  # what it is conditioned on, which is classes or label maps


def joined(parts: tuple[Tensor, ...]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class LossContext:
    """While it is `discriminating`, the update is the discriminator's, and no gradient reaches the generator."""

    def __init__(self, objective: "Objective", generated: GeneratorPass, draws: Draws, discriminating: bool) -> None:
        self.objective, self.generated, self.draws, self.discriminating = objective, generated, draws, discriminating
        self.batch, self.networks = generated.batch, generated.networks
        self.extra_inputs: dict[object, list[DiscriminatorInput]] = {}  # by the term that asked for their logits
        self.collected: dict[object, list[Tensor]] = defaultdict(list)  # by term, what it took from D's passes
        # If a term requires them, D's hidden layers: on the reals in its own update, and on the fakes in G's.
        self.features: list[Tensor] | None = [] if objective.keeps_features(discriminating) else None

    def cut(self, x: Tensor) -> Tensor:
        return x.detach() if self.discriminating else x

    @property
    def reals(self) -> Tensor:
        """(B, C, H, W) in [-1, 1], before any augmentation for the discriminator."""
        return self.batch.images

    @property
    def fakes(self) -> Tensor:
        return self.cut(self.generated.fakes)

    def augmented(self, images: Tensor, draws: Draws) -> Batch:
        """The batch with `images` in place of its own, after every augmentation."""
        batch = self.batch._replace(images=images.to(self.reals.dtype))
        for augmentation in self.objective.augmentations:
            batch = augmentation.augment(batch, draws)
        return batch

    def augmentation_draws(self, side: str) -> Draws:
        return self.draws.within(side)

    def _input(self, batch: Batch, latents: Tensor | None) -> DiscriminatorInput:
        labels = batch.labels if batch.maps is None else batch.maps
        return DiscriminatorInput(self.cut(batch.images), None if latents is None else self.cut(latents), labels)

    def as_input(self, images: Tensor, side: str) -> DiscriminatorInput:
        """`images` with the augmentation and the latents of a `side`: real, fake, or a name of the caller's own."""
        batch = self.augmented(self.cut(images), self.augmentation_draws(side))
        return self._input(batch, self.generated.paired_latents(side))

    @cached_property
    def real_input(self) -> DiscriminatorInput:
        return self.as_input(self.reals, "real")

    @cached_property
    def fake_input(self) -> DiscriminatorInput:
        return self.as_input(self.fakes, "fake")

    @cached_property
    def _joined_logits(self) -> dict[object, list[Tensor]]:
        """Those of all inputs that can share one pass.

        The generator's update keeps the passes apart, or its backward pass would run through the real images too.
        """
        if not self.discriminating or self.features is not None:
            return {}
        inputs: dict[object, list[DiscriminatorInput]] = {"real": [self.real_input], "fake": [self.fake_input]}
        inputs |= self.extra_inputs if self.objective.joins_extra_inputs else {}
        logits = iter(self.discriminate(*chain(*inputs.values()), adversarial=True))
        return {key: [next(logits) for _ in own] for key, own in inputs.items()}

    def _logits(self, side: str, own: DiscriminatorInput, features: list[Tensor] | None) -> Tensor:
        return (self._joined_logits.get(side) or self.discriminate(own, adversarial=True, features=features))[0]

    @cached_property
    def real_logits(self) -> Tensor:
        """(B, S), where S is the number of logits that the discriminator gives each image."""
        return self._logits("real", self.real_input, self.features if self.discriminating else None)

    @cached_property
    def fake_logits(self) -> Tensor:
        return self._logits("fake", self.fake_input, None if self.discriminating else self.features)

    def extra_logits(self, term: object) -> list[Tensor]:
        """Those of the `extra_inputs` of a term."""
        return self._joined_logits.get(term) or self.discriminate(*self.extra_inputs[term])

    def discriminator_arguments(self, inputs: tuple[DiscriminatorInput, ...], adversarial: bool) -> dict[str, Any]:
        fields = zip(DiscriminatorInput._fields, zip(*inputs, strict=True), strict=True)
        arguments = {name: joined(parts) for name, parts in fields if parts[0] is not None}
        for term in self.objective.terms.values():
            arguments |= term.discriminator_arguments(self, len(inputs), adversarial)
        return arguments

    def discriminate(
        self, *inputs: DiscriminatorInput, adversarial: bool = False, features: list[Tensor] | None = None
    ) -> list[Tensor]:
        """Logits (B, S) for each input. A pass is `adversarial` if it is of the reals or the fakes themselves."""
        if "discriminator" not in self.networks:
            raise UserError("A loss term needs logits, and this model has no discriminator. Leave the term out.")
        if len(inputs) > 1 and not self.objective.joins(len(inputs[0].images)):
            return [self.discriminate(own, adversarial=adversarial)[0] for own in inputs]
        arguments = self.discriminator_arguments(inputs, adversarial)
        arguments |= {} if features is None else {"hidden": features}
        logits = self.networks["discriminator"](arguments.pop("images"), **arguments)
        return list(logits.reshape(len(logits), -1).to(inputs[0].images.dtype).chunk(len(inputs)))
