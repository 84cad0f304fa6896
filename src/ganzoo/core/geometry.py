"""The sizes that follow from data.resolution, data.crop and model.base_resolution. It imports no torch."""

import re
from dataclasses import dataclass
from math import ceil, log2, sqrt
from typing import Any

from ganzoo.core.errors import UserError
from ganzoo.core.settings import Config

Shape = tuple[int, int]
"""Height and width, as tensors have them. Users give the width first."""

NATIVE = "native"
MOST_ASPECT = 50
PATCH = 28  # the side of what an upsampler learns on, before it is enlarged. Stored discriminators need 16 to 31


def shape_of(resolution: Any) -> Shape | None:
    """From 256 or 256x128. None for native, and for anything that is not a size."""
    if type(resolution) is int:
        return resolution, resolution
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*[xX×]\s*([0-9]{1,6})\s*", str(resolution))
    return (int(found[2]), int(found[1])) if found else None


def resolution_of(shape: Shape | None) -> int | str:
    return NATIVE if shape is None else shape[0] if shape[0] == shape[1] else f"{shape[1]}x{shape[0]}"


def in_words(resolution: int | str, crop: int | None = None) -> str:
    """It follows "at"."""
    size = "their own size" if resolution == NATIVE else str(resolution).replace("x", "×") + " px"
    return f"{size}, in crops of {crop} px" if crop else size


def times(shape: Shape, scale: float) -> Shape:
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def at_least(shape: Shape, side: int) -> Shape:
    """A photo that is too small for a crop is enlarged until it holds one."""
    return shape if min(shape) >= side else times(_not_too_long(shape), side / min(shape))


def _not_too_long(shape: Shape) -> Shape:
    if max(shape) > MOST_ASPECT * min(shape):
        raise UserError(
            f"A picture of {shape[1]}×{shape[0]} is over {MOST_ASPECT} times as long as it is wide. Cut it up."
        )
    return shape


def needs_of(model: Any) -> str:
    """What a model's section says of the labels that it needs, as far as its geometry depends on that."""
    return {"gan": "images", "detect": "boxes"}.get(model.get("family", "gan"), "maps")


def _power_within(size: float) -> int:
    return 1 << max(0, int(log2(size)))


@dataclass(frozen=True)
class Geometry:
    """With a plain square resolution all four shapes are that square.

    A noise-to-image network draws a whole picture, squeezed into its square. Networks that map pictures to pictures
    learn on squares that are cut from them, and work in tiles. A detector takes any shape.
    """

    photo: Shape | None  # to which photos are fitted; None leaves each its own size
    picture: Shape  # of samples, and of the real images that they are scored against: a photo, or a crop of one
    layout: Shape  # of a picture at the scale of the networks
    window: Shape  # of the part of that which they see at once
    upsampling: int = 1  # the factor by which an upsampler enlarges what they draw, or 1 without one

    @classmethod
    def of(cls, settings: Config, needs: str) -> "Geometry":
        """`settings` have a `resolution`, and may have a `crop` and a `base_resolution`."""
        photo, crop, base = shape_of(settings["resolution"]), settings.get("crop"), settings.get("base_resolution")
        picture = (crop, crop) if crop and (photo is None or needs == "images") else photo
        if picture is None:
            raise ValueError(f"{settings['resolution']} is not a resolution")
        if needs == "images":
            if base and max(picture) > base:
                factor = 1 << max(1, ceil(log2(sqrt(picture[0] * picture[1]) / base) - 0.501))
                return cls(photo, picture, (base, base), (base, base), factor)
            side = picture[0] if picture == (28, 28) else 1 << (max(picture) - 1).bit_length()
            return cls(photo, picture, (side, side), (side, side))
        if crop or needs == "boxes":
            return cls(photo, picture, picture, (crop, crop) if crop else picture)
        factor = _power_within(min(picture) / base) if base else 1
        layout = times(picture, 1 / factor)
        side = _power_within(min(layout))
        return cls(photo, picture, layout, (side, side), factor)

    @property
    def side(self) -> int:
        """The resolution for which the networks are built."""
        return min(self.window)

    @property
    def patch(self) -> int:
        """The side of an upsampler's patches at the full resolution, or 0 without one."""
        return 0 if self.upsampling == 1 else min(PATCH, min(self.picture) // self.upsampling) * self.upsampling

    def scaled(self, shape: Shape, fit: str) -> Shape:
        """The size at which the things in a photo of any `shape` are as large as training showed them."""
        if self.photo is None:
            return at_least(shape, self.side)
        if fit == "stretch":
            return self.photo
        ratios = (own / given for own, given in zip(self.photo, _not_too_long(shape), strict=True))
        return times(shape, (max if fit == "crop" else min)(ratios))
