"""One run, from its config to its summary. Every rank goes through this."""

import logging
import os
import signal
import warnings
from pathlib import Path

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from ganzoo.callbacks.base import RunCallback
from ganzoo.callbacks.budget import Budget
from ganzoo.callbacks.checkpoints import Checkpoints
from ganzoo.callbacks.divergence import Divergence
from ganzoo.callbacks.journal import Journal
from ganzoo.callbacks.previews import Previews
from ganzoo.callbacks.progress import ProgressBar
from ganzoo.callbacks.scoring import FinalScore, Scoring
from ganzoo.config import Config
from ganzoo.config.training import needs_of
from ganzoo.core.errors import UserError
from ganzoo.data.described import report
from ganzoo.data.module import ImageData
from ganzoo.data.opening import open_data
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.runtime import hardware
from ganzoo.runtime.cores import use_cores
from ganzoo.tasks import task_of
from ganzoo.tasks.task import Examiner
from ganzoo.training import messages as narration
from ganzoo.training.folder import RunFolder
from ganzoo.training.loggers import open_tracker
from ganzoo.training.opening import data_of_run
from ganzoo.training.starting import freeze, new_model, resumed_model
from ganzoo.training.state import Record, Run


def _trainer(settings: Config) -> pl.Trainer:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*(isinstance.treespec, LeafSpec|GPU available but not used|`srun` command)")
    device = hardware.pick_device(settings["accelerator"])
    options = settings | {"accelerator": device.type}
    if options["precision"] == "auto":
        options["precision"] = hardware.best_precision(device)
    if device.type == "cuda":
        hardware.allow_tf32(True)
        options.setdefault("benchmark", not options.get("deterministic"))
    if SLURMEnvironment.detect() and not TorchElasticEnvironment.detect():
        # A single task starts the other ranks itself. Lightning's own requeueing would not save our checkpoint.
        alone = int(os.environ["SLURM_NTASKS"]) == 1
        options["plugins"] = [LightningEnvironment() if alone else SLURMEnvironment(auto_requeue=False)]
    ours = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
    if taken := next((key for key in options if key in ours or key.startswith(("max_", "limit_", "fast_dev"))), None):
        raise UserError(f"trainer.{taken} is ganzoo's to set. Use steps=, minutes=, logger= or checkpoint.* instead.")
    try:
        return pl.Trainer(**options, **ours, max_epochs=1, use_distributed_sampler=False)  # type: ignore[arg-type]
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"The trainer settings do not work here: {' '.join(str(error).split())}") from None


def _check_world(config: Config, world: int) -> None:
    if "SUBMITIT_EXECUTOR" in os.environ and world != int(os.environ.get("SLURM_NTASKS", 1)):
        raise UserError("Under submitit, SLURM starts the ranks. Set hydra.launcher.tasks_per_node to trainer.devices.")
    size, parts = config["data"]["batch_size"], world * config["accumulate"]
    if size % world or size < parts:
        raise UserError(
            f"data.batch_size={size} is the global batch, and cannot be shared among {world} devices with "
            f"accumulate={config['accumulate']}. Try data.batch_size={-(-size // parts) * parts}."
        )


def _callbacks(run: Run, examiner: Examiner | None) -> list[RunCallback]:
    """A step's row is written before its checkpoint, so that a kill between the two loses no row."""
    callbacks: list[RunCallback] = [Budget(run), Divergence(run)]
    callbacks += [] if run.folder is None else [ProgressBar(run)]
    callbacks += [] if examiner is None else [Scoring(run, examiner), FinalScore(run, examiner)]
    return [*callbacks, Previews(run), Journal(run), Checkpoints(run)]


def train(
    config: Config, out: Path | None, *, last: Checkpoint | None, init: Checkpoint | None, trust: list[str] | None
) -> Run:
    """Train in `out`, continuing from `last` if it is given. `trust` is as in `models.parts.Parts`."""
    hardware.keep_freed_memory()
    trainer, data, metrics = _trainer(config["trainer"]), config["data"], config["metrics"]
    _check_world(config, trainer.world_size)
    if cores := config.get("cores"):
        use_cores(max(cores // trainer.num_devices, 1))
    if last is None:
        dataset = open_data(data, needs_of(config))
        model, record = new_model(config, dataset, init, trust), Record()
    else:
        dataset = data_of_run(last, data)
        model, record = resumed_model(config, dataset, last)
    freeze(model, config["freeze"])
    model.accumulate, model.schedule_steps = config["accumulate"], config["schedule_steps"]
    model.logs_to_trainer = False
    model.fetch()
    examiner = task_of(model).examiner(dataset, metrics)

    run = Run(config, model, dataset, record, folder=None, steps=model.steps, saved_step=model.steps)
    if trainer.is_global_zero:
        name = f"{config['model']['name']}_{data['name']}"
        run.folder = RunFolder.fresh(name) if out is None else RunFolder(out, resuming=last is not None)
        report(dataset, batch_size=data["batch_size"])
        narration.opening(run, trainer)
        run.tracker = open_tracker(config, run.folder.path, record.id, run.steps)
    trainer.callbacks += _callbacks(run, examiner)  # type: ignore[attr-defined]
    _fit(trainer, run, ImageData.from_config(dataset, config, model.batches_per_step, model.steps))
    return run


def _fit(trainer: pl.Trainer, run: Run, datamodule: ImageData) -> None:
    try:
        trainer.fit(run.model, datamodule)
        run.complete = True
    except SystemExit:
        if not trainer.interrupted:  # Lightning turns a KeyboardInterrupt into an exit
            raise
        run.status, run.stop_signal = "interrupted", run.stop_signal or signal.SIGINT
    except Exception as error:
        run.status = "failed"
        if trainer.strategy.launcher is not None:
            trainer.strategy.launcher.kill(signal.SIGKILL if hasattr(signal, "SIGKILL") else signal.SIGTERM)
        if isinstance(error, torch.OutOfMemoryError):
            more = 2 * run.config["accumulate"]
            raise UserError(
                f"The GPU ran out of memory. Split each batch into more pieces: accumulate={more}."
            ) from None
        raise
    finally:
        best = run.final.logged("best/") if run.final.scores else {}
        run.tracker.close(best | {"best_step": run.record.best_step, "status": run.status}, run.status != "finished")
        if run.folder is not None:
            if run.folder.last.exists():
                run.write_summary()
            run.folder.lock.release()
