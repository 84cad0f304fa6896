"""W&B and TensorBoard, through Lightning's loggers. They get what metrics.csv and samples/ get."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ganzoo.config import Config
from ganzoo.core.errors import UserError


class Tracker:
    """The base sends nothing anywhere, which is `logger=csv`."""

    def values(self, step: int, values: dict[str, float]) -> None:
        """Called at most once a step."""

    def pictures(self, step: int, pictures: dict[str, Image.Image]) -> None:
        """Called before the step's values."""

    def close(self, summary: dict[str, Any], failed: bool) -> None:
        """Called once, however the run ends."""


class _TensorBoard(Tracker):
    def __init__(self, folder: Path, first_step: int) -> None:
        from pytorch_lightning.loggers import TensorBoardLogger

        try:
            self.logger = TensorBoardLogger(
                folder, name="tensorboard", version="", default_hp_metric=False, purge_step=first_step + 1
            )
        except ModuleNotFoundError:
            raise UserError("logger=tensorboard needs its package: pip install tensorboard.") from None

    def values(self, step: int, values: dict[str, float]) -> None:
        self.logger.log_metrics(values, step)

    def pictures(self, step: int, pictures: dict[str, Image.Image]) -> None:
        for name, picture in pictures.items():
            self.logger.experiment.add_image(name, np.asarray(picture.convert("RGB")), step, dataformats="HWC")

    def close(self, summary: dict[str, Any], failed: bool) -> None:
        self.logger.experiment.close()


class _WeightsAndBiases(Tracker):
    def __init__(self, folder: Path, config: Config, run_id: str) -> None:
        import wandb
        from pytorch_lightning.loggers import WandbLogger

        options = config["logger"]
        self.logger = WandbLogger(
            name=folder.resolve().name,
            save_dir=folder,
            id=run_id,
            config=config,
            **{key: options[key] for key in ("project", "entity", "group", "offline")},
        )
        try:
            self.run = self.logger.experiment
        except wandb.Error as error:
            raise UserError(f"W&B did not start: {error} Run `wandb login`, or add logger.offline=true.") from None

    def values(self, step: int, values: dict[str, float]) -> None:
        self.logger.log_metrics(values, step)

    def pictures(self, step: int, pictures: dict[str, Image.Image]) -> None:
        for name, picture in pictures.items():
            self.logger.log_image(name, [picture], step)

    def close(self, summary: dict[str, Any], failed: bool) -> None:
        self.run.summary.update(summary)
        self.run.finish(exit_code=int(failed))


def open_tracker(config: Config, folder: Path, run_id: str, first_step: int) -> Tracker:
    if config["logger"]["name"] == "wandb":
        return _WeightsAndBiases(folder, config, run_id)
    return _TensorBoard(folder, first_step) if config["logger"]["name"] == "tensorboard" else Tracker()
