"""Writes each logged step's row, to metrics.csv and to the tracker."""

import torch

from ganzoo.callbacks.base import RunCallback
from ganzoo.runtime.hardware import memory_in_use
from ganzoo.training.metrics_csv import MetricsTable


class Journal(RunCallback):
    def start(self) -> None:
        if self.run.folder is not None:
            self.table = MetricsTable(self.run.folder.path / "metrics.csv", self.run.steps)
            if self.run.values:
                self.step()

    def step(self) -> None:
        run = self.run
        values, run.values = run.values, {}
        if run.folder is not None and (values or run.steps % run.config["log_every"] == 0 or run.status == "finished"):
            run.record.peak_bytes = max(run.record.peak_bytes, memory_in_use(run.model.device))
            latest = run.model.latest
            losses = dict(zip(latest, torch.stack(list(latest.values())).tolist(), strict=True)) if latest else {}
            speed = {"train_seconds": run.record.train_seconds, "images_per_second": run.images_per_second}
            row = {"images": run.images_seen, **speed, **losses, **values}
            self.table.add(run.steps, row)
            run.tracker.values(run.steps, row)
