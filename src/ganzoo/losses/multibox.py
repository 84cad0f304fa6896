"""SSD's matching, offset coding, loss and suppression, on whole batches. Boxes are as in a `Batch`."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms, box_convert

from ganzoo.core.batch import IGNORED, OBJECT
from ganzoo.ops.constants import indices

CENTRE_SCALE, SIZE_SCALE = 0.1, 0.2
MATCH_IOU = 0.5
OVERLAP = 0.45  # above which a detection suppresses a weaker one of its class
NEGATIVES_PER_POSITIVE = 3
NEGATIVES_WITHOUT_OBJECTS = 8  # in an image that has no object, from which the original learns nothing


def encode(corners: Tensor, defaults: Tensor) -> Tensor:
    (low, high), (centres, sides) = corners.split(2, -1), defaults.split(2, -1)
    moved = centres.sub(low + high, alpha=0.5) / (-CENTRE_SCALE * sides)
    return torch.cat([moved, ((high - low) / sides).log() / SIZE_SCALE], -1)


def decode(offsets: Tensor, defaults: Tensor) -> Tensor:
    centres = defaults[..., :2] + CENTRE_SCALE * offsets[..., :2] * defaults[..., 2:]
    sizes = defaults[..., 2:] * (SIZE_SCALE * offsets[..., 2:]).clamp(max=4.135).exp()
    return box_convert(torch.cat([centres, sizes], -1), "cxcywh", "xyxy")


def match(boxes: Tensor, defaults: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For boxes (B, M, 6), three of (B, A): each default's object, whether it has one, and whether it is left alone.

    Every object takes its best default, and the later one wins where two want the same. Any other default takes its
    best object if they overlap enough. One that lies mostly in an ignored box is neither object nor background.
    """
    centres, sides = defaults.T.contiguous().split(2)  # each (2, A)
    first, last = (centres.add(sides, alpha=way) for way in (-0.5, 0.5))
    low, high, _, kind = boxes[..., None].split([2, 2, 1, 1], 2)  # (B, M, 2 or 1, 1)
    shared = torch.mul(*torch.minimum(high, last).sub_(torch.maximum(low, first)).clamp_min_(0).unbind(2))  # (B, M, A)
    areas, absent = (last - first).prod(0), kind[..., 0] != OBJECT
    spared = (shared * (kind[..., 0] == IGNORED)).amax(1) > 0.5 * areas
    overlaps = shared.div_(((high - low).prod(2).masked_fill_(absent, torch.inf) + areas).sub_(shared))
    best, objects = overlaps.max(1)
    claims = torch.arange(boxes.shape[1], device=boxes.device).masked_fill(absent[..., 0], -1)
    claimed = torch.full_like(objects, -1).scatter_reduce_(1, overlaps.max(2).indices, claims, "amax")
    positive = (taken := claimed >= 0) | (best >= MATCH_IOU)
    return torch.where(taken, claimed, objects), positive, spared > positive


def rows_at(x: Tensor, places: Tensor) -> Tensor:
    """x[b, places[b]] for each image b."""
    return x.gather(1, places[..., None].expand(-1, -1, x.shape[2]))


def multibox_loss(offsets: Tensor, logits: Tensor, defaults: Tensor, boxes: Tensor) -> dict[str, Tensor]:
    """Both terms are sums over the batch, divided by its number of matched defaults.

    Few defaults count: the matched ones, and then the hardest of the background. They are picked out first.
    """
    with torch.no_grad():
        objects, positive, spared = match(boxes, defaults)
        counts = positive.sum(1, keepdim=True)
        quota = ((1 + NEGATIVES_PER_POSITIVE) * counts).masked_fill_(counts == 0, NEGATIVES_WITHOUT_OBJECTS)
        # A GPU would have to wait for the largest quota, and sorts quickly anyway.
        most = min(int(quota.max()), len(defaults)) if logits.device.type == "cpu" else len(defaults)
        odds = (logits - logits[..., :1]).clamp_(max=80).exp_().sum(2)  # 1 over the background's chance
        priority, places = odds.masked_fill_(positive, torch.inf).masked_fill_(spared, -1).topk(most)
        counted = (indices(logits.device, len(defaults))[:most] < quota).masked_fill_(priority < 0, False)
        positive, matched = positive.gather(1, places), rows_at(boxes, objects.gather(1, places))
        wanted, classes = encode(matched[..., :4], defaults[places]), (matched[..., 4].long() + 1) * positive
        total = counts.sum().clamp_min(1)
    offsets, costs = rows_at(offsets, places), F.cross_entropy(rows_at(logits, places).mT, classes, reduction="none")
    return {
        "box": F.smooth_l1_loss(offsets, wanted.where(positive[..., None], offsets.detach()), reduction="sum") / total,
        "class": (costs * counted).sum() / total,
    }


def suppress(
    offsets: Tensor, logits: Tensor, defaults: Tensor, least: float = 0.01, overlap: float = OVERLAP, keep: int = 200
) -> list[Tensor]:
    """Each image's detections (D, 6), best first: corners, class and score. Each class's best 400 compete."""
    corners = decode(offsets, defaults).clamp(0, 1)
    found = []
    for own_corners, own_logits in zip(corners, logits, strict=True):
        chances = own_logits.T.softmax(0)[1:]
        present = (chances.amax(1) >= least).nonzero()[:, 0]  # of many classes, an image has few
        own_scores, own_places = chances[present].topk(min(400, logits.shape[1]))
        classes, ranks = (own_scores >= least).nonzero().unbind(1)
        rows = torch.cat(
            [own_corners[own_places[classes, ranks]], present[classes, None], own_scores[classes, ranks, None]], 1
        )
        rows = rows[(rows[:, 2:4] > rows[:, :2]).all(1)]
        found.append(rows[batched_nms(rows[:, :4], rows[:, 5], rows[:, 4].long(), overlap)[:keep]])
    return found
