"""Images with more than eight bits a channel. All those of a set share one range, which becomes black to white."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

SIXTEEN_BITS = [0.0, 65535.0]
NO_DATA = 1e30  # maps and scans mark missing pixels with values beyond this


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def has_deep_color(image: Image.Image) -> bool:
    """For an image that has only been opened. Pillow would keep just the high byte of each of its values."""
    return any(re.fullmatch("RGB[AX]?;16[BLN]", _raw_mode(tile.args)) for tile in getattr(image, "tile", [])[:1])


def ask_for_low_bytes(image: Image.Image) -> None:
    """Have such an image decoded in the other byte order, so that Pillow keeps the bytes that it would drop."""
    tiles = image.tile  # type: ignore[attr-defined]
    for index, tile in enumerate(tiles):
        mode = _raw_mode(tile.args)
        swapped = mode[:-1] + ("L" if mode[-1] == "B" else "B")
        tiles[index] = tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)


def depth_of(image: Image.Image) -> str | None:
    """integer, float, or None for eight bits."""
    if image.mode == "F":
        return "float"
    return "integer" if image.mode.startswith("I") or has_deep_color(image) else None


def extremes(values: np.ndarray) -> list[float]:
    """The least and the greatest value, or nothing if there is no valid one."""
    valid = values[np.abs(values) < NO_DATA] if values.dtype.kind == "f" else values
    return [float(valid.min()), float(valid.max())] if valid.size else []


def range_for(depth: str, found: Iterable[float]) -> list[float]:
    """The usual range that values with these extremes belong to, such as 0 to 4095, or else just the extremes."""
    values = list(found) or [0.0]
    low, high = min(values), max(values)
    if depth == "integer" and low >= 0 and high <= SIXTEEN_BITS[1]:
        return [0.0, 2.0 ** max(int(high).bit_length(), 8) - 1]
    for top in (1.0, 255.0) if depth == "float" else ():
        if low >= -0.02 * top and top / 2 < high <= 1.02 * top:  # resampling overshoots a little
            return [0.0, top]
    return [low, high] if high > low else [min(low, 0.0), max(high, 1.0)]


def eight_bits(values: np.ndarray, span: Sequence[float] | None) -> np.ndarray:
    """Without the `span` of a set, integers have 16 bits, and floats end at 1, 255 or 65535."""
    floats, values = values.dtype.kind == "f", np.nan_to_num(values.astype(np.float32))
    if span is None:
        span = 0, next((top for top in (1, 255) if floats and values.max() <= top * 1.5), 65535)
    return np.rint((values.clip(*span) - span[0]) * (255 / (span[1] - span[0]))).astype(np.uint8)
