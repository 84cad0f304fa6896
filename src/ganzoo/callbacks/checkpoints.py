"""Writes checkpoints to checkpoints/ in the Trainer's `default_root_dir`. A kill never leaves half of one."""

import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.plugins import TorchCheckpointIO

from ganzoo.callbacks.scores import Scores
from ganzoo.callbacks.status import due, find, on_any_rank, status, zoo_model
from ganzoo.core import Count, Positive, UserError, check
from ganzoo.models import checkpoint


class _AtomicIO(TorchCheckpointIO):
    def __init__(self, left_out: tuple[str, ...]) -> None:
        self.left_out = left_out

    def save_checkpoint(self, saved: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        checkpoint.write({key: value for key, value in saved.items() if key not in self.left_out}, Path(path))


def path_of(trainer: pl.Trainer, name: str) -> Path:
    return Path(trainer.default_root_dir, "checkpoints", f"{name}.ckpt")


def save(trainer: pl.Trainer, name: str, resumable: bool) -> None:
    """All ranks call it, so that their averaged networks stay equal."""
    strategy, model = trainer.strategy, zoo_model(trainer.lightning_module)
    theirs = strategy.checkpoint_io
    strategy.checkpoint_io = _AtomicIO(() if resumable else ("optimizers", "optimizer_states"))
    try:
        with model.clock.paused(model.device):
            trainer.save_checkpoint(path_of(trainer, name), weights_only=False)
    finally:
        strategy.checkpoint_io = theirs


def _check_not_taken(trainer: pl.Trainer, name: str) -> None:
    if trainer.strategy.broadcast(trainer.ckpt_path is None and path_of(trainer, name).exists()):
        path = path_of(trainer, name)
        raise UserError(f"{path} is an earlier run's. Resume that with ckpt_path=, or give another default_root_dir.")


class LastCheckpoint(pl.Callback):
    """Saves last.ckpt at the start, periodically, with each best.ckpt and at the end, while its updates are finite.

    It also keeps a snapshot, without the optimisers, every `keep_every` steps.
    """

    def __init__(
        self, every_minutes: Positive | None = 10, every_n_steps: Count | None = None, keep_every: Count | None = None
    ) -> None:
        check(LastCheckpoint, locals())
        self.every_minutes, self.every_n_steps, self.keep_every = every_minutes, every_n_steps, keep_every
        self.saved_step: int | None = None

    def _save(self, trainer: pl.Trainer) -> None:
        save(trainer, "last", resumable=True)
        self._saved_at, self.saved_step = time.monotonic(), zoo_model(trainer.lightning_module).steps

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.saved_step is None:
            _check_not_taken(trainer, "last")
        self._save(trainer)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        model, now, best = zoo_model(pl_module), status(trainer), find(trainer, BestCheckpoint)
        if model.pending:
            return
        if due(model, self.keep_every):
            save(trainer, f"step_{model.steps:07d}", resumable=False)
        wanted = due(model, self.every_n_steps) or (best is not None and best.saved_step == model.steps)
        if self.every_minutes is not None:
            late = time.monotonic() - self._saved_at >= 60 * self.every_minutes
            wanted |= on_any_rank(model, late) and due(model, 1)
        if wanted or now == "finished" or (now == "interrupted" and due(model, 1)):
            self._save(trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        """Another callback may have ended training at the end of an epoch."""
        if self.saved_step != (model := zoo_model(pl_module)).steps and not model.skipped:
            self._save(trainer)


class BestCheckpoint(pl.Callback):
    """Saves best.ckpt whenever the Trainer's `FIDKID` or `LabelScores`, which must come first, has its best score."""

    saved_step: int | None = None

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if find(trainer, Scores) is None:
            raise UserError("BestCheckpoint needs scores to go by. Put a FIDKID or a LabelScores before it.")
        if self.saved_step is None:
            _check_not_taken(trainer, "best")
        self.on_train_batch_end(trainer, pl_module)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        scores, steps = find(trainer, Scores), zoo_model(pl_module).steps
        if scores is not None and scores.best_step == steps != self.saved_step:
            save(trainer, "best", resumable=False)
            self.saved_step = steps
