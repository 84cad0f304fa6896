"""The loss of a detector that learns small objects: quality focal loss (Li et al. 2020) and generalised IoU.

A matched default's class should have the chance y, the overlap that its predicted box reaches. Every other has y = 0:

    L = Σ w (|p - y|² · binary_cross_entropy(p, y) + 2 · matched · (1 - GIoU)) / Σ_matched w

Thin and tiny objects overlap few defaults by half, so each also takes its best few. The weights w give every object
the same say, however many defaults it has.
"""

import torch
from torch import Tensor
from torchvision.ops import box_convert, box_iou

from ganzoo.core.batch import OBJECT
from ganzoo.losses.multibox import decode, match, rows_at
from ganzoo.ops.constants import indices

BEST, LEAST_OVERLAP = 6, 0.15  # how many defaults each object takes, if they overlap it this much
OFF_CENTRE = 0.05  # what a default loses for lying a whole side from an object's middle, which settles ties
LEAST_TARGET, BOX_WEIGHT = 0.1, 2.0
DEFAULTS_PER_OBJECT = 8  # a matched default has this weight, over the number that its object has


def widened_match(boxes: Tensor, defaults: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """As `multibox.match`, with each object's best defaults added."""
    (objects, positive, spared), (low, high) = match(boxes, defaults), boxes[:, :, None, :4].split(2, 3)
    overlaps = box_iou(boxes[..., :4].flatten(0, 1), box_convert(defaults, "cxcywh", "xyxy"))
    overlaps = overlaps.unflatten(0, boxes.shape[:2]) * (boxes[..., 5:] == OBJECT)  # (B, M, A)
    distances = (((low + high) / 2 - defaults[:, :2]) / (high - low + 1e-6)).square().sum(3)
    merits = overlaps * (1 - OFF_CENTRE * distances.clamp(max=4))
    among_best = merits >= merits.topk(min(BEST, len(defaults))).values[..., -1:]
    best, others = (overlaps * (among_best & (overlaps > LEAST_OVERLAP))).max(1)
    widened = positive | (best > 0)
    return objects.where(positive, others), widened, spared & ~widened


def _area(near: Tensor, far: Tensor) -> Tensor:
    """From the first corner of one box to the second of another."""
    return torch.mul(*(far[..., 2:] - near[..., :2]).clamp_min(0).unbind(-1))


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and the generalised IoU of each pair of boxes (..., 4). torchvision's would stall a GPU."""
    lesser, greater = first.minimum(second), first.maximum(second)
    shared, hull = _area(greater, lesser), _area(lesser, greater)
    union = _area(first, first) + _area(second, second) - shared + 1e-9
    return shared / union, shared / union - 1 + union / (hull + 1e-9)


def quality_focal_loss(offsets: Tensor, logits: Tensor, defaults: Tensor, boxes: Tensor) -> dict[str, Tensor]:
    """It takes what `multibox_loss` takes. The chances p are those of a softmax that includes the background."""
    with torch.no_grad():
        objects, positive, spared = widened_match(boxes, defaults)
        matched, counts = (
            rows_at(boxes, objects),
            torch.zeros_like(boxes[..., 0]).scatter_add_(1, objects, positive.float()),
        )
    (overlaps, generalised), logs = (
        _overlaps(decode(offsets, defaults), matched[..., :4]),
        logits.log_softmax(2)[..., 1:],
    )
    with torch.no_grad():
        weights = torch.where(positive, DEFAULTS_PER_OBJECT / counts.gather(1, objects).clamp_min(1), (~spared).float())
        quality = overlaps.clamp_min(LEAST_TARGET) * positive
        targets = quality[..., None] * (matched[..., 4:5] == indices(logs.device, logs.shape[2]))
        total = (weights * positive).sum().clamp_min(DEFAULTS_PER_OBJECT)
    chances = logs.exp()
    entropies = -targets * logs - (1 - targets) * (1 + 1e-6 - chances).log()
    return {
        "box": BOX_WEIGHT * ((1 - generalised) * weights * positive).sum() / total,
        "class": ((entropies * (chances - targets).square()).sum(2) * weights).sum() / total,
    }
