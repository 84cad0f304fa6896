import io
import os
import struct
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps
from support import (
    CPU,
    UNSCORED,
    dataset,
    ganzoo_command,
    noise_image,
    photos,
    refusal,
    summary,
)

from ganzoo import UserError
from ganzoo.core.batch import to_bytes
from ganzoo.core.draws import Draws
from ganzoo.data import cache, folder
from ganzoo.data.augment import Augmentation
from ganzoo.data.batches import shuffled
from ganzoo.data.cache import cached
from ganzoo.data.decode import as_rgb, fitted_photo, open_image, upright
from ganzoo.data.described import open_pictures
from ganzoo.data.orchard import Orchard
from ganzoo.data.reading import Form
from ganzoo.files.paths import picture_paths


def opened(root, resolution=32, **options):
    source = open_pictures(Path(root), "data.root")
    images = cached(source, Form(resolution, **options))
    return replace(images, broken=source.manifest.broken | images.broken)


def through_file(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return np.asarray(as_rgb(upright(open_image(file), None))).astype(int)


@pytest.mark.parametrize(
    ("mode", "kind", "tolerance"),
    [("L", "PNG", 0), ("P", "GIF", 0), ("LA", "PNG", 0), ("RGBA", "TIFF", 0), ("CMYK", "TIFF", 0), ("CMYK", "JPEG", 4)],
)
def test_modes(mode, kind, tolerance):
    grey = noise_image(0).convert("L")
    found = through_file(grey.convert(mode), kind, **({"quality": 100} if kind == "JPEG" else {}))
    assert np.abs(found - np.asarray(grey)[..., None]).max() <= tolerance


@pytest.mark.parametrize(
    ("dtype", "scale", "kind"), [("u2", 257, "PNG"), (">u2", 257, "TIFF"), ("f4", 1 / 255, "TIFF")]
)
def test_deep_greys_are_scaled_and_not_clipped(dtype, scale, kind):
    grey = np.asarray(noise_image(0).convert("L")).astype(int)
    assert np.array_equal(through_file(Image.fromarray((grey * scale).astype(dtype)), kind)[..., 0], grey)


def test_transparency_shows_white():
    assert (through_file(Image.new("RGBA", (4, 4), (200, 0, 0, 0)), "PNG") == 255).all()
    assert (through_file(Image.new("RGBA", (4, 4), (0, 0, 0, 128)), "PNG") == 127).all()
    for mode, key in (("P", 0), ("L", 0), ("RGB", (0, 0, 0)), ("I;16", 0), ("1", 0)):
        assert (through_file(Image.new(mode, (4, 4)), "PNG", transparency=key) == 255).all(), mode


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (5, "TRANSPOSE"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_turns(orientation, stored, kind):
    upright, exif = noise_image(0, (30, 20)), Image.Exif()
    exif[0x0112] = orientation
    found = through_file(upright.transpose(Image.Transpose[stored]), kind, exif=exif, lossless=True)
    assert np.array_equal(found, np.asarray(upright))


def test_every_awkward_file_is_read_upright(real_data):
    images = opened(real_data("awkward"), 64)
    assert len(images) == 25 and not images.broken
    pixels = dict(zip(images.names, images.take(range(25)).float(), strict=True))
    for name in pixels:
        if name.startswith("hopper") and "gray" not in name:
            assert (pixels[name] - pixels["hopper.bmp"]).abs().mean() < 12, name


@given(st.integers(1, 90), st.integers(1, 90))
def test_pad_and_crop(width, height):
    black = Image.new("RGB", (width, height))
    assert not fitted_photo(black, (32, 32), "crop", 3).any()
    padded = fitted_photo(black, (32, 32), "pad", 1)
    assert padded.shape == (32, 32, 1) and set(np.unique(padded)) <= {0, 255}
    assert (padded == 0).sum() == 32 * max(1, round(32 * min(width, height) / max(width, height)))


def test_pad_equals_pillows():
    image = noise_image(0, (263, 165))
    assert np.array_equal(fitted_photo(image, (64, 64), "pad", 3), ImageOps.pad(image, (64, 64), color="white"))


def messy_folder():
    root = photos("set/cats", 2).parent
    noise_image(5).save(photos(root / "dögs 犬", 1, first=2) / "SHOUT.JPG", "PNG")
    noise_image(6).save(root / "cats/no suffix", "JPEG")
    for hidden in (".ipynb_checkpoints", "__MACOSX/cats", "cats/.thumbnails", "@eaDir"):
        photos(root / hidden, 1, first=9)
    for junk in (".DS_Store", "cats/._000.png", "cats/Thumbs.db", "notes.txt"):
        (root / junk).write_text("junk")
    (root / "cats/empty.jpg").touch()
    (root / "cats/cut.jpg").write_bytes((root / "cats/no suffix").read_bytes()[:-200])
    (root / "cats/twin.png").write_bytes((root / "cats/000.png").read_bytes())
    return root


def zipped(root, name, prefix=""):
    with zipfile.ZipFile(name, "w") as archive:
        for path in sorted(root.rglob("*"), reverse=True):
            archive.write(path, prefix + path.relative_to(root).as_posix())
    return name


@pytest.mark.parametrize("prefix", [None, "", "wrapped/"])
def test_a_messy_folder_or_zip(prefix):
    root = messy_folder()
    images, prefix = opened(root if prefix is None else zipped(root, "set.ZIP", prefix)), prefix or ""
    assert len(images) == 6 and images.digest == opened(root).digest
    assert sorted(images.broken) == [f"{prefix}cats/cut.jpg", f"{prefix}cats/empty.jpg"]
    assert images.duplicates == [[f"{prefix}cats/000.png", f"{prefix}cats/twin.png"]]
    data = dataset(
        "images", "data=folder", f"data.root={'set.ZIP' if Path('set.ZIP').exists() else root}", "data.classes=true"
    )
    assert (data.names, np.bincount(data.train.classes).tolist()) == (["cats", "dögs 犬"], [4, 2])
    assert sorted(data.manifest.left_out) == [*sorted(images.broken), f"{prefix}notes.txt"]


def test_prepare_reports_and_writes_what_models_see():
    root = messy_folder()
    output = ganzoo_command("prepare", "data=folder", f"data.root={root}", "data.classes=true", "out=seen")
    assert all(part in output for part in ("6 images in 2 classes", "cats/cut.jpg", "twin.png", "notes.txt"))
    assert opened("seen/images", 64).digest == opened(root, 64).digest and Path("seen/contact_sheet.png").exists()
    assert "would change" in refusal("prepare", "data=folder", f"data.root={root}", f"out={root}")


def test_our_outputs_and_link_loops_among_the_photos_are_not_read(monkeypatch):
    root = photos("set", 3)
    (root / "loop").symlink_to(root.resolve())
    ganzoo_command("train", *UNSCORED, "data=folder", "data.root=set", "steps=2", "out=set/outputs/run")
    monkeypatch.chdir(root)
    ganzoo_command("sample", "run=outputs/run", "n=2")
    ganzoo_command("prepare", "data=folder", "data.root=.")
    assert len(opened(".")) == 3


def test_a_raw_files_thumbnail_is_not_taken_for_the_photo():
    noise_image(0).save(photos("set", 1) / "photo.NEF", "TIFF")
    assert opened("set").broken == {"photo.NEF": "convert it to JPEG or PNG"}


def test_any_change_renews_the_cache_and_nothing_else_does(monkeypatch):
    root = photos("set", 3)
    digests = [opened(root).digest]
    photos(root, 1, first=3)
    digests.append(opened(root).digest)
    (root / "000.png").unlink()
    digests.append(opened(root).digest)
    for seed in (7, 8):  # the same size and modification time, with other pixels
        noise_image(seed).save(root / "001.png", "BMP")
        os.utime(root / "001.png", (1, 1))
        digests.append(opened(root).digest)
    digests.append(opened(root, fit="pad", channels=1).digest)
    assert len(set(digests)) == 6
    opened(root).pixels.path.write_bytes(b"cut short")
    assert opened(root).take(range(3)).shape == (3, 3, 32, 32)
    monkeypatch.setattr(cache, "_build", None)
    assert opened(root).digest == digests[-2]


def test_one_builds_while_the_others_wait(monkeypatch):
    root, builds, found, build = photos("set", 40), [], [], cache._build
    monkeypatch.setattr(cache, "_build", lambda *arguments: builds.append(1) or build(*arguments))
    threads = [threading.Thread(target=lambda: found.append(opened(root).digest)) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(builds) == 1 and len(found) == 4


def test_limits(monkeypatch):
    root = photos("set", 2)
    Image.new("1", (14_000, 12_600)).save(root / "vast.png")
    Image.new("1", (20_000, 20_000)).save(root / "vaster.png")
    assert all("limit" in reason for reason in opened(root).broken.values()) and len(opened(root).broken) == 2
    data = bytearray(Path(zipped(photos("few", 1), "bomb.zip")).read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 4 * 10**9)
    Path("bomb.zip").write_bytes(data)
    with pytest.raises(UserError, match="Unpack it"):
        opened("bomb.zip")
    monkeypatch.setattr(folder, "MAX_ZIP_BYTES", 100)
    with pytest.raises(UserError, match="Unpack it"):
        opened(zipped(Path("few"), "large.zip"))


def test_names_in_a_zip_cannot_lead_outside():
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name in ("../up.png", "/root.png", "C:\\win\\a.png"):
            archive.writestr(name, (photos("one", 1) / "000.png").read_bytes())
    assert opened("set.zip").names == ["root.png", "up.png", "win/a.png"]


@given(st.lists(st.from_regex(r"[aAb]{1,2}(\.(png|PNG|jpg)){0,2}", fullmatch=True), unique=True))
def test_no_two_outputs_share_a_name(names):
    assert len({str(path).casefold() for path in picture_paths(names, Path("out"))}) == len(names)


@given(st.integers(1, 30), st.integers(1, 40), st.integers(0, 9))
def test_every_epoch_shows_every_image_once(size, batch, seed):
    order = np.concatenate([shuffled(seed, size, start, start + batch) for start in range(0, 3 * size, batch)])
    assert all(sorted(order[epoch * size : (epoch + 1) * size]) == list(range(size)) for epoch in range(3))


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 10**6))
def test_ranks_draw_slices_of_one_global_batch(world, rows, step):
    whole = Draws.for_rank(1, step, world * rows, CPU)
    parts = [Draws.for_rank(1, step, rows, CPU, rank, world).normal("z", 3) for rank in range(world)]
    assert torch.equal(torch.cat(parts), whole.normal("z", 3))
    assert not torch.equal(whole.normal("z", 3), whole.within("other").normal("z", 3))


def test_augmentation_is_pillows():
    image, draws = noise_image(0), Draws.for_rank(0, 0, 16, CPU)
    batch = torch.from_numpy(np.array(image)).permute(2, 0, 1).expand(16, -1, -1, -1)
    augmentation = Augmentation(flip=True, photometric=True)
    augmented = augmentation.applied(batch, None, 40, augmentation.drawn(draws, 3, False, None)).images
    found = to_bytes(augmented).permute(0, 2, 3, 1).numpy().astype(int)
    changes = ((ImageEnhance.Sharpness, 2.0), (ImageEnhance.Brightness, 0.8), (ImageEnhance.Contrast, 0.8))
    for pixels, flip, chosen in zip(found, draws.uniform("flip"), draws.uniform("photometric", 3), strict=True):
        expected = ImageOps.mirror(image) if flip < 0.5 else image
        for (change, factor), value in zip(changes, chosen, strict=True):
            expected = change(expected).enhance(factor) if value < 0.5 else expected
        assert np.abs(pixels - np.asarray(expected)).max() <= 3


def test_the_orchards_photos_and_maps_stay_as_stored_runs_saw_them():
    orchard = Orchard(40, 0)
    sums = [sum(int(np.sum(read(index, 48))) for index in range(40)) for read in (orchard.read, orchard.read_map)]
    assert sums == pytest.approx([49673541, 56663], rel=2e-5)


def test_orchard_is_one_scene_at_any_resolution():
    small, large = (cached(Orchard(8, 0), Form(side)).take(range(8)).float() for side in (32, 128))
    assert (torch.nn.functional.avg_pool2d(large, 4) - small).abs().mean() < 3
    assert (small - cached(Orchard(8, 1), Form(32)).take(range(8))).abs().mean() > 10


def test_motorbike_falls_back_to_caltech_and_says_so(monkeypatch):
    def download(root, download):
        photos(Path(root, "caltech101/101_ObjectCategories/Motorbikes"), 5, size=(60, 30))

    monkeypatch.setenv("GANZOO_DATA", "data")
    monkeypatch.setattr("torchvision.datasets.Caltech101", download)
    assert "Caltech-101" in ganzoo_command("train", *UNSCORED, "data=motorbike", "steps=1", "out=run")
    assert "Caltech-101" in summary("run")["dataset"]
    photos("data/motorbike", 2)
    assert dataset("images", "data=motorbike").train.images.title == "motorbike"
    Path("none").mkdir()
    assert "no readable image" in refusal("train", *UNSCORED, "data=motorbike", "data.root=none")


def test_cifar10_and_a_failed_download(monkeypatch):
    class Cifar:
        data, targets, classes = np.zeros((4, 32, 32, 3), np.uint8), (1, 0, 1, 1), ("ship", "cat")

        def __init__(self, root, download):
            if "offline" in root:
                raise OSError("no route")

    monkeypatch.setattr("torchvision.datasets.CIFAR10", Cifar)
    assert "4 images in 2 classes at 32 px" in ganzoo_command("prepare", "data=cifar10", "data.classes=true")
    assert "GANZOO_DATA" in refusal("prepare", "data=cifar10", "data.root=offline")


def test_gan_on_mnist_at_paper_size_is_the_tutorials(real_data):
    real_data("mnist")
    ganzoo_command("train", "model=gan", "data=mnist", "size=paper", "metrics=none", "steps=2", "out=run")
    assert summary("run")["parameters"] == 227_344 + 201_217
