"""Opens a trained model, and the data that it was trained on, for the commands that use them."""

from collections.abc import Collection
from pathlib import Path

from ganzoo import published
from ganzoo.config.keys import words
from ganzoo.core import Config
from ganzoo.data.dataset import Dataset
from ganzoo.data.migration import open_as_begun
from ganzoo.data.opening import open_data
from ganzoo.data.readers import reader_of
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule
from ganzoo.models.builder import model_class
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.runtime import allocator, hardware


def open_model(path: Path, config: Config) -> tuple[ZooModule, Checkpoint]:
    """The model on the command's `device`, and its checkpoint, which has a `run` if a command trained it."""
    allocator.keep_freed_memory()
    device, saved = hardware.pick_device(config["device"]), published.read(path)
    return checkpoint.restore(saved, words(config.get("trust"))).to(device), saved


def data_of_run(saved: Checkpoint, data: Config, trust: Collection[str]) -> Dataset:
    """The set that the settings `data` mean, read and split by the rules that this run began under."""
    config, spec = saved["run"]["config"], saved["ganzoo"]["spec"]
    needs = model_class(spec, trust).needs
    reader_of(data, trust)  # a source of the user's own is code that the checkpoint names
    if (digest := saved["run"]["record"].get("format_1_digest")) is None:
        return open_data(data, needs)
    others = config["init"] is not None or config["data"]["extra"] is not None
    return open_as_begun(data, needs, digest, saved["seen"].numpy(), spec["classes"], others)
