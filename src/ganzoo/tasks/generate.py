"""Noise to image, and back again for models that have an encoder."""

from collections.abc import Iterator
from itertools import chain
from math import ceil

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Config, fixed_subset
from ganzoo.core.console import counted, tracked
from ganzoo.data.dataset import Dataset
from ganzoo.data.described import readable_batches
from ganzoo.data.folder import FolderSource
from ganzoo.data.provenance import Stamp
from ganzoo.files.outputs import Outputs
from ganzoo.files.pictures import as_image, grid, grid_count, png
from ganzoo.metrics.neighbours import spread
from ganzoo.models.gan import GAN
from ganzoo.models.projection import SEARCH_STEPS
from ganzoo.tasks.fid_kid import SampleEvaluator, reconstructed
from ganzoo.tasks.task import Evaluator, Graph, Task, targets_for

COLLAPSED_PIXELS_BELOW = 0.15  # of spread, which in pixels is low for samples that are merely blurred


class Generate(Task[GAN]):
    sample_keys = ("label", "truncation", "mix")

    def __init__(self, model: GAN) -> None:
        super().__init__(model)
        self.predict_keys = () if model.has_encoder else ("steps",)
        self.next_steps = (
            ("Draw more", "sample", "n=100 out=samples.zip"),
            ("Reconstruct", "predict", "input=PHOTOS out=reconstructed"),
            ("Score again", "evaluate", "metrics=dinov2"),
        )

    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator | None:
        return None if metrics["name"] == "none" else SampleEvaluator(self.model, data, metrics)

    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        count = grid_count(self.model.resolution)
        pictures = {"samples": grid(self.model.sample(count))}
        if self.model.has_encoder:
            pairs = torch.stack(reconstructed(self.model, data.train, count // 2), 1)
            pictures["reconstructions"] = grid(pairs.flatten(0, 1), round(count**0.5))
        if self.model.has_styles:
            pictures["mixing"] = grid(self.model.mix(round(count**0.5)).flatten(0, 1))
        return pictures

    def looks_collapsed(self, data: Dataset) -> bool:
        images = data.train.images
        count = min(len(images), grid_count(self.model.resolution))
        sides = images.take(fixed_subset(len(images), count)), self.model.sample(count)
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
        model, inputs = self.model, {"latents": torch.randn(2, self.model.prior.size)}
        inputs |= {"labels": torch.arange(2)} if model.classes else {}
        graphs = {"generator": Graph(model, inputs, ["images"])}
        if model.has_encoder:
            graphs["encoder"] = Graph(model.average["encoder"], {"images": self.example_images()}, ["latents"])
        return graphs
