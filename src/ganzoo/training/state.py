"""What the callbacks of one run share."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import torch

from ganzoo.config import Config
from ganzoo.core.console import warn
from ganzoo.data.dataset import Dataset
from ganzoo.metrics.display import ADVICE
from ganzoo.metrics.result import Result
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule
from ganzoo.training.folder import RunFolder
from ganzoo.training.loggers import Tracker


@dataclass
class Record:
    """The part of a run's state that its checkpoints carry on to a resume."""

    id: str = field(default_factory=lambda: secrets.token_hex(6))
    train_seconds: float = 0.0
    curve_seconds: float = 0.0  # spent on scores during training
    peak_bytes: int = 0  # on a GPU, or else of the whole process
    scored_step: int | None = None
    best_step: int | None = None
    best_standing: list[float] | None = None
    format_1_digest: str | None = None  # of its data, if it began with checkpoints of format 1


@dataclass
class Run:
    config: Config
    model: ZooModule
    data: Dataset
    record: Record
    folder: RunFolder | None  # None on every rank but 0
    tracker: Tracker = field(default_factory=Tracker)

    status: str = "running"  # then finished, interrupted or diverged
    stop_signal: int | None = None
    values: dict[str, float] = field(default_factory=dict)  # for this step's row
    latest: Result = field(default_factory=Result)
    final: Result = field(default_factory=Result)
    steps: int = 0  # of the newest state; the model's own count is the best checkpoint's once that has been loaded
    saved_step: int = 0  # of last.ckpt
    complete: bool = False  # whether the final score and pictures have been made too
    _warned: set[str] = field(default_factory=set)
    _ticked: float = field(default_factory=time.monotonic)

    def tick(self, training: bool = True) -> None:
        """Count the time since the last tick as training, or leave it out."""
        now = time.monotonic()
        self.record.train_seconds += (now - self._ticked) * training
        self._ticked = now

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        if self.model.device.type != "cpu":
            torch.accelerator.synchronize()
        self.tick()
        try:
            yield
        finally:
            self.tick(training=False)

    def due(self, every: int | None) -> bool:
        """Whether the step that was just made is sound, and is a multiple of `every`."""
        return every is not None and self.steps % every == 0 and not self.model.skipped

    def warn_once(self, flag: str) -> None:
        if self.folder is not None and flag not in self._warned:
            self._warned.add(flag)
            warn(f"at step {self.steps:,} {ADVICE[flag]}")

    @property
    def images_seen(self) -> int:
        return self.steps * self.config["data"]["batch_size"] * self.model.batches_per_step

    @property
    def images_per_second(self) -> float:
        return self.images_seen / self.record.train_seconds if self.record.train_seconds else 0.0

    def save(self, name: str, resumable: bool) -> None:
        """Called on all ranks, so that their averaged networks stay equal."""
        self.model.settle()
        if self.folder is not None:
            state = {"config": self.config, "record": asdict(self.record), "data_digest": self.data.digest}
            optimizers = {"optimizers": self.model.named_optimizer_state()} if resumable else {}
            checkpoint.save(self.model, self.folder.checkpoints / f"{name}.ckpt", run=state, **optimizers)

    def write_summary(self) -> None:
        if self.folder is None:
            return
        config = self.config
        summary: dict[str, Any] = {
            "status": "running" if self.status == "finished" and not self.complete else self.status,
            "model": config["model"]["name"],
            "data": config["data"]["name"],
            "dataset": self.data.train.images.title,
            "training_digest": self.data.training_digest,
            "size": config["size"],
            "seed": config["seed"],
            "steps": self.steps,
            "world_size": self.model.trainer.world_size,
            "device": self.model.trainer.strategy.root_device.type,
            "precision": self.model.trainer.precision,
            "train_seconds": self.record.train_seconds,
            "curve_seconds": self.record.curve_seconds,
            "images_per_second": self.images_per_second,
            "parameters": self.model.trained_parameters(),
            "peak_memory_mb": round(self.record.peak_bytes / 1e6),
            "best_step": self.record.best_step,
        }
        self.folder.write_summary(summary | (self.final if self.final.scores else self.latest).as_dict())
