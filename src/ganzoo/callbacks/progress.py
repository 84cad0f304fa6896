"""Shows how far a run is, the time left and the latest score."""

import time
from collections import deque
from datetime import timedelta
from typing import Any

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from ganzoo.callbacks.base import RunCallback
from ganzoo.core.console import console, say
from ganzoo.metrics.result import MAIN_SCORES

SECONDS_BETWEEN_LINES = 30
TIMED_STEPS = 500


class ProgressBar(RunCallback):
    """A bar on a terminal, and a line now and then in a log."""

    bar: Progress | None = None

    def start(self) -> None:
        self.shown = time.monotonic()
        self.marks: deque[tuple[int, float]] = deque(maxlen=TIMED_STEPS)  # steps, and seconds of training
        if console.is_terminal:
            columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
            self.bar = Progress(*columns, console=console, transient=True, refresh_per_second=2)
            self.task = self.bar.add_task("", total=1.0)
            self.bar.start()

    def _done(self) -> float:
        run, steps, minutes = self.run, self.run.config["steps"], self.run.config["minutes"]
        return min(
            1.0, max(run.steps / steps if steps else 0, run.record.train_seconds / 60 / minutes if minutes else 0)
        )

    def _seconds_left(self) -> float | None:
        """Of training. The first step also sets kernels up, and scoring is occasional, so neither sets the pace."""
        run, steps, minutes = self.run, self.run.config["steps"], self.run.config["minutes"]
        estimates = [] if minutes is None else [60 * minutes - run.record.train_seconds]
        if steps is not None and len(self.marks) > 1:
            (first, since), (last, until) = self.marks[0], self.marks[-1]
            estimates.append((steps - last) * (until - since) / (last - first))
        return max(min(estimates), 0) if estimates else None

    def step(self) -> None:
        run, now = self.run, time.monotonic()
        self.marks.append((run.steps, run.record.train_seconds))
        if now - self.shown < (SECONDS_BETWEEN_LINES if self.bar is None else 0.5):
            return
        self.shown, done, left = now, self._done(), self._seconds_left()
        parts = [f"step {run.steps:,}", f"{run.images_per_second:,.0f} img/s"]
        parts[1:1] = [] if left is None else [f"{timedelta(seconds=round(left))} left"]
        if main := run.latest.main:
            network = f"{run.latest.protocol['metrics']} " if main == "kid" else ""
            parts.append(f"{network}{MAIN_SCORES[main]} {run.latest.scores[main]:.4g}")
        if self.bar is None:
            say(f"{done:4.0%}  {'  '.join(parts)}")
        else:
            self.bar.update(self.task, completed=done, description="  ".join(parts))

    def end(self) -> None:
        if self.bar is not None:
            self.bar.stop()

    def on_exception(self, *_: Any) -> None:
        self.end()
