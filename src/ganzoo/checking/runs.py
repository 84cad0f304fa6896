"""Short runs: one that is resumed, one on two ranks, and one that is timed."""

import subprocess
import sys
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import pytorch_lightning as pl
import torch

from ganzoo.checking.subjects import config_of, made
from ganzoo.models import checkpoint
from ganzoo.runtime import hardware
from ganzoo.training import fit
from ganzoo.training.trainer import make_trainer

BRIEF = "size=tiny", "trainer.precision=32-true", "callbacks.sample_grids=null", "callbacks.final=null"
WARM_UP = 3  # steps
GRAPH_STEPS = 50  # by which even a term that runs on one step in 16 has been captured and replayed
MOST_SECONDS_ON_RANKS = 300


def _weights(folder: Path) -> torch.Tensor:
    saved = checkpoint.read(folder / "checkpoints" / "last.ckpt")
    return torch.cat([own.flatten() for own in checkpoint.restore(saved, []).networks.parameters()]).detach()


def resume_error(name: str, device: torch.device, scratch: Path) -> float:
    """How far a resumed run ends from an unbroken one, as a share of what their last step changes."""

    def train(folder: Path, steps: int) -> torch.Tensor:
        config = config_of(f"model={name}", *BRIEF, f"trainer.accelerator={device.type}", f"steps={steps}")
        config["trainer"]["benchmark"] = False  # cuDNN might choose other kernels for each run
        last = checkpoint.read(path) if (path := folder / "checkpoints" / "last.ckpt").exists() else None
        with redirect_stdout(StringIO()):
            fit.train(config, folder, last=last, init=None, trust=None)
        return _weights(folder)

    before = train(scratch / "stopped", 1)
    resumed, unbroken = train(scratch / "stopped", 2), train(scratch / "unbroken", 2)
    return float((resumed - unbroken).norm() / (unbroken - before).norm())


def replay_error(name: str, device: torch.device) -> float | None:
    """How far the losses and the gradients of replayed steps lie from those of launched ones. None if none is replayed.

    The rates are 0, so that no difference in rounding can grow.
    """

    def results(graphs: bool) -> list[torch.Tensor]:
        config = config_of(f"model={name}", *BRIEF, f"trainer.accelerator={device.type}")
        config["model"]["lr"] = dict.fromkeys(config["model"]["lr"], 0.0)
        (model, data), losses = made(config), list[torch.Tensor]()
        model.cuda_graphs = graphs

        def note(*_: object) -> None:
            losses.extend(model.latest.values())
            replayed[:] = model.updates.graphs.captured if model.updates and model.updates.graphs else []

        options = config["trainer"] | {"benchmark": False}
        callbacks: list[pl.Callback] = [pl.callbacks.LambdaCallback(on_train_batch_end=note)]
        (trainer := make_trainer(options, callbacks, max_steps=GRAPH_STEPS)).fit(model, data)
        states = [state for own in trainer.optimizers for state in own.state.values()]
        squares = [state.get("exp_avg_sq", state["exp_avg"].square()).flatten() for state in states]
        return [torch.stack(losses).cpu(), torch.cat(squares).sqrt().cpu()]

    replayed: list[object] = []
    pairs = zip(results(False), results(True), strict=True)
    return max(float((a - b).norm() / a.norm()) for a, b in pairs) if replayed else None


def train_on_two_ranks(name: str, device: torch.device, folder: Path) -> None:
    settings = f"model={name}", *BRIEF, "metrics=none", "steps=3", "data.options.count=64", "out=run"
    ranks = f"trainer.accelerator={device.type}", "trainer.devices=2"
    folder.mkdir(parents=True)
    command = sys.executable, "-m", "ganzoo.train", *settings, *ranks
    ended = subprocess.run(command, cwd=folder, capture_output=True, timeout=MOST_SECONDS_ON_RANKS)
    if ended.returncode:
        raise RuntimeError(ended.stderr.decode(errors="replace").strip().rpartition("\n")[2])


class Speed(NamedTuple):
    resolution: int
    batch_size: int
    accumulate: int
    start_seconds: float  # of the first few steps, which set kernels up
    images_per_second: float
    peak_bytes: int


class _Timer(pl.Callback):
    def __init__(self, seconds: float) -> None:
        self.seconds, self.start_seconds = seconds, 0.0

    def on_train_batch_end(self, trainer: pl.Trainer, model: Any, *_: Any) -> None:
        if model.steps == WARM_UP and not model.pending:
            with model.clock.paused(model.device):
                self.start_seconds, self._since = model.clock.seconds, time.monotonic()
                model.clock.load_state_dict({})
        elif model.steps > WARM_UP and time.monotonic() - self._since >= self.seconds:
            with model.clock.paused(model.device):
                trainer.should_stop, self.peak_bytes = True, hardware.memory_in_use(model.device)
                if model.skipped:
                    raise RuntimeError("its updates are not finite")


def speed(overrides: list[str], device: torch.device, seconds: float, compiled: bool) -> Speed:
    config = config_of(*overrides, f"trainer.accelerator={device.type}")
    (model, data), timer = made(config), _Timer(seconds)
    if compiled:
        torch.compiler.reset()
        model.compile()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    make_trainer(config["trainer"], [timer]).fit(model, data)
    settings = model.resolution, config["data"]["batch_size"], model.micro_batches
    return Speed(*settings, timer.start_seconds, model.clock.images_per_second, timer.peak_bytes)
