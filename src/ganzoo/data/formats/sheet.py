"""One photo's objects as an annotation file gives them, and the ways in which such files write values."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import cos, isfinite, radians, sin, tau
from typing import Any

from ganzoo.core import UserError
from ganzoo.data.manifest import Box


@dataclass(slots=True)
class Sheet:
    file: str  # that it was read from
    image: str = ""  # the photo's path, if the file gives it
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None  # of the picture that was annotated, if the file gives it
    split: str | None = None
    alone: bool = False  # whether its file is for this photo alone, and so is named after it
    relative: bool = False  # whether coordinates are shares of the sides, and not pixels
    problem: str | None = None  # why it cannot be read, which matters only if it is chosen


@contextmanager
def located(place: str, needs: str) -> Iterator[None]:
    """Whatever goes wrong in reading an entry becomes an error that says where it is, and what it `needs`."""
    try:
        yield
    except UserError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        cause = f" ({error})" if isinstance(error, ValueError) else f" (no {error})" * isinstance(error, KeyError)
        raise UserError(f"{place} is malformed{cause[:200]}. It needs {needs}.") from None


def number(value: Any) -> float:
    """A decimal comma is read as a point, except where it could as well part thousands."""
    if isinstance(value, str) and "," in value:
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", value.strip()):
            raise ValueError(f"{value.strip()} could be a decimal or thousands, so write it without the comma")
        value = value.replace(",", ".")
    if not isfinite(found := float(value)):
        raise ValueError(f"{value} is not a finite number")
    return found


def flag(value: Any) -> bool:
    text = str(value).strip().casefold()
    if text in ("", "none", "null", "false", "no", "unspecified", "true", "yes"):
        return text in ("true", "yes")
    return number(text) != 0


def size_of(width: Any, height: Any) -> tuple[float, float] | None:
    """None if either is missing, zero or not a number."""
    try:
        size = number(width), number(height)
    except (TypeError, ValueError):
        return None
    return size if min(size) > 0 else None


def bounds(points: Sequence[float]) -> list[float]:
    """The corners of the box round x, y, x, y…"""
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]


def polygon(label: str, points: Sequence[float], ignored: bool = False) -> Box:
    if not points or len(points) % 2:
        raise ValueError("a point lacks its y" if points else "it has no points")
    return Box(label, bounds(points), ignored, [list(points)])


def turned(points: Sequence[float], degrees: float) -> list[float]:
    """Clockwise, about the middle of their box."""
    x1, y1, x2, y2 = bounds(points)
    x, y, c, s = (x1 + x2) / 2, (y1 + y2) / 2, cos(radians(degrees)), sin(radians(degrees))
    pairs = zip(points[::2], points[1::2], strict=True)
    return [v for a, b in pairs for v in (x + c * (a - x) - s * (b - y), y + s * (a - x) + c * (b - y))]


def ellipse(x: float, y: float, across: float, down: float) -> list[float]:
    return [v for step in range(64) for v in (x + across * cos(tau * step / 64), y + down * sin(tau * step / 64))]
