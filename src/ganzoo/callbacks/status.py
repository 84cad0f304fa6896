"""What a callback can ask about the run that it is part of."""

from typing import Any, Literal

import pytorch_lightning as pl

from ganzoo.core import UserError
from ganzoo.models.base import ZooModule
from ganzoo.runtime import ranks

Status = Literal["running", "finished", "interrupted", "diverged"]


class Stopper(pl.Callback):
    """A callback that may end training, and then says why."""

    reason: Status | None = None

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        self.reason = None

    def stop(self, trainer: pl.Trainer, reason: Status) -> None:
        self.reason, trainer.should_stop = reason, True


def find[Kind](trainer: pl.Trainer, kind: type[Kind]) -> Kind | None:
    """The Trainer's first callback of that class."""
    return next((own for own in trainer.callbacks if isinstance(own, kind)), None)  # type: ignore[attr-defined]


def status(trainer: pl.Trainer) -> Status:
    """It is finished from the end of the last step on, so a callback that stops training must come before the rest."""
    reasons = {own.reason for own in trainer.callbacks if isinstance(own, Stopper)}  # type: ignore[attr-defined]
    last_epoch = 0 <= (trainer.max_epochs or -1) <= trainer.current_epoch + 1
    if 0 <= trainer.max_steps <= trainer.global_step or (last_epoch and trainer.is_last_batch):
        reasons.add("finished")
    by_precedence: tuple[Status, ...] = ("diverged", "finished", "interrupted")
    return next((own for own in by_precedence if own in reasons), "finished" if trainer.should_stop else "running")


def due(model: ZooModule, every: int | None) -> bool:
    """Whether a step has just ended that is a multiple of `every`, and whose updates were finite."""
    return every is not None and not model.pending and model.steps % every == 0 and not model.skipped


def on_any_rank(model: ZooModule, flag: bool) -> bool:
    """Asking the other ranks makes the host wait for a GPU. So there the answer is no, but for every few steps."""
    return flag if ranks.world_size() == 1 else model.may_wait and ranks.anywhere([flag], model.device)[0]


def zoo_model(module: Any) -> ZooModule:
    if not isinstance(module, ZooModule):
        raise UserError(f"ganzoo's callbacks need one of its models, and {type(module).__name__} is not a ZooModule.")
    return module
