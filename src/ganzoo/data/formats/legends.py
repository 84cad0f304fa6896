"""Works out a set's legend: from what the user declared, what the set describes, or a survey of its masks."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

from PIL import ImageColor

from ganzoo.core import VOID, UserError, check_choice
from ganzoo.data.cache import remembered
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats.listing import Options
from ganzoo.data.formats.survey import DECLARE, Values, survey
from ganzoo.data.legend import GREY, Legend, describe

DEFECT_NAMES = ("defect", "rot", "mould", "mold")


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
