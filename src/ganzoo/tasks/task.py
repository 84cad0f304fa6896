"""What every task offers to the commands and callbacks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from PIL import Image
from torch import Tensor

from ganzoo.data.cache import ImageSet
from ganzoo.data.classes import Classes
from ganzoo.data.folder import FolderSource
from ganzoo.metrics.scorer import Scorer
from ganzoo.metrics.scores import Result


class Task(Protocol):
    can_predict: bool

    def samples(self, n: int, seed: int, label: int | str | None, truncation: float | None) -> Iterator[Tensor]:
        """Batches of new uint8 images."""

    def previews(self, images: ImageSet, classes: Classes | None) -> dict[str, Image.Image]:
        """Named pictures of how the model is doing, from inputs that are the same at every step."""

    def looks_collapsed(self, images: ImageSet) -> bool:
        """A rough check on pixels, for runs that have no feature network."""

    def score(self, scorer: Scorer, classes: Classes | None, samples: int, seed: int, final: bool) -> Result:
        """Called on all ranks. A `final` score uses other inputs than those that checkpoints are picked on."""

    def predict(self, source: FolderSource, out: Path, overwrite: bool) -> str:
        """Do the model's job on each input. Returns a sentence on what was written."""
