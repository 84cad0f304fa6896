"""Deep images, stacks and phone photos."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from sets import Read, opened, put
from support import UNSCORED, ganzoo_command, noise_image, pixels

RAMP = np.tile(np.linspace(0, 1, 32), (32, 1))


def extremes():
    images = Read("folder").data.train.images
    return [(int(own.min()), int(own.max())) for own in images.take(range(len(images)))]


@pytest.mark.parametrize(
    ("dtype", "spans", "expected"),
    [
        ("u2", [(0, 4095), (0, 2048)], [(0, 255), (0, 128)]),
        ("u2", [(0, 900), (0, 200)], [(0, 224), (0, 50)]),
        ("u2", [(0, 65535), (0, 4095)], [(0, 255), (0, 16)]),
        ("i4", [(-1000, 0), (0, 3000)], [(0, 64), (64, 255)]),
        ("f4", [(0, 400), (-100, 100)], [(51, 255), (0, 102)]),
        ("f4", [(0, 0.8), (0, 0.2)], [(0, 204), (0, 51)]),
        ("f4", [(290, 300), (300, 310)], [(0, 128), (128, 255)]),
    ],
)
def test_a_set_has_one_scale(dtype, spans, expected):
    for number, (low, high) in enumerate(spans):
        values = (low + (high - low) * RAMP).astype(dtype)
        if dtype == "f4" and number == 1 and low <= 0:
            values[5, 5:7] = np.nan, -3.4e38  # missing pixels, which set no scale
        put(f"{number}.tif", Image.fromarray(values))
    assert extremes() == expected and Read("folder").notes.count("Scaled 2") == 1


def deep_png(values):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 32, 32, 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_twelve_bits_in_colour_keep_their_low_bits():
    values = np.random.default_rng(0).integers(0, 4096, (32, 32, 3))
    put("a.png", deep_png(values))
    found = Read("folder").data.train.images.take([0])[0].permute(1, 2, 0)
    assert np.abs(found.numpy() - values * 255 / 4095).max() <= 0.51


def test_a_model_sees_new_images_at_its_training_scale():
    for split, top in (("trainA", 400), ("trainB", 300), ("testA", 200), ("testB", 100)):
        for number in range(2):
            grey = np.asarray(noise_image(top + number, (32, 32)).convert("L"), np.float32)
            put(f"{split}/{number}.tif", Image.fromarray(grey * top / grey.max() * (RAMP > 0).astype("f4")))
    settings = "model=cyclegan", "data=domains", "data.root=set", "data.batch_size=8", "steps=1", "out=run"
    output = ganzoo_command("train", *UNSCORED, *settings)
    assert output.count("400 white") == output.count("A batch of") == 1
    Image.fromarray((50 * RAMP).astype("f4")).save("deep.tif")
    Image.fromarray(np.rint(50 * RAMP * 255 / 400).astype("u1")).save("plain.png")
    for name in ("deep.tif", "plain.png"):
        ganzoo_command("predict", "run=run", f"input={name}", "out=found")
    assert pixels("found/deep.png").equal(pixels("found/plain.png"))


def test_each_page_of_a_stack_is_an_image_and_other_frames_are_named():
    pages = [noise_image(seed, (32, 32)) for seed in range(4)]
    put("stack.tif", pages[0], save_all=True, append_images=[*pages[1:], noise_image(0, (8, 8))])
    put("moving.gif", noise_image(7), save_all=True, append_images=pages)
    found = Read("folder")
    assert [entry.get("page") for entry in found.images] == [None, 1, 2, 3, 4] and "5 further pages" in found.notes
    assert np.array_equal(found.data.train.images.take(range(1, 5)).permute(0, 2, 3, 1), np.stack(pages))
    ganzoo_command("prepare", "data=folder", "data.root=set", "out=seen")
    assert len(list(Path("seen/images").iterdir())) == 5


def test_a_phones_heic_is_read_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = noise_image(0, (64, 96))
    put("IMG_1.HEIC", upright.transpose(Image.Transpose.ROTATE_90), quality=95, exif=exif.tobytes())
    found = Read("folder").data.train.images.take([0])[0].permute(1, 2, 0).numpy()
    assert np.abs(found - np.asarray(upright.resize((32, 32)), int)).mean() < 4


def test_a_long_stack_is_walked_once(monkeypatch):
    pages = [Image.new("L", (4, 4), page) for page in range(200)]
    put("stack.tif", pages[0], save_all=True, append_images=pages[1:], compression="tiff_lzw")
    loads, load = [], ImageFileDirectory_v2.load
    monkeypatch.setattr(ImageFileDirectory_v2, "load", lambda *arguments: loads.append(1) or load(*arguments))
    images = opened("folder", complete=False).train.images
    assert images.take(range(200))[:, 0, 0, 0].tolist() == [*range(200)] and len(loads) < 40 * 200
