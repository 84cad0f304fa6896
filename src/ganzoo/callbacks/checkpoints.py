"""Keeps last.ckpt fresh, and takes snapshots."""

import time

from ganzoo.callbacks.base import RunCallback
from ganzoo.runtime import ranks


class Checkpoints(RunCallback):
    """Saves at the start, on a timer, with each best.ckpt and at the end, but never while updates are not finite."""

    def start(self) -> None:
        self._save()

    def step(self) -> None:
        run, settings = self.run, self.run.config["checkpoint"]
        if run.due(settings["keep_every"]):
            with run.off_the_clock():
                run.save(f"step_{run.steps:07d}", resumable=False)
        due = run.due(settings["every_steps"]) or run.record.best_step == run.steps
        if settings["every_minutes"] is not None:
            late = time.monotonic() - self.saved_at >= 60 * settings["every_minutes"]
            due |= ranks.anywhere([late], run.model.device)[0] and run.due(1)
        if due or run.status == "finished" or (run.status == "interrupted" and run.due(1)):
            self._save()

    def _save(self) -> None:
        run = self.run
        with run.off_the_clock():
            run.save("last", resumable=True)  # first, so that a folder which counts as a run can be resumed
            if run.folder is not None:
                run.folder.write_config(run.config)
            run.write_summary()
        self.saved_at, run.saved_step = time.monotonic(), run.steps
