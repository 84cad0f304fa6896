"""Label map to image."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ganzoo.core.batch import VOID, Batch, to_bytes
from ganzoo.core.draws import Draws
from ganzoo.core.errors import UserError
from ganzoo.layers.norm import batch_norms, refitting
from ganzoo.layers.tiles import resized, resized_maps, scaled_size, tiled
from ganzoo.layers.windows import Windows, filled
from ganzoo.losses.painting import Painting
from ganzoo.models.adversarial import Game
from ganzoo.models.editing import edited
from ganzoo.models.layouts import ZOOM, Memory, moved_defects, warped
from ganzoo.networks.encoders import Encoder
from ganzoo.networks.painters import Refiner
from ganzoo.networks.segments import SegmentBank


class Pairs(NamedTuple):
    images: Tensor  # uint8 (N, C, H, W)
    maps: Tensor  # uint8 (N, H, W)
    boxes: Tensor | None  # (N, M, 6), if the model was trained on filled boxes


class Painter(Game):
    """Maps hold indices into `classes`, and 255 for void."""

    needs = "maps"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.memory = Memory()
        self.pastes = isinstance(self.players.generator, Refiner)
        self.defects: list[int] = self.spec["legend"]["defects"]
        self._bank: SegmentBank | None = None

    def remember(self, images: Tensor, maps: Tensor, ids: Tensor | None = None, boxes: Tensor | None = None) -> None:
        """Keep training maps to `sample` from, and for SIMS their photos to paste from. The commands do this."""
        batch = self.intake((images, maps))
        assert batch.labels is not None
        self.memory.maps, self._bank, self._settled_at = batch.labels.to(self.device), None, None
        self.memory.ids = (torch.arange(len(maps)) if ids is None else ids).to(self.device)
        self.memory.boxes = (torch.empty(0) if boxes is None else boxes).to(self.device)
        if self.pastes:
            self.memory.photos = to_bytes(batch.images).to(self.device)

    def _remembered(self) -> Memory:
        if not len(self.memory.maps):
            kept = "photos to paste from" if self.pastes else "maps to sample from"
            raise UserError(
                f"This model holds no training {kept}. Use its run, or an export made with training_data=true. "
                "In Python, call model.remember(images, maps)."
            )
        return self.memory

    def _segments(self) -> SegmentBank:
        memory = self._remembered()
        if self._bank is None or self._bank.maps is not memory.maps:
            self._bank = SegmentBank(memory.photos, memory.maps, memory.ids, len(self.classes))
        return self._bank

    def _stencilled(self, batch: Batch, latents: Tensor) -> Tensor:
        """SIMS trains on a photo's own pixels, cut to the segments that other photos offer for its map."""
        assert batch.labels is not None
        ids = batch.ids
        if ids is None:  # a plain loader does not say which photos these are, so bar the likeliest
            memory = self._remembered()
            ids = torch.stack([memory.ids[(memory.maps == own).sum((1, 2)).argmax()] for own in batch.labels])
        covered = self._segments().canvas(batch.labels, latents, ids)[:, -1:]
        return torch.cat([batch.images * covered, covered], 1)

    def propose(self, batch: Batch, draws: Draws, track: bool) -> Painting:
        return Painting(self.players, batch, draws, track, partial(self._stencilled, batch) if self.pastes else None)

    def _draw(self, maps: Tensor, latents: Tensor) -> Tensor:
        return self.average["generator"](maps, self._segments().canvas(maps, latents) if self.pastes else latents)

    def refit_average(self) -> None:
        if batch_norms(self.average["generator"]) and len(self.memory.maps):
            with refitting(self.average["generator"]):
                for draws, _ in self.chunks(range(self.chunk * min(4, 1 + self.steps // 16)), 0, "statistics"):
                    self._draw(self._new_maps(draws)[0], self.players.prior.draw(draws))

    def forward(self, maps: Tensor, latents: Tensor) -> Tensor:
        """Images in [-1, 1], for square maps at the model's resolution."""
        self.settle()
        return self._draw(maps, latents)

    def warped(self, maps: Tensor, draws: Draws) -> Tensor:
        return warped(maps, draws, self.spec["flip"])

    def with_moved_defects(self, maps: Tensor, draws: Draws) -> Tensor:
        return moved_defects(maps, draws, self.defects, self.spec["background"])

    def _new_maps(self, draws: Draws) -> tuple[Tensor, Tensor | None]:
        memory = self._remembered()
        chosen = draws.integers("layout", 0, len(memory.maps) - 1)
        if not len(memory.boxes):
            return self.warped(self.with_moved_defects(memory.maps[chosen], draws), draws), None
        boxes = Windows.drawn(draws, (1.0, ZOOM[1]), 0, self.spec["flip"]).boxes(memory.boxes[chosen])
        maps = [filled(own, self.resolution, self.resolution) for own in boxes.cpu().numpy()]
        return torch.from_numpy(np.stack(maps)).to(self.device), boxes

    def stream(
        self, which: range, seed: int = 0, truncation: float | None = None, purpose: str = "sample"
    ) -> Iterator[Pairs]:
        """The new pairs numbered `which`, a chunk at a time, on the model's device."""
        self.settle()
        for draws, rows in self.chunks(which, seed, purpose):
            with self.exact_inference():
                maps, boxes = self._new_maps(draws)
                images = to_bytes(self._draw(maps, self.players.prior.draw(draws, truncation)))
            yield Pairs(images[rows], maps[rows], None if boxes is None else boxes[rows])

    def sample_pairs(self, n: int, seed: int = 0, truncation: float | None = None) -> tuple[Tensor, Tensor]:
        """`n` new images and their maps, as uint8 on the CPU. The i-th pair of a seed is the same whatever `n` is."""
        if n < 1:
            raise UserError(f"n must be at least 1, not {n}.")
        chunks = list(self.stream(range(n), seed, truncation))
        return torch.cat([c.images.cpu() for c in chunks]).contiguous(), torch.cat([c.maps.cpu() for c in chunks])

    def sample(self, n: int, seed: int = 0, truncation: float | None = None) -> Tensor:
        return self.sample_pairs(n, seed, truncation)[0]

    def styles(self, count: int, seed: int = 0, photos: Tensor | None = None, first: int = 0) -> Tensor:
        """Latents (count, Z): those of `photos`, where one may serve all, or else a seed's from `first` on."""
        if photos is None:
            draws = [Draws.for_rank(seed, first + row, 1, self.device).within("style") for row in range(count)]
            return torch.cat([self.players.prior.draw(own) for own in draws])
        if not self.has_encoder:
            raise UserError(f"A {self.spec['name']} has no encoder, so it cannot take a photo's style. Use a seed.")
        self.settle()
        encoder = self.average["encoder"]
        assert isinstance(encoder, Encoder)
        with self.exact_inference():
            return encoder.moments(self.intake.images(photos.to(self.device)))[0].expand(count, -1)

    def paint_small(self, maps: Tensor, latents: Tensor) -> Tensor:
        """Images in [-1, 1] on the device, at the scale of training, for uint8 maps of any size."""
        size = scaled_size(maps.shape[1], maps.shape[2], self.resolution, self.spec["fit"])
        with self.exact_inference():
            return tiled(
                lambda tile: self(tile, latents), resized_maps(maps, size).to(self.device), self.resolution, VOID
            )

    def paint(self, maps: Tensor, seed: int = 0, style: Tensor | None = None, first: int = 0) -> Tensor:
        """uint8 (N, C, H, W) on the CPU, for maps (N, H, W) of any size. `style`, one photo or N, replaces `seed`."""
        maps = self.intake.maps(maps)
        parts = zip(maps.split(self.chunk), self.styles(len(maps), seed, style, first).split(self.chunk), strict=True)
        return torch.cat(
            [resized(to_bytes(self.paint_small(*part)).cpu(), (maps.shape[1], maps.shape[2])) for part in parts]
        )

    def edit(self, photo: Tensor, before: Tensor, after: Tensor, seed: int = 0) -> Tensor:
        """A uint8 photo (C, H, W) of any size, repainted where its map (H, W) has changed from `before` to `after`."""
        if photo.dtype != torch.uint8 or photo.ndim != 3 or not photo.shape[1:] == before.shape == after.shape:
            raise UserError("edit takes one uint8 photo (C, H, W), and two maps (H, W) of its size.")

        def repaint(crop: Tensor, maps: Tensor) -> Tensor:
            return self.paint_small(maps, self.styles(1, seed, crop[None] if self.has_encoder else None)).cpu()

        before, after = self.intake.maps(torch.stack([before, after])).cpu()
        return edited(photo.cpu(), before, after, repaint, self.resolution)
