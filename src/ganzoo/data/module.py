"""The one data module."""

import os
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from ganzoo.config.compose import compose_training, plain
from ganzoo.config.presets import check_resolution
from ganzoo.core import Config, UserError, check, fixed_subset, to_bytes
from ganzoo.core.geometry import Geometry, resolution_of
from ganzoo.data.adapter import BatchAdapter
from ganzoo.data.batches import TrainingBatches
from ganzoo.data.cache import cached
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import report
from ganzoo.data.opening import open_data
from ganzoo.data.readers import DataSettings, Needs, check_offers, check_paths, reader_of
from ganzoo.data.reading import Form
from ganzoo.data.source import ArraySource
from ganzoo.runtime import ranks

USUAL_DATA = {"images": "folder", "maps": "masks", "boxes": "boxes", "domains": "domains"}


class ImageDataModule(pl.LightningDataModule):
    """Reads a set as the commands do, and yields `Batch`es with the labels that the Trainer's model needs.

    `data` is an option of `data=`, and `settings` are the keys below `data.`, such as `flip=True`. The resolution, the
    channels, the fit, the classes and the seed are the model's unless they are given. `batch_size` is over all devices.
    """

    dataset: Dataset

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        *,
        resolution: int | str | None = None,
        batch_size: int = 16,
        data: str | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.data, self.seed = data, seed
        given = settings | {"root": root, "resolution": resolution, "batch_size": batch_size}
        self._given: Config | None = {key: value for key, value in given.items() if value is not None}
        self.settings: Config = {}
        self.needs: Needs = "images"

    @classmethod
    def of(cls, dataset: Dataset, settings: Config, needs: Needs, seed: int) -> "ImageDataModule":
        """For a set that has been opened already, with these `settings`."""
        module = cls(seed=seed)
        module.dataset, module.settings, module.needs, module._given = dataset, settings, needs, None
        return module

    @property
    def _model(self) -> Any:
        return self.trainer and self.trainer.lightning_module

    def setup(self, stage: str | None = None) -> None:
        if self._given is None:
            return
        spec, needs = getattr(self._model, "spec", {}), getattr(self._model, "needs", None)
        values = {key: spec[key] for key in ("resolution", "crop", "channels", "fit", "pyramid") if key in spec}
        values |= {"classes": True} if needs == "images" and spec["classes"] and "keep" not in self._given else {}
        values |= {key: os.fspath(own) if isinstance(own, os.PathLike) else own for key, own in self._given.items()}
        literal = {key: values.pop(key) for key, own in list(values.items()) if "${" in str(own)}  # such as a path
        choice = self.data or USUAL_DATA[needs or "images"]
        settings = plain(compose_training({"data": choice}, {"size": "small", "data": values}))["data"] | literal
        needs = needs or reader_of(settings).offers[0]
        if (settings, needs) != (self.settings, self.needs):
            check_resolution(settings, any_side=needs == "boxes", further=28)
            check(DataSettings, settings, "data.")
            check_paths(settings)
            check_offers(settings, needs, spec.get("name", ""))
            self.dataset, self.settings, self.needs = open_data(settings, needs), settings, needs
            if ranks.rank() == 0:
                report(self.dataset, batch_size=settings["batch_size"], crop=settings["crop"])
        if spec:
            self._check_fits(spec)

    def _check_fits(self, spec: Config) -> None:
        for key in ("resolution", "crop", "channels", "pyramid"):
            if (self.settings.get(key) or None) != spec.get(key):
                raise UserError(
                    f"The data has {key}={self.settings[key]} and the model {spec.get(key)}. Make them equal."
                )
        found, own = self.dataset.names, spec["classes"]
        unnamed = own in (["a", "b"], [str(index) for index in range(len(found))]) and len(own) == len(found)
        if found != own and not unnamed:
            raise UserError(f"The data has the classes {found}, and the model {own}. Make it with classes={found}.")

    def train_dataloader(self) -> TrainingBatches:
        if not self.settings:
            self.setup()
        model = self._model
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        seed = getattr(model, "seed", 0) if self.seed is None else self.seed
        per_step = getattr(model, "batches_per_step", 1)
        own = getattr(model, "geometry", None), getattr(model, "crop_rule", None)
        batches = TrainingBatches(self.dataset, self.settings, self.needs, seed, device, per_step, *own)
        batches.position = getattr(model, "steps", 0) * per_step
        return batches


def training_data(trainer: pl.Trainer, most: int) -> Dataset:
    """What a Trainer's model learns from: its data module's set, or at most `most` images of a plain DataLoader."""
    if isinstance(module := trainer.datamodule, ImageDataModule):  # type: ignore[attr-defined]
        return module.dataset
    model: Any = trainer.lightning_module
    loader = trainer.train_dataloader
    if model.needs != "images" or not isinstance(loader, DataLoader) or isinstance(loader.dataset, IterableDataset):
        raise UserError("Scores and sample grids cannot read these batches. Train on an ImageDataModule instead.")
    with torch.random.fork_rng(devices=[]):  # random transforms give the same images in every run, and on every rank
        torch.default_generator.manual_seed(0)
        whole = isinstance(loader.sampler, DistributedSampler)
        rows = np.arange(len(loader.dataset)) if whole else np.unique(list(loader.sampler))  # type: ignore[arg-type]
        chosen = rows[fixed_subset(len(rows), most)].tolist()
        raw = DataLoader(loader.dataset, loader.batch_size and 64, sampler=chosen, collate_fn=loader.collate_fn)
        adapter = BatchAdapter(Geometry(*[shape := model.geometry.picture] * 4), model.channels, 0)
        images = torch.cat([to_bytes(adapter(batch).images) for batch in raw])[:most].expand(-1, 3, -1, -1)
    source = ArraySource("the training loader", images.permute(0, 2, 3, 1).numpy(), [""] * len(images))
    return Dataset(Split(cached(source, Form(resolution_of(shape), "crop", model.channels))), source.manifest)
