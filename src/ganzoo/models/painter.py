"""What the models that paint from label maps share: painting, editing, and drawing new labelled pairs."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ganzoo.core import VOID, Component, Config, Draws, UserError, fixed_subset, whole
from ganzoo.core.batch import to_bytes
from ganzoo.core.geometry import times
from ganzoo.data.dataset import Dataset
from ganzoo.layers.norm import batch_norms, refitting
from ganzoo.layers.tiles import Bands, joined, resized, resized_maps, size_of, tiled
from ganzoo.layers.windows import Windows, filled
from ganzoo.losses import GeneratorPass
from ganzoo.models.adversarial import AdversarialModule
from ganzoo.models.builder import Builder
from ganzoo.models.editing import edited
from ganzoo.models.layouts import ZOOM, Memory, moved_defects, warped
from ganzoo.networks.encoders import Encoder


class Pairs(NamedTuple):
    images: Tensor  # uint8 (N, C, H, W)
    maps: Tensor  # uint8 (N, H, W)
    boxes: Tensor | None  # (N, M, 6), if the model was trained on filled boxes


class PaintingPass(GeneratorPass):
    """The fakes are paintings of the batch's maps. With an encoder, each is in the style of the map's own photo."""

    def generate(self, latents: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.differentiable):
            if "encoder" in self.networks:
                latents = torch.addcmul(self.moments[0], self.moments[1], latents)
            return self.networks["generator"](self.batch.maps, latents)

    @cached_property
    def reconstructions(self) -> Tensor:
        return self.fakes


class Painter(AdversarialModule):
    """Maps hold indices into `classes`, and 255 for void."""

    needs, pass_class = "maps", PaintingPass

    class Settings(AdversarialModule.Settings):
        generator: Annotated[Config, Component("painter")]
        memory: Annotated[int, whole(1, 100_000)]

    def build(self, builder: Builder) -> None:
        builder.facts |= {"labels": len(self.classes) + 1, "styled": "encoder" in self.spec}
        super().build(builder)
        self.memory = Memory()

    def build_encoder(self, builder: Builder, settings: Config) -> nn.Module:
        return super().build_encoder(builder, settings | {"stochastic": True})

    @property
    def keeps_photos(self) -> bool:
        """Whether it paints from training photos, which its checkpoints then hold."""
        return False

    @property
    def defects(self) -> list[int]:
        return self.spec["legend"]["defects"]

    def record_data(self, data: Dataset) -> None:
        if not len(self.memory.maps) or not np.isin(data.seen, self.seen.numpy()).all():
            rows = fixed_subset(len(data.train), self.spec["memory"])
            boxes = data.train.stored_boxes(rows) if data.manifest.maps_from == "boxes" else None
            self.remember(*data.train.pairs(rows), torch.from_numpy(rows), boxes)
        super().record_data(data)

    def remember(self, images: Tensor, maps: Tensor, ids: Tensor | None = None, boxes: Tensor | None = None) -> None:
        """Keep training maps to `sample` from. Training on an `ImageDataModule` does this by itself."""
        fitted = self.adapter.fitted_maps(self.adapter.maps(maps), self.geometry.picture)
        self.memory.maps, self._prepared_at = fitted.to(self.device), None
        self.memory.ids = (torch.arange(len(maps)) if ids is None else ids).to(self.device)
        self.memory.boxes = (torch.empty(0) if boxes is None else boxes).to(self.device)

    def remembered(self) -> Memory:
        if not len(self.memory.maps):
            if self.imported:
                raise UserError("A published painter comes with no maps to sample from. Paint yours with predict.")
            kept = "photos to paste from" if self.keeps_photos else "maps to sample from"
            raise UserError(
                f"This model holds no training {kept}. Use its run, or an export made with training_data=true. "
                "In Python, call model.remember(images, maps)."
            )
        return self.memory

    def painting(self, maps: Tensor, latents: Tensor) -> Tensor:
        return self.average["generator"](maps, latents)

    def refit_average(self) -> None:
        if batch_norms(self.average["generator"]) and len(self.memory.maps):
            with refitting(self.average["generator"]):
                for draws, _ in self.chunks(range(self.chunk * min(4, 1 + self.steps // 16)), 0, "statistics"):
                    self.painting(self.adapter.map_windows(self._new_maps(draws)[0]), self.prior.draw(draws))

    def forward(self, maps: Tensor, latents: Tensor, instances: Tensor | None = None) -> Tensor:
        """Images in [-1, 1], for maps of the generator's own side. `instances` number the objects in them."""
        self.prepare_for_inference()
        if instances is None:
            return self.painting(maps, latents)
        if not self.spec["generator"].get("edges"):
            raise UserError("This model was not trained on the edges of objects. Leave out instances=.")
        return self.average["generator"](maps, latents, instances)

    @property
    def aspect(self) -> int:
        """The width of its maps over their height."""
        return self.spec["aspect"] if self.imported else 1

    def warped(self, maps: Tensor, draws: Draws) -> Tensor:
        return warped(maps, draws, self.spec["flip"])

    def with_moved_defects(self, maps: Tensor, draws: Draws) -> Tensor:
        return moved_defects(maps, draws, self.defects, self.spec["background"])

    def _new_maps(self, draws: Draws) -> tuple[Tensor, Tensor | None]:
        memory = self.remembered()
        chosen = draws.integers("layout", 0, len(memory.maps) - 1)
        if not len(memory.boxes):
            return self.warped(self.with_moved_defects(memory.maps[chosen], draws), draws), None
        boxes = Windows.drawn(draws, (1.0, ZOOM[1]), 0, self.spec["flip"]).boxes(memory.boxes[chosen])
        maps = [filled(own, *self.geometry.picture[::-1]) for own in boxes.cpu().numpy()]
        return torch.from_numpy(np.stack(maps)).to(self.device), boxes

    def stream(
        self, which: range, seed: int = 0, truncation: float | None = None, purpose: str = "sample"
    ) -> Iterator[Pairs]:
        """The new pairs numbered `which`, a chunk at a time, on the model's device."""
        self.prepare_for_inference()
        for draws, rows in self.chunks(which, seed, purpose):
            with self.exact_inference():
                maps, boxes = self._new_maps(draws)
                images = to_bytes(self.paint_small(maps, self.prior.draw(draws, truncation)))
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
            return torch.cat([self.prior.draw(own) for own in draws])
        if not self.has_encoder:
            raise UserError(f"A {self.spec['name']} has no encoder, so it cannot take a photo's style. Use a seed.")
        self.prepare_for_inference()
        encoder = self.average["encoder"]
        assert isinstance(encoder, Encoder)
        with self.exact_inference():
            return encoder.moments(self.adapter.images(photos.to(self.device)))[0].expand(count, -1)

    def _bands(self, maps: Tensor, latents: Tensor, instances: Tensor | None = None) -> Bands:
        """A published model is given the whole map, stretched to its own shape, as its authors' code does."""
        side = self.geometry.side
        size = (side, side * self.aspect) if self.imported else self.geometry.scaled(size_of(maps), self.spec["fit"])
        planes = [maps] if instances is None else [maps.float(), instances.float()]
        small = torch.stack([resized_maps(own, times(size, 1 / self.geometry.upsampling)) for own in planes], 1)

        def painted(tiles: Tensor) -> Tensor:
            own, *objects = tiles.to(self.device).unbind(1)
            return self(own.byte(), latents.repeat(len(tiles) // len(latents), 1), *objects)

        if self.imported:
            return iter([(slice(None), painted(small))])
        bands = tiled(painted, small, side, VOID)
        if self.upsampling:
            return iter([(slice(None), torch.cat([self.enlarged(own, size) for own in joined(bands).split(1)]))])
        return bands

    def paint_small(self, maps: Tensor, latents: Tensor, instances: Tensor | None = None) -> Tensor:
        """Images in [-1, 1] on the device, at the scale of training, for uint8 maps of any size."""
        with self.exact_inference():
            return joined(self._bands(maps, latents, instances))

    def paint(
        self, maps: Tensor, seed: int = 0, style: Tensor | None = None, first: int = 0, instances: Tensor | None = None
    ) -> Tensor:
        """uint8 (N, C, H, W) on the CPU, for maps (N, H, W) of any size. `style`, one photo or N, replaces `seed`.

        `instances` are maps of the same shape that number the objects, for a model that is shown their edges.
        """
        maps = self.adapter.maps(maps)
        if instances is not None and instances.shape != maps.shape:
            raise UserError(
                f"The instances are {tuple(instances.shape)}, and must be as the maps, {tuple(maps.shape)}."
            )
        inputs = (
            maps,
            self.styles(len(maps), seed, style, first),
            *([] if instances is None else [instances.to(maps.device)]),
        )
        parts = zip(*(own.split(self.chunk) for own in inputs), strict=True)
        with self.exact_inference():
            painted = (joined((rows, to_bytes(band).cpu()) for rows, band in self._bands(*part)) for part in parts)
            return torch.cat([resized(own, size_of(maps)) for own in painted])

    def edit(self, photo: Tensor, before: Tensor, after: Tensor, seed: int = 0) -> Tensor:
        """A uint8 photo (C, H, W) of any size, repainted where its map (H, W) has changed from `before` to `after`."""
        if photo.dtype != torch.uint8 or photo.ndim != 3 or not photo.shape[1:] == before.shape == after.shape:
            raise UserError("edit takes one uint8 photo (C, H, W), and two maps (H, W) of its size.")

        def repaint(crop: Tensor, maps: Tensor) -> Tensor:
            return self.paint_small(maps, self.styles(1, seed, crop[None] if self.has_encoder else None)).cpu()

        before, after = self.adapter.maps(torch.stack([before, after])).cpu()
        return edited(photo.cpu(), before, after, repaint, min(self.geometry.picture))
