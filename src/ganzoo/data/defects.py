"""Cuts the defects out of labelled photos, and adds them to other photos in likely places."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core.batch import OBJECT
from ganzoo.data.legend import Legend
from ganzoo.data.originals import Original
from ganzoo.layers.blending import DARK, cloned, dilated
from ganzoo.layers.tiles import resized, resized_maps, size_of

MOST_KEPT = 384  # pixels a side; a larger defect is kept smaller
LEAST_MARGIN, MARGIN = 8, 0.25  # round a defect: in pixels, and as a share of its shorter side
AT_EDGE = 0.02  # of a photo's side: a defect that comes this near to its edge belongs there
ZOOM, STRETCH = 1.4, 1.2
BEND, BEND_PIXELS = 0.08, 2.5  # of a patch's side, and at most; more would curve the grain of a surface
MOST_GLARE = 0.1  # the share of a defect that relighting may turn white
PLACES = 6  # that are tried for each defect
CELLS = 6  # a side, in which surroundings are compared
SEAM = 2  # pixels beyond a defect's mask that go with it


def defect_labels(legend: Legend) -> list[int]:
    """Those that the legend calls defects, or else all but the background."""
    return legend.defects or legend.objects


@dataclass(frozen=True)
class Defect:
    """A defect with some of its surroundings. `area` and `box` are x1, y1, x2, y2, in pixels of a photo of `frame`."""

    label: int
    patch: Tensor  # uint8 (C, h, w)
    labels: Tensor  # uint8 (h, w)
    mask: Tensor  # (h, w) true on the defect itself
    area: np.ndarray  # of the patch
    box: np.ndarray  # of the defect
    frame: np.ndarray  # width and height

    def mirrored(self, axis: int) -> "Defect":
        """Axis 0 is x."""
        area, box = self.area.copy(), self.box.copy()
        for corners in (area, box):
            corners[axis::2] = self.frame[axis] - corners[axis::2][::-1]
        patch, labels, mask = (x.flip(-1 - axis) for x in (self.patch, self.labels, self.mask))
        return replace(self, patch=patch, labels=labels, mask=mask, area=area, box=box)


def _window(corners: np.ndarray) -> tuple[slice, slice]:
    return np.s_[corners[1] : corners[3], corners[0] : corners[2]]


def defects_in(original: Original, legend: Legend, outlined: bool) -> Iterator[Defect]:
    """Unless the set is `outlined`, a defect is all of its box."""
    frame, wanted = np.array(size_of(original.photo)[::-1]), defect_labels(legend)
    for *corners, index, kind in original.boxes.tolist():
        label, box = legend.objects[int(index)], (corners * np.tile(frame, 2)).round().astype(int)
        if kind != OBJECT or label not in wanted or (side := (box[2:] - box[:2]).min()) < 1:
            continue
        margin = max(LEAST_MARGIN, round(MARGIN * side))
        area = np.concatenate([np.maximum(box[:2] - margin, 0), np.minimum(box[2:] + margin, frame)])
        labels, inner = original.labels[_window(area)].clone(), _window(box - np.tile(area[:2], 2))
        mask = torch.zeros_like(labels, dtype=torch.bool)
        if not outlined:
            labels[inner] = label
        mask[inner] = torch.from_numpy(ndimage.binary_fill_holes(labels[inner] == label))
        shrink = max(max(labels.shape) / MOST_KEPT, 1)
        size = max(1, round(labels.shape[0] / shrink)), max(1, round(labels.shape[1] / shrink))
        labels, mask = resized_maps(torch.stack([labels, mask.byte()]), size)
        patch = resized(original.photo[None, :, *_window(area)], size)[0].clone()
        if mask.any():
            yield Defect(label, patch, labels, mask.bool(), area, box, frame)


def _area_in(frame: np.ndarray, defect: Defect, chance: np.random.Generator) -> np.ndarray:
    """Where its patch goes, which may reach past the edges. A defect at an edge stays at that edge.

    A small defect keeps its size in pixels, and a large one its share of the photo.
    """
    sides, before, after = defect.box[2:] - defect.box[:2], defect.box[:2], defect.frame - defect.box[2:]
    first, last = (gap <= AT_EDGE * defect.frame for gap in (before, after))
    scale = (frame / defect.frame) ** (sides / defect.frame).max()
    scale *= ZOOM ** chance.uniform(-1, 1) * STRETCH ** chance.uniform(-1, 1, 2)
    scale = np.where(first & last, frame / defect.frame, np.minimum(scale, frame / sides))
    room = frame - sides * scale
    corner = np.select([first, last], [before * scale, room - after * scale], chance.random(2) * room)
    area = (np.tile(corner, 2) + (defect.area - np.tile(before, 2)) * np.tile(scale, 2)).round().astype(int)
    return np.concatenate([area[:2], np.maximum(area[2:], area[:2] + 1)])


class Placed(NamedTuple):
    """A defect in the pixels of the photo that it is added to."""

    window: tuple[slice, slice]
    patch: Tensor
    labels: Tensor
    mask: Tensor


def _placed(defect: Defect, frame: np.ndarray, chance: np.random.Generator) -> Placed:
    area = _area_in(frame, defect, chance)
    inside = area.clip(0, np.tile(frame, 2))
    left, top, right, bottom = area.tolist()
    within: np.ndarray = inside - np.array([left, top, left, top])
    size, cut = (int(bottom - top), int(right - left)), _window(within)
    bend = 2 * np.minimum(BEND, BEND_PIXELS / np.array(size[::-1]))[:, None, None]
    knots = F.pad(torch.from_numpy(bend * chance.normal(size=(1, 2, 2, 2))).float(), [1] * 4)
    grid = F.affine_grid(torch.eye(2, 3)[None], [1, 1, *size], align_corners=False)
    grid = (grid + F.interpolate(knots, size, mode="bicubic", align_corners=True).movedim(1, -1))[:, *cut]
    planes = (defect.patch, "bicubic"), (defect.labels[None], "nearest"), (defect.mask[None], "bilinear")
    patch, labels, cover = (
        F.grid_sample(x[None].float(), grid, mode, "border", align_corners=False)[0] for x, mode in planes
    )
    mask = cover[0] > 0.4  # the nearest pixel would break a thin line
    labels = labels[0].byte().masked_fill_(mask & (cover[0] < 1), defect.label)
    return Placed(_window(inside), patch.round_().clamp_(0, 255).byte(), labels, mask)


def _unlikeness(placed: Placed, photo: Tensor) -> float:
    """How much the surroundings of a defect differ from those that it would get, but for their exposure."""
    cells = (F.adaptive_avg_pool2d(x.float(), CELLS) for x in (placed.patch, photo[:, *placed.window]))
    apart = torch.sub(*((x + DARK).log() for x in cells))
    weights = 1.01 - F.adaptive_avg_pool2d(placed.mask[None].float(), CELLS)
    weights = weights / (weights.sum() * len(apart))
    exposure = (apart * weights).sum()
    return float(((apart - exposure).abs() * weights).sum() + 0.1 * exposure.abs())


Repaint = Callable[[Tensor, Tensor, Tensor, int], Tensor]
"""From a photo, its new labels, the new defect's mask and a seed, to the photo with that defect painted."""


def with_defect(
    onto: Original,
    defect: Defect,
    legend: Legend,
    chance: np.random.Generator,
    repaint: Repaint | None = None,
    glare: bool = False,
) -> Original | None:
    """The photo with one more defect, which is pasted unless it is repainted.

    None if there is no room for it, or if relighting turns it white and no `glare` is allowed.
    """
    frame, wanted = np.array(size_of(onto.photo)[::-1]), torch.tensor(defect_labels(legend), dtype=torch.uint8)
    things = torch.tensor(sorted(set(legend.objects) - set(wanted.tolist())), dtype=torch.uint8)
    on_thing = bool(torch.isin(defect.labels, things).any())  # as rot is on a fruit

    def sound(labels: Tensor) -> Tensor:
        return torch.isin(labels, things) if on_thing else labels == legend.background

    offers = []
    for _ in range(PLACES):
        own = defect
        for axis in np.flatnonzero(chance.random(2) < 0.5):
            own = own.mirrored(int(axis))
        placed = _placed(own, frame, chance)
        free = placed.mask & sound(onto.labels[placed.window])
        if free.any() and (lost := 1 - float(free.sum() / placed.mask.sum())) <= (0.5 if on_thing else 0):
            offers.append((_unlikeness(placed, onto.photo) + lost, placed._replace(mask=free)))
    if not offers:
        return None
    window, patch, theirs, mask = min(offers, key=lambda offer: offer[0])[1]
    photo, labels, before = onto.photo.clone(), onto.labels.clone(), onto.labels[window]
    labels[window] = torch.where(mask, theirs, before)
    if repaint is None:
        hole = dilated(mask[None], SEAM)[0, 0].bool() & sound(before)
        photo[:, *window] = cloned(patch, photo[:, *window], hole, sound(before) & sound(theirs))
        if not glare and ((photo[:, *window] == 255) & (patch < 240)).any(0)[mask].float().mean() > MOST_GLARE:
            return None
    else:
        added = torch.zeros_like(labels, dtype=torch.bool)
        added[window] = mask
        photo = repaint(photo, labels, added, int(chance.integers(2**31)))
    rows, columns = (mask.any(dim).nonzero()[[0, -1], 0].numpy() + np.arange(2) for dim in (1, 0))
    corners = np.stack([columns + window[1].start, rows + window[0].start], 1) / frame
    box = [*corners.ravel(), legend.objects.index(defect.label), OBJECT]
    return Original(photo, labels, np.vstack([onto.boxes, box]).astype(np.float32))
