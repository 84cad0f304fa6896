"""Settles a set's legend: from what the user declared, and else from a survey of the masks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from ganzoo.batch import VOID
from ganzoo.console import tracked
from ganzoo.data.cache import read_all, remembered
from ganzoo.data.folder import FolderSource
from ganzoo.data.legend import BLUR_NEEDS_GAP, FLAT_PIXELS, GREY, Legend, codes_of, describe, distinct, flat_codes, rgb
from ganzoo.errors import UserError, check_choice

DEFECT_NAMES = ("defect", "rot", "mould", "mold")
DECLARE = "Declare them, as in 'data.labels={background:black,fruit:red,rot:[0,0,255]}'."


@dataclass(frozen=True)
class Declared:
    """What the user said of the labels. A value is a whole number, [r, g, b], "#rrggbb" or a colour's name."""

    labels: list[Any] | dict[Any, Any] | None = None  # names in order of value, or each name's value
    void: Any = None
    defects: list[str] | None = None
    hints: dict[str, Any] | None = None  # names for values that a survey may find


def _code(key: str, value: Any) -> int:
    try:
        if type(value) is int and 0 <= value <= 255:
            return value * GREY
        red, green, blue = ImageColor.getcolor(value, "RGB") if isinstance(value, str) else value  # type: ignore[misc]
        return int.from_bytes(bytes([red, green, blue]))
    except (TypeError, ValueError):
        raise UserError(
            f"{key}={value} is not valid. Give a value from 0 to 255, [r,g,b], or a name like red."
        ) from None


def _look(mask: Image.Image, name: str) -> tuple[np.ndarray, Counter[int], dict[int, int] | None]:
    codes = codes_of(mask, name)
    flat, counts = np.unique(flat_codes(codes), return_counts=True)
    palette = None
    if mask.mode == "P":
        indices, firsts = np.unique(np.asarray(mask), return_index=True)
        palette = dict(zip(indices.tolist(), codes.ravel()[firsts].tolist(), strict=True))
    return distinct(codes)[:1024], Counter(dict(zip(flat.tolist(), counts.tolist(), strict=True))), palette


def survey(masks: FolderSource) -> tuple[list[int] | None, list[int] | None]:
    """The values and the colours that the masks' labels have, as in a `Legend`."""
    seen: set[int] = set()
    flat: Counter[int] = Counter()
    colors_of: dict[int, set[int]] = defaultdict(set)
    all_palettes, count = True, len(masks.names)
    for item in tracked(read_all(count, lambda i: _look(masks.read_raw(i), masks.names[i])), count, "Reading masks"):
        if item.value is not None:
            found, regions, palette = item.value
            seen.update(found.tolist() if len(seen) < 4096 else [])
            flat.update(dict(regions.most_common(256)))
            all_palettes &= palette is not None
            for index, color in (palette or {}).items():
                colors_of[index].add(color)
    solid = [code for code, pixels in flat.most_common(4096) if pixels >= FLAT_PIXELS]
    crisp = len(seen) <= VOID and len(seen - set(solid)) <= max(2, len(solid))
    if all_palettes and colors_of and all(len(colors) == 1 for colors in colors_of.values()) and crisp:
        values = sorted(colors_of)
        colors = [min(colors_of[index]) for index in values]
        return values, colors if len(set(colors)) == len(colors) else None
    codes = sorted(seen) if crisp else _peaks(solid, masks.title)
    return ([code & 255 for code in codes], None) if all(c == (c & 255) * GREY for c in codes) else (None, codes)


def _peaks(solid: list[int], title: str) -> list[int]:
    """The labels of blurred masks: the commonest flat colours, less those that are a commoner one's near miss."""
    peaks: list[int] = []
    for code in solid:
        if not peaks or np.linalg.norm(rgb(peaks) - rgb([code]), axis=1).min() >= BLUR_NEEDS_GAP:
            peaks.append(code)
    if not 2 <= len(peaks) <= 32:
        raise UserError(
            f"The masks of {title} are blurred or are photos, and their labels cannot be told. {DECLARE} "
            "Masks of indices must be saved as PNG."
        )
    # JPEG leaves a full channel a step or two short.
    rounded = [np.where(color < 4, 0, np.where(color > 251, 255, color)) for color in rgb(peaks)]
    return sorted(int(color @ [1 << 16, 1 << 8, 1]) for color in rounded)


def _from_survey(declared: Declared, values: list[int] | None, colors: list[int] | None) -> Legend:
    found = Legend([], values, colors).codes
    keys = found if values is None else [value * GREY for value in values]
    void = None if declared.void is None else _code("data.void", declared.void)
    if void is None and values and values[-1] == 255 and len(values) > 2 and values[-2] < 200 and values[1] < 8:
        void = 255 * GREY  # the usual void among indices
    voids = [index for index in range(len(found)) if void in (keys[index], found[index])]
    hints = {_code("data.options.hints", value): name for name, value in (declared.hints or {}).items()}
    hints = hints if set(found) - {found[index] for index in voids} == set(hints) else {}
    order = sorted(set(range(len(found))) - set(voids), key=lambda i: list(hints).index(found[i]) if hints else i)
    names = [hints.get(found[index]) or describe(keys[index]) for index in order]
    if (
        values
        and declared.hints
        and [values[index] for index in order] == list(range(len(declared.hints)))
        and not hints
    ):
        names = list(declared.hints)
    if values and [values[index] for index in order] == [0, 255]:
        names = ["background", "foreground"]
    if isinstance(declared.labels, list):
        if values is None:
            raise UserError(f"The masks hold colours ({', '.join(names)}), so a list of names is ambiguous. {DECLARE}")
        if len(declared.labels) != len(names):  # some label does not occur, or one occurs that has no name
            extra = [void & 255] if void is not None else []
            return Legend(list(map(str, declared.labels)), [*range(len(declared.labels)), *extra])
        names = list(map(str, declared.labels))
    order += voids[:1]
    return Legend(names, values and [values[i] for i in order], colors and [colors[i] for i in order])


def _from_values(labels: dict[Any, Any], void: Any) -> Legend:
    given = {f"data.labels.{name}": value for name, value in labels.items()} | (
        {} if void is None else {"data.void": void}
    )
    codes, names = [_code(key, value) for key, value in given.items()], list(map(str, labels))
    if len(set(codes)) < len(codes):
        raise UserError("Two of data.labels and data.void have the same value. Give each its own.")
    grey = all(type(value) is int for value in given.values())
    return Legend(names, values=list(given.values())) if grey else Legend(names, colors=codes)


def legend_of(masks: FolderSource, declared: Declared, saved: Legend | None) -> Legend:
    """`saved` is the legend that the set brings with it, if it has one."""
    if isinstance(declared.labels, dict):
        legend = _from_values(declared.labels, declared.void)
    else:
        own = saved if declared.labels is None and declared.void is None else None
        legend = own or _from_survey(declared, *remembered(f"survey {masks.version}", lambda: survey(masks)))
    if not 2 <= len(legend.names) < VOID or len(set(legend.names)) < len(legend.names):
        raise UserError(f"Masks need 2 to {VOID - 1} labels with different names, and {masks.title} has: {legend}.")
    return with_defects(legend, declared.defects)


def with_defects(legend: Legend, names: list[str] | None) -> Legend:
    if names is None:
        usual = [index for index, name in enumerate(legend.names) if name.casefold() in DEFECT_NAMES]
        return replace(legend, defects=legend.defects or usual)
    for name in names:
        check_choice("data.defects", str(name), legend.names)
    return replace(legend, defects=[legend.names.index(str(name)) for name in names])
