"""Pictures from fixed inputs, in samples/ in the Trainer's `default_root_dir`, and on W&B or TensorBoard."""

from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
from PIL import Image
from pytorch_lightning.loggers import TensorBoardLogger

from ganzoo.callbacks.scores import Scores
from ganzoo.callbacks.status import due, find, status, zoo_model
from ganzoo.core import Count, check
from ganzoo.core.console import warn
from ganzoo.data.module import training_data
from ganzoo.files.pictures import write_sheet
from ganzoo.metrics.display import ADVICE
from ganzoo.tasks import task_of

MOST_SHOWN = 64  # of the real images


def write_pictures(trainer: pl.Trainer, pictures: dict[str, Image.Image], suffix: str = "") -> None:
    for name, picture in pictures.items():
        write_sheet(picture, Path(trainer.default_root_dir, "samples", f"{name}{suffix}.png"))


class SampleGrids(pl.Callback):
    """Draws NAME_STEP.png every `every_n_steps` and at the last step. In a run without scores, it warns of collapse."""

    def __init__(self, every_n_steps: Count = 500) -> None:
        check(SampleGrids, locals())
        self.every_n_steps, self._warned = every_n_steps, False

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.task, self.data = task_of(zoo_model(pl_module)), training_data(trainer, MOST_SHOWN)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        model = zoo_model(pl_module)
        if due(model, self.every_n_steps) or status(trainer) == "finished":
            with model.clock.paused(model.device):
                model.prepare_for_inference()
                if trainer.is_global_zero:
                    self._draw(trainer, model.steps)

    def _draw(self, trainer: pl.Trainer, step: int) -> None:
        write_pictures(trainer, pictures := self.task.previews(self.data), f"_{step:07d}")
        for logger in trainer.loggers:
            for name, picture in pictures.items():
                if isinstance(logger, TensorBoardLogger):
                    logger.experiment.add_image(name, np.asarray(picture.convert("RGB")), step, dataformats="HWC")
                elif hasattr(logger, "log_image"):
                    logger.log_image(name, [picture], step)
        scored = (scores := find(trainer, Scores)) is not None and scores.evaluator is not None
        if not scored and not self._warned and self.task.looks_collapsed(self.data):
            self._warned = True
            warn(f"at step {step:,} {ADVICE['collapsed']}")
