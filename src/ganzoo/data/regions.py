"""Boxes round the regions of a label map, or round the objects that a mask numbers."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ganzoo.core import VOID
from ganzoo.core.batch import OBJECT
from ganzoo.data.legend import GREY, Legend, codes_of

SMALL_SHARE = 0.001  # of an image
SPECK_SHARE, SPECK_PIXELS = 0.1, 4  # a small region is a speck below this share of its label's largest, or these pixels


def _row(place: tuple[slice, ...], shape: tuple[int, ...], label: int) -> list[float]:
    (rows, columns), (height, width) = place, shape
    return [columns.start / width, rows.start / height, columns.stop / width, rows.stop / height, label, OBJECT]


def boxes_round(labels: np.ndarray, legend: Legend, keep_small: bool = True) -> np.ndarray:
    """A box round each connected region but for specks. A thing's region includes the defects on it."""
    blemished, present, boxes = np.isin(labels, legend.defects), np.bincount(labels.ravel(), minlength=256), []
    for place, label in enumerate(legend.objects):
        if present[label]:
            own = labels == label
            regions, count = ndimage.label(own if label in legend.defects else own | blemished, np.ones((3, 3)))
            pixels = np.bincount(regions[own], minlength=count + 1)[1:]
            least = min(
                SMALL_SHARE * labels.size, max(SPECK_SHARE * pixels.max(), SPECK_PIXELS) if keep_small else np.inf
            )
            found = zip(ndimage.find_objects(regions), pixels, strict=True)
            boxes += [_row(region, labels.shape, place) for region, size in found if size >= least]
    return np.array(boxes, np.float32).reshape(-1, 6)


def numbers_in(mask: Image.Image, name: str) -> np.ndarray:
    """int32 (H, W): 0 for the background, -1 for void, and from 1 for each other value or colour."""
    indexed = mask.mode in ("P", "L", "F") or mask.mode.startswith("I")
    values = np.asarray(mask) if indexed else codes_of(mask, name)
    if "_gtfine_instanceids" in name.casefold():  # Cityscapes numbers objects from 1000, and has classes below that
        values = values * (values >= 1000)
    found, numbers = np.unique(values, return_inverse=True)
    table, void = np.arange(len(found), dtype=np.int32) + (found[0] != 0), VOID if indexed else VOID * GREY
    if found[found > 0].min(initial=VOID) < 8 * (void // VOID) and void - void // VOID not in found:
        table[found == void] = -1  # 255 is an object only in black and white, or where the count has got that far
    return table[numbers].reshape(values.shape)


def boxes_round_numbers(numbers: np.ndarray) -> np.ndarray:
    places = filter(None, ndimage.find_objects(numbers.clip(0)))
    return np.array([_row(place, numbers.shape, 0) for place in places], np.float32).reshape(-1, 6)
