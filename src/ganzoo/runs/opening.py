"""Opens a trained model for the commands that use one."""

from pathlib import Path

from ganzoo import hardware
from ganzoo.config import Config
from ganzoo.config.compose import words
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule


def open_model(path: Path, config: Config) -> tuple[ZooModule, Config | None]:
    """The model on the command's `device`, and the config that it was trained with, if a command trained it."""
    hardware.keep_freed_memory()
    device, saved = hardware.pick_device(config["device"]), checkpoint.read(path)
    trained = saved.get("run", {}).get("config")
    return checkpoint.restore(saved, words(config.get("trust"))).to(device), trained
