"""Fits a model's schedule, which is in steps, to a budget in minutes."""

from typing import Any

import pytorch_lightning as pl

from ganzoo.callbacks.status import zoo_model
from ganzoo.core import Positive, check
from ganzoo.models.base import ZooModule

ESTIMATE_OVER = 0.1  # of the budget


class ScheduleFromTime(pl.Callback):
    """It estimates the length once, from the speed of steps at full size. A growing model's first ones are quicker.

    Where an upsampler finishes alone, its steps have another speed. The schedule then follows the clock to the end.
    """

    def __init__(self, minutes: Positive | None) -> None:
        check(ScheduleFromTime, locals())
        self.minutes = minutes
        self._steps: int | None = None
        self._timed_from: tuple[int, float] | None = None  # steps, and the share of the budget

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._steps = state_dict["steps"]

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        model, self._timed_from = zoo_model(pl_module), None
        model.schedule_steps = model.schedule_steps or self._steps
        self._follow_clock(trainer, model)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        if (model := zoo_model(pl_module)).may_wait or trainer.world_size == 1:
            self._follow_clock(trainer, model)

    def _follow_clock(self, trainer: pl.Trainer, model: ZooModule) -> None:
        if self.minutes is None or model.schedule_steps is not None or model.pending:
            return
        share = model.time_share = trainer.strategy.broadcast(model.clock.seconds / (60 * self.minutes))
        if model.share_alone:
            if share >= 1:
                model.schedule_steps = self._steps = max(1, model.steps)
        elif self._timed_from is None and share >= model.full_size_from:
            self._timed_from = model.steps, share
        elif self._timed_from is not None and (share >= 1 or share - self._timed_from[1] >= ESTIMATE_OVER):
            speed = (model.steps - self._timed_from[0]) / (share - self._timed_from[1])
            model.schedule_steps = self._steps = max(1, round(model.steps + speed * (1 - share)))
