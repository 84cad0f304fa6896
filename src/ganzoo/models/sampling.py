"""What every noise-to-image model does at inference: sampling, and going between images and latents."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from ganzoo.core import Draws, UserError, suggestion
from ganzoo.layers.norm import batch_norms, refitting
from ganzoo.losses.generator_pass import generate
from ganzoo.models.adversarial import AdversarialModule
from ganzoo.models.projection import SEARCH_STEPS, STARTS, search
from ganzoo.runtime.precision import no_autocast


class Drawn(NamedTuple):
    """A chunk of samples as the generator drew them. Those that were asked for are its `rows`."""

    labels: Tensor | None
    images: Tensor
    rows: slice


class NoiseToImage(AdversarialModule):
    @property
    def has_styles(self) -> bool:
        return False

    def refit_average(self) -> None:
        if batch_norms(generator := self.average["generator"]):
            with refitting(generator):
                # Early on there are fewer passes, or they would cost more than the training did.
                for draws, _ in self.chunks(range(self.chunk * min(16, 1 + self.steps // 4)), 0, "statistics"):
                    generate(
                        generator, self.prior.draw(draws), self._labels(draws, even=self.spec.get("balance", False))
                    )

    def _labels(self, draws: Draws, label: int | None = None, even: bool = False) -> Tensor | None:
        if label is not None:
            return torch.full((self.chunk,), label, device=self.device)
        sizes = [min(size, 1) if even else size for size in self.spec["class_sizes"]]
        return draws.choice("label", sizes) if self.classes else None

    def truncated(self, latents: Tensor, labels: Tensor | None, truncation: float | None) -> Tensor:
        """The generator's images, with less variety and fewer faults the lower the `truncation` is."""
        keep_length = getattr(self.average["generator"], "fades_at_zero", False)
        return self._generated(self.prior.truncated(latents, truncation, keep_length), labels)

    def _generated(self, latents: Tensor, labels: Tensor | None) -> Tensor:
        return generate(self.average["generator"], latents, labels)

    def class_index(self, label: int | str) -> int:
        """A class's index, from its name or else from its index."""
        if not self.classes:
            raise UserError("This model has no classes. Train it with data.classes=true to choose one.")
        if isinstance(label, int) and str(label) not in self.classes and 0 <= label < len(self.classes):
            return label
        if str(label) not in self.classes:
            raise UserError(f"This model has no class {label}. {suggestion(label, self.classes)}")
        return self.classes.index(str(label))

    def drawn(
        self, which: range, seed: int, label: int | str | None, truncation: float | None, purpose: str
    ) -> Iterator[Drawn]:
        index = None if label is None else self.class_index(label)
        self.prepare_for_inference()
        for draws, rows in self.chunks(which, seed, purpose):
            latents, labels = self.prior.draw(draws), self._labels(draws, index)
            with self.exact_inference():
                images = self.truncated(latents, labels, truncation)
            yield Drawn(labels, images, rows)

    def stream(
        self,
        which: range,
        seed: int = 0,
        label: int | str | None = None,
        truncation: float | None = None,
        purpose: str = "sample",
    ) -> Iterator[Tensor]:
        """The samples numbered `which`, a chunk at a time, as uint8 on the model's device."""
        return map(self.pictures_of, self.drawn(which, seed, label, truncation, purpose))

    def pictures_of(self, drawn: Drawn) -> Tensor:
        with self.exact_inference():
            return self.as_pictures(drawn.images[drawn.rows])

    def walk(
        self, n: int, frames: int, seed: int = 0, label: int | str | None = None, truncation: float | None = None
    ) -> Iterator[Tensor]:
        """The frames of a loop through latents, each uint8 (n, C, H, W). The first is `sample(n, seed)`."""
        index = None if label is None else self.class_index(label)
        self.prepare_for_inference()
        for frame in range(frames):
            parts = []
            for draws, rows in self.chunks(range(n), seed, "sample"):
                latents = self.prior.circling(draws, frame / frames)
                with self.exact_inference():
                    images = self.truncated(latents, self._labels(draws, index), truncation)
                    parts.append(self.as_pictures(images[rows]).cpu())
            yield torch.cat(parts)

    def mix(self, n: int, seed: int = 0, label: int | str | None = None, truncation: float | None = None) -> Tensor:
        raise UserError(f"A {self.spec['name']} has no styles to mix. Train stylegan or stylegan2.")

    def project(self, images: Tensor, steps: int = SEARCH_STEPS) -> tuple[Tensor, Tensor | None]:
        """The latents and classes whose images are closest to `images` (N, C, H, W), found by search. On the CPU."""
        self.prepare_for_inference()
        chunks = list(self.chunks(range(STARTS), 0, "search"))
        starts = torch.cat([self.prior.draw(draws) for draws, _ in chunks])
        labels = torch.arange(len(starts), device=self.device) % len(self.classes) if self.classes else None
        with no_autocast(self.device):
            wanted = self.adapter.images(images.to(self.device))
            latents, chosen = search(self._generated, wanted, starts, labels, self.chunk, steps)
        return latents.cpu(), None if labels is None else labels[chosen].cpu()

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
            raise UserError(f"A {self.spec['name']} has no encoder. Use project, which searches for the latents.")
        self.prepare_for_inference()
        with self.exact_inference():
            parts = (self.adapter.images(part.to(self.device)) for part in images.split(self.chunk))
            return torch.cat([self.average["encoder"](part).cpu() for part in parts])

    def decode(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        """The images of latents (N, Z), as uint8 on the CPU. A model with classes needs their indices (N,)."""
        if bool(self.classes) != (labels is not None):
            raise UserError("Give labels if the model has classes, and only then.")
        self.prepare_for_inference()
        with self.exact_inference():
            parts = []
            for first in range(0, len(latents), self.chunk):
                rows = slice(first, first + self.chunk)
                inputs = latents[rows].to(self.device), None if labels is None else labels[rows].to(self.device)
                parts.append(self.as_pictures(self._generated(*inputs)).cpu())
        return torch.cat(parts).contiguous()

    def reconstruct(self, images: Tensor, labels: Tensor | None = None) -> Tensor:
        """G(E(images)) as uint8, or with no encoder the closest images that a search finds.

        Without `labels`, a model with classes takes the class that fits each image best.
        """
        if not self.has_encoder:
            return self.decode(*self.project(images))
        latents = self.encode(images)
        return self.closest(latents, images) if labels is None else self.decode(latents, labels)

    def closest(self, latents: Tensor, images: Tensor) -> Tensor:
        """Each latent's image, in the class that brings it closest to its counterpart in `images`."""
        if not self.classes:
            return self.decode(latents)
        self.prepare_for_inference()
        wanted, errors = self.adapter.images(images.cpu()), torch.empty(len(images), len(self.classes))
        with self.exact_inference():
            for rows, index in product(torch.arange(len(images)).split(self.chunk), range(len(self.classes))):
                labels = torch.full((len(rows),), index, device=self.device)
                tried = self._generated(latents[rows].to(self.device), labels).clamp(-1, 1).cpu()
                errors[rows, index] = (tried - wanted[rows]).abs().mean((1, 2, 3))
        return self.decode(latents, errors.argmin(1))

    def forward(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        """The averaged generator's images in [-1, 1], differentiable in the latents."""
        self.prepare_for_inference()
        return self.enlarged(self._generated(latents, labels))
