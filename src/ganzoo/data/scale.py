"""Chooses the scale at which a set is learnt, from the sizes of its training objects."""

import numpy as np

from ganzoo.core import Config
from ganzoo.core.batch import OBJECT
from ganzoo.core.geometry import NATIVE, resolution_of, shape_of, times
from ganzoo.data.crops import objects_of
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.originals import Originals
from ganzoo.layers.pyramid import scale_for

SMALL = 16  # pixels across, at which networks begin to miss an object; a larger one is shrunk to this
RARE = 0.02  # a class with less than this share of the objects decides nothing
CROWDED = 0.25  # objects that cover more of the photos make a scene, which is best seen whole
NEARLY_NATIVE = 0.7
LEAST_AT_LEVEL = 0.02  # of a class's objects, for the coarsest level to be worth running


def pyramid_settings(data: Dataset, originals: Originals, settings: Config, crop: int) -> Config:
    """The `resolution`, `crop` and `fit` for a pyramid. Empty if data.pyramid is auto and no objects are small."""
    items = data.train.images.items.tolist()
    frames = np.array([originals.source.manifest.photos[item].frame[:2] for item in items])
    each = [own[own[:, 5] == OBJECT] for own in map(originals.boxes.__getitem__, items)]
    boxes = np.concatenate(each)
    shares = np.sqrt((boxes[:, 2:4] - boxes[:, :2]).prod(1))
    pixels = shares * np.sqrt(frames.prod(1)).repeat(list(map(len, each)))
    classes = [own for label in np.unique(boxes[:, 4]) if (own := boxes[:, 4] == label).mean() >= RARE]
    share, side = (min((np.median(sizes[own]) for own in classes), default=np.inf) for sizes in (shares, pixels))
    small = share * max(shape_of(settings["resolution"]) or [0]) < SMALL and (shares**2).sum() < CROWDED * len(items)
    if settings["pyramid"] == "auto" and not small:
        return {}
    width, height = np.median(frames, 0)
    shape = times((height, width), SMALL / side)
    native = SMALL / side >= NEARLY_NATIVE or not classes
    resolution = NATIVE if native else resolution_of((max(shape[0], crop), max(shape[1], crop)))
    return {"resolution": resolution, "crop": crop, "fit": "stretch"}


def level_shares(split: Split, crop: int, classes: int, least_scale: float) -> list[list[float]]:
    """For each level of the pyramid, the share of each class's objects that is learnt at about its scale."""
    _, labels, corners = objects_of(split)
    levels = -np.log2(scale_for((corners[:, 2:] - corners[:, :2]).max(1), crop, least_scale))
    nearness = (1 - np.abs(levels - np.arange(int(levels.max(initial=0)) + 2)[:, None])).clip(0)  # (L, N)
    sums = np.stack([np.bincount(labels, own, classes) for own in nearness])
    sums[0, sums.sum(0) == 0] = 1
    sums = sums[: np.flatnonzero((sums / sums.sum(0) >= LEAST_AT_LEVEL).any(1))[-1] + 1]
    return (sums / sums.sum(0)).round(3).tolist()
