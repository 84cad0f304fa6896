"""Augmentation of the training images themselves, by the batch. The generator learns to draw what it produces."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as TF

from ganzoo.core import Batch, Draws, to_signed
from ganzoo.layers.warp import flip, recolor
from ganzoo.layers.windows import Windows

GRAINS = ((4, 4), (12, 12), (48, 48), (3, 48), (48, 3))  # rows and columns of the noise in a backdrop


@dataclass(frozen=True)
class Augmentation:
    """Label maps and boxes move with their images. Only images that have those are zoomed and turned."""

    flip: bool = False
    photometric: bool = False  # sharpness 2, brightness 0.8 and contrast 0.8, each on half of the images
    color: float = 0.0  # the strength of random changes to brightness, saturation and contrast
    zoom: tuple[float, float] = (1.0, 1.0)
    turn: float = 0.0  # at most this many degrees; never with boxes
    backdrop: float = 0.0  # the share of images in which a random texture covers the label `background`
    background: int | None = None

    def __call__(self, batch: Batch, side: int, draws: Draws) -> Batch:
        """From uint8 images of `side` or a multiple of it, to images of `side` in [-1, 1]."""
        images, maps, boxes = batch.images, batch.maps, batch.boxes
        if self.flip and maps is None and boxes is None:
            images = flip(images, draws.uniform("flip") < 0.5)
        images = to_signed(_photometric(images, draws) if self.photometric else images)
        if maps is not None or boxes is not None:
            windows = Windows.drawn(draws, self.zoom, self.turn if boxes is None else 0, self.flip)
            images = windows.images(images, side, mirrored=boxes is None).contiguous(memory_format=torch.channels_last)
            maps = None if maps is None else windows.maps(maps, side)
            boxes = None if boxes is None else windows.boxes(boxes)
        if maps is not None and self.backdrop and self.background is not None:
            images = _with_backdrops(images, maps == self.background, self.backdrop, draws.within("backdrop"))
        if self.color:
            images = recolor(images, self.color * (draws.uniform("color", 3, 1, 1, 1) - 0.5)).clamp_(-1, 1)
        return batch._replace(images=images, maps=maps, boxes=boxes)


def _photometric(images: Tensor, draws: Draws) -> Tensor:
    chosen = draws.uniform("photometric", 3, 1, 1, 1) < 0.5
    changes = ((TF.adjust_sharpness, 2.0), (TF.adjust_brightness, 0.8), (TF.adjust_contrast, 0.8))
    for index, (adjust, factor) in enumerate(changes):
        images = torch.where(chosen[:, index], adjust(images, factor), images)
    return images


def _with_backdrops(images: Tensor, behind: Tensor, share: float, draws: Draws) -> Tensor:
    """A muted colour with blotches and grain. Photos on white would otherwise teach that all else is the object."""
    channels, side = images.shape[1], images.shape[-1]
    chosen, cover, grey, *amounts = draws.uniform("look", 3 + len(GRAINS), 1, 1, 1).unbind(1)
    texture = 2 * grey - 1 + 0.25 * F.interpolate(draws.normal("tint", channels, 2, 2), side, mode="bilinear")
    for cells, amount in zip(GRAINS, amounts, strict=True):
        texture += 0.3 * amount**3 * F.interpolate(draws.normal(str(cells), 1, *cells), side, mode="bilinear")
    return images.lerp(texture.clamp_(-1, 1), (chosen < share) * (0.6 + 0.4 * cover) * behind[:, None])
