"""Sends a step's losses, scores and speed to the Trainer's loggers, as one row."""

from typing import Any

import pytorch_lightning as pl
import torch

from ganzoo.callbacks.scores import Scores
from ganzoo.callbacks.status import status, zoo_model
from ganzoo.core import Count, check


class LogLosses(pl.Callback):
    """It logs every `every_n_steps`, at each step that is scored, and at the last one. It comes after any scores.

    It takes over from the model's own `log`, which makes the host wait for a GPU on every step, and which repeats the
    last value of a lazy term on the steps that have none.
    """

    def __init__(self, every_n_steps: Count = 50) -> None:
        check(LogLosses, locals())
        self.every_n_steps = every_n_steps

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        zoo_model(pl_module).logs_itself = False

    def _scores(self, trainer: pl.Trainer, step: int) -> dict[str, float]:
        fresh = (own for own in trainer.callbacks if isinstance(own, Scores) and own.scored_step == step)  # type: ignore[attr-defined]
        return {key: value for own in fresh for key, value in own.latest.logged().items()}

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._scores(trainer, zoo_model(pl_module).steps):  # a resumed run had no step left to make
            self.on_train_batch_end(trainer, pl_module)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        model = zoo_model(pl_module)
        if model.pending or not trainer.loggers or not trainer.is_global_zero:
            return
        scores = self._scores(trainer, model.steps)
        if scores or model.steps % self.every_n_steps == 0 or status(trainer) == "finished":
            clock, latest = model.clock, model.latest
            row = {"images": clock.images, "train_seconds": clock.seconds, "images_per_second": clock.images_per_second}
            row |= zip(latest, torch.stack(list(latest.values())).tolist(), strict=True) if latest else {}
            for logger in trainer.loggers:
                logger.log_metrics(row | scores, model.steps)
