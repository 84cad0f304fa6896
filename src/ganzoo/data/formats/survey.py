"""Settles a set's legend: from what the user declared, and else from a survey of the masks."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor
from scipy import ndimage

from ganzoo.batch import VOID
from ganzoo.console import tracked
from ganzoo.data.cache import read_all, remembered
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats.listing import Options
from ganzoo.data.legend import BLUR_NEEDS_GAP, FLAT_PIXELS, GREY, Legend, codes_of, describe, distinct, flat_codes, rgb
from ganzoo.errors import UserError, check_choice

DEFECT_NAMES = ("defect", "rot", "mould", "mold")
DECLARE = "Declare them, as in 'data.labels={background:black,fruit:red,rot:[0,0,255]}'."


NUMBERED_SAMPLE = 200  # masks that are looked at for signs that their values number objects


class Values(NamedTuple):
    """What a set's masks hold, as in a `Legend`."""

    values: list[int] | None
    colors: list[int] | None
    numbered: bool = False  # whether the values seem to count each photo's objects

    @property
    def codes(self) -> list[int]:
        return Legend([], self.values, self.colors).codes

    @property
    def has_void(self) -> bool:
        """255 is void among indices, and a label among greys that were spread out to be seen, such as 0, 128, 255."""
        others = [value for value in self.values or [] if 0 < value < VOID]
        return bool(others) and VOID in (self.values or []) and (min(others) < 8 or max(others) < 64)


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


def _numbering(mask: Image.Image) -> tuple[int, int] | None:
    """If a mask's values run from 1 with no gap: the last, and how many are one region that touches the background."""
    mask = mask.resize([min(side, 384) for side in mask.size], Image.Resampling.NEAREST)
    values = np.asarray(mask if mask.mode == "P" else mask.convert("L"))
    values = np.where(values == VOID, 0, values)
    places, outside, alone = ndimage.find_objects(values), ndimage.binary_dilation(values == 0), 0
    if None in places:
        return None
    for number, place in enumerate(places, 1):
        own = values[place] == number
        alone += ndimage.label(own, np.ones((3, 3)))[1] == 1 and bool(outside[place][own].any())
    return len(places), alone


def _are_numbered(found: list[tuple[int, int] | None]) -> bool:
    """Classes come and go in any order. Objects' numbers always start at 1, and each is one thing."""
    counts = [own for own in found if own and own[0]]
    lasts, total = {last for last, _ in counts}, sum(last for last, _ in counts)
    in_order = len(counts) >= 5 and found.count(None) <= 0.02 * len(found)
    return in_order and len(lasts) > 1 and max(lasts) >= 3 and sum(alone for _, alone in counts) >= 0.75 * total


class _Look(NamedTuple):
    codes: np.ndarray
    flat: Counter[int]
    palette: dict[int, int] | None
    numbering: tuple[int, int] | None


def _look(masks: FolderSource, index: int) -> _Look:
    mask = masks.read_raw(index)
    codes = codes_of(mask, masks.names[index])
    flat, counts = np.unique(flat_codes(codes), return_counts=True)
    palette = None
    if mask.mode == "P":
        indices, firsts = np.unique(np.asarray(mask), return_index=True)
        palette = dict(zip(indices.tolist(), codes.ravel()[firsts].tolist(), strict=True))
    regions = Counter(dict(zip(flat.tolist(), counts.tolist(), strict=True)))
    return _Look(distinct(codes)[:1024], regions, palette, _numbering(mask) if index < NUMBERED_SAMPLE else None)


def survey(masks: FolderSource) -> Values:
    seen: set[int] = set()
    flat: Counter[int] = Counter()
    colors_of: dict[int, set[int]] = defaultdict(set)
    all_palettes, total, numberings = True, len(masks.names), []
    for item in tracked(read_all(total, partial(_look, masks)), total, "Reading masks"):
        if (look := item.value) is not None:
            seen.update(look.codes.tolist() if len(seen) < 4096 else [])
            flat.update(dict(look.flat.most_common(256)))
            numberings += [look.numbering] * (item.index < NUMBERED_SAMPLE)
            all_palettes &= look.palette is not None
            for index, color in (look.palette or {}).items():
                colors_of[index].add(color)
    solid = [code for code, pixels in flat.most_common(4096) if pixels >= FLAT_PIXELS]
    numbered = _are_numbered(numberings)
    crisp = numbered or (len(seen) <= VOID and len(seen - set(solid)) <= max(2, len(solid)))
    if all_palettes and colors_of and all(len(colors) == 1 for colors in colors_of.values()) and crisp:
        values = sorted(colors_of)
        colors = [min(colors_of[index]) for index in values]
        return Values(values, colors if len(set(colors)) == len(colors) else None, numbered)
    codes = sorted(seen) if crisp else _peaks(solid, masks.title)
    grey = all(code == (code & 255) * GREY for code in codes)
    return Values([code & 255 for code in codes], None, numbered) if grey else Values(None, codes)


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


def legend_from(codes: dict[str, list[int]], void: list[int], by_color: bool) -> Legend:
    """From each label's values, or its packed colours."""
    every = [*codes.values(), *([void] if void else [])]
    if len({code for own in every for code in own}) < sum(map(len, every)):
        raise UserError("Two labels, or a label and data.void, have the same value. Give each value to one.")
    firsts, scale = [own[0] for own in every], 1 if by_color else GREY
    shared = [
        [code * scale, label if label < len(codes) else VOID] for label, own in enumerate(every) for code in own[1:]
    ]
    return Legend(list(codes), None if by_color else firsts, firsts if by_color else None, shared=shared)


def _entries(value: Any, look: Callable[[], Values | None]) -> list[Any]:
    """A label's value, or its several. Three different numbers are a colour, unless the masks hold them as indices."""
    if not isinstance(value, list):
        return [] if value is None else [value]
    if len(value) != 3 or any(type(part) is not int for part in value):
        return value
    found = look() if len(set(value)) == 3 else None
    return value if found and found.values and _code("data.labels", value) not in found.codes else [value]


def _from_values(labels: dict[Any, Any], void: Any, look: Callable[[], Values | None]) -> Legend:
    given = {f"data.labels.{name}": _entries(value, look) or [value] for name, value in labels.items()}
    given["data.void"] = _entries(void, look)
    grey = all(type(value) is int for own in given.values() for value in own)
    *codes, voids = ([_code(key, value) // (GREY if grey else 1) for value in own] for key, own in given.items())
    return legend_from(dict(zip(map(str, labels), codes, strict=True)), voids, not grey)


def _from_survey(options: Options, found: Values) -> Legend:
    values, colors, codes = found.values, found.colors, found.codes
    keys = codes if values is None else [value * GREY for value in values]
    void = [_code("data.void", value) for value in _entries(options.void, lambda: found)]
    indices = found.has_void or (values == [0, VOID] and len(options.labels or []) > 2)
    void += [VOID * GREY] * (indices and VOID * GREY not in void and not (options.literal and bool(void)))
    voids = [index for index in range(len(codes)) if {keys[index], codes[index]} & set(void)]
    hints = {_code("data.options.hints", value): name for name, value in (options.hints or {}).items()}
    hints = hints if set(codes) - {codes[index] for index in voids} == set(hints) else {}
    order = sorted(set(range(len(codes))) - set(voids), key=lambda i: list(hints).index(codes[i]) if hints else i)
    names = [hints.get(codes[index]) or describe(keys[index]) for index in order]
    own = values and [values[index] for index in order]
    if options.hints and own == list(range(len(options.hints))) and not hints:
        names = list(options.hints)
    if own == [0, 255]:
        names = ["background", "foreground"]
    if isinstance(options.labels, list):
        if own is None:
            raise UserError(f"The masks hold colours ({', '.join(names)}), so a list of names is ambiguous. {DECLARE}")
        names = list(map(str, options.labels))
        if len(names) != len(own) or len(set(names)) < len(names):  # some label does not occur, or has several values
            grouped = defaultdict(list)
            for name, value in zip(names, own if len(names) == len(own) else range(len(names)), strict=True):
                grouped[name].append(value)
            return legend_from(grouped, [code & 255 for code in void], by_color=False)
    shared = [[code, VOID] for index in voids[1:] for code in {keys[index], codes[index]}]
    order += voids[:1]
    return Legend(names, values and [values[i] for i in order], colors and [colors[i] for i in order], shared=shared)


def _with_void(legend: Legend, look: Callable[[], Values | None]) -> Legend:
    """Among indices, 255 is void unless a label claims it."""
    claimed = not legend.values or VOID in legend.values or any(code == VOID * GREY for code, _ in legend.shared)
    if claimed or not legend.values or not (found := look()) or not found.has_void:
        return legend
    if len(legend.values) > len(legend.names):
        return replace(legend, shared=[*legend.shared, [VOID * GREY, VOID]])
    return replace(legend, values=[*legend.values, VOID])


def legend_of(masks: FolderSource, options: Options, described: Callable[[Values], Legend | None]) -> Legend:
    """`described` gives the legend that the set brings with it, if it has one."""

    @cache
    def surveyed() -> Values:
        return Values(*remembered(masks, "survey", lambda: survey(masks)))

    def look() -> Values | None:
        try:
            return surveyed()
        except UserError:  # blurred masks need no survey once their labels are declared
            return None

    if isinstance(options.labels, dict):
        legend = _from_values(options.labels, options.void, look)
    elif options.labels is None and (own := described(look() or Values(None, []))):
        legend = _voided(own, [_code("data.void", value) for value in _entries(options.void, look)])
    elif options.labels is None and surveyed().numbered and not options.literal:
        raise UserError(
            f"The masks of {masks.title} seem to number their objects from 1, and not to name classes. If they do, "
            "give data.instances=true. If the values are classes, name them in order with data.labels=[background,…]."
        )
    else:
        legend = _from_survey(options, surveyed())
    if not 2 <= len(legend.names) < VOID or len(set(legend.names)) < len(legend.names):
        raise UserError(f"Masks need 2 to {VOID - 1} labels with different names, and {masks.title} has: {legend}.")
    return with_defects(_with_void(legend, look), options.defects)


def _voided(legend: Legend, void: list[int]) -> Legend:
    """Without the labels that have these codes."""
    if not void:
        return legend
    codes = defaultdict(list)
    for code, label in [*zip(legend.codes, count(), strict=False), *legend.shared]:
        codes[legend.names[label] if label < len(legend.names) and code not in void else None].append(code)
    by_color, voids = bool(legend.colors), dict.fromkeys([*codes.pop(None, []), *void])
    scale = 1 if by_color else GREY
    scaled = {str(name): [code // scale for code in own] for name, own in codes.items()}
    return legend_from(scaled, [code // scale for code in voids], by_color)


def with_defects(legend: Legend, names: list[str] | None) -> Legend:
    if names is None:
        usual = [index for index, name in enumerate(legend.names) if name.casefold() in DEFECT_NAMES]
        return replace(legend, defects=legend.defects or usual)
    for name in names:
        check_choice("data.defects", str(name), legend.names)
    return replace(legend, defects=[legend.names.index(str(name)) for name in names])
