"""Writing pictures: one at a time, with boxes, or as a grid."""

from collections.abc import Iterable
from io import BytesIO
from math import ceil, sqrt
from pathlib import Path
from zlib import Z_RLE

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo
from torch import Tensor
from torch.nn import functional as F

from ganzoo.files.atomic import atomic
from ganzoo.files.signatures import signed


def as_image(pixels: Tensor) -> Image.Image:
    """From uint8 (C, H, W)."""
    return Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).cpu().numpy())


def as_pixels(image: Image.Image) -> Tensor:
    """To uint8 (C, H, W), channels-last."""
    return torch.from_numpy(np.array(image).reshape(image.height, image.width, -1)).permute(2, 0, 1)


def with_boxes(image: Image.Image, boxes: Iterable[tuple[list[float], int, str]]) -> Image.Image:
    """A copy with each box's corners drawn in its colour (0xRRGGBB), and its caption."""
    image = image.convert("RGB")
    pen, width = ImageDraw.Draw(image), max(1, max(image.size) // 300)
    font = ImageFont.load_default(max(9, max(image.size) // 50))
    for corners, color, caption in boxes:
        pen.rectangle(corners, outline=f"#{color:06x}", width=width)
        place = corners[0] + width + 1, corners[1] + width
        pen.text(place, caption[:40], "white", font, stroke_width=1, stroke_fill="black")
    return image


def png(image: Image.Image, chunks: PngInfo | None = None) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG", compress_type=Z_RLE, pnginfo=chunks)  # photos barely shrink by the slower methods
    return buffer.getvalue()


def write_sheet(image: Image.Image, path: Path) -> None:
    """For a run's own folder. Commands write their results through `Outputs`."""
    with atomic(path, durable=False) as file:
        file.write(signed(png(image), path.name, "sheet"))


def grid(images: Tensor, columns: int | None = None, gap: int = 2) -> Image.Image:
    """uint8 (N, C, H, W) in rows, on grey."""
    count, channels, height, width = images.shape
    columns = columns or ceil(sqrt(count))
    sheet = np.full((ceil(count / columns) * (height + gap) + gap, columns * (width + gap) + gap, channels), 128, "u1")
    for index, pixels in enumerate(images.permute(0, 2, 3, 1).cpu().numpy()):
        top, left = gap + index // columns * (height + gap), gap + index % columns * (width + gap)
        sheet[top : top + height, left : left + width] = pixels
    return Image.fromarray(sheet.squeeze(2) if channels == 1 else sheet)


def equal_sized(pictures: Iterable[Tensor], most: int = 512) -> Tensor:
    """uint8 pictures (C, H, W) of any sizes as one batch: shrunk to `most` pixels a side, and padded with grey."""
    images = []
    for image in map(as_image, pictures):
        image.thumbnail((most, most))
        images.append(image)
    width, height = np.max([image.size for image in images], 0).tolist()
    return torch.stack(
        [F.pad(as_pixels(own), (0, width - own.width, 0, height - own.height), value=128) for own in images]
    )


def grid_count(resolution: int) -> int:
    """How many images make a grid that is still comfortable to open."""
    return 64 if resolution <= 256 else 16


def side_by_side(*columns: Tensor, groups: int) -> Image.Image:
    """A grid in which each image of the first batch is followed by its counterparts in the others."""
    return grid(
        torch.stack([column.expand(-1, 3, -1, -1) for column in columns], 1).flatten(0, 1), groups * len(columns)
    )
