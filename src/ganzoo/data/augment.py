"""Augmentation of the training images themselves, by the batch. The generator learns to draw what it produces."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as TF

from ganzoo.draws import Draws
from ganzoo.layers.warp import flip


@dataclass(frozen=True)
class Augmentation:
    """Each change that is switched on is made to each image with probability one half."""

    flip: bool = False
    photometric: bool = False  # sharpness 2, brightness 0.8 and contrast 0.8

    def __call__(self, images: Tensor, draws: Draws) -> Tensor:
        """uint8 (B, C, H, W) in and out."""
        if self.flip:
            images = flip(images, draws.uniform("flip") < 0.5)
        if self.photometric:
            chosen = draws.uniform("photometric", 3, 1, 1, 1) < 0.5
            changes = ((TF.adjust_sharpness, 2.0), (TF.adjust_brightness, 0.8), (TF.adjust_contrast, 0.8))
            for index, (adjust, factor) in enumerate(changes):
                images = torch.where(chosen[:, index], adjust(images, factor), images)
        return images
