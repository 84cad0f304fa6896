"""Noise-to-image GANs, with or without an encoder."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ganzoo.batch import Batch, to_bytes
from ganzoo.draws import Draws
from ganzoo.errors import UserError, suggestion
from ganzoo.layers.norm import batch_norms, refitting
from ganzoo.models.average import Average, Ema
from ganzoo.models.base import Phase, ZooModule
from ganzoo.objectives.round import Players, Proposal, Round, generate
from ganzoo.objectives.term import Term


class GAN(ZooModule):
    """The discriminator's updates, then one of the generator and the encoder together.

    With `shared_pass`, the generator's update reuses the images of the discriminator's last one, as DCGAN's usual code
    does. That saves a pass of the generator. Without it every update draws fresh latents, as SAGAN's does.
    """

    def __init__(
        self,
        spec: dict[str, Any],
        players: Players,
        terms: dict[str, Term],
        phases: list[Phase],
        *,
        ema: Ema | None,
        shared_pass: bool,
    ) -> None:
        makers = {"generator": players.generator} | ({} if players.encoder is None else {"encoder": players.encoder})
        networks: dict[str, nn.Module] = {**makers, "discriminator": players.discriminator}
        super().__init__(spec, networks, terms, phases, Average(makers, ema))
        self.players, self.shared_pass = players, shared_pass
        self.has_encoder = players.encoder is not None
        # Kernels round differently at different batch sizes, so inference always runs on chunks of this one size.
        self.chunk = max(2, min(32, 2**19 // self.resolution**2))
        self._shared: Proposal | None = None

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        judging = phase.name == "d"
        own = draws.within(f"{phase.name}{repeat}")
        shared = self.shared_pass and repeat == phase.repeats - 1
        keep = shared and judging and self.accumulate == 1  # keeping all micro-batches' graphs would save no memory
        proposal = self._shared or Proposal(
            self.players, batch, draws.within("shared") if shared else own, track=keep or not judging
        )
        self._shared = proposal if keep else None
        this = Round(proposal, own, detach=judging)
        values = {}
        for name, term in self.terms.items():
            assert isinstance(term, Term)
            values[name] = term.discriminator(this) if judging else term.generator(this)
        return {name: value for name, value in values.items() if value is not None}

    def refit_average(self) -> None:
        generator = self.average["generator"]
        if batch_norms(generator):
            with refitting(generator):
                # Fewer passes early on, when they would cost more than the training did.
                for index in range(min(16, 1 + self.steps // 4)):
                    generate(generator, *self._inputs(0, index, "statistics"))

    def _inputs(
        self, seed: int, index: int, purpose: str, label: int | None = None, truncation: float | None = None
    ) -> tuple[Tensor, Tensor | None]:
        draws = Draws.for_rank(seed, index, self.chunk, self.device).within(purpose)
        latents = self.players.prior.draw(draws, truncation)
        if label is not None:
            return latents, torch.full((self.chunk,), label, device=self.device)
        return latents, draws.choice("label", self.spec["class_sizes"]) if self.classes else None

    def class_index(self, label: int | str) -> int:
        """A class's index, from its name or else from its index."""
        if not self.classes:
            raise UserError("This model has no classes. Train it with data.classes=true to choose one.")
        if isinstance(label, int) and str(label) not in self.classes and 0 <= label < len(self.classes):
            return label
        if str(label) not in self.classes:
            raise UserError(f"This model has no class {label}. {suggestion(label, self.classes)}")
        return self.classes.index(str(label))

    def stream(
        self,
        which: range,
        seed: int = 0,
        label: int | str | None = None,
        truncation: float | None = None,
        purpose: str = "sample",
    ) -> Iterator[Tensor]:
        """The samples numbered `which`, a chunk at a time, as uint8 on the model's device."""
        if seed < 0 or (truncation is not None and truncation < 0):
            raise UserError(f"seed and truncation cannot be negative, but they are {seed} and {truncation}.")
        index = None if label is None else self.class_index(label)
        self.settle()
        for first in range(which.start - which.start % self.chunk, which.stop if which else 0, self.chunk):
            with self.exact_inference():
                inputs = self._inputs(seed, first // self.chunk, purpose, index, truncation)
                images = to_bytes(generate(self.average["generator"], *inputs))
            yield images[max(which.start - first, 0) : which.stop - first]

    def sample(self, n: int, seed: int = 0, label: int | str | None = None, truncation: float | None = None) -> Tensor:
        """`n` images as uint8 (N, C, H, W) on the CPU. The i-th image of a seed is the same whatever `n` is.

        Classes are drawn as often as they occur in the training data, unless `label` picks one.
        """
        if n < 1:
            raise UserError(f"n must be at least 1, not {n}.")
        return torch.cat([chunk.cpu() for chunk in self.stream(range(n), seed, label, truncation)]).contiguous()

    def encode(self, images: Tensor) -> Tensor:
        """The latents (N, Z) of images (N, C, H, W), on the CPU. They involve no noise."""
        if not self.has_encoder:
            raise UserError(f"A {self.spec['name']} has no encoder. Train bigan or bigbigan to encode images.")
        self.settle()
        with self.exact_inference():
            parts = (self.intake.images(part.to(self.device)) for part in images.split(self.chunk))
            return torch.cat([self.average["encoder"](part).cpu() for part in parts])

    def decode(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        """The images of latents (N, Z), as uint8 on the CPU. A model with classes needs their indices (N,)."""
        if bool(self.classes) != (labels is not None):
            raise UserError("Give labels if the model has classes, and only then.")
        self.settle()
        with self.exact_inference():
            parts = []
            for first in range(0, len(latents), self.chunk):
                rows = slice(first, first + self.chunk)
                inputs = latents[rows].to(self.device), None if labels is None else labels[rows].to(self.device)
                parts.append(to_bytes(generate(self.average["generator"], *inputs)).cpu())
        return torch.cat(parts).contiguous()

    def reconstruct(self, images: Tensor, labels: Tensor | None = None) -> Tensor:
        """G(E(images)) as uint8. Without `labels`, a model with classes takes the class that fits each image best."""
        latents = self.encode(images)
        return self.closest(latents, images) if labels is None else self.decode(latents, labels)

    def closest(self, latents: Tensor, images: Tensor) -> Tensor:
        """Each latent's image, in the class that brings it closest to its counterpart in `images`."""
        if not self.classes:
            return self.decode(latents)
        wanted = to_bytes(self.intake.images(images.cpu())).float()
        best, least = torch.empty(wanted.shape, dtype=torch.uint8), torch.full((len(images),), torch.inf)
        for index in range(len(self.classes)):
            tried = self.decode(latents, torch.full((len(images),), index))
            error = (tried - wanted).abs().mean((1, 2, 3))
            best[error < least], least = tried[error < least], torch.minimum(least, error)
        return best

    def forward(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        """The averaged generator's images in [-1, 1], differentiable in the latents."""
        self.settle()
        return generate(self.average["generator"], latents, labels)
