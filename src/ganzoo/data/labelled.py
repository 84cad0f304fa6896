"""Photos that have label maps or boxes. Either kind of label yields the other."""

from abc import abstractmethod
from collections.abc import Sequence
from hashlib import sha256

import numpy as np
import torch
from PIL import Image

from ganzoo.core import VOID, UserError
from ganzoo.core.batch import IGNORED, OBJECT, PADDING
from ganzoo.core.console import tracked
from ganzoo.core.geometry import Shape
from ganzoo.data.cache import remembered
from ganzoo.data.decode import SIDEWAYS, fitted
from ganzoo.data.folder import FolderSource
from ganzoo.data.legend import Legend
from ganzoo.data.manifest import Box, Manifest
from ganzoo.data.outlines import drawn
from ganzoo.data.provenance import Identity
from ganzoo.data.reading import read_all
from ganzoo.data.regions import boxes_round, boxes_round_numbers, numbers_in
from ganzoo.data.source import Source
from ganzoo.layers.windows import clipped, filled

LARGEST_MAP = 2048  # a side, for drawing outlines and for finding regions


class Labelled(Source):
    legend: Legend
    offers = ("maps", "boxes")

    @property
    def labels_version(self) -> str:
        """Changes whenever any map does."""
        return self.version

    @abstractmethod
    def read_map(self, index: int, resolution: int) -> Image.Image:
        """Label indices in the upright photo's proportions. It will be shrunk to `resolution`."""

    def regions(self, index: int) -> np.ndarray:
        """The boxes (M, 6) that its map yields."""
        return boxes_round(np.asarray(_at_most(self.read_map(index, 256))), self.legend)

    def boxes(self) -> dict[int, np.ndarray]:
        """The boxes (M, 6), as in a `Batch`, of each photo whose mask can be read. Classes are `legend.objects`."""

        def find() -> list[list | None]:
            found = tracked(read_all(len(self.names), self.regions), len(self.names), "Finding regions")
            return [None if item.value is None else item.value.tolist() for item in found]

        rows = remembered(Maps(self), "regions", find)
        return {item: np.array(own, np.float32).reshape(-1, 6) for item, own in enumerate(rows) if own is not None}


class Maps(Source):
    """A labelled set's maps, for the cache."""

    def __init__(self, of: Labelled) -> None:
        self.of, self.title, self.names, self.origin = of, of.title, of.names, of.origin
        self.manifest = of.manifest
        self.version = sha256(f"maps {of.labels_version} {of.legend!a}".encode()).hexdigest()

    def read(self, index: int, resolution: int | None) -> Image.Image:
        if resolution is not None:
            return self.of.read_map(index, resolution)
        width, height, _ = self.of.manifest.photos[index].frame
        return self.of.read_map(index, min(width, height)).resize((width, height), Image.Resampling.NEAREST)

    def fitted(self, image: Image.Image, shape: Shape, fit: str, channels: int) -> np.ndarray:
        return np.asarray(fitted(image, shape, fit, VOID, Image.Resampling.NEAREST))[..., None]


def _capped(size: Sequence[int]) -> tuple[int, int]:
    scale = min(LARGEST_MAP / max(size[:2]), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _at_most(labels: Image.Image) -> Image.Image:
    return labels.resize(_capped(labels.size), Image.Resampling.NEAREST)


def aligned(mask: Image.Image, frame: Sequence[int], name: str, photo: str) -> Image.Image:
    """The mask in its photo's proportions. One that was drawn on a turned photo's stored pixels is turned too."""
    width, height, orientation = frame

    def fits(size: tuple[int, int]) -> bool:
        return abs(size[0] * height - size[1] * width) <= 0.01 * size[0] * height + max(width, height)

    if fits(mask.size):
        return mask
    if orientation in SIDEWAYS and fits(mask.size[::-1]):
        return mask.transpose(SIDEWAYS[orientation])
    raise UserError(
        f"{name} is {mask.width}×{mask.height}, and its photo {photo} is {width}×{height}. Give both the same shape."
    )


def fitted_boxes(boxes: np.ndarray, frame: Sequence[int], fit: str, shape: Shape | None) -> np.ndarray:
    """From shares of a photo's sides to shares of those of the `shape` that it is fitted to."""
    if fit == "stretch" or shape is None:
        return boxes
    aspect = frame[0] / frame[1] / (shape[1] / shape[0])
    sides = np.array([aspect, 1] * 2, np.float32) / (max if fit == "pad" else min)(aspect, 1)
    boxes = clipped(torch.from_numpy(np.concatenate([(boxes[:, :4] - 0.5) * sides + 0.5, boxes[:, 4:]], 1))).numpy()
    return boxes[boxes[:, 5] != PADDING]


class LabelledPhotos(Labelled):
    """The photos of a manifest that has masks, outlines or boxes."""

    def __init__(self, files: FolderSource, manifest: Manifest) -> None:
        assert manifest.legend is not None
        self.manifest, self.legend, self.photos = manifest, manifest.legend, files.photos(manifest)
        self.title, self.origin = files.title, files.origin
        self.names, self.version = self.photos.names, self.photos.version
        masked = [index for index, photo in enumerate(manifest.photos) if photo.mask]
        self._masks = files.named(photo.mask for photo in manifest.photos if photo.mask)
        self._mask_of = {index: place for place, index in enumerate(masked)}
        self._labels = {name: label for label, name in enumerate(self.legend.names)}

    @property
    def labels_version(self) -> str:
        labels = [(photo.class_name, photo.boxes) for photo in self.manifest.photos]
        return f"{self.version} {self._masks.version} {self.manifest.maps_from} {labels!a}"

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return self.photos.read(index, resolution)

    def read_for_each(self, index: int, resolutions: Sequence[int | None]) -> tuple[list[Image.Image], Identity]:
        return self.photos.read_for_each(index, resolutions)

    def identity(self, index: int) -> Identity:
        return self.photos.identity(index)

    def _rows(self, boxes: Sequence[Box], frame: Sequence[int]) -> np.ndarray:
        width, height, _ = frame
        rows = (
            [x1 / width, y1 / height, x2 / width, y2 / height, self._labels[label] - 1, IGNORED if ignored else OBJECT]
            for label, (x1, y1, x2, y2), ignored, _ in boxes
            if self._labels[label]
        )
        return np.array(sorted(rows), np.float32).reshape(-1, 6)

    def _mask(self, index: int) -> Image.Image:
        """Labels, or with `instances` the objects' numbers and -1 for void."""
        photo, kind = self.manifest.photos[index], self.manifest.maps_from
        mask, name = self._masks.read_raw(self._mask_of[index]), str(photo.mask)
        if kind == "marks":
            values = (np.asarray(mask.convert("L")) > 0) * np.uint8(self._labels[str(photo.class_name)])
        else:
            values = numbers_in(mask, name) if kind == "instances" else self.legend.read(mask, name)
        return aligned(Image.fromarray(values), photo.frame, name, photo.file)

    def read_map(self, index: int, resolution: int) -> Image.Image:
        photo, kind = self.manifest.photos[index], self.manifest.maps_from
        if len(self.legend.names) >= VOID:
            raise UserError(
                f"Label maps hold at most {VOID - 1} labels, and {self.title} has {len(self.legend.names)}."
            )
        if kind == "boxes":
            aspect = min(max(photo.frame[0] / photo.frame[1], 1 / 16), 16)
            size = round(resolution * max(aspect, 1)), round(resolution * max(1 / aspect, 1))
            return Image.fromarray(filled(self._rows(photo.boxes, photo.frame), *size))
        if photo.mask is None:
            return Image.fromarray(drawn(photo.boxes, self._labels, photo.frame, _capped(photo.frame)))
        mask = self._mask(index)
        return Image.fromarray(np.sign(np.asarray(mask)).astype(np.uint8)) if kind == "instances" else mask

    def regions(self, index: int) -> np.ndarray:
        if self.manifest.maps_from == "instances":
            return boxes_round_numbers(np.asarray(self._mask(index)))
        return super().regions(index)

    def boxes(self) -> dict[int, np.ndarray]:
        if self.manifest.maps_from not in ("boxes", "outlines"):
            return super().boxes()
        return {item: self._rows(photo.boxes, photo.frame) for item, photo in enumerate(self.manifest.photos)}

    def close(self) -> None:
        self.photos.close()
