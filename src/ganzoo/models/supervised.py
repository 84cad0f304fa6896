"""What the models that read images share: one network on a backbone, and one update a step."""

from typing import Annotated

from ganzoo.core import Component, Config
from ganzoo.models.base import ZooModule
from ganzoo.models.optimizers import Phase


class Supervised(ZooModule):
    averaged = ("network",)

    class Settings(ZooModule.Settings):
        backbone: Annotated[Config, Component("network", "backbone")]

    def configure_phases(self) -> list[Phase]:
        return [Phase.from_spec("train", ["network"], self.spec)]
