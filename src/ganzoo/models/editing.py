"""Repaints the parts of a photo whose labels have changed, each on a crop of its own, and leaves the rest."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import VOID, to_bytes, to_signed
from ganzoo.layers.blending import continued
from ganzoo.layers.tiles import resized, resized_maps

CONTEXT = 2.5  # a crop's side over its edit's
SEAM = 2.5  # how far the blend reaches beyond an edit, in the model's pixels


def _span(own: slice, side: int, length: int) -> slice:
    """At least `side` pixels round `own`, within the picture."""
    side = min(max(side, own.stop - own.start), length)
    start = min(max((own.start + own.stop - side) // 2, 0), length - side)
    return slice(start, start + side)


def _matched(painted: Tensor, photo: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """The painting with each label's colours drawn toward those that the label has in the untouched photo nearby."""
    matched = painted.clone()
    # A label is least exact at its edge, and what is healed usually reaches a little beyond its mask.
    untouched = 1 - F.max_pool2d((before != after)[None].float(), 5, 1, 2)
    for label in after.unique():
        region = (after == label)[None]
        matched += continued(photo - painted, untouched * -F.max_pool2d(-region.float(), 3, 1, 1)) * region
    return matched


def edited(
    photo: Tensor, before: Tensor, after: Tensor, paint: Callable[[Tensor, Tensor], Tensor], side: int
) -> Tensor:
    """`paint` takes a crop and its maps (1, h, w), and gives images in [-1, 1] of about `side` pixels."""
    after = torch.where(after == VOID, before, after)
    changed, result = (before != after).numpy(), photo.clone()
    # Strokes that nearly touch are one edit.
    groups, _ = ndimage.label(ndimage.maximum_filter(changed, 1 + 2 * max(1, min(changed.shape) // 50)))
    groups *= changed
    for number, (rows, columns) in enumerate(ndimage.find_objects(groups), 1):
        extent = max(rows.stop - rows.start, columns.stop - columns.start)
        wanted = min(max(round(CONTEXT * extent), side), *changed.shape)
        area = _span(rows, wanted, changed.shape[0]), _span(columns, wanted, changed.shape[1])
        crop, size = result[:, *area], after[area].shape
        painted = paint(crop, after[area][None])
        small = painted.shape[2], painted.shape[3]
        maps = (resized_maps(labels[area][None], small) for labels in (before, after))
        painted = _matched(painted.expand(-1, len(crop), -1, -1), to_signed(resized(crop[None], small)), *maps)
        patch = resized(to_bytes(painted), (size[0], size[1]))[0]

        own = groups[area] == number
        reach = max(1, round(SEAM * size[0] / small[0]))
        cover = np.maximum(own, 4 * ndimage.uniform_filter(own.astype(np.float32), 1 + 2 * reach) - 1e-3).clip(0, 1)
        crop.copy_(torch.lerp(crop.float(), patch.float(), torch.from_numpy(cover)).round_())
    return result
