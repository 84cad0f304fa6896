"""Ends a run when its budget is spent or a signal asks, on all ranks at the same step."""

import os
import signal
from typing import Any

import torch

from ganzoo.callbacks.base import RunCallback
from ganzoo.core.draws import stream
from ganzoo.runtime import ranks

ESTIMATE_OVER = 0.1  # of a budget in minutes


def stop_signals() -> list[signal.Signals]:
    if "SUBMITIT_EXECUTOR" in os.environ:
        return [signal.SIGINT, signal.SIGUSR2]  # submitit sits out SIGTERM, and requeues the job on SIGUSR2
    return [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class Budget(RunCallback):
    def setup(self, *_: Any, **__: Any) -> None:
        self.handlers = {number: signal.getsignal(number) for number in {*stop_signals(), signal.SIGTERM}}

    def start(self) -> None:
        self.timed_from: tuple[int, float] | None = None  # steps and share
        self._stop_at_once()
        self._decide()

    def _stop_at_once(self) -> None:
        """For the times when there is no new state to lose: before the first step, and after the last checkpoint."""
        self.patient = False
        for number, handler in self.handlers.items():
            signal.signal(number, handler)  # Lightning's own would end the process without our checkpoint
        if signal.SIGTERM in stop_signals():
            signal.signal(signal.SIGTERM, self._abort)

    def _abort(self, number: int, _frame: object) -> None:
        self.run.stop_signal = number
        raise KeyboardInterrupt

    def _note(self, number: int, _frame: object) -> None:
        self.run.stop_signal = number
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait

    def on_train_batch_start(self, *_: Any) -> None:
        if not self.patient:
            self.patient = True
            for number in stop_signals():
                signal.signal(number, self._note)
        # Our own networks take their noise from Draws. This is for a user's, which may have dropout.
        model = self.run.model
        seed = int(stream(model.seed, model.steps, f"rank {ranks.rank()}").integers(2**63))
        torch.default_generator.manual_seed(seed)
        if model.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def step(self) -> None:
        self.run.steps = self.run.model.steps
        self.run.tick()
        self._decide()

    def _decide(self) -> None:
        run, model = self.run, self.run.model
        steps, minutes = run.config["steps"], run.config["minutes"]
        share = 0.0 if minutes is None else run.record.train_seconds / (60 * minutes)
        spent = share >= 1 or (steps is not None and run.steps >= steps)
        spent, signalled = ranks.anywhere([spent, run.stop_signal is not None], model.device)
        if model.schedule_steps is None:
            self._estimate(model.trainer.strategy.broadcast(share))
        if spent or signalled:
            run.status = "finished" if spent else "interrupted"
            model.trainer.should_stop = True

    def _estimate(self, share: float) -> None:
        """The schedule's length, from the speed of steps at full size: a growing model's first ones are quicker."""
        run, model = self.run, self.run.model
        model.clock = share
        if self.timed_from is None and share >= model.spec.get("growing", 0):
            self.timed_from = run.steps, share
        elif self.timed_from is not None and (share >= 1 or share - self.timed_from[1] >= ESTIMATE_OVER):
            speed = (run.steps - self.timed_from[0]) / (share - self.timed_from[1])
            model.schedule_steps = run.config["schedule_steps"] = max(1, round(run.steps + speed * (1 - share)))

    def end(self) -> None:
        self._stop_at_once()
