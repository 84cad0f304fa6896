"""Runs of checkpoint format 1 go on with the images that they began with.

checkpoints/format_1_sets.json has what version 0.4.0 read from each of these sets, and recorded of it.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sets import SHARES, SIZE, coco, each, mask, put, voc
from support import TESTS, photos

from ganzoo import UserError
from ganzoo.config.compose import composed, plain
from ganzoo.data.migration import open_as_begun
from ganzoo.data.provenance import fingerprint_of

STEMS = [f"p{number}" for number in range(12)]


def shoot(pattern, stems=STEMS):
    """As PPM, whose bytes do not depend on an encoder. Every third photo is a mirrored copy of the one before."""
    for number, stem in enumerate(stems):
        blocks = np.random.default_rng([len(pattern), number - (number % 3 == 2)]).integers(0, 256, (6, 8, 3), np.uint8)
        put(pattern.format(stem), Image.fromarray(blocks[:, :: -1 if number % 3 == 2 else 1]).resize(SIZE, 0))


def with_test_folder():
    for folder in ("train/a", "train/bb", "test/bb/x"):
        shoot(folder + "/{}.ppm", STEMS[:3])


def with_masks():
    shoot("images/{}.ppm")
    each("masks/{}.png", mask(), STEMS)


def with_described_splits():
    shoot("images/{}.ppm")
    each("labels/{}.txt", f"0 {SHARES}", STEMS)
    put("some.txt", "\n".join(f"images/{stem}.ppm" for stem in STEMS[:5]))
    put("data.yaml", "val: some.txt\nnames: [crab]")


def with_two_coco_files():
    shoot("{}.ppm")
    put("crabs.json", coco([f"{stem}.ppm" for stem in STEMS]))
    put("eels.json", coco([f"{stem}.ppm" for stem in STEMS], "eel"))


SETS = {
    "two files that disagree": (with_two_coco_files, "boxes", ["data=boxes"]),
    "a test folder": (with_test_folder, "images", ["data=folder", "data.classes=true"]),
    "a limit": (with_test_folder, "images", ["data=folder", "data.limit=4"]),
    "masks": (with_masks, "maps", ["data=masks"]),
    "boxes from masks": (with_masks, "boxes", ["data=masks"]),
    "boxes": (lambda: [shoot("{}.ppm"), each("{}.xml", voc(), STEMS)], "boxes", ["data=boxes"]),
    "described splits": (with_described_splits, "boxes", ["data=boxes"]),
}
RECORDED = json.loads((TESTS / "checkpoints/format_1_sets.json").read_text())


@pytest.mark.parametrize("name", SETS)
def test_the_images_are_those_that_the_run_began_with(name):
    (write, needs, overrides), recorded = SETS[name], RECORDED[name]
    write()
    settings = ["model=dcgan", "data.root=set", "data.resolution=32", "data.fit=stretch", *overrides]
    run = (
        plain(composed("train", settings))["data"],
        needs,
        recorded["digest"],
        np.frombuffer(bytes.fromhex(recorded["seen"]), "<i8"),
        recorded["classes"],
        False,
    )
    data = open_as_begun(*run)
    assert (" ".join(data.train.images.names), data.names) == (recorded["train"], recorded["classes"])
    assert " ".join(data.val.images.names if data.val else []) == recorded["val"]
    assert any("read differently" in note for note in data.manifest.notes) == (name == "described splits")
    put(data.train.images.names[0], Image.new("RGB", SIZE))
    with pytest.raises(UserError, match="have changed"):
        open_as_begun(*run)


def test_an_extra_set_that_the_run_never_saw_is_refused():
    with_test_folder()
    recorded, extra = RECORDED["a limit"], f"data.extra={photos('more', 2)}"
    settings = ["model=dcgan", "data.root=set", "data.resolution=32", "data.fit=stretch", *SETS["a limit"][2], extra]
    seen = np.frombuffer(bytes.fromhex(recorded["seen"]), "<i8")
    run = plain(composed("train", settings))["data"], "images", recorded["digest"]
    with pytest.raises(UserError, match=r"data\.extra"):
        open_as_begun(*run, seen, [], True)
    both = np.append(seen, [fingerprint_of(path) for path in Path("more").iterdir()])
    assert len(open_as_begun(*run, both, [], True).extra) == 2
