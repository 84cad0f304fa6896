"""Photos and their labels at their own size, read from the files and not from the cache."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from ganzoo.data.labelled import Labelled
from ganzoo.files.pictures import as_pixels


class Original(NamedTuple):
    photo: Tensor  # uint8 (3, H, W)
    labels: Tensor  # uint8 (H, W): its label map, or its filled boxes
    boxes: np.ndarray  # (M, 6), as in a `Batch`


class Originals:
    """Reads the items of a labelled source."""

    def __init__(self, source: Labelled) -> None:
        self.source = source

    def close(self) -> None:
        self.source.close()

    @cached_property
    def boxes(self) -> dict[int, np.ndarray]:
        return self.source.boxes()

    def photo(self, item: int) -> Tensor:
        return as_pixels(self.source.read(item, None))

    def pair(self, item: int) -> tuple[Tensor, Tensor]:
        """A photo and its label map."""
        photo = self.source.read(item, None)
        labels = self.source.read_map(item, min(photo.size)).resize(photo.size, Image.Resampling.NEAREST)
        return as_pixels(photo), as_pixels(labels)[0]

    def __getitem__(self, item: int) -> Original:
        return Original(*self.pair(item), self.boxes[item])
