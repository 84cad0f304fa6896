"""Finds photos that are near-copies: saved again, mirrored, darker, slightly cropped, or the next frame.

Each photo is a grey thumbnail, in logarithms so that exposure is only an offset. Its candidates are its nearest
neighbours at a coarse scale. A pair is then aligned by phase correlation (Kuglin and Hines 1975), whose peak says
whether their fine detail agrees, and the ordinary correlation at that shift says whether their layout does.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from scipy import fft, ndimage

from ganzoo.core import stream
from ganzoo.data.cache import ImageSet, cached
from ganzoo.data.reading import WORKERS, Form
from ganzoo.data.source import Source

SIDE = 48  # of the thumbnails
THUMBNAILS = Form(SIDE, "stretch", 1, "thumbnails")
MOST_SHIFT = 6
FLIPS = ((), (-1,), (-2,), (-2, -1))
CANDIDATES, LEAST_LIKENESS = 8, 0.5
ALL_PAIRS_UP_TO, LEAF, TREES = 4096, 1024, 3  # a larger set is searched in the leaves of random projection trees
CHUNK = 2048


class Level(NamedTuple):
    """What a pair needs. Photos from a fixed camera are all alike, so it must also stand out from its set."""

    detail: float
    layout: float
    share: float  # the most that its layouts may differ, as a share of what unrelated photos of the set do


LIKELY = Level(0.18, 0.8, 0.35)  # enough to keep two photos on one side of a split that ganzoo makes
CERTAIN = Level(0.4, 0.9, 0.15)  # enough to take a photo out of training

# This file goes in short steps, because mypy takes minutes over an array's indexing within a call of numpy's.
_TO_EDGE: np.ndarray = 0.5 - np.abs(np.linspace(-0.5, 0.5, SIDE))
_ANGLES: np.ndarray = 2 * np.pi * _TO_EDGE.clip(max=0.25)
_TAPER: np.ndarray = np.sin(_ANGLES) ** 2  # Tukey's, with α = ½
_WINDOW: np.ndarray = np.outer(_TAPER, _TAPER).astype(np.float32)
_CYCLES: np.ndarray = SIDE * np.hypot(fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE)).astype(np.float32)
_DETAIL, _LAYOUT = (_CYCLES > 1.5) & (_CYCLES < SIDE / 2), _CYCLES.clip(max=3) * (_CYCLES < SIDE / 4)
_ALLOWED: np.ndarray = np.abs(fft.fftfreq(SIDE) * SIDE) <= MOST_SHIFT
_NEAR = np.flatnonzero(np.outer(_ALLOWED, _ALLOWED))


class Link(NamedTuple):
    first: int
    second: int
    certain: bool


def _logs(pixels: np.ndarray) -> np.ndarray:
    return np.log(pixels + np.float32(8))


def _unit(rows: np.ndarray) -> np.ndarray:
    flat: np.ndarray = rows.reshape(len(rows), -1)
    lengths: np.ndarray = np.linalg.norm(flat, axis=1)
    lengths = np.maximum(lengths, 1e-3).reshape(-1, *[1] * (rows.ndim - 1))
    return rows / lengths


def coarse(pixels: np.ndarray) -> np.ndarray:
    """Unit descriptors (N, 14, 14) of thumbnails (N, SIDE, SIDE), without their borders and broad shading."""
    cells = _logs(pixels[:, 3:-3, 3:-3])
    cells = cells[..., 0::3] + cells[..., 1::3] + cells[..., 2::3]  # a mean over two short axes is much slower
    cells = (cells[:, 0::3] + cells[:, 1::3] + cells[:, 2::3]) / 9
    return _unit(cells - ndimage.gaussian_filter(cells, 3, mode="nearest", axes=(1, 2)))


def _spectra(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    logs = _logs(pixels)
    logs -= (logs * _WINDOW).sum((1, 2), keepdims=True) / _WINDOW.sum()
    spectra = fft.rfft2(logs * _WINDOW)
    parts = spectra * (_DETAIL / (np.abs(spectra) + 1e-3)), spectra * _LAYOUT
    energies = (2 * own.sum((1, 2)) - own[..., 0].sum(1) for own in (np.abs(part) ** 2 for part in parts))
    detail, layout = (
        part * (SIDE / np.sqrt(own + 1))[:, None, None] for part, own in zip(parts, energies, strict=True)
    )
    return detail, layout


def agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For pairs of thumbnails, (2, N): how well their detail and their layout agree, each up to 1."""
    pairs = zip(_spectra(first), _spectra(second), strict=True)
    surfaces = np.stack([fft.irfft2(a * b.conj()).reshape(len(a), -1)[:, _NEAR] for a, b in pairs])
    return surfaces[:, np.arange(len(first)), surfaces[0].argmax(1)]


def equal_links(keys: np.ndarray, firsts: np.ndarray, seconds: np.ndarray) -> list[Link]:
    """From each of the rows `firsts` to the first of `seconds` that has its key, unless that is itself."""
    one_of = dict(zip(keys[seconds][::-1].tolist(), seconds[::-1].tolist(), strict=True))
    rows = zip(firsts.tolist(), keys[firsts].tolist(), strict=True)
    return [Link(row, one_of[key], True) for row, key in rows if one_of.get(key, row) != row]


def thumbnails(source: Source, items: np.ndarray) -> ImageSet:
    """They are the same whatever a model's resolution and fit, and so then is the split."""
    small = cached(source, THUMBNAILS)
    return small.only(np.searchsorted(small.items, items).clip(max=len(small) - 1).tolist())


class NearCopies:
    """Searches the thumbnails of a set, in time that is about linear in their number."""

    def __init__(self, *sets: ImageSet) -> None:
        """Rows count on from one of the `sets` to the next."""
        self._sets, count = sets, sum(map(len, sets))
        self._keys = np.concatenate([own.keys for own in sets])
        with ThreadPoolExecutor(WORKERS) as pool:
            parts = pool.map(lambda rows: coarse(self._pixels(rows)), _chunks(np.arange(count)))
            self._coarse = np.concatenate(list(parts))
        first, second = stream(0, 0, "unrelated").integers(count, size=(2, 256))
        layouts = agreement(self._pixels(first), self._pixels(second))[1][first != second]
        self._usual_difference = 1 - max(np.quantile(layouts, 0.25), 0) if count >= 8 else 1.0

    def _pixels(self, rows: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(rows), SIDE, SIDE), np.uint8)
        for own in self._sets:
            inside = (rows >= 0) & (rows < len(own))
            chosen: np.ndarray = rows[inside]
            stored: np.ndarray = own.rows[chosen]
            pixels[inside] = own.pixels[stored].squeeze(-1)
            rows = rows - len(own)
        return pixels

    def _leaves(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Flipping a picture changes only the signs of its cosine transform, so its copies share a leaf."""
        if len(rows) <= ALL_PAIRS_UP_TO:
            yield rows
            return
        points = np.abs(fft.dctn(self._coarse[rows], axes=(1, 2))[:, :8, :8]).reshape(len(rows), -1)
        chance = stream(0, 0, "trees")
        pending = [np.arange(len(rows))] * TREES
        while pending:
            if len(own := pending.pop()) <= LEAF:
                yield rows[own]
            else:
                ends = points[chance.choice(own, 2, replace=False)]
                pending += np.array_split(own[np.argsort(points[own] @ (ends[0] - ends[1]), kind="stable")], 2)

    def _candidates(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """(N, 3): a row of `firsts`, one of `seconds`, and the flip that makes them most alike."""
        roles, found = np.zeros((2, len(self._coarse)), bool), [np.empty((0, 3), int)]
        roles[0, firsts] = roles[1, seconds] = True
        for leaf in self._leaves(np.union1d(firsts, seconds)):
            others = leaf[roles[1, leaf]]
            keys = torch.from_numpy(np.concatenate([np.flip(self._coarse[others], axes) for axes in FLIPS])).flatten(1)
            for own in _chunks(leaf[roles[0, leaf]]) if len(others) else []:
                likeness = torch.from_numpy(self._coarse[own]).flatten(1) @ keys.T
                best, places = (part.numpy() for part in likeness.topk(min(CANDIDATES + 2, len(keys))))
                rows = np.stack(
                    np.broadcast_arrays(own[:, None], others[places % len(others)], places // len(others)), 2
                )
                found.append(rows[(best >= LEAST_LIKENESS) & (rows[..., 0] != rows[..., 1])])
        pairs: np.ndarray = np.concatenate(found)
        first, second = pairs[:, 0], pairs[:, 1]
        mutual: np.ndarray = roles[1, first] & roles[0, second]
        ends: np.ndarray = pairs[mutual, :2]
        ends.sort()
        pairs[mutual, :2] = ends
        return np.unique(pairs, axis=0)

    def _passes(self, scores: np.ndarray, level: Level) -> np.ndarray:
        return (scores[0] >= level.detail) & (
            1 - scores[1] <= min(1 - level.layout, level.share * self._usual_difference)
        )

    def links(self, firsts: np.ndarray, seconds: np.ndarray) -> list[Link]:
        """Near-copies between two lists of rows, which may be the same list. The closest come first."""
        equal, found = equal_links(self._keys, firsts, seconds), []
        rest = np.setdiff1d(firsts, [link.first for link in equal])
        distinct = seconds[np.unique(self._keys[seconds], return_index=True)[1]]
        for pairs in _chunks(self._candidates(rest, distinct)):
            ones, others, flips = pairs.T
            flipped = self._pixels(others)
            for flip, axes in enumerate(FLIPS):
                chosen: np.ndarray = flips == flip
                turned: np.ndarray = flipped[chosen]
                flipped[chosen] = np.flip(turned, axes)
            scores = agreement(self._pixels(ones), flipped)
            certain, details = self._passes(scores, CERTAIN).tolist(), scores[0].tolist()
            for at in np.flatnonzero(self._passes(scores, LIKELY)).tolist():
                found.append((not certain[at], -details[at], Link(int(ones[at]), int(others[at]), certain[at])))
        return equal + [link for *_, link in sorted(found)]


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[first : first + CHUNK] for first in range(0, len(rows), CHUNK))
