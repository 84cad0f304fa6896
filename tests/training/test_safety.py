"""Never lose a run: resume, signals, kills, full disks, NaN; and fine-tuning."""

import random
import resource
import shlex
import signal
import time
from pathlib import Path

import pytest
import torch
from support import (
    OWN,
    TINY,
    UNSCORED,
    assert_same_state,
    finish,
    ganzoo_command,
    last_checkpoint,
    photos,
    refusal,
    rows,
    spawn,
    summary,
    wait_for_step,
)

import ganzoo
from ganzoo.files.atomic import write_text
from ganzoo.training.folder import RunFolder
from ganzoo.training.metrics_table import MetricsTable

LONG = [*UNSCORED, "model=fqgan", "add=bcr+r1", "steps=60"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    ganzoo_command("train", *LONG, f"out={folder}")
    return folder


@pytest.mark.slow
def test_37_steps_and_then_60_equal_60_with_scores_schedule_and_the_default_precision():
    settings = ["size=tiny", "metrics=fast", "model.lr_decay=0.9", "schedule_steps=50", "score_every=30"]
    ganzoo_command("train", *settings, "steps=60", "out=straight")
    ganzoo_command("train", *settings, "steps=37", "out=run")
    ganzoo_command("train", *settings, "steps=60", "out=run", "resume=run")
    assert_same_state("straight", "run")
    resumed = rows("run")
    assert "fast/kid" in resumed[36]
    resumed[36] = {key: value for key, value in resumed[36].items() if not key.startswith("fast/")}
    assert resumed == rows("straight")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_saves_and_prints_the_command_that_resumes(number, undisturbed):
    process = spawn(*LONG, "out=my run")
    wait_for_step("my run", 5, process)
    process.send_signal(number)
    output = finish(process, 128 + number)
    assert "Traceback" not in output and summary("my run")["status"] == "interrupted"
    assert 5 <= summary("my run")["steps"] == last_checkpoint("my run")["ganzoo"]["steps"] < 60
    ganzoo_command("train", *shlex.split(output.splitlines()[-1])[3:])
    assert_same_state("my run", undisturbed)
    assert rows("my run") == rows(undisturbed)


@pytest.mark.slow
def test_kills_at_random_moments(undisturbed):
    chance = random.Random(0)
    for turn in range(3):
        process = spawn(*LONG, "checkpoint.every_steps=2", "resume=run" if turn else "out=run")
        wait_for_step("run", 1 + 16 * turn, process)
        time.sleep(chance.uniform(0, 0.1))
        process.kill()
        process.communicate()
    ganzoo_command("train", "resume=run")
    assert_same_state("run", undisturbed)
    assert rows("run") == rows(undisturbed)


def test_a_full_disk_leaves_the_last_checkpoint_whole():
    ganzoo_command("train", *UNSCORED, "steps=2", "out=run")
    before = Path("run/checkpoints/last.ckpt").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        error = refusal("train", "resume=run", "steps=4")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "last.ckpt" in error and Path("run/checkpoints/last.ckpt").read_bytes() == before
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["last.ckpt"]


def test_the_timer_and_snapshots():
    saved = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunFolder, "write_summary", lambda _, found: saved.append(found["steps"]))
        ganzoo_command(
            "train", *UNSCORED, "steps=5", "checkpoint.every_minutes=1e-9", "checkpoint.keep_every=2", "out=run"
        )
    assert set(saved) == set(range(6))
    assert [ganzoo.load(path).steps for path in sorted(Path("run/checkpoints").glob("step_*"))] == [2, 4]


def test_a_half_written_row_is_dropped():
    Path("metrics.csv").write_text("step,a\n1,0.5\n2,0.25\n3,0.1\n4")
    table = MetricsTable(Path("metrics.csv"), last_step=2)
    table.add(2, {"b": 1.0})
    table.add(3, {"a": 2.0})
    assert Path("metrics.csv").read_text() == "step,a,b\n1,0.5,\n2,0.25,1\n3,2,\n"


@pytest.mark.parametrize("freed", [True, False])
def test_a_metrics_file_that_a_spreadsheet_has_locked_loses_no_row_and_ends_no_run(freed, monkeypatch):
    settings = [*UNSCORED, "model=dcgan", "steps=6", "log_every=1"]
    ganzoo_command("train", *settings, "out=free")
    real_open, tries = Path.open, []

    def locked_open(path, mode="r", *arguments, **options):
        if path.name == "metrics.csv" and mode == "a":
            tries.append(path)
            if len(tries) > 1 and not (freed and len(tries) > 3):
                raise PermissionError(13, "The process cannot access the file")
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", locked_open)
    assert ganzoo_command("train", *settings, "out=run").count("Close it") == 1
    if not freed:
        assert len(rows("run")) == 2
        Path("run/metrics_6_rows.csv").replace("run/metrics.csv")
    assert rows("run") == rows("free")


def test_a_file_that_windows_holds_for_a_moment_is_replaced_after_it(monkeypatch):
    busy, real_replace = PermissionError(13, "Access is denied"), Path.replace
    busy.winerror, faults = 5, [busy, busy]

    def replace(path, target):
        if faults:
            raise faults.pop()
        return real_replace(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    write_text(Path("summary.json"), "new")
    assert Path("summary.json").read_text() == "new" and not faults


def faulty(start, stop):
    own = {"_target_": "own_networks.Faulty", "start": start, "stop": stop}
    return [*UNSCORED, "model=fqgan", *(f"+model.generator.{key}={value}" for key, value in own.items()), "out=run"]


def test_a_lasting_nan_stops_the_run_and_names_its_step(monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    error = refusal("train", *faulty(14, 999), "steps=100", "checkpoint.every_steps=4")
    assert "from step 14 on" in error and "holds step 12" in error and summary("run")["status"] == "diverged"
    assert all(tensor.isfinite().all() for tensor in last_checkpoint("run")["state_dict"].values())


def test_a_passing_nan_is_skipped(monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    ganzoo_command("train", *faulty(4, 7), "steps=12")
    assert all(tensor.isfinite().all() for tensor in last_checkpoint("run")["state_dict"].values())


def test_a_rate_that_is_far_too_high_is_caught():
    error = refusal(
        "train", *UNSCORED, "model=gan", "model.lr.generator=1e30", "model.lr.discriminator=1e30", "out=run"
    )
    assert "diverged" in error and ganzoo.load("run").sample(2).float().std() > 0


def test_collapse_gets_a_warning():
    output = ganzoo_command("train", *TINY, "metrics=fast", "model=dcgan", "model.latent.size=1", "steps=10", "out=run")
    assert "collapsed" in output and "add=diffaug" in output and summary("run")["flags"] == ["collapsed"]


def test_collapse_gets_a_warning_without_scores_too(monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    assert "collapsed" in ganzoo_command("train", *UNSCORED, "+model.generator._target_=own_networks.Stuck", "steps=2")


@pytest.mark.slow
def test_a_resume_refuses_what_would_make_it_another_run():
    ganzoo_command(
        "train", *UNSCORED, "model=gan", "data=folder", f"data.root={photos('set', 4)}", "steps=2", "out=run"
    )
    for change in ("model=dcgan", "seed=1", "data.batch_size=4", "model.lr.generator=0.1", "size=small"):
        assert "init=" in refusal("train", "resume=run", change)
    held = RunFolder(Path("run"), resuming=True)
    assert "Another process" in refusal("train", "resume=run")
    held.lock.release()
    ganzoo_command("train", "resume=run")
    assert summary("run")["steps"] == 2 and summary("run")["status"] == "finished"
    photos("set", 5)
    assert "have changed" in refusal("train", "resume=run", "steps=3")


@pytest.mark.slow
def test_init_fine_tunes_with_frozen_blocks():
    ganzoo_command("train", *UNSCORED, "model=sagan", "model.generator.width=3", "steps=3", "out=source")
    data = "data=folder", f"data.root={photos('set', 4)}", "metrics=none"
    ganzoo_command("train", "init=source", *data, "freeze=2", "model.lr.generator=0", "steps=2", "out=tuned")
    ganzoo_command("train", "resume=tuned", "steps=3")
    assert summary("tuned")["model"] == "sagan" and summary("tuned")["parameters"] < summary("source")["parameters"]
    source, tuned = ganzoo.load("source"), ganzoo.load("tuned")
    assert torch.equal(tuned.networks["generator"].first.weight, source.average["generator"].first.weight)
    blocks = zip(*(model.networks["discriminator"].trunk.blocks for model in (source, tuned)), strict=True)
    assert [torch.equal(a.conv1.weight, b.conv1.weight) for a, b in blocks] == [True, True, False, False]
    assert "not in it" in refusal("train", "init=source", *data, "model=gan")


def test_a_resume_notices_that_the_classes_have_changed():
    photos("set/a", 2)
    photos("set/b", 2, first=2)
    ganzoo_command(
        "train", *UNSCORED, "model=biggan", "data=folder", "data.root=set", "data.classes=true", "steps=1", "out=run"
    )
    Path("set/a/001.png").rename("set/b/001.png")  # the images and their order are as they were
    assert "have changed" in refusal("train", "resume=run", "steps=2")
    Path("set/b/001.png").rename("set/a/001.png")
    Path("set/b").rename("set/c")
    assert "from a, b to a, c" in refusal("train", "resume=run", "steps=2")
