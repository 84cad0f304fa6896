"""SSD against torchvision and pycocotools, and the loop from generators to detectors."""

import contextlib
import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import stats
from sets import SHARES, put, shoot
from support import UNSCORED, dataset, ganzoo_command, pixels, refusal, summary
from torchvision.models.detection import _utils as theirs
from torchvision.models.detection.ssd import SSD
from torchvision.ops import box_convert, box_iou

import ganzoo
from ganzoo.core.batch import IGNORED, OBJECT, padded
from ganzoo.data.augment import Augmentation
from ganzoo.data.module import ImageData
from ganzoo.data.orchard import Orchard
from ganzoo.losses.multibox import decode, encode, match, multibox_loss, suppress
from ganzoo.metrics import detection
from ganzoo.metrics.detection import MeanAveragePrecision
from ganzoo.networks.ssd import default_boxes, spread_shapes
from ganzoo.sweeps.contrast import interval

CPU = torch.device("cpu")
DEFAULTS = default_boxes(spread_shapes([0.15, 0.4, 0.9], ((2,), (2, 3))), [7, 3], [1 / 7, 1 / 3], CPU)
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
    first = default_boxes(network.shapes, [38, 19, 10, 5, 3, 1], network.steps, CPU)[0]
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


def cocos_map(found, wanted):
    def entry(image, box, label):
        bbox = box_convert(box, "xyxy", "xywh").tolist()
        return {"image_id": image, "category_id": int(label), "bbox": bbox, "area": bbox[2] * bbox[3]}

    truths = [entry(n, row[:4], row[4]) | {"iscrowd": int(row[5] < 0)} for n, own in enumerate(wanted) for row in own]
    results = [
        entry(n, box, label) | {"score": float(score)}
        for n, own in enumerate(found)
        for box, label, score in zip(own["boxes"], own["labels"], own["scores"], strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {"info": {}, "images": [{"id": n} for n in range(len(wanted))]}
        coco.dataset["categories"] = [{"id": label} for label in range(4)]
        coco.dataset["annotations"] = [truth | {"id": n} for n, truth in enumerate(truths, 1)]
        coco.createIndex()
        evaluation = COCOeval(coco, coco.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[:2].tolist()


@given(seeds)
def test_map_equals_pycocotools(seed):
    torch.manual_seed(seed)
    wanted, found = [random_boxes(count) * torch.tensor([100.0] * 4 + [1, 1]) for count in (5, 0, 3, 8, 2)], []
    wanted[3][0, 5] = IGNORED
    for own in wanted[:-1]:
        guesses = torch.cat([own[1:], own[2:], random_boxes(3, 4) * torch.tensor([100.0] * 4 + [1, 1])])
        boxes = guesses[:, :4] + torch.rand(len(guesses), 4) * torch.tensor([-4, -4, 4, 4])
        found.append({"boxes": boxes, "labels": guesses[:, 4].long(), "scores": torch.rand(len(guesses))})
    found.append(nothing := {key: value[:0] for key, value in found[0].items()})
    metric = MeanAveragePrecision(found, wanted, list("abcd"))
    scores, some = metric(), metric(np.array([0, 3]))
    assert [some["map"], some["map_50"]] == pytest.approx(cocos_map(found[::3], wanted[::3]), abs=1e-6)
    assert [scores["map"], scores["map_50"]] == pytest.approx(cocos_map(found, wanted), abs=1e-6)
    assert "map/d" not in scores and MeanAveragePrecision([nothing] * 5, wanted, list("abcd"))()["map"] == 0


@given(seeds)
def test_map_equals_pycocotools_with_ties_crowds_and_over_100_detections(seed):
    torch.manual_seed(seed)

    def on_a_grid(count):
        corners = torch.randint(4, (count, 2))
        return torch.cat([corners, corners + torch.randint(3, 6, (count, 2)), torch.randint(2, (count, 1))], 1).float()

    wanted = [torch.cat([on_a_grid(6), torch.tensor([[1.0]] * 5 + [[IGNORED]])], 1) for _ in range(3)]
    guesses = [on_a_grid(count) for count in (4, 12, 230)]
    found = [
        {"boxes": own[:, :4], "labels": own[:, 4].long(), "scores": torch.randint(9, (len(own),)) / 8}
        for own in guesses
    ]
    scores = MeanAveragePrecision(found, wanted, list("ab"))()
    assert [scores["map"], scores["map_50"]] == pytest.approx(cocos_map(found, wanted), abs=1e-9)


def test_a_set_with_800_classes_is_matched_once_and_reported_briefly(monkeypatch):
    shoot(stems=range(20))
    for number in range(20):
        put(f"{number}.txt", "".join(f"{40 * number + label} {SHARES}\n" for label in range(40)))
    matched, match = [], detection._outcomes
    monkeypatch.setattr(detection, "_outcomes", lambda *arguments: matched.append(1) or match(*arguments))
    output = ganzoo_command("train", *UNSCORED, "model=ssd", "data=boxes", "data.root=set", "steps=1", "out=run")
    assert len(matched) == 2 * summary("run")["protocol"]["real_count"] and output.count("\n") < 40


def fruit_photos(size=(300, 300)):
    """Four photos that no run has seen, and the box of the fruit in each."""
    source, boxes = Orchard(4, 9), {}
    Path("photos").mkdir()
    for index, name in enumerate(source.names):
        source.read(index, 128).resize(size).save(f"photos/{index}.png")
        boxes[f"{index}.png"] = name.split("/")[0], source.read_map(index, 128).resize(size, 0).getbbox()
    return boxes


def test_the_detector_learns_and_reports_boxes_in_the_photos_pixels(detector):
    assert summary(detector)["scores"]["map_50"] > 0.4 and "map/lemon" in summary(detector)["scores"]
    truths = fruit_photos((500, 320))
    ganzoo_command("predict", f"run={detector}", "input=photos", "out=found")
    detections = json.loads(Path("found/detections.json").read_text())
    assert min(entry["score"] for entry in detections) >= 0.01 and pixels("found/0.png").shape == (3, 320, 500)
    for file, (label, box) in truths.items():
        best = next(entry for entry in detections if (entry["file"], entry["label"]) == (file, label))
        assert box_iou(torch.tensor([best["box"]]), torch.tensor([box])) > 0.5


def test_checkpoints_are_not_picked_on_the_images_that_are_reported(detector, monkeypatch):
    assert summary(detector)["best_step"] == summary(detector)["steps"]
    monkeypatch.setattr("ganzoo.data.splits.PICK_FROM", 50)
    data = dataset("boxes", "size=tiny", "data.options.count=64")
    train, pick, val = (set(split.images.names) for split in (data.train, data.pick, data.val))
    assert len(train | pick | val) == len(train) + len(pick) + len(val) == 64 + 16


def test_prepare_crops_drops_and_labels_and_leaves_the_photos_alone(detector):
    fruit_photos()
    before = {path: path.read_bytes() for path in Path("photos").iterdir()}
    found = ganzoo.load(detector).detect(torch.stack([pixels(path) for path in sorted(before)]))
    least = min(float(own["scores"][0]) for own in found) - 1e-3
    sure = [own["labels"][own["scores"] >= least].tolist() for own in found]
    sift = ["prepare", "data=folder", "data.root=photos", f"detector={detector}", f"confidence={least}"]
    ganzoo_command(*sift, "crop=all", "out=crops")
    crops = [Image.open(path).size for path in Path("crops/images").iterdir()]
    assert len(crops) == sum(map(len, sure)) and max(map(min, crops)) < 300
    ganzoo_command(*sift, f"drop={ganzoo.load(detector).classes[sure[0][0]].upper()}", "out=kept")
    kept = [f"{index}.png" for index, own in enumerate(sure) if sure[0][0] not in own]
    assert sorted(path.name for path in Path("kept").rglob("*.png")) == kept
    assert "Model-labelled" in ganzoo_command(*sift, "label=true", "out=labelled")
    assert "4 extra" in ganzoo_command("train", *UNSCORED, "model=ssd", "data.extra=labelled", "steps=2")
    assert "Did you mean lemon" in refusal(*sift, "crop=lemn") and "would change" in refusal(
        *sift, "crop=all", "out=photos"
    )
    assert before == {path: path.read_bytes() for path in Path("photos").iterdir()}


def test_generated_pairs_are_mixed_in_at_their_share(painter):
    ganzoo_command("sample", f"run={painter}", "n=12", "out=pairs")
    for needs in ("maps", "boxes"):
        data = dataset(needs, "size=tiny", "data.options.count=64", "data.extra=pairs", "data.resolution=32")
        module = ImageData(data, Augmentation(), batch_size=8, extra_share=0.3)
        ids = torch.cat([module.batch(number, CPU).ids for number in range(10)])
        assert (ids < 0).sum() == 24 and len(data.val) == 16
    assert all(boxes[:, 5].tolist()[:1] == [OBJECT] for boxes in data.extra.boxes)


def test_a_set_that_saw_the_validation_photos_is_refused(detector):
    ganzoo_command("train", *UNSCORED, "model=dcgan", "data.options.count=80", "steps=1", "out=peeked")
    ganzoo_command("sample", "run=peeked", "n=10", "out=drawn")
    assert "label it first" in refusal("train", *UNSCORED, "model=ssd", "data.extra=drawn")
    label = ["prepare", "data=folder", "data.root=drawn", f"detector={detector}", "label=true", "confidence=0.01"]
    ganzoo_command(*label, "out=labelled")
    shutil.move("labelled", "renamed")
    assert "16 of the validation photos" in refusal("train", *UNSCORED, "model=ssd", "data.extra=renamed")


def test_with_boxes_and_no_masks_sygan_paints_from_the_filled_boxes():
    from test_boxes import write

    data = ["data=boxes", f"data.root={write('voc')}", "steps=2"]
    ganzoo_command("train", *UNSCORED, "model=sygan", *data, "out=painter")
    ganzoo_command("sample", "run=painter", "n=9", "out=pairs")
    assert len(json.loads(Path("pairs/boxes.json").read_text())["images"]) == 9
    assert "9 extra" in ganzoo_command("train", *UNSCORED, "model=ssd", *data, "data.extra=pairs")


def test_the_interval_is_students_and_grows_with_the_images_error():
    changes = np.array([0.01, 0.04, 0.02])
    low, high = stats.ttest_1samp(changes, 0).confidence_interval()
    assert interval(changes, np.empty((3, 0))) == pytest.approx((high - low) / 2)
    images = np.random.default_rng(0).normal(size=10)
    without = np.array([np.delete(images, index).mean() for index in range(10)])
    low, high = stats.ttest_1samp(images, 0).confidence_interval()
    assert interval(np.zeros(3), np.tile(without, (3, 1))) == pytest.approx((high - low) / 2)
