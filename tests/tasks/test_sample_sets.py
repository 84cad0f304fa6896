"""Samples as a data set: per_class=, the record of labels, and keep=."""

import json
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import UNSCORED, dataset, ganzoo_command, photos, pixels, refusal

import ganzoo
from ganzoo.files.paths import folder_names
from ganzoo.tasks.selection import Realism, best


def recorded(folder):
    rows = map(json.loads, Path(folder, "metadata.jsonl").read_text().splitlines())
    return {row["file_name"]: row["label"] for row in rows}


def test_per_class_writes_a_set_that_is_read_back_with_its_classes(trained):
    classes = ganzoo.load(trained).classes
    assert "Wrote 12 images" in ganzoo_command("sample", f"run={trained}", "per_class=3", "out=set")
    assert recorded("set") == {f"{name}/{index:06d}.png": name for name in classes for index in range(3)}
    found = dataset("images", "data=folder", "data.root=set", "data.classes=true").train
    assert found.names == classes and Counter(found.classes.tolist()) == dict.fromkeys(range(4), 3)


def test_each_class_has_latents_of_its_own():
    """After one step the classes make next to no difference, so shared latents would give all the same pictures."""
    ganzoo_command("train", *UNSCORED, "model=dcgan", "data.classes=true", "model.lr.generator=0", "steps=1", "out=run")
    model = ganzoo.load("run")
    assert torch.equal(model.sample(1, label=0), model.sample(1, label=1))
    ganzoo_command("sample", "run=run", "per_class=2", "out=set")
    assert len({path.read_bytes()[-200:] for path in Path("set").glob("*/*.png")}) == 8


def test_the_recorded_label_is_the_one_that_each_sample_was_drawn_with(trained):
    model = ganzoo.load(trained)
    ganzoo_command("sample", f"run={trained}", "n=9", "out=set.zip")
    ZipFile("set.zip").extractall("set")
    assert len(set(recorded("set").values())) > 1
    for index, (name, label) in enumerate(recorded("set").items()):
        assert torch.equal(pixels(f"set/{name}"), model.sample(9, label=label)[index])


def test_overwriting_removes_earlier_class_folders_and_nothing_else(trained):
    ganzoo_command("sample", f"run={trained}", "per_class=2", "out=set")
    ganzoo_command("sample", f"run={trained}", "n=1", "out=set/apart")
    mine = photos(f"set/{ganzoo.load(trained).classes[0]}", 1, first=7) / "007.png"
    assert "overwrite=true" in refusal("sample", f"run={trained}", "n=1", "out=set")
    ganzoo_command("sample", f"run={trained}", "n=1", "out=set", "overwrite=true")
    assert set(Path("set").rglob("*.png")) == {mine, Path("set/000000.png"), Path("set/apart/000000.png")}
    assert {path for path in Path("set").iterdir() if path.is_dir()} == {mine.parent, Path("set/apart")}


@given(st.lists(st.sampled_from(["a", "A", "a_2", "..", "a/b", "a\\b", "", "CON", "x.", " ", "é"]) | st.text()))
def test_class_folders_are_plain_and_distinct(names):
    folders = folder_names(names)
    assert len({folder.casefold() for folder in folders}) == len(names)
    assert all(Path(own).name == own and own[0] != "." and own[-1] not in ". " and own != "CON" for own in folders)


@given(st.lists(st.tuples(st.floats(-9, 9, width=32), st.integers(0, 2)), min_size=2, max_size=40))
def test_the_better_half_is_taken_from_each_class(rows):
    scores, labels = (torch.tensor(own) for own in zip(*rows, strict=True))
    kept = best(scores, labels, len(rows) // 2)
    assert kept.sum() == len(rows) // 2
    for label in labels.unique():
        taken, left = scores[kept & (labels == label)], scores[~kept & (labels == label)]
        assert abs(len(taken) - len(left)) <= 1 and (taken[:, None] >= left).all()


def test_realism_prefers_sound_photos_of_the_right_class(trained):
    known = dataset("images", "data.classes=true", "data.resolution=32", "data.options.count=64").train
    fresh = dataset("images", "data.classes=true", "data.resolution=32", "data.options.seed=1", "data.options.count=16")
    images, labels = fresh.train.take(range(16))[:2]
    realism = Realism(ganzoo.load(trained), known)
    sound = realism(images, labels)
    assert (sound > realism(images.roll(16, 3), labels)).sum() >= 14
    assert sound.mean() > realism(images, (labels + 1) % 4).mean() + 0.02


def test_keep_writes_n_of_the_samples_that_twice_as_many_would_be(trained):
    ganzoo_command("sample", f"run={trained}", "n=20", "keep=0.5", "out=set")
    drawn = ganzoo.load(trained).sample(40).flatten(1)
    places = [int((drawn == pixels(f"set/{name}").flatten()).all(1).nonzero()) for name in recorded("set")]
    assert len(places) == 20 and places == sorted(set(places)) and places[-1] >= 20


@pytest.mark.parametrize(
    ("keys", "words"),
    [("n=3 per_class=2", "Leave one out"), ("keep=0", "from 0.01 to 1"), ("keep=0.5 out=a.gif", "Leave one out")],
)
def test_keys_that_do_not_go_together_are_refused(trained, keys, words):
    assert words in refusal("sample", f"run={trained}", *keys.split())


def test_an_export_without_classes_takes_neither_key():
    ganzoo_command("train", *UNSCORED, "model=gan", "steps=1", "out=run")
    ganzoo_command("export", "run=run", "onnx=false", "out=exported")
    assert "data.classes=true" in refusal("sample", "run=exported", "per_class=2")
    assert "Give its run" in refusal("sample", "run=exported", "keep=0.5")
