"""mAP, against pycocotools."""

import contextlib
import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sets import SHARES, put, shoot
from support import UNSCORED, ganzoo_command, summary
from torchvision.ops import box_convert

from ganzoo.core.batch import IGNORED
from ganzoo.metrics import detection
from ganzoo.metrics.detection import DetectionScores, MeanAveragePrecision

seeds = st.integers(0, 9999)


def random_boxes(count, classes=3):
    corner = 0.6 * torch.rand(count, 2)
    sides = 0.01 + 0.39 * torch.rand(count, 2)
    return torch.cat([corner, corner + sides, torch.randint(classes, (count, 1)), torch.ones(count, 1)], 1)


def cocos_map(found, wanted, which=(0, 1)):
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
    return evaluation.stats[list(which)].tolist()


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


@given(seeds)
def test_map_by_size_equals_pycocotools(seed):
    torch.manual_seed(seed)
    scale = torch.tensor([400.0] * 4 + [1, 1])
    wanted = [random_boxes(count) * scale for count in (9, 0, 12)]
    wanted[0][0, 5], wanted[2][:4, :4] = IGNORED, wanted[2][:4, :4] / 5
    guesses = [torch.cat([own, own[3:], random_boxes(3) * scale]) for own in wanted]
    found = [
        {"boxes": own[:, :4] + torch.rand(len(own), 4) * torch.tensor([-6, -6, 6, 6]), "labels": own[:, 4].long()}
        | {"scores": torch.rand(len(own))}
        for own in guesses
    ]
    scores = DetectionScores(found, wanted, list("abcd"), 0.4)(np.arange(3))
    ours = [scores.get(f"map_{size}", -1) for size in ("small", "medium", "large")]
    assert ours == pytest.approx(cocos_map(found, wanted, (3, 4, 5)), abs=1e-6)
    assert scores["false_alarms"] == (found[1]["scores"] >= 0.4).sum()


def test_a_set_with_800_classes_is_matched_once_and_reported_briefly(monkeypatch):
    shoot(stems=range(20))
    for number in range(20):
        put(f"{number}.txt", "".join(f"{40 * number + label} {SHARES}\n" for label in range(40)))
    matched, match = [], detection._outcomes
    monkeypatch.setattr(detection, "_outcomes", lambda *arguments: matched.append(1) or match(*arguments))
    output = ganzoo_command("train", *UNSCORED, "model=ssd", "data=boxes", "data.root=set", "steps=1", "out=run")
    assert (
        len(matched) == (2 + len(detection.SIZES)) * summary("run")["protocol"]["real_count"]
        and output.count("\n") < 40
    )
