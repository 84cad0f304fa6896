"""Lightning's hooks, cut down to the three that our callbacks use."""

from typing import Any

import pytorch_lightning as pl

from ganzoo.training.state import Run


class RunCallback(pl.Callback):
    def __init__(self, run: Run) -> None:
        self.run = run

    def start(self) -> None:
        """Before the first step."""

    def step(self) -> None:
        """After each step."""

    def end(self) -> None:
        """After the last step, even if there was none to make."""

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.start()
        self.run.tick(training=False)

    def on_train_batch_end(self, *_: Any) -> None:
        self.step()

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.end()
