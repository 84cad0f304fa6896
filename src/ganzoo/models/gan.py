"""Noise-to-image GANs, with or without an encoder."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ganzoo.batch import to_bytes
from ganzoo.draws import Draws
from ganzoo.errors import UserError, suggestion
from ganzoo.layers.norm import batch_norms, refitting
from ganzoo.models.game import Game
from ganzoo.objectives.round import generate


class GAN(Game):
    def refit_average(self) -> None:
        generator = self.average["generator"]
        if batch_norms(generator):
            with refitting(generator):
                # Fewer passes early on, when they would cost more than the training did.
                for draws, _ in self.chunks(range(self.chunk * min(16, 1 + self.steps // 4)), 0, "statistics"):
                    generate(generator, *self._inputs(draws))

    def _inputs(
        self, draws: Draws, label: int | None = None, truncation: float | None = None
    ) -> tuple[Tensor, Tensor | None]:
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
        index = None if label is None else self.class_index(label)
        self.settle()
        for draws, rows in self.chunks(which, seed, purpose):
            with self.exact_inference():
                images = to_bytes(generate(self.average["generator"], *self._inputs(draws, index, truncation)))
            yield images[rows]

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
