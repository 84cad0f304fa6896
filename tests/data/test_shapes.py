"""data.resolution=WxH and native, data.crop and data.balance."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from support import CPU, UNSCORED, dataset, ganzoo_command, photos, pixels, refusal

from ganzoo.config.compose import composed, plain
from ganzoo.core import to_bytes
from ganzoo.core.geometry import Geometry, resolution_of, shape_of
from ganzoo.data.batches import TrainingBatches, balanced
from ganzoo.data.opening import open_data

SIZES = [(150, 90), (80, 120), (100, 100), (20, 24)] * 3


def marked_photos():
    """Black photos of several sizes, each with a white box, which is also given as a mask and in YOLO's form."""
    for index, (width, height) in enumerate(SIZES):
        values = np.zeros((height, width), np.uint8)
        x1, y1, x2, y2 = width // 4 + index // 4, height // 3, 3 * width // 4, 2 * height // 3
        values[y1:y2, x1:x2] = 1
        for path, image in (("masked/images", values * 255), ("masked/masks", values), ("boxed/images", values * 255)):
            Path(path).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(f"{path}/{index}.png")
        Path("boxed/labels").mkdir(exist_ok=True)
        shares = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
        Path(f"boxed/labels/{index}.txt").write_text(f"0 {' '.join(map(str, shares))}\n")


def batches(needs, *overrides, base=None):
    settings = plain(composed("train", ["model=dcgan", "data.near_copies=false", *overrides]))["data"]
    data, geometry = open_data(settings, needs), Geometry.of(settings | {"base_resolution": base}, needs)
    return data, TrainingBatches(data, settings, needs, 0, CPU, geometry=geometry)


@given(st.integers(32, 1024), st.integers(32, 1024), st.sampled_from([None, 32, 64, 256]))
def test_a_geometry_is_consistent(width, height, base):
    assert shape_of(resolution_of((height, width))) == (height, width)
    for needs in ("images", "maps"):
        own = Geometry.of({"resolution": f"{width}x{height}", "base_resolution": base}, needs)
        assert own.picture == (height, width) and own.window == (own.side, own.side)
        assert own.side.bit_count() == own.upsampling.bit_count() == 1 and 32 <= own.side <= min(own.layout)
        assert own.patch <= min(height, width) and own.patch % own.upsampling == 0


@pytest.mark.parametrize("fit", ["crop", "pad", "stretch"])
def test_a_wide_resolution_is_pillows_own_fit(fit):
    photo = Image.open(photos("set", 1, size=(120, 90)) / "000.png")
    found = dataset("images", "data=folder", "data.root=set", "data.resolution=96x36", f"data.fit={fit}")
    wanted = {
        "crop": lambda: ImageOps.fit(photo, (96, 36)),
        "pad": lambda: ImageOps.pad(photo, (96, 36), color="white"),
        "stretch": lambda: photo.resize((96, 36)),
    }[fit]()
    assert np.array_equal(found.train.images.take([0])[0].permute(1, 2, 0), wanted)


def test_native_crops_are_the_photos_own_pixels_from_all_over_them():
    Path("set").mkdir()
    for index, (width, height) in enumerate(SIZES[:3]):
        x, y = np.meshgrid(np.arange(width), np.arange(height))
        Image.fromarray(np.stack([x, y, 0 * x + index], 2).astype(np.uint8)).save(f"set/{index}.png")
    _, loader = batches("images", "data=folder", "data.root=set", "data.resolution=native", "data.crop=64")
    crops, corners = to_bytes(torch.cat([loader.batch(number).images for number in range(40)])), []
    for crop in crops:
        left, top, index = crop[:, 0, 0].tolist()
        assert torch.equal(crop, pixels(f"set/{index}.png")[:, top : top + 64, left : left + 64])
        corners += [(left, top)] * (index == 2)
    assert np.min(corners, 0).tolist() == [0, 0] and np.max(corners, 0).tolist() == [36, 36]


@pytest.mark.parametrize(
    ("sizes", "base"),
    [("native 32", None), ("128x96 64", None), ("96x48 null", None), ("192x144 null", 32), ("128 null", 32)],
)
def test_maps_stay_on_their_photos(sizes, base):
    marked_photos()
    given = "data.resolution={} data.crop={} data.flip=true data.turn=20".format(*sizes.split()).split()
    data, loader = batches("maps", "data=masks", "data.root=masked", *given, base=base)
    batch, (images, maps) = loader.batch(0), data.train.pairs(range(len(data.train)))
    assert batch.images.shape[2:] == loader.geometry.window and images.shape[2:] == loader.geometry.picture
    for white, labels in ((batch.images[:, 0] > 0, batch.maps), (images[:, 0] > 127, maps)):
        assert 0.05 < labels.float().mean() < 0.95 and (white != labels).float().mean() < 0.03


@pytest.mark.parametrize("sizes", ["native 48", "128x96 64", "96x48 null"])
@pytest.mark.parametrize("fit", ["pad", "stretch"])
def test_boxes_stay_on_their_objects(sizes, fit):
    marked_photos()
    given = "data.resolution={} data.crop={}".format(*sizes.split()).split()
    data, _ = batches("boxes", "data=boxes", "data.root=boxed", f"data.fit={fit}", *given)
    _, loader = batches("boxes", "data=boxes", "data.root=boxed", "data.fit=stretch", "data.flip=true", *given)
    stored = data.train.take(range(len(data.train)))
    for batch in (loader.batch(0), stored._replace(images=stored.images / 127.5 - 1)):
        height, width = batch.images.shape[2:]
        for image, ((*box, _, kind),) in zip(batch.images, batch.boxes[:, :1].tolist(), strict=True):
            x1, y1, x2, y2 = (round(x * side) for x, side in zip(box, (width, height) * 2, strict=True))
            inside = image[0, y1 + 2 : max(y2 - 2, 0), x1 + 2 : max(x2 - 2, 0)]
            assert not kind or (inside > -0.01).all()
            if fit == "stretch":
                assert (image[0] > 0.5).sum() <= (x2 - x1 + 2) * (y2 - y1 + 2)


def test_an_upsampler_is_given_small_pictures_and_sharp_patches():
    photo = pixels(photos("set", 1, size=(256, 128)) / "000.png")
    _, loader = batches("images", "data=folder", "data.root=set", "data.resolution=256x128", base=32)
    batch = loader.batch(0)
    assert np.array_equal(to_bytes(batch.images[0]).permute(1, 2, 0), Image.open("set/000.png").resize((32, 32)))
    windows = photo[0].unfold(0, 112, 1).unfold(1, 112, 1)[:, :, ::20, ::20]
    assert all((windows == patch[0, ::20, ::20]).all(2).all(2).any() for patch in to_bytes(batch.patches))


def test_patches_are_mirrored_as_the_photos_are_and_the_cache_is_not():
    photo = pixels(photos("set", 1, size=(64, 64)) / "000.png")
    _, loader = batches("images", "data=folder", "data.root=set", "data.resolution=64", "data.flip=true", base=16)
    patches = torch.cat([to_bytes(loader.batch(step).patches) for step in (0, 1, 2, 0)])
    plain, mirrored = ((patches == own).flatten(1).all(1) for own in (photo, photo.flip(2)))
    assert (plain ^ mirrored).all() and plain.any() and mirrored.any()
    assert torch.equal(*patches.chunk(4)[::3])


@given(st.lists(st.integers(1, 9), min_size=2, max_size=5), st.integers(0, 99))
def test_balanced_batches_show_each_class_alike_and_all_its_photos(sizes, cut):
    members = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    length = len(sizes) * 25
    rows, cut = balanced(0, members, 0, length), cut % length
    assert np.array_equal(rows, np.concatenate([balanced(0, members, 0, cut), balanced(0, members, cut, length)]))
    for own in members:
        counts = np.bincount(rows, minlength=sum(sizes))[own]
        assert counts.sum() == 25 and np.ptp(counts) <= 1


@pytest.mark.parametrize(("balance", "rare"), [("true", 32), ("false", 4)])
def test_a_rare_class_is_trained_as_often_as_a_common_one(balance, rare):
    photos("set/common", 30), photos("set/rare", 2, first=30)
    _, loader = batches("images", "data=folder", "data.root=set", "data.classes=true", f"data.balance={balance}")
    assert Counter(label for number in range(4) for label in loader.batch(number).labels.tolist())[1] == rare


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("data.resolution=native", "needs data.crop"),
        ("data.resolution=256x16", "each side must be from 32 to 1024"),
        ("data.resolution=wide", "width by height"),
        ("data.resolution=0x0", "data.resolution=0x0 is not valid"),
        ("data.resolution=100 data.crop=128", "to hold crops of 128"),
        ("data.resolution=256 data.crop=100", "data.crop=100 is not valid"),
        ("data.crop=big", "data.crop=big is not valid"),
        ("model.base_resolution=50", "model.base_resolution"),
    ],
)
def test_sizes_that_cannot_work_are_refused(settings, words):
    assert words in refusal("train", *UNSCORED, *settings.split())


def test_a_sliver_among_native_photos_is_named_and_skipped():
    Image.new("RGB", (400, 1)).save(photos("set", 3) / "rule.png")
    found = dataset("images", "data=folder", "data.root=set", "data.resolution=native", "data.crop=32").train
    assert len(found) == 3 and "400×1" in found.images.broken["rule.png"]


def test_prepare_shows_photos_in_their_own_shapes():
    marked_photos()
    given = "data=boxes", "data.root=boxed", "data.near_copies=false"
    ganzoo_command("prepare", *given, "data.resolution=Native", "data.crop=48", "out=native")
    assert [Image.open(f"native/images/images/{index}.png").size for index in (0, 3)] == [(150, 90), (48, 58)]
    assert "96×48 px" in ganzoo_command("prepare", *given, "data.resolution=96X48", "out=wide")
    assert len(json.loads(Path("wide/manifest.json").read_text())["images"]) == len(SIZES)
