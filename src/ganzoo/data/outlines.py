"""Objects' outlines: polygons, and COCO's run-length encoding (RLE). faster-coco-eval draws and decodes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval.core import mask as coco_mask
from PIL import Image

from ganzoo.core import VOID
from ganzoo.data.decode import MAX_PIXELS
from ganzoo.data.manifest import Box


def rectangle(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def checked_rle(rle: dict[str, Any]) -> dict[str, Any]:
    """In its compressed form, as plain values."""
    height, width = map(int, rle["size"])
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise ValueError(f"its mask is {width}×{height}")
    counts = rle["counts"]
    if not isinstance(counts, str):
        counts = [int(count) for count in counts]
        if min(counts) < 0 or sum(counts) != height * width:
            raise ValueError("its run lengths do not add up to its size")
        counts = coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)["counts"].decode()
    return {"size": [height, width], "counts": counts}


def rle_of(region: np.ndarray) -> dict[str, Any]:
    rle = coco_mask.encode(np.asfortranarray(region, np.uint8))
    return {"size": list(region.shape), "counts": rle["counts"].decode()}


def rle_corners(rle: dict[str, Any]) -> list[float]:
    x, y, width, height = map(float, np.ravel(coco_mask.toBbox(rle)))
    return [x, y, x + width, y + height]


def decoded(rle: dict[str, Any]) -> np.ndarray:
    return coco_mask.decode(rle).reshape(rle["size"])


def placed(patch: np.ndarray, left: int, top: int, size: tuple[float, float] | None) -> dict[str, Any]:
    """The RLE of a whole picture of `size`, in which only `patch` is set."""
    if size is None or size[0] * size[1] > MAX_PIXELS:
        raise ValueError("a mask needs the size of its image")
    whole = Image.new("1", (int(size[0]), int(size[1])))
    whole.paste(Image.fromarray(patch.astype(bool)), (left, top))
    return rle_of(np.asarray(whole))


def _region(outline: Any, scale: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if isinstance(outline, dict):
        return np.asarray(Image.fromarray(decoded(outline)).resize(size, Image.Resampling.NEAREST)) > 0
    reach = 2 * max(size)  # drawing takes memory for the whole length of an edge
    parts = [(np.reshape(part, (-1, 2)) * scale).clip(-reach, reach).ravel().tolist() for part in outline]
    return decoded(coco_mask.merge(coco_mask.frPyObjects(parts, size[1], size[0]))) > 0


def drawn(boxes: Sequence[Box], labels: dict[str, int], photo: Sequence[int], size: tuple[int, int]) -> np.ndarray:
    """The map, at `size`, of objects in a `photo` of some width and height.

    Smaller objects lie on top. Crowds are void, and so is the box of an object that has no outline.
    """
    scale, found = np.divide(size, photo[:2]), np.zeros(size[::-1], np.uint8)
    for box in sorted(
        boxes, key=lambda box: (box.outline is not None, -np.prod(np.diff(np.reshape(box.corners, (2, 2)), axis=0)))
    ):
        region = _region(box.outline or [rectangle(*box.corners)], scale, size)
        found[region] = VOID if box.ignored or box.outline is None else labels[box.label]
    return found
