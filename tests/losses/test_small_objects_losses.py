"""The losses for small objects, against plain loops over torchvision's own functions."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torchvision.ops import box_convert, box_iou, generalized_box_iou

from ganzoo.losses.multibox import decode
from ganzoo.losses.quality_focal import BEST, quality_focal_loss, widened_match
from ganzoo.losses.small_regions import small_region_losses
from ganzoo.networks.ssd import default_boxes

DEFAULTS = default_boxes([[[0.2, 0.2], [0.1, 0.5], [0.5, 0.5]]], [(6, 6)], [None], torch.device("cpu"))


@given(st.integers(0, 999))
def test_quality_focal_loss_equals_its_formula(seed):
    torch.manual_seed(seed)
    corner = 0.5 * torch.rand(2, 2, 2)
    boxes = torch.cat(
        [corner, corner + 0.1 + 0.3 * torch.rand(2, 2, 2), torch.randint(3, (2, 2, 1)), torch.ones(2, 2, 1)], 2
    )
    boxes[1, 1] = 0
    offsets, logits = torch.randn(2, len(DEFAULTS), 4), torch.randn(2, len(DEFAULTS), 4)
    objects, positive, _ = widened_match(boxes, DEFAULTS)
    predicted, chances = decode(offsets, DEFAULTS), logits.softmax(2)[..., 1:]
    targets, weights, misfit = torch.zeros_like(chances), torch.ones(positive.shape), 0
    for image, place in positive.nonzero().tolist():
        own = boxes[image, objects[image, place]]
        pair = predicted[image, place][None], own[None, :4]
        weights[image, place] = 8 / (positive[image] & (objects[image] == objects[image, place])).sum()
        targets[image, place, int(own[4])] = max(box_iou(*pair).item(), 0.1)
        misfit += weights[image, place] * (1 - generalized_box_iou(*pair).item())
    focal = (F.binary_cross_entropy(chances, targets, reduction="none") * (chances - targets) ** 2).sum(2)
    found, total = quality_focal_loss(offsets, logits, DEFAULTS, boxes), weights[positive].sum()
    assert found["class"].item() == pytest.approx(float((focal * weights).sum() / total), rel=1e-3)
    assert found["box"].item() == pytest.approx(float(2 * misfit / total), rel=1e-3)


def test_a_thin_object_gets_several_defaults_though_none_overlaps_it_by_half():
    boxes = torch.tensor([[[0.33, 0.1, 0.42, 0.9, 0, 1]]])
    assert box_iou(boxes[0, :, :4], box_convert(DEFAULTS, "cxcywh", "xyxy")).max() < 0.5
    assert 3 <= widened_match(boxes, DEFAULTS)[1].sum() <= BEST + 1


def test_a_small_region_counts_when_it_is_missed_and_when_it_is_seen_where_it_is_not():
    maps = torch.zeros(2, 64, 64, dtype=torch.long)
    maps[0, :5, :5] = 1

    def loss(found):
        logs, wanted = (8.0 * F.one_hot(found, 2)).log_softmax(3).movedim(3, 1), F.one_hot(maps, 2).movedim(3, 1) > 0
        sums = (logs.exp() * wanted).sum((2, 3)), (logs.exp() + wanted).sum((2, 3))
        return torch.stack(small_region_losses(logs, wanted, *sums, 0))

    right, missed, alarm = loss(maps), loss(0 * maps), loss(maps[[0, 0]])
    assert right.max() < 0.1 and missed.min() > 0.6 and alarm[0] > 0.3 and alarm[1] == pytest.approx(1 / 3, abs=0.04)
