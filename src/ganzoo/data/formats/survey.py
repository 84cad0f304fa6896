"""Finds which values or colours a set's masks hold, and whether they seem to number objects."""

from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from ganzoo.core import VOID, UserError
from ganzoo.core.console import tracked
from ganzoo.data.folder import FolderSource
from ganzoo.data.legend import BLUR_NEEDS_GAP, FLAT_PIXELS, GREY, Legend, codes_of, distinct, flat_codes, rgb
from ganzoo.data.reading import read_all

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
