"""The three things that end a run: its budget, a signal, and divergence. All ranks stop at the same step."""

import os
import signal
from typing import Any

import pytorch_lightning as pl

from ganzoo.callbacks.status import Stopper, on_any_rank, status, zoo_model
from ganzoo.core import Count, Positive, check


class Budget(Stopper):
    """Ends training once the model has made `steps` in all, or has trained for `minutes` without scoring and saving."""

    def __init__(self, steps: Count | None = None, minutes: Positive | None = None) -> None:
        check(Budget, locals())
        self.steps, self.minutes = steps, minutes

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        if (model := zoo_model(pl_module)).pending:
            return
        spent = self.steps is not None and model.steps >= self.steps
        if spent or (self.minutes and on_any_rank(model, model.clock.seconds >= 60 * self.minutes)):
            self.stop(trainer, "finished")

    on_train_start = on_train_batch_end  # a resumed run may have no step left to make


class StopOnDivergence(Stopper):
    """The model skips an update that is not finite. After `patience` steps of that in a row, it will not recover."""

    def __init__(self, patience: Count = 10) -> None:
        check(StopOnDivergence, locals())
        self.patience = patience

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        model, now = zoo_model(pl_module), status(trainer)
        looks = model.may_wait if model.device.type == "cuda" else model.steps % self.patience == 0
        if not looks and now == "running":
            return
        allowed = min(self.patience, model.steps // 2) if now == "finished" else self.patience
        if int(model.skipped) >= max(allowed, 1):
            self.stop(trainer, "diverged")


def stop_signals() -> list[signal.Signals]:
    if "SUBMITIT_EXECUTOR" in os.environ:
        return [signal.SIGINT, signal.SIGUSR2]  # submitit sits out SIGTERM, and requeues the job on SIGUSR2
    return [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class StopOnSignal(Stopper):
    """Lets the step end after Ctrl-C, SIGTERM or SIGUSR1, so that it can be saved. A second Ctrl-C does not wait."""

    received: int | None = None

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        self.received = None
        # Under DDP, Lightning asks rank 0 about SIGTERM at every step, and waits for the answer. This takes its place.
        vars(trainer.fit_loop.epoch_loop)["_broadcast_sigterm_tensor"] = tuple
        self._handlers = {number: signal.getsignal(number) for number in {*stop_signals(), signal.SIGTERM}}

    def _stop_at_once(self, *_: Any, **__: Any) -> None:
        """For the times when there is no new state to lose: before the first step, and after the last one."""
        self._waits = False
        for number, handler in self._handlers.items():
            signal.signal(number, handler)  # Lightning's own would end the process without a checkpoint
        if signal.SIGTERM in stop_signals():
            signal.signal(signal.SIGTERM, self._abort)

    on_train_start = on_train_end = _stop_at_once

    def _abort(self, number: int, _frame: object) -> None:
        self.received = number
        raise KeyboardInterrupt

    def _note(self, number: int, _frame: object) -> None:
        self.received = number
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def on_train_batch_start(self, *_: Any) -> None:
        if not self._waits:
            self._waits = True
            for number in stop_signals():
                signal.signal(number, self._note)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        if not (model := zoo_model(pl_module)).pending and on_any_rank(model, self.received is not None):
            self.stop(trainer, "interrupted")
