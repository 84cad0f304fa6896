"""The Lightning Trainer that `trainer.*` describes, and the callbacks that `callbacks.*` does."""

import logging
import os
import warnings
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import distributed

from ganzoo.core import Component, Config, UserError
from ganzoo.core.registry import Trust
from ganzoo.runtime import hardware

OURS = ("logger", "callbacks", "default_root_dir", "log_every", "enable_", "max_", "limit_", "fast_dev")
QUIET = "isinstance.treespec, LeafSpec|GPU available but not used|`srun` command|number of training batches"
QUIET += "|Be aware that when using `ckpt_path`"


def make_callbacks(sections: Config, trust: Trust) -> list[pl.Callback]:
    for name in ("budget", "last"):
        if not sections.get(name):
            raise UserError(f"callbacks.{name} cannot be left out, because a run needs it to end and to resume.")
    if odd := next((name for name, own in sections.items() if not isinstance(own, dict | None)), None):
        raise UserError(f"callbacks.{odd} must be a section with a kind or a _target_, or null.")
    component = Component("callback")
    return [component.build(own, f"callbacks.{name}", trust, {}) for name, own in sections.items() if own is not None]


def make_trainer(settings: Config, callbacks: list[pl.Callback], **ours: Any) -> pl.Trainer:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", f".*({QUIET})")
    if taken := next((key for key in settings if key.startswith(OURS)), None):
        raise UserError(f"trainer.{taken} is ganzoo's to set. Use steps=, minutes=, logger= or checkpoint.* instead.")
    device = hardware.pick_device(settings["accelerator"])
    options: Config = {"logger": False} | settings | ours | {"accelerator": device.type, "callbacks": callbacks}
    if options["precision"] == "auto":
        options["precision"] = hardware.best_precision(device)
    if device.type == "cuda":
        hardware.allow_tf32(True)
        options.setdefault("benchmark", not options.get("deterministic"))
    if SLURMEnvironment.detect() and not TorchElasticEnvironment.detect():
        # A single task starts the other ranks itself. Lightning's own requeueing would not save our checkpoint.
        alone = int(os.environ["SLURM_NTASKS"]) == 1
        options["plugins"] = [LightningEnvironment() if alone else SLURMEnvironment(auto_requeue=False)]
    kinds = {"checkpointing": pl.callbacks.Checkpoint, "progress_bar": pl.callbacks.ProgressBar}
    kinds |= {"model_summary": pl.callbacks.ModelSummary}  # Lightning adds none of these of its own accord
    options |= {f"enable_{name}": any(isinstance(own, kind) for own in callbacks) for name, kind in kinds.items()}
    options |= {"max_epochs": -1, "use_distributed_sampler": False}
    try:
        trainer = pl.Trainer(**options)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"The trainer settings do not work here: {' '.join(str(error).split())}") from None
    if device.type == "cuda" and type(trainer.strategy) is DDPStrategy and not distributed.is_nccl_available():
        options["strategy"] = DDPStrategy(process_group_backend="gloo")  # Windows has no NCCL
        return pl.Trainer(**options)
    return trainer
