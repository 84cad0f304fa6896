"""One run of the train command, as a callback that keeps its config.yaml and its summary.json up to date."""

import secrets
from typing import Any

import pytorch_lightning as pl

from ganzoo.callbacks import FinalEvaluation, LastCheckpoint
from ganzoo.callbacks.scores import Scores
from ganzoo.callbacks.status import find, status
from ganzoo.core import Config
from ganzoo.data.dataset import Dataset
from ganzoo.metrics.result import Result
from ganzoo.models.base import ZooModule
from ganzoo.runtime.hardware import memory_in_use
from ganzoo.training.folder import RunFolder


class Run(pl.Callback):
    """It also adds the config and `record` to each checkpoint, from which a resume reads them."""

    trainer: pl.Trainer

    def __init__(self, config: Config, model: ZooModule, data: Dataset, record: Config | None) -> None:
        self.config, self.model, self.data = config, model, data
        # peak_bytes is on a GPU, or else of the whole process. A run from format 1 also has a format_1_digest.
        self.record = record or {"id": secrets.token_hex(6), "peak_bytes": 0}
        self.folder: RunFolder | None = None  # only rank 0 has one
        self.status = "running"  # then finished, interrupted, diverged or failed
        self.stop_signal: int | None = None
        self.steps = model.steps  # of the newest state, whereas the model ends as its best checkpoint
        self.saved_step = model.steps  # of last.ckpt

    @property
    def scores(self) -> Scores:
        return find(self.trainer, Scores) or Scores()

    @property
    def final(self) -> Result:
        return (find(self.trainer, FinalEvaluation) or FinalEvaluation()).result

    def on_save_checkpoint(self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: Config) -> None:
        self.config["schedule_steps"] = self.model.schedule_steps  # it may have been estimated since
        checkpoint["run"] = {"config": self.config, "record": self.record, "data_digest": self.data.digest}

    def on_train_start(self, *_: Any) -> None:
        self._write()

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        self.steps, last = self.model.steps, find(trainer, LastCheckpoint)
        if self.steps % self.config["log_every"] == 0 or trainer.should_stop:
            self.record["peak_bytes"] = max(self.record["peak_bytes"], memory_in_use(self.model.device))
        if last is not None and last.saved_step == self.steps != self.saved_step:
            self.saved_step = self.steps
            with self.model.clock.paused(self.model.device):
                self._write()

    def teardown(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        """Only now have the final score and pictures been made."""
        self.status = status(trainer)

    def _write(self) -> None:
        """After last.ckpt, so that a folder which counts as a run can always be resumed."""
        if self.folder is not None:
            self.folder.write_config(self.config)
            self.folder.write_summary(self.summary())

    def summary(self) -> Config:
        config, trainer, clock = self.config, self.trainer, self.model.clock
        facts = {
            "status": self.status,
            "model": config["model"]["name"],
            "data": config["data"]["name"],
            "dataset": self.data.train.images.title,
            "training_digest": self.data.training_digest,
            "size": config["size"],
            "seed": config["seed"],
            "steps": self.steps,
            "world_size": trainer.world_size,
            "accumulate": self.model.micro_batches,
            "device": trainer.strategy.root_device.type,
            "precision": trainer.precision,
            "train_seconds": clock.seconds,
            "curve_seconds": self.scores.seconds,
            "final_score_seconds": (find(trainer, FinalEvaluation) or FinalEvaluation()).seconds,
            "images_per_second": clock.images_per_second,
            "parameters": self.model.trained_parameters(),
            "peak_memory_mb": round(self.record["peak_bytes"] / 1e6),
            "best_step": self.scores.best_step,
        }
        return facts | (self.final if self.final.scores else self.scores.latest).as_dict()
