"""The commands, as a user types them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from support import (
    TINY,
    UNSCORED,
    finish,
    ganzoo_command,
    noise_image,
    photos,
    pixels,
    plain_trainer,
    refusal,
    rows,
    spawn,
    summary,
)

import ganzoo
from ganzoo.callbacks.progress import ProgressBar
from ganzoo.cli import COMMANDS, main
from ganzoo.config.overrides import quoted


def test_a_scored_run_folder_is_whole(trained):
    for name in ("metrics.csv", "samples/samples_0000010.png", "checkpoints/last.ckpt", "checkpoints/best.ckpt"):
        assert (trained / name).exists()
    assert "${" not in (trained / "config.yaml").read_text()
    found = summary(trained)
    assert found.keys() >= {"model", "data", "seed", "steps", "world_size", "train_seconds", "images_per_second"}
    assert found["scores"].keys() >= {
        "fid",
        "kid",
        "precision",
        "recall",
        "density",
        "coverage",
        "mifid",
        "reconstruction",
    }
    assert found["protocol"]["reference"] == "orchard (synthetic)"
    scored = [row for row in rows(trained) if "fast/kid" in row]
    assert [row["step"] for row in scored] == ["10", "20"]
    best = min(scored, key=lambda row: (float(row["fast/spread"]) < 0.4, float(row["fast/kid"])))
    assert found["best_step"] == int(best["step"]) == ganzoo.load(trained).steps


def test_scoring_does_not_disturb_training(trained):
    ganzoo_command("train", *UNSCORED, "model=bigbigan", "data.classes=true", "grid_every=3", "out=run")
    assert torch.equal(ganzoo.load("run").sample(4), ganzoo.load(trained / "checkpoints/last.ckpt").sample(4))


def test_minutes_and_steps():
    ganzoo_command("train", *UNSCORED, "model=gan", "minutes=0.01", "log_every=100", "out=timed")
    assert 0.6 <= summary("timed")["train_seconds"] < 5
    estimate = yaml.safe_load(Path("timed/config.yaml").read_text())["schedule_steps"]
    ganzoo_command("train", "resume=timed", "minutes=0.02")
    assert summary("timed")["train_seconds"] >= 1.2
    assert yaml.safe_load(Path("timed/config.yaml").read_text())["schedule_steps"] == estimate >= 1
    ganzoo_command("train", *UNSCORED, "model=gan", "minutes=10", "steps=3", "out=both")
    assert summary("both")["steps"] == 3


def test_sample(trained):
    expected = ganzoo.load(trained).sample(37, seed=2)
    for out in ("drawn", "drawn.zip", "grid.png"):
        ganzoo_command("sample", f"run={trained}", "n=37", "seed=2", f"out={out}")
        assert "overwrite=true" in refusal("sample", f"run={trained}", f"out={out}")
    assert torch.equal(torch.stack([pixels(path) for path in sorted(Path("drawn").glob("*.png"))]), expected)
    with ZipFile("drawn.zip") as archive:
        assert torch.equal(torch.stack([pixels(archive.open(name)) for name in archive.namelist()[:-1]]), expected)
    assert torch.equal(pixels("grid.png")[:, 2:34, 36:68], expected[1])

    assert "Did you mean lemon" in refusal("sample", f"run={trained}", "label=lemn", "out=drawn", "overwrite=true")
    assert len(list(Path("drawn").glob("*.png"))) == 37
    ganzoo_command("sample", f"run={trained}", "n=2", "label=lemon", "truncation=0.5", "out=drawn", "overwrite=true")
    assert len(list(Path("drawn").glob("*.png"))) == 2
    assert torch.equal(pixels("drawn/000001.png"), ganzoo.load(trained).sample(2, label=1, truncation=0.5)[1])


def test_predict(trained):
    root = photos("in/deep", 2, size=(32, 32)).parent
    noise_image(3).save(root / "deep/000.jpg")
    (root / "bad.png").write_text("no")
    assert "bad.png" in ganzoo_command("predict", f"run={trained}", "input=in", "out=out")
    written = sorted(path.as_posix() for path in Path("out").rglob("[!.]*.*"))
    assert written == ["out/codes.npz", "out/deep/000.jpg.png", "out/deep/000.png", "out/deep/001.png"]
    model, photo, codes = ganzoo.load(trained), pixels("in/deep/001.png")[None], np.load("out/codes.npz")
    assert codes["files"][2] == "deep/001.png"
    np.testing.assert_allclose(codes["codes"][2], model.encode(photo)[0], atol=1e-4)
    assert (pixels("out/deep/001.png").int() - model.reconstruct(photo)[0]).abs().max() <= 1
    for source, out in (("in", "in"), ("in/deep/001.png", "in/deep")):
        assert "would change" in refusal("predict", f"run={trained}", f"input={source}", f"out={out}", "overwrite=true")


def test_a_run_needs_no_data_to_sample():
    photos("set", 3)  # and a set smaller than a batch trains
    ganzoo_command("train", *UNSCORED, "model=bigan", "data=folder", "data.root=set", "steps=2", "out=run")
    shutil.move("set", "elsewhere")
    ganzoo_command("sample", "run=run", "n=1", "out=drawn")
    ganzoo_command("predict", "run=run", "input=drawn/000000.png", "out=again")
    assert Path("again/000000.png").exists()
    assert "real=PATH" in refusal("evaluate", "run=run", "metrics=fast")
    ganzoo_command("train", "resume=run", "steps=3", "data.root=elsewhere")


@pytest.mark.parametrize("name", ["my photos (2024)", "été, 写真 [x]", "it's ${HOME}=1", "2024", "true"])
def test_paths_work_as_a_shell_passes_them(name):
    photos(name, 3)
    output = ganzoo_command("train", *UNSCORED, "data=folder", f"data.root={name}", "steps=1", f"out={name} run")
    assert yaml.safe_load(Path(f"{name} run/config.yaml").read_bytes())["data"]["root"] == str(Path(name).resolve())
    assert name in output
    ganzoo_command("train", f"resume={name} run", "steps=2")
    ganzoo_command("sample", f"run={name} run", "n=1", f"out={name} drawn")
    assert Path(f"{name} drawn/000000.png").exists()


@given(st.text(st.sampled_from("a 1é,'\"\\${}[]=:~?"), min_size=1, max_size=8).map(lambda text: f"x{text}"))
def test_any_path_survives_hydras_grammar(path):
    argument = quoted(f"out={path}", sweeping=False)
    assert OmegaConf.create({"out": OverridesParser.create().parse_override(argument).value()}).out == path
    assert quoted(argument, sweeping=False) == argument


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=bigbigann", "Did you mean bigbigan?"),
        ("model=SAGAN", "Did you mean sagan?"),
        ("data=motorbikes", "Did you mean motorbike?"),
        ("modle=sagan", "Did you mean model?"),
        ("step=5", "Did you mean steps?"),
        ("batch_size=4", "Did you mean data.batch_size?"),
        ("model=dcgan model.generator.widht=4", "Did you mean model.generator.width?"),
        ("data.resolution=100", "such as 128"),
        ("data.resolution=28", "such as 32"),
        ("size=smal", "Did you mean small?"),
        ("data=folder data.root=phots/cats", "Did you mean"),
        ("data=folder", "needs data.root"),
        ("data.root=photos", "add data=folder"),
        ("steps=-1", "whole number"),
        ("minutes=soon", "above 0"),
        ("model.loss=hing", "Did you mean hinge?"),
        ("add=diffaugment", "Did you mean diffaug?"),
        ("model.r1.weight=5", "add=r1"),
        ("seed=0,1", "add -m"),
        ("data.root=my photos", "Cannot read photos"),
        ("resume=photos", "has no checkpoints/last.ckpt"),
        ("trainer.precision=16-mixed", "bf16-mixed"),
        ("freeze=1", "init=RUN"),
    ],
)
def test_a_slip_gets_one_line_before_torch_is_imported(arguments, message, monkeypatch):
    photos("photos/cats", 1)
    monkeypatch.setitem(sys.modules, "ganzoo.models", None)
    error = refusal("train", *arguments.split())
    assert message in error and error.count("\n") == 1
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trainer.devices=3", "data.batch_size=9"),
        ("trainer.accelerator=cuda", "no such device"),
        ("+trainer.max_steps=3", "steps="),
        ("+trainer.colour=red", "colour"),
    ],
)
def test_settings_that_cannot_work_are_refused(arguments, message):
    assert message in refusal("train", *UNSCORED, arguments)
    assert not Path("outputs").exists()


def test_a_run_is_never_overwritten(trained):
    before = (trained / "summary.json").read_bytes()
    assert "resume=" in refusal("train", *TINY, f"out={trained}")
    assert "summary.json" in refusal("evaluate", f"run={trained}", f"out={trained}/summary.json")
    assert (trained / "summary.json").read_bytes() == before


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "list"])
def test_help(name):
    printed = subprocess.run(
        [sys.executable, "-m", "ganzoo", name, "--help"], capture_output=True, text=True, check=True
    )
    assert f"Example: python -m ganzoo.{name}" in printed.stdout


@pytest.mark.parametrize(
    "text", ["x: " + "[" * 5000 + "]" * 5000, "x: &x [*x]", "x: [oops"], ids=["deep", "a loop", "cut"]
)
def test_a_config_file_that_cannot_be_read_gets_one_line(text):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(f"# @package _global_\n{text}")
    assert refusal("train", "experiment=mine", "--config-dir", "conf").count("\n") == 1


def test_the_columns_of_the_list_stay_apart(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["ganzoo", "list"])
    main()
    assert re.search(r"^  translation_study  +\w", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize(("budget", "left"), [({"steps": 1000}, "0:01:30"), ({"minutes": 2}, "0:01:10")])
def test_the_first_estimate_of_the_time_left_ignores_a_slow_start(budget, left, monkeypatch, capsys):
    """The first step takes 40 s, and each later one 0.1 s."""
    model, bar, now = ganzoo.create("gan", size="tiny"), ProgressBar(**budget), [0]
    trainer = plain_trainer()
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    bar.on_train_start(trainer, model)
    for model.steps in range(1, 101):
        model.clock.seconds, now[0] = 39.9 + model.steps / 10, 200 * (model.steps == 100)
        bar.on_train_batch_end(trainer, model)
    assert f"{left} left" in capsys.readouterr().out


def test_the_quick_recipe_trains_on_a_folder_of_grey_pictures():
    data = "data=folder", f"data.root={photos('photos', 5)}", "data.channels=1", "data.resolution=32"
    ganzoo_command("train", "experiment=quick", *data, "metrics=none", "steps=2", "out=run")
    assert ganzoo.load("run").sample(2).shape == (2, 1, 32, 32)
    assert "name: dinov2" in ganzoo_command("train", "experiment=quick", "--help")


@pytest.mark.parametrize("arguments", [["list"], ["--help"], ["train", "model=alphagan", "--help"]])
def test_output_that_is_not_utf_8_ends_no_command(arguments, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "train" in finish(spawn(*arguments, launcher=(sys.executable, "-m", "ganzoo")))


@pytest.mark.slow
def test_a_commands_error_is_the_last_thing_that_it_prints():
    output = finish(spawn(*UNSCORED, "model=dcgan", "model.generator.width=0"), code=1)
    assert output.strip().splitlines()[-1].startswith("Error: model.generator.width=0")
