"""What every task offers to the commands and callbacks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ganzoo.core import Config, UserError
from ganzoo.data.dataset import Dataset
from ganzoo.data.folder import FolderSource
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, picture_paths
from ganzoo.metrics.result import Result
from ganzoo.models.base import ZooModule


class Evaluator(ABC):
    """Scores a model. All ranks call it. Making one loads what it needs, so that a failure comes before training."""

    picks = True  # whether the scores along the way may pick a checkpoint; if not, the newest counts as the best

    def ready(self) -> float:
        """Do what is done only once, on the model's device. Returns a guess at the seconds of a score along the way."""
        return 0.0

    @abstractmethod
    def score(self, final: bool, seed: int = 0) -> Result:
        """A `final` score is made on other inputs than checkpoints are picked on."""

    def pictures(self) -> dict[str, Image.Image]:
        """Any that go with the final score. One rank calls it."""
        return {}


class Graph(NamedTuple):
    """A part of a model that can be traced, with one or two example inputs by name, and the names of its outputs."""

    run: Callable[..., Any]
    inputs: dict[str, Tensor]
    outputs: list[str]


class Task[Model: ZooModule](ABC):
    draws_images = True  # or else it reads them
    next_steps: tuple[tuple[str, str, str], ...] = ()  # what a user may do with a run: a title, a command, its keys
    sample_keys: tuple[str, ...] = ()  # the optional keys of those commands that mean something here
    predict_keys: tuple[str, ...] = ()
    samples_need_data = False
    data: Dataset | None = None  # the run's own, if samples need it or are to be ranked against it

    def __init__(self, model: Model) -> None:
        self.model, self.name = model, model.spec["name"]

    def example_images(self) -> Tensor:
        return 2 * torch.rand(2, self.model.channels, *self.model.geometry.window) - 1

    @abstractmethod
    def graphs(self) -> dict[str, Graph]:
        """What `export` writes as ONNX."""

    def check_keys(self, config: Config, optional: tuple[str, ...], known: tuple[str, ...]) -> None:
        if stray := next((key for key in optional if config[key] is not None and key not in known), None):
            raise UserError(f"{stray}= means nothing for a {self.name}. Leave it out.")

    @abstractmethod
    def evaluator(self, data: Dataset, metrics: Config) -> Evaluator | None:
        """None if these settings leave nothing to score."""

    @abstractmethod
    def previews(self, data: Dataset) -> dict[str, Image.Image]:
        """Named pictures of how the model is doing, from inputs that are the same at every step. One is `samples`."""

    def looks_collapsed(self, data: Dataset) -> bool:
        """A rough check on pixels, for runs that have no feature network."""
        return False

    def sample_count(self, config: Config) -> int:
        return config["n"]

    def sample_files(self, config: Config) -> Iterator[tuple[str, bytes]]:
        """The relative paths and contents of `n` new samples' files."""
        raise UserError(f"A {self.name} reads images and draws none. Use ganzoo.predict with it.")

    def sample_names(self, config: Config) -> list[str]:
        """The relative paths that `sample_files` will give."""
        return []

    def sample_sheet(self, config: Config) -> Image.Image:
        """`n` new samples in one picture."""
        raise UserError(f"A {self.name} reads images and draws none. Use ganzoo.predict with it.")

    def sample_frames(self, config: Config) -> Iterator[Image.Image]:
        """`frames` pictures of `n` samples that move through the latents."""
        raise UserError(f"A .gif walks through the latents of a noise-to-image model, and a {self.name} is not one.")

    @abstractmethod
    def predict(self, source: FolderSource, outputs: Outputs, config: Config) -> str:
        """Do the model's job on each input. Returns what was written, as the object of a sentence."""


def targets_for(source: FolderSource, outputs: Outputs, *others: str) -> list[Path]:
    """Where each input's picture goes, once it is known that they and the `others` may be written."""
    targets = picture_paths(source.names, outputs.path)
    for folder in {target.parent for target in targets}:
        check_apart(folder, source.root)
    outputs.protect(source.paths)  # they may be links to files in out=
    outputs.check([*targets, *(outputs.path / name for name in others)])
    return targets
