"""Opens a trained model, and the data that it was trained on, for the commands that use them."""

from pathlib import Path

from ganzoo.config import Config
from ganzoo.config.compose import words
from ganzoo.config.training import needs_of
from ganzoo.data.dataset import Dataset
from ganzoo.data.migration import open_as_begun
from ganzoo.data.opening import open_data
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.runtime import hardware


def open_model(path: Path, config: Config) -> tuple[ZooModule, Checkpoint]:
    """The model on the command's `device`, and its checkpoint, which has a `run` if a command trained it."""
    hardware.keep_freed_memory()
    device, saved = hardware.pick_device(config["device"]), checkpoint.read(path)
    return checkpoint.restore(saved, words(config.get("trust"))).to(device), saved


def data_of_run(saved: Checkpoint, data: Config) -> Dataset:
    """The set that the settings `data` mean, read and split by the rules that this run began under."""
    config = saved["run"]["config"]
    if (digest := saved["run"]["record"].get("format_1_digest")) is None:
        return open_data(data, needs_of(config))
    others = config["init"] is not None or config["data"]["extra"] is not None
    return open_as_begun(
        data, needs_of(config), digest, saved["seen"].numpy(), saved["ganzoo"]["spec"]["classes"], others
    )
