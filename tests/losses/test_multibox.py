"""SSD's boxes, loss and suppression, against torchvision's."""

from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import CPU
from torchvision.models.detection import _utils as theirs
from torchvision.models.detection.ssd import SSD
from torchvision.ops import box_convert, box_iou

import ganzoo
from ganzoo.core.batch import IGNORED, padded
from ganzoo.losses.multibox import decode, encode, match, multibox_loss, suppress
from ganzoo.networks.ssd import default_boxes, spread_shapes

DEFAULTS = default_boxes(spread_shapes([0.15, 0.4, 0.9], ((2,), (2, 3))), [(7, 7), (3, 3)], [1 / 7, 1 / 3], CPU)


ANCHORS, CODER = box_convert(DEFAULTS, "cxcywh", "xyxy"), theirs.BoxCoder((10.0, 10.0, 5.0, 5.0))


seeds = st.integers(0, 9999)


def random_boxes(count, classes=3):
    corner = 0.6 * torch.rand(count, 2)
    sides = 0.01 + 0.39 * torch.rand(count, 2)
    return torch.cat([corner, corner + sides, torch.randint(classes, (count, 1)), torch.ones(count, 1)], 1)


def test_ssd300_has_the_published_boxes_and_parameters():
    with torch.device("meta"):
        model = ganzoo.create("ssd", size="paper", classes=20, backbone={"pretrained": False})
    network = model.networks["network"]
    assert network(torch.empty(1, 3, 300, 300, device="meta"))[1].shape == (1, 8732, 21)
    assert model.trained_parameters() == 26_285_486
    first = default_boxes(network.shapes, [(side, side) for side in (38, 19, 10, 5, 3, 1)], network.steps, CPU)[0]
    assert first.tolist() == pytest.approx([4 / 300, 4 / 300, 0.1, 0.1])


@given(seeds, st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_matching_coding_and_loss_equal_torchvisions(seed, counts):
    torch.manual_seed(seed)
    boxes = [random_boxes(count) for count in counts]
    offsets, logits = (torch.randn(len(counts), len(DEFAULTS), 4, requires_grad=True) for _ in range(2))
    matches = [theirs.SSDMatcher(0.5)(box_iou(own[:, :4], ANCHORS)) for own in boxes]
    objects, positive, _ = match(padded(boxes), DEFAULTS)
    assert torch.equal(objects.where(positive, -1), torch.stack(matches))
    wanted = boxes[0][objects[0], :4]
    torch.testing.assert_close(encode(wanted, DEFAULTS), CODER.encode_single(wanted, ANCHORS), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(decode(offsets[0], DEFAULTS), CODER.decode_single(offsets[0], ANCHORS))
    targets = [{"boxes": own[:, :4], "labels": own[:, 4].long() + 1} for own in boxes]
    host, outputs = (
        SimpleNamespace(box_coder=CODER, neg_to_pos_ratio=3),
        {"bbox_regression": offsets, "cls_logits": logits},
    )
    results = []
    for terms in (
        multibox_loss(offsets, logits, DEFAULTS, padded(boxes)),
        SSD.compute_loss(host, targets, outputs, [ANCHORS] * len(boxes), matches),
    ):
        results.append([*terms.values(), *torch.autograd.grad(sum(terms.values()), [offsets, logits])])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_an_empty_image_teaches_background_and_an_ignored_box_teaches_nothing():
    offsets, logits = torch.zeros(1, len(DEFAULTS), 4), torch.randn(1, len(DEFAULTS), 4)
    empty = multibox_loss(offsets, logits, DEFAULTS, padded([torch.zeros(0, 6)]))
    assert empty["box"] == 0 and 0 < empty["class"] < torch.inf
    crowd = torch.tensor([[[-1, -1, 2, 2, 0, IGNORED]]]).float()
    assert multibox_loss(offsets, logits, DEFAULTS, crowd)["class"] == 0


@given(seeds)
def test_suppression_equals_torchvisions(seed):
    torch.manual_seed(seed)
    offsets, logits = torch.randn(1, len(DEFAULTS), 4), 3 * torch.randn(1, len(DEFAULTS), 4)
    host = SimpleNamespace(
        box_coder=CODER, score_thresh=0.01, topk_candidates=400, nms_thresh=0.45, detections_per_img=200
    )
    (expected,) = SSD.postprocess_detections(
        host, {"bbox_regression": offsets, "cls_logits": logits}, [ANCHORS], [(1, 1)]
    )
    (found,) = suppress(offsets, logits, DEFAULTS)
    expected = torch.cat([expected["boxes"], expected["labels"][:, None] - 1, expected["scores"][:, None]], 1)
    expected = expected[(expected[:, 2:4] > expected[:, :2]).all(1)]
    torch.testing.assert_close(found[: len(expected)], expected)
