"""Painting, editing, segmenting and their scores, through the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import TINY, UNSCORED, ganzoo_command, pixels, refusal, summary

import ganzoo
from ganzoo.core import VOID
from ganzoo.data.orchard import LEGEND, Orchard
from ganzoo.metrics.labels import Overlap


@given(st.integers(0, 99))
def test_miou_equals_counting(seed):
    found, wanted = np.random.default_rng(seed).integers(0, [[[4]], [[3]]], (2, 5, 40))
    wanted[:, :3] = VOID
    overlap = Overlap(list("abcd"))
    for row in range(5):
        overlap.update(torch.from_numpy(found[row]), torch.from_numpy(wanted[row]))
    found, wanted = found[:, 3:], wanted[:, 3:]
    ious = [((found == k) & (wanted == k)).sum() / ((found == k) | (wanted == k)).sum() for k in range(3)]
    assert overlap.scores()["miou"] == pytest.approx(np.mean(ious))
    assert overlap.scores()["pixel_accuracy"] == pytest.approx((found == wanted).mean())


def scene(index=2, size=(300, 200)):
    """A photo and its map, with a copy of the map that has a spot of rot more."""
    source = Orchard(8, 5)
    source.read(index, 128).resize(size).save("photo.png")
    labels = np.array(source.read_map(index, 128).resize(size, Image.Resampling.NEAREST))
    LEGEND.write(labels).save("map.png")
    labels[95:115, 140:165] = LEGEND.names.index("rot")
    LEGEND.write(labels).save("spoilt.png")


@pytest.mark.slow
def test_the_unet_learns_and_writes_masks_like_the_sets(segmenter):
    assert summary(segmenter)["scores"]["pixel_accuracy"] > 0.85
    scene()
    ganzoo_command("predict", f"run={segmenter}", "input=photo.png", "out=masks")
    assert (pixels("masks/photo.png") == pixels("map.png")).all(0).float().mean() > 0.7
    assert "Use ganzoo.predict" in refusal("sample", f"run={segmenter}")


def test_painting_takes_its_style_from_a_seed_or_a_photo(painter):
    scene()
    for out, style in {"a": "seed=0", "again": "seed=0", "b": "seed=1", "c": "style=photo.png"}.items():
        ganzoo_command("predict", f"run={painter}", "input=map.png", style, f"out={out}")
    a, again, b, c = (pixels(f"{out}/map.png") for out in ("a", "again", "b", "c"))
    assert a.shape == (3, 200, 300) and torch.equal(a, again) and not torch.equal(a, b) and not torch.equal(a, c)
    Image.new("RGB", (40, 40), "#123456").save("stranger.png")
    assert "stranger.png has the value #123456" in refusal("predict", f"run={painter}", "input=stranger.png")


@pytest.mark.slow
def test_an_edit_leaves_the_other_pixels_exactly_as_they_were(painter, segmenter):
    scene()
    edit = ["predict", f"run={painter}", "input=spoilt.png", "photo=photo.png"]
    ganzoo_command(*edit, "before=map.png", "out=edited")
    changed = (pixels("edited/spoilt.png") != pixels("photo.png")).any(0)
    assert changed[95:115, 140:165].float().mean() > 0.95 and changed.sum() == changed[90:120, 135:170].sum()
    ganzoo_command(*edit, "before=spoilt.png", "out=same")
    assert torch.equal(pixels("same/spoilt.png"), pixels("photo.png"))
    ganzoo_command(*edit, f"before={segmenter}", "out=read")
    assert (pixels("read/spoilt.png") != pixels("photo.png"))[:, 95:115, 140:165].any()
    assert "before=" in refusal(*edit)


def test_sample_writes_pairs_that_the_masks_reader_takes(painter):
    images, maps = ganzoo.load(painter).sample_pairs(40, seed=3)
    assert len(maps.unique(dim=0)) == 40
    for out in ("pairs", "pairs.zip"):
        ganzoo_command("sample", f"run={painter}", "n=40", "seed=3", f"out={out}")
        assert "rot (#0000ff)" in ganzoo_command("prepare", "data=masks", f"data.root={out}", "data.resolution=32")
        Path("outputs").rename(f"seen {out}")
    assert torch.equal(pixels("pairs/images/000039.png"), images[39])
    assert np.array_equal(LEGEND.read(Image.open("pairs/masks/000039.png"), "mask"), maps[39])


@pytest.mark.slow
def test_a_judge_reads_the_paintings_beside_the_real_photos(painter, segmenter):
    ganzoo_command("evaluate", f"run={painter}", "metrics=fast", f"metrics.judge={segmenter}", "out=scores.json")
    scores = json.loads(Path("scores.json").read_text())["scores"]
    assert scores.keys() >= {"fid", "kid", "miou", "pixel_accuracy", "edit_kid", "edit_miou"}
    assert scores["miou_real"] == pytest.approx(summary(segmenter)["scores"]["miou"], abs=0.02)  # at full size
    assert "model=unet" in refusal("evaluate", f"run={painter}", "metrics=fast", f"metrics.judge={painter}")


def test_small_has_a_pretrained_perceptual_network_that_checkpoints_leave_out():
    ganzoo_command(
        "train", "model=gaugan", "metrics=none", "data.options.count=8", "data.resolution=32", "steps=1", "out=run"
    )
    assert not any(key.startswith("terms.") for key in ganzoo.load("run").state_dict())
    assert "Did you mean" in refusal("train", *UNSCORED, "model=crn", "model.perceptual.network=resnet18.a1_in1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=sygan data=mnist", "data=fruit"),
        ("model=crn add=r1", "It takes: ortho, ema"),
        ("model=unet data=fruit", "Put images/ and masks/ there"),
    ],
)
def test_pairings_that_cannot_work_are_refused(arguments, message, monkeypatch):
    monkeypatch.setenv("GANZOO_DATA", "nowhere")
    assert message in refusal("train", *TINY, *arguments.split())
