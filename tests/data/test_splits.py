"""A set's own splits, the ones that ganzoo makes, and near-copies."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from sets import SHARES, SIZE, STEMS, Read, coco, each, mask, put, shoot, voc
from support import ganzoo_command, noise_image, photos

from ganzoo import UserError
from ganzoo.data import near_copies
from ganzoo.data.near_copies import SIDE, agreement

STATED = {"train": "p0 p1 p2", "val": "p3 p4", "test": "p5"}
MEMBERS = {split: stems.split() for split, stems in STATED.items()}


def lists(pattern, line="{}"):
    for split, stems in MEMBERS.items():
        put(pattern.format(split), "".join(line.format(stem) + "\r\n" for stem in stems))


def flat(describe):
    def write():
        shoot("images/{}.png")
        each("labels/{}.txt", f"0 {SHARES}")
        describe()

    return write


def in_folders(pattern, names=("train", "val", "test")):
    def write():
        for first, (name, stems) in enumerate(zip(names, MEMBERS.values(), strict=True)):
            shoot(pattern.format(name) + "/{}.png", stems, 10 * first)
            each(pattern.format(name) + "/{}.xml", voc(), stems)

    return write


def coco_files():
    shoot("images/{}.png")
    for split, stems in MEMBERS.items():
        put(f"annotations/instances_{split}2017.json", coco([f"{stem}.png" for stem in stems]))


LAYOUTS = {
    "a data.yaml of lists": flat(
        lambda: [
            lists("part_{}_x.txt", "./images/{}.png"),
            put("data.yaml", "".join(f"{s}: part_{s}_x.txt\n" for s in STATED)),
        ]
    ),
    "a data.yaml of folders": lambda: [
        in_folders("{}", "abc")(),
        put("data.yaml", "path: /gone\ntrain: /gone/a\nval: [../b]\ntest: D:\\gone\\c\n"),
    ],
    "ImageSets": flat(lambda: [lists("ImageSets/Main/{}.txt"), put("ImageSets/Main/crab_val.txt", "p0 1")]),
    "Darknet's lists": flat(lambda: lists("{}.txt", "/home/gone/images/{}.png")),
    "lists with a column more": flat(lambda: lists("{}.csv", "images/{}.png,3")),
    "COCO's file names": coco_files,
    "folders": in_folders("{}", ("Training", "valid", "test_set")),
    "folders with a prefix": in_folders("seg_{0}/seg_{0}"),
    "folders whose prefix holds a split's word": in_folders("medieval_{}"),
    "folders below a wrapper called test": in_folders("test/{}"),
    "a class called train in each": in_folders("{}/train"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("reader", ["boxes", "folder"])
def test_a_sets_own_splits_hold_under_any_reader(layout, reader):
    LAYOUTS[layout]()
    found = Read(reader)
    assert found.splits == STATED and [Path(name).stem for name in found.data.train.images.names] == MEMBERS["train"]


def test_a_column_of_splits_and_vocs_lists_for_masks():
    shoot("JPEGImages/{}.png")
    put(
        "metadata.csv",
        "file_name,split\n" + "".join(f"JPEGImages/{s}.png,{split}\n" for split in STATED for s in MEMBERS[split]),
    )
    assert Read("folder").splits == STATED
    put("more/metadata.csv", "File name,Split\n../JPEGImages/p0.png,reserve\n")
    with pytest.raises(UserError, match=r"row 2.*reserve"):
        Read("folder")
    each("SegmentationClass/{}.png", mask(1))
    each("SegmentationObject/{}.png", mask(2))
    lists("ImageSets/Segmentation/{}.txt")
    put("ImageSets/Main/val.txt", "p0")
    assert Read("masks").splits == STATED and Read("masks").labels == ["0", "1"]


def test_photos_outside_the_splits_are_left_out():
    in_folders("{}/crab")()
    put("logos/shop.png", noise_image(99))
    assert Read("folder").splits == STATED and "none of the set's splits" in Read("folder").left_out["logos/shop.png"]
    assert len(Read("folder", "data.resplit=true").data.train) == 7
    with pytest.raises(UserError, match="never trained on"):
        Read("folder", "data.images=test")


def test_two_folds_are_refused_until_one_is_chosen():
    flat(lambda: lists("fold1/{}.txt"))()
    put("fold2/val.txt", "p0")
    with pytest.raises(UserError, match=r"fold1/train\.txt.*fold2/val\.txt.*data\.annotations=fold1"):
        Read("boxes")
    assert Read("boxes", "data.annotations=fold1").splits == STATED


def test_a_description_that_validates_on_its_training_photos_has_no_validation_split():
    flat(lambda: put("data.yaml", "train: images\nval: images\n"))()
    assert "one is made" in Read("boxes").notes and len(Read("boxes").data.train) == 5


def scene(seed):
    """With a stamp that all scenes share, which must not make them copies."""
    image = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)).resize((160, 120))
    ImageDraw.Draw(image).rectangle((100, 10, 150, 40), "white")
    return image


def saved_again(image):
    image.save(file := io.BytesIO(), "JPEG", quality=50)
    return Image.open(file)


COPIES = {
    "saved again": saved_again,
    "mirrored": ImageOps.mirror,
    "upside down": ImageOps.flip,
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.5),
    "smaller": lambda image: image.resize(SIZE),
    "grey": lambda image: image.convert("L"),
    "the next frame": lambda image: image.crop((4, 2, 160, 120)),
}


def test_copies_of_held_out_photos_leave_training_and_nothing_else_does():
    for seed, (name, change) in enumerate(COPIES.items()):
        put(f"{'val' if seed % 2 else 'test'}/{seed}.png", scene(seed))
        put(f"train/{name}.png", change(scene(seed)))
    for seed in range(20, 60):
        put(f"train/{seed}.png", scene(seed))
    found = Read("folder")
    assert sorted(found.left_out) == sorted(f"train/{name}.png" for name in COPIES)
    assert "like val/1.png" in found.left_out["train/mirrored.png"]
    assert len({entry["group"] for entry in found.images}) == len(found.images)
    assert not Read("folder", "data.near_copies=false").left_out


@pytest.mark.parametrize("in_trees", [False, True])
def test_a_made_split_divides_no_group_and_is_about_a_fifth(in_trees, monkeypatch):
    if in_trees:
        monkeypatch.setattr(near_copies, "ALL_PAIRS_UP_TO", 64)
        monkeypatch.setattr(near_copies, "LEAF", 64)
    changes, names = [lambda image: image, *list(COPIES.values())[:4]], iter(np.random.default_rng(0).permutation(999))
    scenes = {}
    for seed in range(50):
        for change in changes[: 1 + seed % 5]:
            scenes[f"{(name := next(names))}.png"] = seed
            put(f"{name}.png", change(scene(seed)))
            put(f"{name}.txt", f"0 {SHARES}")
    found = Read("boxes")
    assert len({(scenes[entry["file"]], entry["group"], entry["split"]) for entry in found.images}) == 50
    assert len({entry["group"] for entry in found.images}) == 50 and 0.17 < len(found.data.val) / 150 < 0.23


def test_photos_from_a_fixed_camera_are_not_all_copies():
    chance = np.random.default_rng(0)
    for number in range(40):
        image, (x, y) = scene(0), chance.integers(10, 100, 2).tolist()
        ImageDraw.Draw(image).ellipse((x, y, x + 14, y + 10), "black")
        put(f"{'train' if number < 30 else 'val'}/{number}.png", image)
    shutil.copy("set/val/35.png", "set/train/again.png")
    assert 1 <= len(Read("folder").left_out) <= 4 and "train/again.png" in Read("folder").left_out


def test_one_video_still_has_two_splits():
    wide = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 60), np.uint8)).resize((600, 120))
    for frame in range(60):
        put(f"{frame:03d}.png", wide.crop((4 * frame, 0, 4 * frame + 160, 120)))
        put(f"{frame:03d}.txt", f"0 {SHARES}")
    train, val = (list(map(int, Read("boxes").splits[split].split())) for split in ("train", "val"))
    assert len(train) >= 25 and len(val) >= 6 and np.abs(np.subtract.outer(train, val)).min() > 1


def test_frames_with_one_name_are_still_split():
    shoot("clip_{}/frame.png", range(40))
    each("clip_{}/frame.txt", f"0 {SHARES}", range(40))
    assert 3 <= len(Read("boxes").data.val) <= 14


def test_domains_keep_their_test_folders_out_of_training():
    for first, folder in enumerate(["trainA", "trainB", "testA", "testB"]):
        shoot(folder + "/{}.png", STEMS[:3], 10 * first)
    assert {(entry["file"][:-7], entry["split"], entry["class"]) for entry in Read("domains").images} == {
        ("trainA", "train", "a"),
        ("trainB", "train", "b"),
        ("testA", "val", "a"),
        ("testB", "val", "b"),
    }


@given(st.integers(0, 999), st.integers(-4, 4), st.integers(-4, 4))
def test_agreement_is_1_for_equal_thumbnails_and_follows_a_shift(seed, x, y):
    field = np.random.default_rng(seed).integers(0, 256, (2, 60, 60), np.uint8)
    first, moved, other = field[:1, 6 : 6 + SIDE, 6 : 6 + SIDE], field[:1, 6 + y :, 6 + x :], field[1:]
    assert agreement(first, first) == pytest.approx(1, abs=0.01)
    assert agreement(first, moved[:, :SIDE, :SIDE])[0] > 0.7 > 0.18 > agreement(first, other[:, :SIDE, :SIDE])[0]


@pytest.mark.slow
def test_the_real_tiles_poured_into_one_folder(real_data):
    files, tiles = sorted(real_data("tiles").glob("*/images/*")), {}
    for file, name in zip(files, np.random.default_rng(0).permutation(len(files)), strict=True):
        tiles[f"images/{name}.jpg"] = file.name
        put(f"images/{name}.jpg", file.read_bytes())
        put(f"masks/{name}.png", (file.parents[1] / f"masks/{file.stem}.png").read_bytes())
    images = Read("masks").images
    train, val = ([tiles[entry["file"]] for entry in images if entry["split"] == split] for split in ("train", "val"))
    leaks = [name[:7] in {own[:7] for own in train} for name in val if "free" not in name]
    assert np.mean(leaks) <= 1 / 3 and 0.18 <= len(val) / len(files) <= 0.22


def test_an_extra_set_brings_no_held_out_photo_into_training():
    for seed, split in enumerate(["train", "val", "test"]):
        put(f"{split}/{seed}.png", scene(seed))
    Path("more").mkdir()
    for seed in range(1, 4):
        ImageOps.mirror(scene(seed)).save(f"more/{seed}.jpg")
    assert Read("folder", "data.extra=more").data.extra.images.names == ["3.jpg"]
    with pytest.raises(UserError, match="1 of the test photos"):
        Read("folder", "data.extra=set/test")


@pytest.mark.slow
def test_a_set_that_a_detector_has_labelled_keeps_its_splits(detector):
    LAYOUTS["ImageSets"]()
    ganzoo_command("prepare", "data=folder", "data.root=set", f"detector={detector}", "label=true", "out=again")
    assert Read("folder", root="again").splits == STATED


def test_one_kept_folder_takes_an_extra_set_that_has_no_folders():
    shoot("crab/{}.png")
    shoot("eel/{}.png", first=10)
    assert len(Read("folder", "data.keep=[crab]", f"data.extra={photos('more', 3, first=20)}").data.extra) == 3
