"""Noise to image, and back again for models that have an encoder."""

from collections.abc import Iterator
from itertools import chain
from math import ceil

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ganzoo.config import Config
from ganzoo.core.console import counted, tracked
from ganzoo.core.draws import stream
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import readable_batches
from ganzoo.data.folder import FolderSource
from ganzoo.data.provenance import Stamp
from ganzoo.files.outputs import Outputs
from ganzoo.files.pictures import as_image, grid, grid_count, png, side_by_side
from ganzoo.metrics.features import load_features
from ganzoo.metrics.neighbours import spread
from ganzoo.metrics.result import Result
from ganzoo.models.gan import GAN
from ganzoo.models.projection import SEARCH_STEPS
from ganzoo.runtime import ranks
from ganzoo.tasks.fid_kid import Scorer, pick
from ganzoo.tasks.task import Examiner, Graph, Task, targets_for

COLLAPSED_PIXELS_BELOW = 0.15  # of spread, which in pixels is low for samples that are merely blurred


def _reconstructed(model: GAN, photos: Split, count: int) -> tuple[Tensor, Tensor]:
    batch = photos.take(stream(0, 0, "reconstruction").permutation(len(photos))[:count])
    return batch.images, model.reconstruct(batch.images, batch.labels)


class _Examiner(Examiner):
    def __init__(self, model: GAN, data: Dataset, metrics: Config) -> None:
        network = load_features(metrics["name"], model.resolution, metrics["weights"])
        self.model, self.photos, self.metrics = model, data.train, metrics
        self.scorer = Scorer(network, data.train.images, metrics["reference"], model.device)

    def ready(self) -> float:
        return self.scorer.ready(self.model.device) * self.metrics["curve_samples"]

    def pictures(self) -> dict[str, Image.Image]:
        """Each of the first samples, followed by its three nearest training photos."""
        samples = self.model.sample(12)
        return {"nearest": side_by_side(samples, *self.scorer.nearest(samples, 3).unbind(1), groups=2)}

    def score(self, final: bool, seed: int = 0) -> Result:
        model, samples = self.model, self.metrics["samples" if final else "curve_samples"]
        own = ranks.share(samples)
        chunks = model.stream(own, seed, purpose="report" if final else "pick")
        result = self.scorer(tracked(chunks, -(-len(own) // model.chunk), "Scoring") if final else chunks, final)
        result.protocol["seed"] = seed
        if model.has_encoder:
            real, again = _reconstructed(model, self.photos, min(samples, 8 * model.chunk))
            for name, photos in {"reconstruction": real, "reconstruction_other": real.roll(1, 0)}.items():
                result.scores[name] = float((again.float() - photos).abs().mean()) / 255
            result.protocol["reconstruction_count"] = len(real)
        return result


class Generate(Task):
    sample_keys = ("label", "truncation", "mix")

    def __init__(self, model: GAN) -> None:
        super().__init__(model)
        self.model = model
        self.predict_keys = () if model.has_encoder else ("steps",)
        self.next_steps = (
            ("Draw more", "sample", "n=100 out=samples.zip"),
            ("Reconstruct", "predict", "input=PHOTOS out=reconstructed"),
            ("Score again", "evaluate", "metrics=dinov2"),
        )

    def examiner(self, data: Dataset, metrics: Config) -> Examiner | None:
        return None if metrics["name"] == "none" else _Examiner(self.model, data, metrics)

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        count = grid_count(self.model.resolution)
        pictures = {"samples": grid(self.model.sample(count))}
        if self.model.has_encoder:
            pairs = torch.stack(_reconstructed(self.model, data.train, count // 2), 1)
            pictures["reconstructions"] = grid(pairs.flatten(0, 1), round(count**0.5))
        if self.model.has_styles:
            pictures["mixing"] = grid(self.model.mix(round(count**0.5)).flatten(0, 1))
        return pictures

    def looks_collapsed(self, data: Dataset) -> bool:
        images = data.train.images
        count = min(len(images), grid_count(self.model.resolution))
        sides = images.take(pick(len(images), count)), self.model.sample(count)
        real, fake = (F.adaptive_avg_pool2d(side.double(), 8).flatten(1) for side in sides)
        return count > 1 and spread(real, fake) < COLLAPSED_PIXELS_BELOW

    def _choices(self, config: Config) -> tuple[int, int | str | None, float | None]:
        label = config["label"]
        label = int(label) if str(label).isdecimal() and str(label) not in self.model.classes else label
        return config["seed"], label, config["truncation"]

    def _samples(self, config: Config) -> Iterator[Tensor]:
        chunks = self.model.stream(range(config["n"]), *self._choices(config))
        return tracked(chain.from_iterable(chunk.cpu() for chunk in chunks), config["n"], "Sampling")

    def sample_names(self, count: int) -> list[str]:
        return [f"{index:06d}.png" for index in range(count)]

    def sample_files(self, config: Config) -> Iterator[tuple[str, bytes]]:
        stamp = Stamp(self.model.seen.numpy())
        for name, pixels in zip(self.sample_names(config["n"]), self._samples(config), strict=True):
            yield name, png(as_image(pixels), stamp.next())

    def sample_sheet(self, config: Config) -> Image.Image:
        if config["mix"]:
            return grid(self.model.mix(ceil(config["n"] ** 0.5), *self._choices(config)).flatten(0, 1))
        return grid(torch.stack(list(self._samples(config))))

    def sample_frames(self, config: Config) -> Iterator[Image.Image]:
        frames = self.model.walk(config["n"], config["frames"], *self._choices(config))
        return map(grid, tracked(frames, config["frames"], "Sampling"))

    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        model, targets = self.model, targets_for(source, outputs, "codes.npz")
        stamp, names, codes = Stamp(model.seen.numpy()), [], []
        doing = "Encoding" if model.has_encoder else "Searching"
        for indices, images in readable_batches(source, model.resolution, model.spec["fit"], model.channels, doing):
            if model.has_encoder:
                latents = model.encode(images)
                closest = model.closest(latents, images)
            else:
                latents, labels = model.project(images, config["steps"] or SEARCH_STEPS)
                closest = model.decode(latents, labels)
            codes.append(latents)
            for index, pixels in zip(indices, closest, strict=True):
                names.append(source.names[index])
                outputs.write_png(
                    targets[index], png(as_image(pixels), stamp.next([source.identity(index)])), "prediction"
                )
        with outputs.open(outputs.path / "codes.npz") as file:
            np.savez(file, files=np.array(names), codes=torch.cat(codes).numpy())
        return f"{counted(len(names), 'reconstruction')} and codes.npz"

    def graphs(self) -> dict[str, Graph]:
        model, inputs = self.model, {"latents": torch.randn(2, self.model.players.prior.size)}
        inputs |= {"labels": torch.arange(2)} if model.classes else {}
        graphs = {"generator": Graph(model, inputs, ["images"])}
        if model.has_encoder:
            graphs["encoder"] = Graph(model.average["encoder"], {"images": self.example_images()}, ["latents"])
        return graphs
