"""Photos that have label maps or boxes. Either kind of label yields the other."""

from abc import abstractmethod
from hashlib import sha256

import numpy as np
from PIL import Image
from scipy import ndimage

from ganzoo.batch import OBJECT, VOID
from ganzoo.data.cache import cached
from ganzoo.data.decode import fitted
from ganzoo.data.legend import Legend
from ganzoo.data.source import Source

SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation", "eval", "dev"), "val")
BOXES_AT = 256  # the side of the maps that boxes are drawn round, whatever a model's resolution
LEAST_SHARE = 0.001  # of an image: a smaller region gets no box


def split_word(word: str) -> str | None:
    """train, val or test for a name such as Train, valid or val2017."""
    return SPLIT_WORDS.get(word.casefold().rstrip("0123456789_-"))


def split_in(name: str) -> str | None:
    """The split that a relative path's folders name."""
    return next(filter(None, map(split_word, reversed(name.split("/")[:-1]))), None)


class Labelled(Source):
    splits: list[str | None]  # of each item, where the set says
    legend: Legend
    notes: list[str]  # what the user should know of files that were left out or mended
    has_boxes = False  # whether its labels are boxes, and not masks

    @abstractmethod
    def read_map(self, index: int, resolution: int) -> Image.Image:
        """Label indices in the upright photo's proportions. It will be shrunk to `resolution`."""

    def boxes(self, fit: str) -> dict[str, np.ndarray]:
        """By name, each image's boxes (M, 6) in its fitted square. Classes are places in `legend.objects`."""
        maps = cached(Maps(self), BOXES_AT, fit, 1)
        return {
            name: boxes_round(maps.take(range(i, i + 1))[0, 0].numpy(), self.legend)
            for i, name in enumerate(maps.names)
        }


class Maps(Source):
    """A labelled set's maps, for the cache."""

    def __init__(self, of: Labelled) -> None:
        self.of, self.title, self.names = of, of.title, of.names
        meaning = of.legend.names, of.legend.values, of.legend.colors
        self.version = sha256(f"maps {of.version} {meaning!a}".encode()).hexdigest()

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return self.of.read_map(index, resolution or BOXES_AT)

    def square(self, image: Image.Image, resolution: int, fit: str, channels: int) -> np.ndarray:
        return np.asarray(fitted(image, resolution, fit, VOID, Image.Resampling.NEAREST))[..., None]


def boxes_round(labels: np.ndarray, legend: Legend) -> np.ndarray:
    """A box round each connected region. A thing's region includes the defects on it."""
    height, width = labels.shape
    blemished, present, boxes = np.isin(labels, legend.defects), np.bincount(labels.ravel(), minlength=256), []
    for place, label in enumerate(legend.objects):
        if present[label]:
            own = labels == label
            regions, count = ndimage.label(own if label in legend.defects else own | blemished, np.ones((3, 3)))
            pixels = np.bincount(regions[own], minlength=count + 1)[1:]
            for (rows, columns), size in zip(ndimage.find_objects(regions), pixels, strict=True):
                if size >= LEAST_SHARE * labels.size:
                    corners = columns.start / width, rows.start / height, columns.stop / width, rows.stop / height
                    boxes.append([*corners, place, OBJECT])
    return np.array(boxes, np.float32).reshape(-1, 6)
