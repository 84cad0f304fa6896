"""What renews the cache, and what prunes it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sets import each, opened, put, shoot, voc
from support import ganzoo_command, noise_image, photos

from ganzoo.data import reading
from ganzoo.data.cache import cached
from ganzoo.data.folder import FolderSource
from ganzoo.data.near_copies import THUMBNAILS
from ganzoo.data.reading import Form


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setenv("GANZOO_CACHE", "cache")
    shoot()
    each("{}.xml", voc())


def entries(pattern="*/*.*"):
    return sorted(path for path in Path("cache").glob(pattern) if path.suffix != ".lock")


def test_other_files_and_edited_labels_make_no_second_copy():
    first, before = opened("boxes"), entries()
    put("notes.md", "about these")
    put("p1.xml", voc(box=[1, 1, 9, 9]))
    assert opened("boxes").digest != first.digest and entries() == before


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda _: b"[" * 10**5, lambda _: b"[]"])
def test_a_damaged_entry_is_made_again(damage):
    digest = opened("boxes").digest
    for path in entries("*/*.json"):
        path.write_bytes(damage(path.read_bytes()))
    assert opened("boxes").digest == digest


def test_the_cache_command_prunes_what_is_outdated_and_nothing_of_anothers():
    running = opened("folder", complete=False)
    put("p0.png", noise_image(50))
    newest = opened("folder", complete=False).train.images.pixels.path
    shutil.copytree("set", "gone")
    opened("folder", root="gone", complete=False)
    shutil.rmtree("gone")
    Path("cache/images/holiday.json").write_text("mine")
    assert "to remove" in ganzoo_command("cache", "prune=false") and len(entries("*/*.u8")) == 3
    output = ganzoo_command("cache")
    assert entries("*/*.u8") == [newest] and all(part in output for part in ("newer one", "set is gone", "32 px"))
    assert len(running.train.images.take(range(6))) == 6
    for path in entries():
        os.utime(path, (1, 1))
    ganzoo_command("cache")
    assert entries() == [Path("cache/images/holiday.json")]


@pytest.mark.parametrize("resolution", [32, 64, 256])
def test_thumbnails_made_in_the_images_pass_are_those_of_a_pass_of_their_own(resolution, monkeypatch):
    """A JPEG is decoded smaller for a smaller resolution, and the splits must not depend on that."""
    Path("photos").mkdir()
    for index, side in enumerate([100, 260, 390, 520, 800, 1600]):
        picture = noise_image(index).resize((side + 40, side))
        picture.save(f"photos/{index}.jpg")
        picture.save(f"photos/{index}.png")
    source = FolderSource(Path("photos"))
    apart = [cached(source, form).digest for form in (Form(resolution), THUMBNAILS)]
    shutil.rmtree("cache")
    images = cached(source, Form(resolution), also=THUMBNAILS)
    monkeypatch.setattr(source, "read_for_each", None)
    assert [images.digest, cached(source, THUMBNAILS).digest] == apart


def test_a_set_that_is_searched_for_near_copies_is_decoded_once():
    with mock.patch.object(FolderSource, "_decoded", autospec=True, side_effect=FolderSource._decoded) as decoded:
        photos = opened("boxes").manifest.photos
    assert len(entries("images/*.u8")) == 2 and decoded.call_count == len(photos)


def test_processes_cache_what_threads_do(monkeypatch):
    Path("many").mkdir()
    for index in range(30):
        noise_image(index).save(f"many/{index:02d}.{'png' if index % 3 else 'jpg'}")
    Path("many/11.png").write_bytes(b"cut short")
    Path("many/notes.txt").write_text("not a picture")
    threaded = cached(FolderSource(Path("many")), Form(32), THUMBNAILS)
    monkeypatch.setenv("GANZOO_CACHE", "another")
    with mock.patch.multiple(reading, PROCESSES_FROM=1, WORKERS=2, BYTES_PER_JOB=80_000, read_all=None):
        shared = cached(FolderSource(Path("many")), Form(32), THUMBNAILS)
    assert len(shared) == 29 and set(shared.broken) == {"11.png", "notes.txt"}
    assert (shared.names, shared.prints, shared.broken) == (threaded.names, threaded.prints, threaded.broken)
    assert np.array_equal(shared.take(range(29)), threaded.take(range(29)))


def test_the_processes_that_decode_do_without_torch():
    script = "import sys, ganzoo.data.folder, ganzoo.data.reading; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_huge_file_that_is_no_picture_is_refused_by_its_header():
    with photos("photos", 1).joinpath("film.jpg").open("wb") as file:
        file.truncate(2**25)
    with mock.patch.object(FolderSource, "content", autospec=True, side_effect=FolderSource.content) as read:
        images = cached(FolderSource(Path("photos")), Form(8))
    assert list(images.broken) == ["film.jpg"] and [call.args[1] for call in read.mock_calls] == [0]
