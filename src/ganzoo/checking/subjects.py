"""The models that are checked. They have made-up data and random weights, so nothing is downloaded."""

from ganzoo.config.compose import composed
from ganzoo.core import Config
from ganzoo.data.module import ImageDataModule
from ganzoo.data.opening import open_data
from ganzoo.models.base import ZooModule
from ganzoo.networks.perceptual import Frozen
from ganzoo.training.config import resolve_training
from ganzoo.training.starting import checked_class


def config_of(*overrides: str) -> Config:
    return resolve_training(composed("train", ["data.options.count=64", "metrics=none", *overrides]))


def made(config: Config, least_classes: int = 0) -> tuple[ZooModule, ImageDataModule]:
    """A model that is past any growth, and its data."""
    owner = checked_class(config, None)
    data = open_data(config["data"], owner.needs)
    data.names.extend(map(str, range(len(data.names), least_classes)))
    model = owner(owner.spec_for(config, data, None), pretrained=False)
    for frozen in (module for module in model.modules() if isinstance(module, Frozen)):
        frozen.pretrained = False
    model.record_data(data)
    model.time_share, model.logs_itself = 1.0, False
    model.set_progress(1.0)
    return model, ImageDataModule.of(data, config["data"], owner.needs, seed=0)
