"""Fetches rows of the training images: from a GPU's own memory if they fit there, and otherwise from the cache."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ganzoo.core.batch import padded
from ganzoo.data.dataset import Split

MEMORY_SHARE = 1 / 8  # of a GPU, that the images may take
BYTES_AT_ONCE = 1 << 26


def _pixels(split: Split, rows: np.ndarray) -> dict[str, Tensor]:
    images = {"images": split.images.take_stored(rows).movedim(1, -1)}
    return images if split.maps is None else images | {"maps": split.stored_maps(rows)}


class Rows:
    """The rows of `splits`, numbered on from one split to the next. All have the kinds of label that the first has."""

    def __init__(self, splits: Sequence[Split], device: torch.device) -> None:
        self.splits, self.device, self.starts = splits, device, np.cumsum([0, *map(len, splits)])
        classes = [own.classes for own in splits if own.classes is not None]
        self.classes = np.concatenate(classes) if classes else None
        self.boxes = [] if splits[0].maps else [boxes for own in splits for boxes in own.boxes or []]
        self.on_device: dict[str, Tensor] = {}
        first, count = _pixels(splits[0], np.arange(1)), int(self.starts[-1])
        row_bytes = sum(own.nbytes for own in first.values())
        room = MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
        if count * row_bytes <= room:
            self.on_device = {name: own.new_empty(count, *own.shape[1:], device=device) for name, own in first.items()}
            for places in np.array_split(np.arange(count), min(count, 1 + count * row_bytes // BYTES_AT_ONCE)):
                for name, part in self._from_cache(places).items():
                    self.on_device[name][places[0] : places[-1] + 1].copy_(part)

    def _from_cache(self, places: np.ndarray) -> dict[str, Tensor]:
        if len(self.splits) == 1:
            return _pixels(self.splits[0], places)
        owners = np.searchsorted(self.starts, places, "right") - 1
        parts = [_pixels(self.splits[own], places[owners == own] - self.starts[own]) for own in np.unique(owners)]
        order = torch.from_numpy(np.argsort(np.argsort(owners, kind="stable")))
        return {name: torch.cat([part[name] for part in parts])[order] for name in parts[0]}

    def to_send(self, places: np.ndarray) -> dict[str, Tensor]:
        """What the device needs of these rows. Their `ids` are -1 beyond the first split."""
        found = {"places": torch.from_numpy(places)} if self.on_device else self._from_cache(places)
        found["ids"] = torch.from_numpy(np.where(places < self.starts[1], places, -1))
        return found if self.classes is None else found | {"labels": torch.from_numpy(self.classes[places])}

    def boxes_of(self, places: np.ndarray) -> Tensor | None:
        """For a GPU they are padded to a power of two, so that its steps have only a few shapes."""
        if not self.boxes:
            return None
        boxes = padded([torch.from_numpy(self.boxes[place]) for place in places])
        more = (1 << (boxes.shape[1] - 1).bit_length()) - boxes.shape[1]
        return torch.nn.functional.pad(boxes, (0, 0, 0, more)) if self.device.type == "cuda" else boxes

    def pixels(self, sent: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        """uint8 images (B, C, H, W) and any maps, from what `to_send` gave, once that is on the device."""
        found = {name: own[sent["places"]] for name, own in self.on_device.items()} or sent
        return found["images"].movedim(-1, 1), found.get("maps")
