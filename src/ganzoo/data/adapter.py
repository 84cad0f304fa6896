"""Makes what an ordinary image DataLoader yields into the batch that a model expects."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import VOID, UserError
from ganzoo.core.batch import Batch, padded
from ganzoo.core.geometry import Geometry, Shape, times
from ganzoo.data.readers import Needs
from ganzoo.layers.tiles import resized, resized_maps, size_of
from ganzoo.layers.warp import random_crops

LABEL_KEYS = {
    "images": ("label", "labels"),
    "maps": ("mask", "masks", "label", "labels"),
    "boxes": ("target", "targets"),
    "domains": ("b", "B"),
}


def _first(mapping: Mapping[str, Any], *keys: str) -> Any:
    return next((mapping[key] for key in keys if key in mapping), None)


class BatchAdapter:
    """Takes images, (images, labels, …) or a dict of them; uint8, or float in [0, 1], [-1, 1] or [0, 255].

    A float range is told from the values, and is remembered once it is certain, so that one bright batch of a
    [-1, 1] loader is not read as [0, 1]. Each image counts as one of the model's pictures, and is fitted to that shape.
    """

    def __init__(self, geometry: Geometry, channels: int, classes: int, needs: Needs = "images") -> None:
        self.geometry, self.channels, self.classes, self.needs = geometry, channels, classes, needs
        self.low, self.high = 0.0, 1.0

    def __call__(self, raw: Any) -> Batch:
        if isinstance(raw, Batch):
            return raw if self.classes else raw._replace(labels=None)
        images, labels = raw, None
        if isinstance(raw, Mapping):
            images = _first(raw, "image", "images", "img", "pixel_values", "a", "A")
            labels = _first(raw, *LABEL_KEYS[self.needs])
        elif isinstance(raw, Sequence):
            images, labels = raw[0], raw[1] if len(raw) > 1 else None
        if self.needs == "boxes":
            return self._with_boxes(images, labels)
        if self.needs == "domains":
            if not isinstance(labels, Tensor) or labels.ndim != 4:
                raise UserError("This model needs batches of (images of domain a, images of domain b).")
            count = min(len(images), len(labels))
            first, second = (self._for_training(own[:count]).images for own in (images, labels))
            return Batch(first, images_b=second)
        if self.needs == "maps":
            return self._for_training(images, self.maps(labels))
        if not self.classes:
            return self._for_training(images)
        if not isinstance(labels, Tensor) or labels.min() < 0 or labels.max() >= self.classes:
            raise UserError(f"This model needs batches of (images, labels), with labels from 0 to {self.classes - 1}.")
        return self._for_training(images)._replace(labels=labels.long())

    def _for_training(self, images: Any, maps: Tensor | None = None) -> Batch:
        geometry, signed = self.geometry, self.signed(images)
        batch = Batch(
            self._fitted(signed, geometry.layout),
            maps=maps if maps is None else self.fitted_maps(maps, geometry.layout),
        )
        if geometry.window != geometry.layout:
            places = torch.rand(len(signed), 2, device=signed.device)
            maps = batch.maps if batch.maps is None else random_crops(batch.maps[:, None], geometry.side, places)[:, 0]
            batch = Batch(random_crops(batch.images, geometry.side, places), maps=maps)
        return batch._replace(patches=self._fitted(signed, geometry.picture) if geometry.patch else None)

    def fitted_maps(self, maps: Tensor, shape: Shape) -> Tensor:
        """Their middle in a picture's proportions, at `shape`."""
        return resized_maps(_centre(maps, self.geometry.picture), shape)

    def map_windows(self, maps: Tensor) -> Tensor:
        """What `images` gives, for label maps."""
        return _middle(self.fitted_maps(maps, self.geometry.layout), self.geometry.window)

    def maps(self, maps: Any) -> Tensor:
        """Label maps as uint8 (B, H, W)."""
        if isinstance(maps, Tensor) and maps.ndim == 4 and maps.shape[1] == 1:
            maps = maps[:, 0]
        if not isinstance(maps, Tensor) or maps.ndim != 3 or maps.is_floating_point():
            raise UserError("This model needs label maps: a tensor of whole numbers, of shape (B, H, W).")
        if (strangers := maps[(maps < 0) | ((maps >= self.classes) & (maps != VOID))]).numel():
            raise UserError(f"A map has the label {strangers[0]}. Use 0 to {self.classes - 1}, and {VOID} for void.")
        return maps.to(torch.uint8)

    def _with_boxes(self, images: Any, targets: Any) -> Batch:
        """From images of any sizes, each with a dict of `boxes` in pixels and their `labels`."""
        each = targets if isinstance(targets, Sequence) else [None]
        if not all(isinstance(target, Mapping) and {"boxes", "labels"} <= target.keys() for target in each):
            raise UserError("This model needs batches of (images, targets), with a dict of boxes and labels per image.")
        stretched, rows = [], []
        for image, target in zip(images, targets, strict=True):
            stretched.append(resized(self.signed(image[None]), self.geometry.picture))
            corners = target["boxes"].reshape(-1, 4) / stretched[-1].new_tensor([image.shape[-1], image.shape[-2]] * 2)
            labels = target["labels"].reshape(-1, 1)
            if ((labels < 0) | (labels >= self.classes)).any():
                raise UserError(f"Boxes' labels must be from 0 to {self.classes - 1}. The background has none.")
            rows.append(torch.cat([corners, labels, (corners[:, 2:] > corners[:, :2]).all(1, keepdim=True)], 1).float())
        images, boxes = torch.cat(stretched), padded(rows)
        if self.geometry.window != self.geometry.picture:
            raise UserError("This detector learns on crops. Make it with resolution='native', and yield the crops.")
        return Batch(images.contiguous(memory_format=torch.channels_last), boxes=boxes)

    def signed(self, images: Any) -> Tensor:
        """In [-1, 1] and with the model's channels, at their own size."""
        if not isinstance(images, Tensor) or images.ndim != 4 or images.shape[1] not in (1, 3):
            found = tuple(images.shape) if isinstance(images, Tensor) else type(images).__name__
            raise UserError(f"Images must be a tensor of shape (B, 1 or 3, H, W), not {found}.")
        images = self._signed(images)
        if images.shape[1] > self.channels:
            return (images * images.new_tensor([0.299, 0.587, 0.114])[:, None, None]).sum(1, keepdim=True)
        return images.expand(-1, self.channels, -1, -1)

    def _fitted(self, images: Tensor, shape: Shape) -> Tensor:
        images = _centre(images, self.geometry.picture)
        if size_of(images) != shape:
            images = F.interpolate(images, shape, mode="bilinear", antialias=True)
        return images.contiguous(memory_format=torch.channels_last)

    def images(self, images: Any) -> Tensor:
        """The same as the networks see them: fitted to a picture, at their scale, and cut to their window."""
        window = _middle(self._fitted(self.signed(images), self.geometry.layout), self.geometry.window)
        return window.contiguous(memory_format=torch.channels_last)

    def _signed(self, images: Tensor) -> Tensor:
        if not images.is_floating_point():
            return images / 127.5 - 1
        lowest, highest = (float(value) for value in images.aminmax())
        if lowest < -0.1 and self.high == 1:
            self.low = -1.0
        elif highest > 8 and self.low == 0:
            self.high = 255.0
        if lowest < self.low - 0.25 * self.high or highest > 1.25 * self.high:
            warnings.warn(
                f"Pixels beyond [{self.low:g}, {self.high:g}] are clipped. Take Normalize out of the transforms.",
                stacklevel=2,
            )
        return ((images.float() - self.low) * (2 / (self.high - self.low)) - 1).clamp_(-1, 1)


def _middle(x: Tensor, shape: Shape) -> Tensor:
    return x.narrow(-2, (x.shape[-2] - shape[0]) // 2, shape[0]).narrow(-1, (x.shape[-1] - shape[1]) // 2, shape[1])


def _centre(x: Tensor, like: Shape) -> Tensor:
    """The largest middle part that has the proportions of `like`."""
    return _middle(x, times(like, min(x.shape[-2] / like[0], x.shape[-1] / like[1])))
