"""What the models that read images share: one network on a backbone, and one update a step."""

from collections.abc import Iterator
from typing import Annotated

import torch
from torch import Tensor

from ganzoo.core import Component, Config, Positive, to_bytes
from ganzoo.data.crops import CropRule
from ganzoo.data.dataset import Dataset
from ganzoo.data.scale import level_shares
from ganzoo.layers.pyramid import level_of
from ganzoo.layers.tiles import resized, size_of
from ganzoo.models.base import ZooModule
from ganzoo.models.optimizers import Phase


class Supervised(ZooModule):
    averaged = ("network",)

    class Settings(ZooModule.Settings):
        backbone: Annotated[Config, Component("network", "backbone")]
        pyramid_lr_factor: Positive

    def configure_phases(self) -> list[Phase]:
        factor = self.spec.get("pyramid_lr_factor", 1) if self.spec.get("pyramid") else 1
        rates = {name: factor * rate for name, rate in self.spec["lr"].items()}
        return [Phase.from_spec("train", ["network"], self.spec | {"lr": rates})]

    @property
    def crop_rule(self) -> CropRule:
        return CropRule(least_scale=self.spec.get("least_scale", 0))

    @property
    def levels(self) -> list[list[float]]:
        """For each level of its pyramid, the share of each kind of object that it has learnt there."""
        return self.spec.get("levels") or [[1.0] * (len(self.classes) - (self.needs == "maps"))]

    def record_data(self, data: Dataset) -> None:
        super().record_data(data)
        if self.spec.get("pyramid"):
            classes, least = len(self.levels[0]), self.crop_rule.least_scale
            self.spec["levels"] = level_shares(data.train, self.geometry.side, classes, least)

    def pyramid_of(self, images: Tensor) -> Iterator[Tensor]:
        """uint8 images on the CPU, at the scale of training and then at each further level."""
        plain = images.dtype == torch.uint8 and images.ndim == 4
        images = (images if plain else to_bytes(self.adapter.signed(images))).cpu()
        images = resized(images, self.geometry.scaled(size_of(images), self.spec["fit"]))
        return (level_of(images, level) for level in range(len(self.levels)))
