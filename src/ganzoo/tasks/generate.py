"""Noise to image, and back again for models that have an encoder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ganzoo import ranks
from ganzoo.console import tracked
from ganzoo.data.cache import ImageSet
from ganzoo.data.classes import Classes
from ganzoo.data.described import readable_batches
from ganzoo.data.folder import FolderSource
from ganzoo.draws import stream
from ganzoo.errors import UserError
from ganzoo.files import atomic
from ganzoo.metrics.neighbours import spread
from ganzoo.metrics.scorer import Scorer, pick
from ganzoo.metrics.scores import Result
from ganzoo.models.gan import GAN
from ganzoo.paths import check_apart, check_unused, picture_paths
from ganzoo.pictures import as_image, grid, grid_count, write_png

COLLAPSED_PIXELS_BELOW = 0.15  # of spread, which in pixels is low for samples that are merely blurred


class Generate:
    def __init__(self, model: GAN) -> None:
        self.model = model
        self.can_predict = model.has_encoder

    def samples(self, n: int, seed: int, label: int | str | None, truncation: float | None) -> Iterator[Tensor]:
        return self.model.stream(range(n), seed, label, truncation)

    def _reconstructed(self, images: ImageSet, classes: Classes | None, count: int) -> tuple[Tensor, Tensor]:
        chosen = stream(0, 0, "reconstruction").permutation(len(images))[:count]
        real = images.take(chosen)
        return real, self.model.reconstruct(real, None if classes is None else torch.from_numpy(classes.labels[chosen]))

    def previews(self, images: ImageSet, classes: Classes | None) -> dict[str, Image.Image]:
        count = grid_count(self.model.resolution)
        pictures = {"samples": grid(self.model.sample(count))}
        if self.model.has_encoder:
            pairs = torch.stack(self._reconstructed(images, classes, count // 2), 1)
            pictures["reconstructions"] = grid(pairs.flatten(0, 1), round(count**0.5))
        return pictures

    def looks_collapsed(self, images: ImageSet) -> bool:
        count = min(len(images), grid_count(self.model.resolution))
        sides = images.take(pick(len(images), count)), self.model.sample(count)
        real, fake = (F.adaptive_avg_pool2d(side.double(), 8).flatten(1) for side in sides)
        return count > 1 and spread(real, fake) < COLLAPSED_PIXELS_BELOW

    def score(self, scorer: Scorer, classes: Classes | None, samples: int, seed: int, final: bool) -> Result:
        own = ranks.share(samples)
        chunks = self.model.stream(own, seed, purpose="report" if final else "pick")
        result = scorer(tracked(chunks, -(-len(own) // self.model.chunk), "Scoring") if final else chunks)
        result.protocol["seed"] = seed
        if self.model.has_encoder:
            real, again = self._reconstructed(scorer.reference, classes, min(samples, 8 * self.model.chunk))
            for name, photos in {"reconstruction": real, "reconstruction_other": real.roll(1, 0)}.items():
                result.scores[name] = float((again.float() - photos).abs().mean()) / 255
            result.protocol["reconstruction_count"] = len(real)
        return result

    def predict(self, source: FolderSource, out: Path, overwrite: bool) -> str:
        model = self.model
        if not model.has_encoder:
            raise UserError(
                f"predict encodes and reconstructs, and a {model.spec['name']} has no encoder. "
                "Train bigan or bigbigan for that, or draw from this run with ganzoo.sample."
            )
        targets = picture_paths(source.names, out)
        for target in targets:
            check_apart(target, source.root)
        check_unused([*targets, out / "codes.npz"], overwrite)
        names, codes = [], []
        for indices, images in readable_batches(
            source, model.resolution, model.spec["fit"], model.channels, "Encoding"
        ):
            codes.append(model.encode(images))
            for index, pixels in zip(indices, model.closest(codes[-1], images), strict=True):
                names.append(source.names[index])
                write_png(as_image(pixels), targets[index])
        if not names:
            raise UserError(f"input={source.root} has no readable image.")
        with atomic(out / "codes.npz") as file:
            np.savez(file, files=np.array(names), codes=torch.cat(codes).numpy())
        return f"Wrote {len(names):,} reconstruction{'s' * (len(names) > 1)} and codes.npz to {out}"
