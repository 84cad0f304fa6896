"""Fetches rows of the training images: from a GPU's own memory if they fit there, and otherwise from the cache."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ganzoo.core.batch import padded
from ganzoo.core.geometry import Geometry, times
from ganzoo.data.cache import Cut
from ganzoo.data.dataset import Split
from ganzoo.data.shrinking import at_network_scale

MEMORY_SHARE = 1 / 8  # of a GPU, that the images may take
BYTES_AT_ONCE = 1 << 26


def _pixels(split: Split, rows: np.ndarray, cut: Cut | None) -> dict[str, Tensor]:
    images = {"images": split.images.take_stored(rows, cut).movedim(1, -1)}
    return images if split.maps is None else images | {"maps": split.stored_maps(rows, cut)}


def padded_for(device: torch.device, each: Sequence[Tensor]) -> Tensor:
    """For a GPU, boxes are padded to a power of two, so that its steps have only a few shapes."""
    boxes = padded(each)
    more = (1 << (boxes.shape[1] - 1).bit_length()) - boxes.shape[1]
    return torch.nn.functional.pad(boxes, (0, 0, 0, more)) if device.type == "cuda" else boxes


class Rows:
    """The rows of `splits`, numbered on from one split to the next. All have the kinds of label that the first has.

    If the photos are larger than the networks' window, it is `cutting`, and needs `corners` (B, 2) from 0 to 1.
    """

    def __init__(self, splits: Sequence[Split], geometry: Geometry, device: torch.device) -> None:
        self.originals, self.splits = splits, [at_network_scale(split, geometry) for split in splits]
        self.device, self.starts = device, np.cumsum([0, *map(len, splits)])
        classes = [own.classes for own in splits if own.classes is not None]
        self.classes = np.concatenate(classes) if classes else None
        self.window = times(geometry.window, self.splits[0].images.shrink)
        self.cutting = any(own.images.pixels.shape != self.window for own in self.splits)
        self.on_device: dict[str, Tensor] = {}
        if device.type == "cuda" and not self.cutting:
            self._upload()

    def _upload(self) -> None:
        first, count = _pixels(self.splits[0], np.arange(1), None), int(self.starts[-1])
        size = count * sum(own.nbytes for own in first.values())
        if size <= MEMORY_SHARE * torch.cuda.get_device_properties(self.device).total_memory:
            self.on_device = {k: own.new_empty(count, *own.shape[1:], device=self.device) for k, own in first.items()}
            for places in np.array_split(np.arange(count), min(count, 1 + size // BYTES_AT_ONCE)):
                for name, part in self._from_cache(places, None).items():
                    self.on_device[name][places[0] : places[-1] + 1].copy_(part)

    def _gathered(
        self, places: np.ndarray, take: Callable[[int, np.ndarray, np.ndarray], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        """`take` is given the number of a split, some of its rows, and which of the `places` those are."""
        owners = np.searchsorted(self.starts, places, "right") - 1
        parts = [take(own, places[owners == own] - self.starts[own], owners == own) for own in np.unique(owners)]
        if len(parts) == 1:
            return parts[0]
        order = torch.from_numpy(np.argsort(np.argsort(owners, kind="stable")))
        return {name: torch.cat([part[name] for part in parts])[order] for name in parts[0]}

    def _cut(self, corners: np.ndarray | None, which: np.ndarray | list[int]) -> Cut | None:
        return None if corners is None else Cut(self.window[0], corners[which])

    def _from_cache(self, places: np.ndarray, corners: np.ndarray | None) -> dict[str, Tensor]:
        return self._gathered(
            places, lambda own, rows, which: _pixels(self.splits[own], rows, self._cut(corners, which))
        )

    def to_send(self, places: np.ndarray, corners: np.ndarray | None) -> dict[str, Tensor]:
        """What the device needs of these rows. Their `ids` are -1 beyond the first split."""
        found = {"places": torch.from_numpy(places)} if self.on_device else self._from_cache(places, corners)
        found["ids"] = torch.from_numpy(np.where(places < self.starts[1], places, -1))
        return found if self.classes is None else found | {"labels": torch.from_numpy(self.classes[places])}

    def patches(self, places: np.ndarray, side: int, corners: np.ndarray) -> dict[str, Tensor]:
        """uint8 (B, side, side, C), at the full resolution."""

        def take(own: int, rows: np.ndarray, which: np.ndarray) -> dict[str, Tensor]:
            images = self.originals[own].images
            return {"patches": images.take(rows, Cut(side * images.shrink, corners[which])).movedim(1, -1)}

        return self._gathered(places, take)

    def boxes_of(self, places: np.ndarray, corners: np.ndarray | None) -> Tensor | None:
        if self.splits[0].maps or not self.splits[0].boxes:
            return None
        owners = np.searchsorted(self.starts, places, "right") - 1
        each = enumerate(zip(owners, places - self.starts[owners], strict=True))
        boxes = [self.splits[own].stored_boxes(row[None], self._cut(corners, [i]))[0] for i, (own, row) in each]
        return padded_for(self.device, boxes)

    def pixels(self, sent: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        """uint8 images (B, C, H, W) and any maps, from what `to_send` gave, once that is on the device."""
        found = {name: own[sent["places"]] for name, own in self.on_device.items()} or sent
        return found["images"].movedim(-1, 1), found.get("maps")
