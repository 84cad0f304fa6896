"""A cached set at a smaller size, which is cached too. So training reads no more pixels than its networks see."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from ganzoo.core.geometry import NATIVE, Geometry, Shape, times
from ganzoo.data.cache import ImageSet, cached
from ganzoo.data.dataset import Split
from ganzoo.data.pixels import Pixels
from ganzoo.data.reading import Form
from ganzoo.data.source import Source


class _Shrunk(Source):
    def __init__(self, pixels: Pixels, sizes: np.ndarray, resample: Image.Resampling) -> None:
        super().__init__(pixels.origin, [""] * len(sizes), f"{pixels.path.name} {sizes.tobytes().hex()}")
        self.pixels, self.sizes, self.resample = pixels, sizes, resample

    def read(self, index: int, resolution: int | None) -> Image.Image:
        (pixels,), (height, width) = self.pixels[np.array([index])], self.sizes[index].tolist()
        return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).resize(
            (width, height), self.resample
        )

    def identity(self, index: int) -> tuple[bytes, list[bytes]]:
        return b"", []


def _resized(images: ImageSet, size: Callable[[Shape], Shape], resample: Image.Resampling) -> Pixels:
    pixels = images.pixels
    sizes = np.array([size((height, width)) for height, width in pixels.sizes.tolist()])
    if (sizes == pixels.sizes).all():
        return pixels
    return cached(
        _Shrunk(pixels, sizes, resample), Form(NATIVE, channels=pixels.channels, kind="smaller copies")
    ).pixels


def at_network_scale(split: Split, geometry: Geometry) -> Split:
    """The whole photos of a split. Those with label maps are twice as large as that, to leave room for zooming in."""
    if geometry.layout == geometry.picture:
        return split.whole()
    shrink = 2 if split.maps else 1

    def size(shape: Shape) -> Shape:
        if geometry.picture == geometry.photo:
            return times(geometry.layout, shrink)
        return times(shape, geometry.layout[0] / geometry.picture[0])

    images = replace(
        split.images, pixels=_resized(split.images, size, Image.Resampling.BICUBIC), shrink=shrink, crop=None
    )
    maps = split.maps and replace(split.maps, pixels=_resized(split.maps, size, Image.Resampling.NEAREST))
    return replace(split, images=images, maps=maps)
