"""One run, from its config to its summary. Every rank goes through this."""

import os
import signal
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins import TorchCheckpointIO

from ganzoo.callbacks import StopOnSignal
from ganzoo.callbacks.scores import Scores
from ganzoo.callbacks.status import find
from ganzoo.core import Config, UserError
from ganzoo.core.registry import Trust
from ganzoo.data.described import report
from ganzoo.data.module import ImageDataModule
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.compiling import check_compiler
from ganzoo.runtime import allocator
from ganzoo.runtime.cores import use_cores
from ganzoo.training import messages
from ganzoo.training.folder import RunFolder
from ganzoo.training.loggers import close_loggers, open_loggers
from ganzoo.training.run import Run
from ganzoo.training.starting import freeze, new_model, resumed_model
from ganzoo.training.trainer import make_callbacks, make_trainer


class _AlreadyRead(TorchCheckpointIO):
    """Gives Lightning the checkpoint that has been read and migrated."""

    def __init__(self, saved: Checkpoint) -> None:
        self.saved = [saved]

    def load_checkpoint(self, *_: Any, **__: Any) -> Checkpoint:
        return self.saved.pop()


def _check_world(config: Config, world: int) -> None:
    if "SUBMITIT_EXECUTOR" in os.environ and world != int(os.environ.get("SLURM_NTASKS", 1)):
        raise UserError("Under submitit, SLURM starts the ranks. Set hydra.launcher.tasks_per_node to trainer.devices.")
    size, pieces = config["data"]["batch_size"], 1 if config["accumulate"] == "auto" else config["accumulate"]
    parts = world * pieces
    if size % world or size < parts:
        raise UserError(
            f"data.batch_size={size} is the global batch, and cannot be shared among {world} devices with "
            f"accumulate={pieces}. Try data.batch_size={-(-size // parts) * parts}."
        )


def train(
    config: Config,
    out: Path | None,
    *,
    last: Checkpoint | None,
    init: Checkpoint | None,
    trust: Trust,
    given: Collection[str] = (),
) -> Run:
    """Train in `out`, continuing from `last` if it is given. `trust` is for what a checkpoint has put into `config`."""
    allocator.keep_freed_memory()
    place = make_trainer(config["trainer"], [])  # it tells the rank, on which the real one's folder and loggers depend
    _check_world(config, place.world_size)
    if cores := config.get("cores"):
        use_cores(max(cores // place.num_devices, 1))
    callbacks = make_callbacks(config["callbacks"], trust)
    model, data = new_model(config, init, trust, given) if last is None else resumed_model(config, last)
    freeze(model, config["freeze"])
    model.accumulate, model.schedule_steps = config["accumulate"], config["schedule_steps"]
    model.cuda_graphs = config.get("cuda_graphs", False)
    if config.get("compile"):
        check_compiler(place.strategy.root_device)
        model.compile()
    model.fetch()
    for scores in (callback for callback in callbacks if isinstance(callback, Scores)):
        scores.prepare(model, data)

    run, options = Run(config, model, data, last and last["run"]["record"]), {"default_root_dir": out}
    if place.is_global_zero:
        name = f"{config['model']['name']}_{config['data']['name']}"
        run.folder = RunFolder.fresh(name) if out is None else RunFolder(out, resuming=last is not None)
        report(data, batch_size=config["data"]["batch_size"], crop=config["data"].get("crop"))
        messages.opening(run, place)
        loggers = open_loggers(config, run.folder.path, run.record["id"], lambda: model.steps)
        options = {"default_root_dir": run.folder.path, "logger": loggers}  # type: ignore[dict-item]
    interval = config["log_every"] * model.batches_per_step
    run.trainer = make_trainer(config["trainer"], [*callbacks, run], log_every_n_steps=interval, **options)
    if last is not None:
        run.trainer.strategy.checkpoint_io = _AlreadyRead(last)
    datamodule = ImageDataModule.of(data, config["data"], model.needs, config["seed"])
    _fit(run, datamodule, None if last is None or out is None else out / "checkpoints" / "last.ckpt")
    return run


def _fit(run: Run, datamodule: pl.LightningDataModule, last: Path | None) -> None:
    trainer = run.trainer
    try:
        trainer.fit(run.model, datamodule, ckpt_path=last)
    except SystemExit:
        if not trainer.interrupted:  # Lightning turns a KeyboardInterrupt into an exit
            raise
        run.status, run.stop_signal = "interrupted", signal.SIGINT
    except Exception as error:
        run.status = "failed"
        if trainer.strategy.launcher is not None:
            trainer.strategy.launcher.kill(signal.SIGKILL if hasattr(signal, "SIGKILL") else signal.SIGTERM)
        if isinstance(error, torch.OutOfMemoryError):
            more = 2 * run.model.micro_batches
            raise UserError(f"The GPU ran out of memory. Split each batch further: accumulate={more}.") from None
        raise
    finally:
        run.stop_signal = (find(trainer, StopOnSignal) or StopOnSignal()).received or run.stop_signal
        best = run.final.logged("best/") if run.final.scores else {}
        summary = best | {"best_step": run.scores.best_step, "status": run.status}
        close_loggers(trainer.loggers, summary, run.status != "finished")
        if run.folder is not None:
            if run.folder.last.exists():
                run.folder.write_summary(run.summary())
            run.folder.lock.release()
