"""Noise to image, and back again for models that have an encoder."""

import json
from collections.abc import Iterator
from itertools import chain
from math import ceil

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Config, UserError, fixed_subset
from ganzoo.core.console import counted, tracked
from ganzoo.data.dataset import Dataset
from ganzoo.data.described import readable_batches
from ganzoo.data.folder import FolderSource
from ganzoo.data.provenance import Stamp
from ganzoo.data.reading import Form
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import CLASSES_FILE, folder_names
from ganzoo.files.pictures import as_image, grid, grid_count, png
from ganzoo.layers.tiles import resized
from ganzoo.metrics.neighbours import spread
from ganzoo.models.gan import GAN
from ganzoo.models.projection import SEARCH_STEPS
from ganzoo.tasks.sample_scores import SampleEvaluator, reconstructed
from ganzoo.tasks.selection import Realism, samples
from ganzoo.tasks.task import Evaluator, Graph, Task, targets_for

COLLAPSED_PIXELS_BELOW = 0.15  # of spread, which in pixels is low for samples that are merely blurred


class Generate(Task[GAN]):
    sample_keys = ("label", "truncation", "mix", "per_class", "keep")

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

    def _classes(self, config: Config) -> list[int]:
        """Those that per_class= draws."""
        model, label = self.model, self._choices(config)[1]
        if not model.classes:
            raise UserError("per_class= needs a model with classes. Give n=, or train with data.classes=true.")
        trained = [index for index, size in enumerate(model.spec["class_sizes"]) if size]
        return trained if label is None else [model.class_index(label)]

    def sample_count(self, config: Config) -> int:
        return config["n"] if config["per_class"] is None else config["per_class"] * len(self._classes(config))

    def _samples(self, config: Config) -> Iterator[tuple[Tensor, int]]:
        """With per_class=, each class has latents of its own. Shared ones would give every class the same poses."""
        model, keep, (seed, label, truncation) = self.model, config["keep"] or 1, self._choices(config)
        parts: list[tuple[int | str | None, str]] = [(label, "sample")]
        if config["per_class"] is not None:
            parts = [(model.classes[index], f"class {index}") for index in self._classes(config)]
        realism, count = (
            None if self.data is None else Realism(model, self.data.train),
            config["per_class"] or config["n"],
        )
        each = (samples(model, count, keep, realism, (seed, own, truncation, purpose)) for own, purpose in parts)
        return tracked(chain.from_iterable(each), self.sample_count(config), "Sampling")

    def sample_names(self, config: Config) -> list[str]:
        names = [f"{index:06d}.png" for index in range(config["per_class"] or config["n"])]
        if config["per_class"] is not None:
            folders = folder_names(self.model.classes)
            names = [f"{folders[index]}/{name}" for index in self._classes(config) for name in names]
        return names + [CLASSES_FILE] * bool(self.model.classes)

    def sample_files(self, config: Config) -> Iterator[tuple[str, bytes]]:
        stamp, classes, lines = Stamp(self.model.seen.numpy()), self.model.classes, []
        for (pixels, label), name in zip(self._samples(config), self.sample_names(config), strict=False):
            yield name, png(as_image(pixels), stamp.next())
            lines += [json.dumps({"file_name": name, "label": classes[label]}) + "\n"] if classes else []
        if classes:
            yield CLASSES_FILE, "".join(lines).encode()

    def sample_sheet(self, config: Config) -> Image.Image:
        if config["mix"]:
            return grid(self.model.mix(ceil(config["n"] ** 0.5), *self._choices(config)).flatten(0, 1))
        return grid(torch.stack([pixels for pixels, _ in self._samples(config)]), config["per_class"])

    def sample_frames(self, config: Config) -> Iterator[Image.Image]:
        frames = self.model.walk(config["n"], config["frames"], *self._choices(config))
        return map(grid, tracked(frames, config["frames"], "Sampling"))

    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        model, targets = self.model, targets_for(source, outputs, "codes.npz")
        stamp, names, codes = Stamp(model.seen.numpy()), [], []
        crop = model.spec.get("crop")
        form = Form(model.spec["resolution"], model.spec["fit"], model.channels, least=crop or 0)
        doing = "Encoding" if model.has_encoder else "Searching"
        for indices, images in readable_batches(source, form, doing, crop):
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
            images = {"images": resized(self.example_images(), model.geometry.picture)}
            graphs["encoder"] = Graph(
                lambda x: model.average["encoder"](resized(x, model.geometry.window)), images, ["latents"]
            )
        return graphs
