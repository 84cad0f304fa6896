"""Augmentation of the training images themselves, by the batch. The generator learns to draw what it produces."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as TF

from ganzoo.batch import Batch, to_signed
from ganzoo.draws import Draws
from ganzoo.layers.warp import flip, recolor
from ganzoo.layers.windows import Windows


@dataclass(frozen=True)
class Augmentation:
    """Label maps and boxes move with their images. Only images that have those are zoomed and turned."""

    flip: bool = False
    photometric: bool = False  # sharpness 2, brightness 0.8 and contrast 0.8, each on half of the images
    color: float = 0.0  # the strength of random changes to brightness, saturation and contrast
    zoom: tuple[float, float] = (1.0, 1.0)
    turn: float = 0.0  # at most this many degrees; never with boxes

    def __call__(self, batch: Batch, side: int, draws: Draws) -> Batch:
        """From uint8 images of `side` or a multiple of it, to images of `side` in [-1, 1]."""
        images, labels = batch.images, batch.labels
        placed = labels is not None and labels.ndim == 3
        if self.flip and not placed:
            images = flip(images, draws.uniform("flip") < 0.5)
        images = to_signed(_photometric(images, draws) if self.photometric else images)
        if labels is not None and placed:
            boxes = labels.is_floating_point()
            windows = Windows.drawn(draws, self.zoom, 0 if boxes else self.turn, self.flip)
            images = windows.images(images, side, mirrored=not boxes).contiguous(memory_format=torch.channels_last)
            labels = windows.boxes(labels) if boxes else windows.maps(labels, side)
        if self.color:
            images = recolor(images, self.color * (draws.uniform("color", 3, 1, 1, 1) - 0.5)).clamp_(-1, 1)
        return batch._replace(images=images, labels=labels)


def _photometric(images: Tensor, draws: Draws) -> Tensor:
    chosen = draws.uniform("photometric", 3, 1, 1, 1) < 0.5
    changes = ((TF.adjust_sharpness, 2.0), (TF.adjust_brightness, 0.8), (TF.adjust_contrast, 0.8))
    for index, (adjust, factor) in enumerate(changes):
        images = torch.where(chosen[:, index], adjust(images, factor), images)
    return images
