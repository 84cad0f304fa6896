"""Writing pictures: one at a time, or as a grid."""

from io import BytesIO
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor


def as_image(pixels: Tensor) -> Image.Image:
    """From uint8 (C, H, W)."""
    return Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).cpu().numpy())


def png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG", compress_level=1)  # generated pictures barely shrink at the slower levels
    return buffer.getvalue()


def write_png(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(png(image))


def grid(images: Tensor, columns: int | None = None, gap: int = 2) -> Image.Image:
    """uint8 (N, C, H, W) in rows, on grey."""
    count, channels, height, width = images.shape
    columns = columns or ceil(sqrt(count))
    sheet = np.full((ceil(count / columns) * (height + gap) + gap, columns * (width + gap) + gap, channels), 128, "u1")
    for index, pixels in enumerate(images.permute(0, 2, 3, 1).cpu().numpy()):
        top, left = gap + index // columns * (height + gap), gap + index % columns * (width + gap)
        sheet[top : top + height, left : left + width] = pixels
    return Image.fromarray(sheet.squeeze(2) if channels == 1 else sheet)


def grid_count(resolution: int) -> int:
    """How many images make a grid that is still comfortable to open."""
    return 64 if resolution <= 256 else 16
