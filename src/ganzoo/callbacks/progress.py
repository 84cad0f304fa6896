"""Shows how far a run is, the time left and the latest score."""

import time
from collections import deque
from datetime import timedelta
from typing import Any

import pytorch_lightning as pl
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from ganzoo.callbacks.scores import Scores
from ganzoo.callbacks.status import find, zoo_model
from ganzoo.core import Count, Positive
from ganzoo.core.console import console, say
from ganzoo.metrics.result import MAIN_SCORES

SECONDS_BETWEEN_LINES = 30
TIMED_STEPS = 500


class ProgressBar(pl.callbacks.ProgressBar):
    """A bar on a terminal, and a line now and then in a log. The budget is by default the Trainer's `max_steps`."""

    def __init__(self, steps: Count | None = None, minutes: Positive | None = None) -> None:
        super().__init__()
        self.steps, self.minutes, self.enabled = steps, minutes, True
        self._bar: Progress | None = None

    def disable(self) -> None:
        self.enabled = False

    def enable(self) -> None:
        self.enabled = True

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        left = trainer.max_steps - trainer.global_step
        self._last_step = self.steps or (zoo_model(pl_module).steps + left if left > 0 else None)
        self._shown = time.monotonic()
        self._marks: deque[tuple[int, float]] = deque(maxlen=TIMED_STEPS)  # steps, and seconds of training
        if console.is_terminal and self.enabled:
            columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=2)
            self._task = self._bar.add_task("", total=1.0)
            self._bar.start()

    def _seconds_left(self) -> float | None:
        """Of training. The first step also sets kernels up, and scoring is occasional, so neither sets the pace."""
        (first, since), (last, until) = self._marks[0], self._marks[-1]
        estimates = [] if self.minutes is None else [60 * self.minutes - until]
        if self._last_step is not None and last > first:
            estimates.append((self._last_step - last) * (until - since) / (last - first))
        return max(min(estimates), 0) if estimates else None

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        model, now = zoo_model(pl_module), time.monotonic()
        if model.pending or not self.enabled:
            return
        self._marks.append((model.steps, model.clock.seconds))
        if now - self._shown < (SECONDS_BETWEEN_LINES if self._bar is None else 0.5):
            return
        by_steps = model.steps / self._last_step if self._last_step else 0
        done = min(1.0, max(by_steps, model.clock.seconds / 60 / self.minutes if self.minutes else 0))
        self._shown, left = now, self._seconds_left()
        parts = [f"step {model.steps:,}", f"{model.clock.images_per_second:,.0f} img/s"]
        parts[1:1] = [] if left is None else [f"{timedelta(seconds=round(left))} left"]
        if (scores := find(trainer, Scores)) and (main := scores.latest.main):
            network = f"{scores.latest.protocol['metrics']} " if main == "kid" else ""
            parts.append(f"{network}{MAIN_SCORES[main]} {scores.latest.scores[main]:.4g}")
        if self._bar is None:
            say(f"{done:4.0%}  {'  '.join(parts)}")
        else:
            self._bar.update(self._task, completed=done, description="  ".join(parts))

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self._bar is not None:
            self._bar.stop()

    on_exception = on_train_end
