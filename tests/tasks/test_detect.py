"""Detection, and training on generated data, through the commands."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image
from support import UNSCORED, batches_of, dataset, ganzoo_command, pixels, refusal, summary
from torchvision.ops import box_iou

import ganzoo
from ganzoo.core.batch import OBJECT
from ganzoo.data.orchard import Orchard


def fruit_photos(size=(300, 300)):
    """Four photos that no run has seen, and the box of the fruit in each."""
    source, boxes = Orchard(4, 9), {}
    Path("photos").mkdir()
    for index, name in enumerate(source.names):
        source.read(index, 128).resize(size).save(f"photos/{index}.png")
        boxes[f"{index}.png"] = name.split("/")[0], source.read_map(index, 128).resize(size, 0).getbbox()
    return boxes


@pytest.mark.slow
def test_the_detector_learns_and_reports_boxes_in_the_photos_pixels(detector):
    assert summary(detector)["scores"]["map_50"] > 0.4 and "map/lemon" in summary(detector)["scores"]
    truths = fruit_photos((500, 320))
    ganzoo_command("predict", f"run={detector}", "input=photos", "out=found")
    detections = json.loads(Path("found/detections.json").read_text())
    assert min(entry["score"] for entry in detections) >= 0.01 and pixels("found/0.png").shape == (3, 320, 500)
    for file, (label, box) in truths.items():
        best = next(entry for entry in detections if (entry["file"], entry["label"]) == (file, label))
        assert box_iou(torch.tensor([best["box"]]), torch.tensor([box])) > 0.5


@pytest.mark.slow
def test_checkpoints_are_not_picked_on_the_images_that_are_reported(detector, monkeypatch):
    assert summary(detector)["best_step"] == summary(detector)["steps"]
    monkeypatch.setattr("ganzoo.data.splits.PICK_FROM", 50)
    data = dataset("boxes", "size=tiny", "data.options.count=64")
    train, pick, val = (set(split.images.names) for split in (data.train, data.pick, data.val))
    assert len(train | pick | val) == len(train) + len(pick) + len(val) == 64 + 16


@pytest.mark.slow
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
        module = batches_of(data, needs, batch_size=8, extra_share=0.3)
        ids = torch.cat([module.batch(number).ids for number in range(10)])
        assert (ids < 0).sum() == 24 and len(data.val) == 16
    assert all(boxes[:, 5].tolist()[:1] == [OBJECT] for boxes in data.extra.boxes)


@pytest.mark.slow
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
