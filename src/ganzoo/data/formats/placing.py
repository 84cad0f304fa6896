"""Puts a sheet's objects on the upright photo, whatever size or turn of it was annotated."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ganzoo.data.decode import SIDEWAYS
from ganzoo.data.formats.sheet import Sheet
from ganzoo.data.manifest import Box
from ganzoo.data.outlines import decoded, rle_of

OVERHANG = 1.1  # boxes that reach further than this past a size were not drawn at that size


class Placed(NamedTuple):
    boxes: tuple[Box, ...] = ()
    dropped: int = 0  # empty or reversed boxes
    scaled: bool = False
    doubt: str | None = None  # why they cannot be placed


def _fits(sheet: Sheet, size: tuple[float, float]) -> bool:
    return all(box.corners[2] <= OVERHANG * size[0] and box.corners[3] <= OVERHANG * size[1] for box in sheet.boxes)


def _moved(points: list[float], scale: tuple[float, float], frame: tuple[int, int, int], turn: bool) -> list[float]:
    if not turn:
        return [round(value * scale[place % 2], 2) for place, value in enumerate(points)]
    xs, ys = points[1::2], points[::2]
    width, height, orientation = frame
    xs = [width - x * scale[0] if orientation in (6, 7) else x * scale[0] for x in xs]
    ys = [height - y * scale[1] if orientation in (7, 8) else y * scale[1] for y in ys]
    return [round(value, 2) for point in zip(xs, ys, strict=True) for value in point]


def _outline(outline: Any, scale: tuple[float, float], frame: tuple[int, int, int], turn: bool) -> Any:
    if not isinstance(outline, dict):
        return outline and [_moved(part, scale, frame, turn) for part in outline]
    return rle_of(np.asarray(Image.fromarray(decoded(outline)).transpose(SIDEWAYS[frame[2]]))) if turn else outline


def place(sheet: Sheet, frame: tuple[int, int, int], outlines: bool) -> Placed:
    """Whatever the format, corners are rounded to 0.01 of a pixel, and cut to the photo."""
    width, height, orientation = frame
    size, turn = (1.0, 1.0) if sheet.relative else sheet.size or (width, height), False
    if not sheet.relative and size != (width, height):
        swapped = abs(size[0] * width / (size[1] * height) - 1) < 0.02 < abs(width / height - 1) / 2
        if swapped and orientation in SIDEWAYS:  # the tool showed the stored pixels, and not the turned photo
            size, turn = size[::-1], True
        elif not _fits(sheet, size) and _fits(sheet, (width, height)):
            size = width, height
        elif swapped and sheet.boxes:
            return Placed(doubt=f"{sheet.file} says {size[0]:g}×{size[1]:g}, and it is {width}×{height}")
    scale, boxes = (width / size[0], height / size[1]), []
    for box in sheet.boxes:
        x1, y1, x2, y2 = _moved(box.corners, scale, frame, turn)
        if turn and box.corners[2] > box.corners[0] and box.corners[3] > box.corners[1]:
            (x1, x2), (y1, y2) = sorted((x1, x2)), sorted((y1, y2))
        elif turn:
            continue
        corners = [max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)]
        if corners[2] > corners[0] and corners[3] > corners[1]:
            outline = _outline(box.outline, scale, frame, turn) if outlines else None
            boxes.append(Box(box.label, corners, box.ignored, outline))
    scaled = not sheet.relative and scale != (1, 1) and bool(boxes)
    return Placed(tuple(boxes), len(sheet.boxes) - len(boxes), scaled)


def agree(first: tuple[Box, ...], second: tuple[Box, ...]) -> bool:
    """Whether two files hold the same objects, but for rounding. Classes that are only numbered match any name."""

    def has(boxes: tuple[Box, ...], box: Box) -> bool:
        alike = (own for own in boxes if own.label == box.label or own.label.isdecimal() != box.label.isdecimal())
        return any(all(abs(a - b) <= 2 for a, b in zip(own.corners, box.corners, strict=True)) for own in alike)

    return first == second or all(
        has(b, box) for a, b in ((first, second), (second, first)) for box in a if not box.ignored
    )
