"""Defects that are pasted or painted onto photos, and the sets that they are written as."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from scipy import ndimage
from sets import plates
from support import TINY, UNSCORED, dataset, ganzoo_command, photos, pixels, refusal, summary

import ganzoo
from ganzoo.data.defects import SEAM, defects_in, with_defect
from ganzoo.data.legend import Legend
from ganzoo.data.originals import Original
from ganzoo.data.regions import boxes_round

PLATES = ["data=masks", "data.root=plates"]
LEGEND = Legend(["background", "pit"])


def plate(height, width, shade, pit=None):
    photo, labels = (
        torch.full((3, height, width), shade, dtype=torch.uint8),
        torch.zeros(height, width, dtype=torch.uint8),
    )
    if pit:
        photo[:, *pit], labels[pit] = shade // 2, 1
    return Original(photo, labels, boxes_round(labels.numpy(), LEGEND))


@given(st.integers(0, 999), st.integers(40, 160), st.integers(40, 160), st.booleans())
def test_a_pasted_defect_is_relit_and_changes_nothing_beyond_its_seam(seed, height, width, at_edge):
    top = 0 if at_edge else 30
    (defect,) = defects_in(plate(80, 90, 200, np.s_[top : top + 12, 40:50]), LEGEND, True)
    host = plate(height, width, 100)
    photo, labels, boxes = with_defect(host, defect, LEGEND, np.random.default_rng(seed))
    near = ndimage.maximum_filter(labels.numpy(), 2 * SEAM + 1) > 0
    assert torch.equal(photo[:, ~near], host.photo[:, ~near]) and 40 <= photo[:, labels == 1].median() <= 55
    np.testing.assert_allclose(boxes, boxes_round(labels.numpy(), LEGEND), atol=1e-6)
    assert not at_edge or labels[0].any() or labels[-1].any()


def test_a_defect_keeps_its_colour_on_a_surface_of_another():
    red, yellow = plate(80, 80, 0, np.s_[25:55, 25:55]), plate(80, 80, 0)
    brown = torch.tensor([120, 80, 40], dtype=torch.uint8)
    red.photo[0], yellow.photo[:2] = 220, 220
    red.photo[:, 25:55, 25:55] = brown[:, None, None]
    photo, labels, _ = with_defect(yellow, *defects_in(red, LEGEND, True), LEGEND, np.random.default_rng(0))
    assert photo[:, labels == 1].median(1).values.tolist() == pytest.approx(brown.tolist(), abs=6)


def test_rot_is_pasted_only_on_fruit():
    ganzoo_command("prepare", "data.options.count=12", "paste=6", "out=pasted")
    data = dataset("maps", "data=masks", "data.root=pasted", "data.resolution=128", "data.near_copies=false")
    masks = [pixels(path) for path in sorted(Path("pasted/masks").glob("*.png"))]
    assert data.legend.defects == [5, 6] and all((mask[2] == 255).any() for mask in masks)
    real = dataset("maps", "data.options.count=12")
    outlines = [real.originals().pair(item)[1] > 0 for item in real.train.images.items]
    assert all(any(torch.equal(mask.amax(0) > 0, own) for own in outlines) for mask in masks)
    photos("clean", 2)
    assert "where the apple is" in refusal("prepare", "data.options.count=12", "paste=2", "onto=clean", "out=other")


@pytest.mark.slow
def test_every_format_holds_the_same_boxes_and_is_read_back():
    plates(count=9), photos("clean", 3, size=(170, 140))
    Path("clean/README.txt").write_text("Sound plates")
    found = {}
    for kind in ("masks", "coco", "yolo"):
        ganzoo_command("prepare", *PLATES, "paste=6", "onto=clean", f"format={kind}", f"out={kind}")
        assert pixels(f"{kind}/images/000005.png").shape == (3, 140, 170)
        extra = dataset("boxes", *PLATES, "data.fit=stretch", f"data.extra={kind}").extra
        found[kind] = np.concatenate(extra.boxes)
    assert found["masks"][:, 4].tolist() == [0, 1] * 3
    for kind in ("coco", "yolo"):
        np.testing.assert_allclose(found[kind], found["masks"], atol=1e-4)
    assert len(COCO("coco/boxes.json").getAnnIds(catIds=[2])) == 3
    assert "overwrite=true" in refusal("prepare", *PLATES, "paste=2", "out=yolo")
    Path("yolo/labels/000004.txt").write_text("mine")
    ganzoo_command("prepare", *PLATES, "paste=2", "format=yolo", "out=yolo", "overwrite=true")
    assert sorted(path.stem[-1] for path in Path("yolo/labels").glob("*.txt")) == ["0", "1", "4"]


def test_boxes_alone_are_enough_and_held_out_photos_never_leak():
    plates(count=15)
    ganzoo_command("prepare", *PLATES, "paste=8", "format=coco", "out=boxed")
    ganzoo_command("prepare", "data=boxes", "data.root=boxed", "paste=4", "format=coco", "out=again")
    assert len(json.loads(Path("again/boxes.json").read_text())["annotations"]) == 8  # each photo had one already
    shutil.copytree("plates/val/images", "held_out")
    ganzoo_command("prepare", *PLATES, "paste=3", "onto=held_out", "out=leaky")
    assert "flattered" in refusal("train", *UNSCORED, "model=ssd", *PLATES, "data.extra=leaky")
    ganzoo_command("prepare", *PLATES, "paste=12", "onto=plates", "out=sound")
    assert len(dataset("boxes", *PLATES, "data.extra=sound").extra) >= 10  # none is refused


@pytest.mark.slow
def test_defects_are_painted_from_boxes_alone():
    plates(count=15)
    ganzoo_command("prepare", *PLATES, "paste=12", "format=coco", "out=boxed")
    ganzoo_command("train", *UNSCORED, "experiment=defects", "data=boxes", "data.root=boxed", "steps=2", "out=run")
    clean = photos("clean", 2, size=(150, 110))
    ganzoo_command("sample", "run=run", f"onto={clean}", "n=3", "format=coco", "out=painted")
    found = json.loads(Path("painted/boxes.json").read_text())
    assert len(found["images"]) == len(found["annotations"]) == 3


def test_what_does_not_go_together_is_refused(painter):
    photos("clean", 1)
    assert "experiment=defects" in refusal("sample", f"run={painter}", "onto=clean")
    assert "paste=500" in refusal("prepare", "onto=clean")
    assert "data=masks" in refusal("prepare", "data=folder", "data.root=clean", "paste=3")
    ganzoo_command("sample", f"run={painter}", "n=2", "format=yolo", "out=pairs")
    assert Path("pairs/labels/000001.txt").read_text().count(" ") % 4 == 0 and Path("pairs/data.yaml").exists()


@pytest.mark.slow
def test_sygan_learns_to_paint_defects_onto_clean_photos():
    plates(), photos("clean", 2, size=(170, 140))
    budget = ["steps=150", "schedule_steps=150", "grid_every=999", "score_every=999"]
    ganzoo_command("train", "experiment=defects", *TINY, "metrics=fast", *PLATES, *budget, "out=run")
    assert summary("run")["scores"].keys() == {"fid", "kid"} and not summary("run")["flags"]
    ganzoo_command("sample", "run=run", "n=4", "out=drawn")
    for index in range(4):
        photo, mask = (pixels(f"drawn/{kind}/00000{index}.png") for kind in ("images", "masks"))
        inside = photo[0][mask[0] > 0].median()
        assert (photo == photo[:1]).all() and (inside > 150 if index % 2 else inside < 75)
    ganzoo_command("sample", "run=run", "n=2", "onto=clean", "paste=0.5", "out=sheet.png")
    ganzoo_command("sample", "run=run", "n=1", "onto=clean", "out=onto")
    photo, near = pixels("onto/images/000000.png"), ndimage.maximum_filter(pixels("onto/masks/000000.png")[0], 5) > 0
    assert any(torch.equal(photo[:, ~near], pixels(path)[:, ~near]) for path in Path("clean").iterdir())
    assert "onto=" in refusal("predict", "run=run", "input=clean")
    ganzoo_command("export", "run=run", "out=exported")
    assert "Give its run" in refusal("sample", "run=exported") and ganzoo.load("exported").steps == 150
