"""No command destroys a user's file, gives their data away, or lets its own results into a set."""

import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sets import opened
from support import UNSCORED, ganzoo_command, noise_image, photos, refusal, squares

import ganzoo
from ganzoo.data.orchard import LEGEND, Orchard
from ganzoo.files.atomic import atomic
from ganzoo.files.outputs import Outputs
from ganzoo.models.painter import Painter

NAMES = ["000000.png", "000001.png", "000099.png", "a.png", "images/000000.png", "images/a.png", "masks/000001.png"]
NAMES += ["labels.json", "boxes.json", "detections.json", "codes.npz", "manifest.json", "contact_sheet.png", "x.zip"]
NAMES += ["README.md", "model.safetensors", "generator.onnx", "encoder.onnx", "own.onnx", "x.gif", "scores.json"]
NAMES += ["report.html", "report.csv", "report.md", "config.yaml", "metrics.csv", "summary.json", "samples/samples.png"]
NAMES += [".lock", ".ganzoo-checksums", ".x.zip.partial", "multirun.yaml", "checkpoints/best.ckpt"]
INPUTS = ["photos/a.png", "photos/b.png", "maps/a.png", "maps/b.png"]
FILE_OUTS = {
    "sample": ["x.zip", "a.png", "x.gif"],
    "compare": ["report.html", "report.md"],
    "evaluate": ["scores.json"],
}


def contents():
    return {
        path: os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in Path().rglob("*")
        if not path.is_dir()
    }


def inputs():
    for folder in ("photos", "maps"):
        Path(folder).mkdir()
    for index, name in enumerate("ab"):
        Orchard(2, 5).read(index, 32).save(f"photos/{name}.png")
        LEGEND.write(np.asarray(Orchard(2, 5).read_map(index, 32))).save(f"maps/{name}.png")


@pytest.fixture
def commands(trained, painter, detector, segmenter):
    """Each with the folders that it reads."""
    return [
        (["sample", f"run={trained}", "n=2", "frames=2"], []),
        (["sample", f"run={painter}", "n=2"], []),
        (["predict", f"run={trained}", "input=photos"], ["photos"]),
        (["predict", f"run={detector}", "input=photos/a.png"], ["photos/a.png"]),
        (["predict", f"run={segmenter}", "input=photos"], ["photos"]),
        (["predict", f"run={painter}", "input=maps", "style=photos/a.png"], ["maps", "photos/a.png"]),
        (
            ["predict", f"run={painter}", "input=maps/a.png", "photo=photos/a.png", "before=maps/b.png"],
            ["maps", "photos/a.png"],
        ),
        (["prepare", "data=folder", "data.root=photos", "data.resolution=32"], ["photos"]),
        (["prepare", "data=folder", "data.root=photos", f"detector={detector}", "label=true"], ["photos"]),
        (["export", f"run={trained}", "onnx=false"], []),
        (["compare", f"runs={segmenter}"], []),
        (["evaluate", f"run={segmenter}"], []),
        (["train", *UNSCORED, "model=gan", "data=folder", "data.root=photos", "steps=1"], ["photos"]),
    ]


def plant(path, chance):
    """A user's file, or a link to one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    ways = [lambda: path.write_text("mine"), lambda: noise_image(0).save(path, "PNG")]
    ways += [lambda: path.symlink_to(Path("photos/b.png").absolute()), lambda: path.hardlink_to("photos/b.png")]
    chance.choice(ways)()


def take_over(result, chance):
    """The user edits a result, keeps a copy of it, or puts a file of their own in its place. Returns their file."""
    way = chance.choice(["edit", "copy", "replace"])
    if way == "copy" and not os.path.lexists(copy := result.with_stem("000077")):
        return Path(shutil.copy(result, copy))
    if way == "replace":
        result.unlink()
        plant(result, chance)
    else:
        result.write_bytes(result.read_bytes() + b" ")
    return result


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("command", range(13))
@pytest.mark.slow
def test_no_command_changes_a_file_that_ganzoo_did_not_write(commands, command, seed):
    """Between three runs of a command, the user adds files under the names that ganzoo uses, and takes results over."""
    inputs()
    chance, theirs, ((name, *arguments), read) = random.Random(f"{command} {seed}"), contents(), commands[command]
    folder = ["out", "out", "out", "photos", "maps", "."][seed]
    for _ in range(3):
        for path in (Path(folder, file) for file in chance.sample(NAMES, chance.choice([0, 0, 2, 8]))):
            if not os.path.lexists(path):
                plant(path, chance)
                theirs[path] = contents()[path]
        out = Path(folder, chance.choice([*FILE_OUTS.get(name, []), *[""] * 4 * (name not in ("compare", "evaluate"))]))
        overwrite = [] if name in ("train", "evaluate") else [f"overwrite={chance.random() < 0.8}"]
        ganzoo_command(name, *arguments, f"out={out}", *overwrite, code=(0, 1))
        if overwrite != ["overwrite=False"] and not any(out.is_relative_to(own) for own in read):
            theirs.pop(out, None)  # out= names that very file
        now = contents()
        assert {path: now.get(path) for path in theirs} == theirs
        if results := sorted(own for own in now.keys() - theirs.keys() if own.name[0] != "." and not own.is_symlink()):
            path = take_over(chance.choice(results), chance)
            theirs[path] = contents()[path]


def test_overwrite_replaces_earlier_samples_and_no_numbered_photo(trained):
    mine = photos("out", 0) / "000061.png"
    noise_image(0).save(mine)
    ganzoo_command("sample", f"run={trained}", "n=5", "out=out")
    ganzoo_command("sample", f"run={trained}", "n=2", "out=out", "overwrite=true")
    assert sorted(os.listdir("out"))[1:] == ["000000.png", "000001.png", "000061.png", "metadata.jsonl"]
    before = contents()
    assert "000061.png" in refusal("sample", f"run={trained}", "n=62", "seed=1", "out=out", "overwrite=true")
    assert contents() == before


def test_an_input_is_never_replaced_even_if_ganzoo_wrote_it(painter, trained):
    inputs()
    ganzoo_command("predict", f"run={painter}", "input=maps", "out=painted")
    for arguments in (["style=photos/a.png", "out=photos"], ["style=painted/a.png", "out=painted"]):
        assert "being read" in refusal("predict", f"run={painter}", "input=maps", *arguments, "overwrite=true")
    ganzoo_command("export", f"run={trained}", "out=export", "onnx=false")
    assert "being read" in refusal("export", "run=export", "out=export", "onnx=false", "overwrite=true")
    shutil.make_archive("set", "zip", "photos")
    ganzoo_command("train", *UNSCORED, "model=gan", "data=folder", "data.root=set.zip", "steps=1", "out=run")
    assert "trained on" in refusal("sample", "run=run", "out=set.zip", "overwrite=true")
    assert "trained on" in refusal("sample", "run=run", "out=photos/a.png", "overwrite=true")


def test_writers_that_race_take_turns_and_leave_no_lock_behind(monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", os.path.abspath("temporary"))
    inside, seen = [], []

    def write(_):
        with suppress(ganzoo.UserError), Outputs(Path("out"), overwrite=False):
            inside.append(1)
            time.sleep(0.0005)
            seen.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(800)))
    assert len(seen) > 1 and set(seen) == {1} and not os.listdir("temporary")


def test_two_commands_on_one_zip(trained):
    with Outputs(Path("x.zip"), overwrite=False):
        assert "Another command" in refusal("sample", f"run={trained}", "out=x.zip", "overwrite=true")
    with (
        pytest.raises(ganzoo.UserError, match="already exists"),
        Outputs(Path("x.zip"), False).open(Path("x.zip")) as late,
    ):
        late.write(b"late")  # as on another machine, where the lock is not seen
        ganzoo_command("sample", f"run={trained}", "n=3", "out=x.zip")
    assert ZipFile("x.zip").testzip() is None and os.listdir() == ["x.zip"]
    with atomic(Path("y")) as first, atomic(Path("y")) as second:
        first.write(b"first")
        second.write(b"second, and longer")
    assert Path("y").read_bytes() == b"first"


@pytest.mark.slow
def test_an_export_leaves_no_stale_onnx(segmenter, trained):
    ganzoo_command("export", f"run={segmenter}", "out=export")
    Path("export/own.onnx").write_text("mine")
    ganzoo_command("export", f"run={trained}", "out=export", "onnx=false", "overwrite=true")
    assert [path.name for path in Path("export").glob("*.onnx")] == ["own.onnx"]


@pytest.mark.parametrize("name", ["sims", "sygan"])
def test_an_export_holds_no_training_data_unless_asked(name):
    ganzoo_command("train", *UNSCORED, f"model={name}", "steps=1", "out=run")
    ganzoo_command("export", "run=run", "out=export", "onnx=false")
    model, tensors = ganzoo.load("run"), load_file("export/model.safetensors")
    assert not any(own.numel() for key, own in tensors.items() if key.startswith("memory") or own.dtype == torch.uint8)
    assert "holds no training" in Path("export/README.md").read_text()
    assert "training_data=true" in refusal("sample", "run=export")
    exported, maps = ganzoo.load("export"), squares(2)[1]
    if name == "sims":
        exported.remember(model.memory.photos, model.memory.maps)
    assert name == "sims" or torch.equal(exported.paint(maps), model.paint(maps))
    assert exported.paint(maps).shape == (2, 3, 32, 32)


@pytest.mark.slow
def test_results_inside_the_data_folder_hide_no_photo_and_are_no_photos(trained, painter, segmenter):
    photos("set/cats", 3)
    photos("set/dogs", 3, first=3)
    digest = opened("folder").digest
    ganzoo_command("train", *UNSCORED, "data=folder", "data.root=set", "steps=2", "out=set/cats")
    for out in ("set/dogs", "set/grid.png", "set/walk.gif"):
        ganzoo_command("sample", f"run={trained}", "n=2", "frames=2", f"out={out}")
    ganzoo_command("sample", f"run={painter}", "n=2", "out=set/pairs")
    ganzoo_command("predict", f"run={trained}", "input=set/dogs/003.png", "out=set/again")
    ganzoo_command("predict", f"run={segmenter}", "input=set/dogs/003.png", "out=set/found")
    ganzoo_command("prepare", "data=folder", "data.root=set/dogs", "out=set/seen")
    shutil.copy("set/dogs/000000.png", "set/cats/favourite.png")
    assert opened("folder").digest == digest and "ganzoo" in opened("folder").manifest.left_out["dogs/000000.png"]
    ganzoo_command("train", "resume=set/cats", "steps=3")
    assert len(opened("folder", root="set/pairs").train) == 2  # alone, they are a set


def test_a_tilde_that_is_no_home_is_a_name(trained):
    ganzoo_command("sample", f"run={trained}", "n=1", "out=~samples")
    assert Path("~samples/000000.png").exists() and "does not exist" in refusal("sample", "run=~nobody's")


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_running_out_of_memory_is_no_broken_file(painter, monkeypatch, error):
    def paint(*_, **__):
        raise error

    inputs()
    monkeypatch.setattr(Painter, "paint", paint)
    assert "out of memory" in refusal("predict", f"run={painter}", "input=maps", "out=painted")


@pytest.mark.parametrize("text", ['{"status": "fin', "[" * 10**5, "[]"], ids=["cut off", "deep", "a list"])
@pytest.mark.slow
def test_a_damaged_summary_stops_nothing(segmenter, text):
    shutil.copytree(segmenter, "runs/a")
    Path("runs/a/summary.json").write_text(text)
    assert "damaged" in ganzoo_command("compare", "runs=runs")
    ganzoo_command("export", "run=runs/a", "out=export", "onnx=false")
    assert "not been scored" in Path("export/README.md").read_text()
