"""Augmentation of the training images themselves, by the batch. The generator learns to draw what it produces."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as TF

from ganzoo.core import Batch, Draws, to_signed
from ganzoo.core.geometry import Shape
from ganzoo.layers.warp import color_mix, flip, recolor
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

    def drawn(self, draws: Draws, channels: int, has_maps: bool, boxes: Tensor | None) -> dict[str, Tensor]:
        """All that is random in a batch's changes, and its boxes after them. It is small, and is made on the host."""
        drawn = {"photometric": draws.uniform("photometric", 3, 1, 1, 1) < 0.5} if self.photometric else {}
        if has_maps or boxes is not None:
            windows = Windows.drawn(draws, self.zoom, self.turn if boxes is None else 0, self.flip)
            drawn |= {"windows": windows.matrices} | ({} if boxes is None else {"boxes": windows.boxes(boxes)})
        elif self.flip:
            drawn["flip"] = draws.uniform("flip") < 0.5
        if has_maps and self.backdrop and self.background is not None:
            own = draws.within("backdrop")
            drawn |= {"look": own.uniform("look", 3 + len(GRAINS), 1, 1, 1), "tint": own.normal("tint", channels, 2, 2)}
            drawn |= {str(cells): own.normal(str(cells), 1, *cells) for cells in GRAINS}
        if self.color:
            drawn["color"] = self.color * (draws.uniform("color", 3, 1, 1, 1) - 0.5)
            drawn["mix"] = color_mix(drawn["color"], channels)
        return drawn

    def applied(self, images: Tensor, maps: Tensor | None, shape: Shape, drawn: dict[str, Tensor]) -> Batch:
        """From uint8 images of `shape` or a multiple of it, to images of `shape` in [-1, 1]."""
        if "flip" in drawn:
            images = flip(images, drawn["flip"])
        images = to_signed(_photometric(images, drawn["photometric"]) if self.photometric else images)
        if "windows" in drawn:
            windows = Windows(drawn["windows"])
            images = windows.images(images, shape, "boxes" not in drawn).contiguous(memory_format=torch.channels_last)
            maps = None if maps is None else windows.maps(maps, shape)
        if maps is not None and self.background is not None and self.backdrop:
            images = _with_backdrops(images, maps == self.background, self.backdrop, drawn)
        if self.color:
            images = recolor(images, drawn["color"], drawn["mix"]).clamp_(-1, 1)
        return Batch(images, maps=maps, boxes=drawn.get("boxes"))


def _photometric(images: Tensor, chosen: Tensor) -> Tensor:
    changes = ((TF.adjust_sharpness, 2.0), (TF.adjust_brightness, 0.8), (TF.adjust_contrast, 0.8))
    for index, (adjust, factor) in enumerate(changes):
        images = torch.where(chosen[:, index], adjust(images, factor), images)
    return images


def _with_backdrops(images: Tensor, behind: Tensor, share: float, drawn: dict[str, Tensor]) -> Tensor:
    """A muted colour with blotches and grain. Photos on white would otherwise teach that all else is the object."""
    side, (chosen, cover, grey, *amounts) = images.shape[-1], drawn["look"].unbind(1)
    texture = 2 * grey - 1 + 0.25 * F.interpolate(drawn["tint"], side, mode="bilinear")
    for cells, amount in zip(GRAINS, amounts, strict=True):
        texture += 0.3 * amount**3 * F.interpolate(drawn[str(cells)], side, mode="bilinear")
    return images.lerp(texture.clamp_(-1, 1), (chosen < share) * (0.6 + 0.4 * cover) * behind[:, None])
