"""A run's Lightning loggers: metrics.csv, and W&B or TensorBoard if `logger=` asks for one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, TensorBoardLogger, WandbLogger

from ganzoo.core import Config, UserError
from ganzoo.training.metrics_table import MetricsTable


class MetricsLogger(Logger):
    """Writes metrics.csv. All that is logged during a step goes into that step's row, which `steps` gives."""

    name, version = "csv", None

    def __init__(self, folder: Path, steps: Callable[[], int]) -> None:
        self.table, self.steps = MetricsTable(folder / "metrics.csv", steps()), steps

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.table.add(self.steps(), {key: value for key, value in metrics.items() if key != "epoch"})

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are in config.yaml."""


def _tensorboard(folder: Path, first_step: int) -> Logger:
    try:
        return TensorBoardLogger(folder, "tensorboard", version="", default_hp_metric=False, purge_step=first_step + 1)
    except ModuleNotFoundError:
        raise UserError("logger=tensorboard needs its package: pip install tensorboard.") from None


def _wandb(folder: Path, config: Config, run_id: str) -> Logger:
    import wandb

    options = {key: config["logger"][key] for key in ("project", "entity", "group", "offline")}
    logger = WandbLogger(name=folder.resolve().name, save_dir=folder, id=run_id, config=config, **options)
    try:
        logger.experiment  # noqa: B018  # this starts the run
    except wandb.Error as error:
        raise UserError(f"W&B did not start: {error} Run `wandb login`, or add logger.offline=true.") from None
    return logger


def open_loggers(config: Config, folder: Path, run_id: str, steps: Callable[[], int]) -> list[Logger]:
    loggers: list[Logger] = [MetricsLogger(folder, steps)]
    if config["logger"]["name"] == "wandb":
        loggers.append(_wandb(folder, config, run_id))
    elif config["logger"]["name"] == "tensorboard":
        loggers.append(_tensorboard(folder, steps()))
    return loggers


def close_loggers(loggers: list[Logger], summary: Config, failed: bool) -> None:
    """Lightning closes TensorBoard's, but leaves a W&B run open."""
    for logger in loggers:
        if isinstance(logger, MetricsLogger):
            logger.table.close()
        elif isinstance(logger, WandbLogger):
            logger.experiment.summary.update(summary)
            logger.experiment.finish(exit_code=int(failed))
