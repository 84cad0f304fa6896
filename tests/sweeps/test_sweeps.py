"""Sweeps, studies, and the trackers that they report to."""

import json
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from PIL import Image
from support import TINY, UNSCORED, finish, ganzoo_command, refusal, rows, spawn, summary, wait_for_step
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto import wandb_internal_pb2

from ganzoo.dashboard import workspace
from ganzoo.sweeps import runner
from ganzoo.sweeps.runner import Job, Runner

QUICK = [*TINY, "metrics=fast", "metrics.curve_samples=8", "metrics.samples=8", "metrics.reference=8", "steps=4"]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "wandb-home"))


def wandb_records(path):
    """The file is a LevelDB log: a 7-byte header, then 32 KiB blocks of fragments that each have one too."""
    data, at, pending, records = path.read_bytes(), 7, b"", []
    while at + 7 <= len(data):
        if (room := -at % 32768) < 7 and room:
            at += room
            continue
        length, kind = struct.unpack_from("<HB", data, at + 4)
        pending, at = pending + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # whole, or last
            records.append(wandb_internal_pb2.Record.FromString(pending))
            pending = b""
    return records


def values(items):
    return {"/".join(item.nested_key) or item.key: json.loads(item.value_json) for item in items}


def of_kind(records, kind):
    return [getattr(record, kind) for record in records if record.HasField(kind)]


@pytest.mark.slow
def test_a_two_rank_sweep_leaves_one_folder_and_one_wandb_run_per_job():
    two = ["trainer.devices=2", "trainer.accelerator=cpu"]
    output = finish(spawn("-m", "model=bigbigan,fqgan", *two, "logger=wandb", *QUICK))
    (sweep,) = Path("outputs").iterdir()
    assert sorted(path.name for path in sweep.iterdir() if path.is_dir()) == ["bigbigan", "fqgan"]
    assert len(list(Path().rglob("*.wandb"))) == 2
    ranked = sorted(
        ("bigbigan", "fqgan"),
        key=lambda name: (bool(summary(sweep / name)["flags"]), summary(sweep / name)["scores"]["kid"]),
    )
    ranking = output[output.index("Ranked by KID") :]
    assert ranking.index(ranked[0]) < ranking.index(ranked[1])

    for name in ranked:
        (path,) = (sweep / name).rglob("*.wandb")
        records = wandb_records(path)
        run, history = of_kind(records, "run")[0], [values(entry.item) for entry in of_kind(records, "history")]
        assert (run.display_name, run.run_group) == (name, sweep.name)
        assert values(run.config.update)["model"]["name"] == name and summary(sweep / name)["world_size"] == 2
        assert [row["trainer/global_step"] for row in history if "loss/d" in row] == [1, 2, 3, 4]
        assert history[-1]["fast/kid"] == pytest.approx(float(rows(sweep / name)[-1]["fast/kid"]), rel=1e-5)
        assert "images_per_second" in history[-1] and ("fq/perplexity_1" in history[-1]) == (name == "fqgan")
        (pictured,) = (row for row in history if "samples/filenames" in row)
        logged = path.parent / "files" / pictured["samples/filenames"][0]
        assert pictured["trainer/global_step"] == 4 and pixels(logged) == pixels(sweep / name / "samples/samples.png")
        kept = {key: value for entry in of_kind(records, "summary") for key, value in values(entry.update).items()}
        assert kept["best/fast/kid"] == summary(sweep / name)["scores"]["kid"]
        assert of_kind(records, "exit")[0].exit_code == 0


def pixels(path):
    return Image.open(path).tobytes()


@pytest.mark.slow
def test_wandb_is_closed_on_failure_and_a_resume_keeps_its_run():
    wild = ["model.lr.generator=1e30", "model.lr.discriminator=1e30"]
    ganzoo_command("train", *UNSCORED, "model=gan", "logger=wandb", *wild, "out=wild", code=1)
    assert of_kind(wandb_records(next(Path("wild").rglob("*.wandb"))), "exit")[0].exit_code == 1
    ganzoo_command("train", *UNSCORED, "model=gan", "logger=wandb", "steps=2", "out=run")
    finish(spawn("resume=run", "steps=4"))
    parts = [wandb_records(path) for path in sorted(Path("run").rglob("*.wandb"))]
    assert len({of_kind(records, "run")[0].run_id for records in parts}) == 1
    history = [values(entry.item) for records in parts for entry in of_kind(records, "history")]
    assert [row["trainer/global_step"] for row in history if "loss/d" in row] == [1, 2, 3, 4]


@pytest.mark.slow
def test_wandb_is_not_even_imported_by_default():
    code = "import sys; from ganzoo import train; train.main(); assert 'wandb' not in sys.modules"
    assert "Trained" in finish(spawn(*QUICK, launcher=[sys.executable, "-c", code]))


def test_tensorboard():
    ganzoo_command("train", *QUICK, "logger=tensorboard", "out=run")
    events = EventAccumulator("run/tensorboard").Reload()
    assert [event.step for event in events.Scalars("loss/d")] == [1, 2, 3, 4]
    assert events.Scalars("fast/kid")[0].step == events.Images("samples")[0].step == 4


def test_the_dashboard_shows_keys_that_runs_log(trained):
    view = workspace("team", "ganzoo", "fast")
    plotted = {key for section in view.sections for panel in section.panels for key in getattr(panel, "y", [])}
    assert len(plotted) > 8 and plotted <= set((trained / "metrics.csv").read_text().splitlines()[0].split(","))
    assert "fast/kid" in view._to_model().model_dump_json()


@pytest.mark.slow
def test_a_failing_job_does_not_stop_the_others_and_a_second_try_skips_what_finished():
    sweep = ["-m", *UNSCORED, "model=dcgan", "model.generator.attention=5,null", "steps=2", "out=my sweep"]
    output = ganzoo_command("train", *sweep, code=1)
    assert "1 of 2 jobs did not finish" in output and "attention=5" in output and "Traceback" not in output
    assert summary("my sweep/dcgan_generator.attention-null")["status"] == "finished"
    assert "failed: attention=5" in ganzoo_command("compare", "runs=my sweep")
    assert "finished before" in ganzoo_command("train", *sweep, code=1)


@pytest.mark.slow
def test_a_stopped_sweep_saves_its_job():
    process = spawn("-m", *UNSCORED, "model=gan", "seed=0,1", "steps=99999", "out=sweep")
    wait_for_step("sweep/gan_seed-0", 3, process)
    process.terminate()
    assert "out=sweep" in finish(process, 130)
    assert summary("sweep/gan_seed-0")["status"] == "interrupted" and not Path("sweep/gan_seed-1").exists()


@pytest.mark.slow
def test_a_study_feeds_one_stage_to_the_next():
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/study.yaml").write_text(
        "# @package _global_\nstages:\n  tuned: ['init={source}', steps=1]\n  source: [model=gan, steps=2]\n"
    )
    ganzoo_command("train", "experiment=study", *UNSCORED, "out=a study", "--config-dir", "conf")
    assert (summary("a study/tuned")["model"], summary("a study/tuned")["steps"]) == ("gan", 1)


def test_jobs_share_the_gpus_and_wait_for_their_inputs(monkeypatch):
    # Each stand-in job notes its GPUs. The first two end only once both have started.
    code = """if True:
        import os, pathlib, sys, time
        name = os.environ["GANZOO_SWEEP_JOB"]
        pathlib.Path(name).mkdir()
        pathlib.Path(name, "gpus").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
        for _ in range(2000):
            if os.path.exists("a") and os.path.exists("b"):
                sys.exit(name == "b")
            time.sleep(0.01)
        sys.exit(9)
    """
    popen = runner.subprocess.Popen
    monkeypatch.setattr(runner.subprocess, "Popen", lambda _, **options: popen([sys.executable, "-c", code], **options))
    needs = {"a": [], "b": [], "wide": ["a"], "orphan": ["b"]}
    jobs = [Job(name, [], Path(name), after, gpus=2 if name == "wide" else 1) for name, after in needs.items()]
    Runner(jobs, ["3", "5"]).run()
    assert [job.state for job in jobs] == ["done", "failed", "done", "skipped"]
    assert [Path(name, "gpus").read_text() for name in ("a", "b", "wide")] == ["3", "5", "3,5"]


@pytest.mark.parametrize(
    ("wanted", "waves"),
    [([None] * 3, "a b c"), ([2] * 3, "ab c"), ([1] * 3, "abc"), ([3, 2, 1], "ac b"), ([9, 1, None], "a b c")],
)
def test_jobs_on_the_cpu_run_side_by_side_as_far_as_their_cores_fit(monkeypatch, wanted, waves):
    started = []

    def start(self, job, gpus):
        started.append(" " * (not self.running) + job.name)
        job.state, self.running[job.name] = "running", (None, gpus)

    monkeypatch.setattr(Runner, "_start", start)
    jobs = [Job(name, [], Path(name), gpus=0, cores=cores) for name, cores in zip("abc", wanted, strict=True)]
    four_cores = Runner(jobs, [], cores=4)
    while four_cores._start_ready():
        four_cores.running.clear()
    assert "".join(started).strip() == waves


def test_a_run_keeps_to_its_cores_and_may_resume_on_others(monkeypatch):
    used = []
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", used.append)
    ganzoo_command("train", *UNSCORED, "model=gan", "steps=1", "cores=3", "out=run")
    ganzoo_command("train", "resume=run", "steps=2")
    ganzoo_command("train", "resume=run", "steps=3", "cores=99")
    assert used == [3, 3, 8]
    for sweep in ([], ["-m", "seed=0,1"], ["experiment=leaderboard", "data=orchard"]):
        assert "cores=0 is not valid" in refusal("train", *sweep, "cores=0")


@pytest.mark.slow
def test_train_returns_its_score_to_the_sweeper(monkeypatch):
    from hydra._internal.core_plugins.basic_sweeper import BasicSweeper

    returned, sweep = [], BasicSweeper.sweep
    monkeypatch.setattr(BasicSweeper, "sweep", lambda *a, **k: returned.extend(found := sweep(*a, **k)) or found)
    for launcher in ("processes", "basic"):
        ganzoo_command("train", "-m", *QUICK, "model=gan", f"hydra/launcher={launcher}", f"out={launcher}")
        assert returned[-1][0].return_value == summary(f"{launcher}/gan")["scores"]["kid"]


@pytest.mark.slow
def test_submitit_resumes_a_requeued_job():
    process = spawn("-m", *UNSCORED, "model=gan", "steps=800", "hydra/launcher=submitit_local", "out=sweep")
    wait_for_step("sweep/gan", 5, process)
    (job,) = Path("sweep/.submitit").glob("[0-9]*")
    os.kill(int(subprocess.check_output(["pgrep", "-P", job.name])), signal.SIGUSR2)  # what SLURM sends
    finish(process)
    assert "Resuming at step" in "".join(path.read_text() for path in job.glob("*.out"))
    assert [int(row["step"]) for row in rows("sweep/gan")] == list(range(1, 801))


@pytest.mark.slow
def test_a_sweep_that_a_config_declares_runs_every_job():
    Path("conf/experiment").mkdir(parents=True)
    sweep = "# @package _global_\nhydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      seed: 0,1\n"
    Path("conf/experiment/mine.yaml").write_text(sweep)
    ganzoo_command(
        "train", "-m", "experiment=mine", *UNSCORED, "model=gan", "steps=1", "out=sweep", "--config-dir", "conf"
    )
    assert {path.parent.name: summary(path.parent)["seed"] for path in Path("sweep").glob("**/summary.json")} == {
        "gan_seed-0": 0,
        "gan_seed-1": 1,
    }


@pytest.fixture
def planted_trials(monkeypatch):
    """Stand-in jobs, whose score is their seed. Seed 3 diverges."""

    def plant(score):
        def start(self, job, gpus):
            seed = next(int(word[5:]) for word in job.overrides if word.startswith("seed="))
            job.state, job.reason = ("failed", "Training diverged") if seed == 3 else ("done", "")
            job.folder.mkdir(parents=True, exist_ok=True)
            (job.folder / "summary.json").write_text(json.dumps({"scores": {score: seed / 10}}))

        monkeypatch.setattr(Runner, "_start", start)

    return plant


def test_a_sweep_can_be_declared_on_the_command_line(planted_trials):
    planted_trials("kid")
    ganzoo_command("train", "-m", "+hydra.sweeper.params.seed='0,1'", "model=gan,aae", "out=sweep")
    assert len(list(Path("sweep").glob("*_seed-[01]/summary.json"))) == 4


@pytest.mark.parametrize("direction", [[], ["hydra.sweeper.direction=maximize"]])
@pytest.mark.parametrize(("score", "best"), [("map", 2), ("kid", 1)])
@pytest.mark.slow
def test_optuna_finds_the_best_score_and_outlives_a_diverged_trial(planted_trials, score, best, direction):
    planted_trials(score)
    search = ["-m", "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid", "hydra.sweeper.n_jobs=1", *direction]
    ganzoo_command("train", *search, "seed=3,1,2", "out=search")
    assert yaml.safe_load(Path("search/optimization_results.yaml").read_text())["best_params"] == {"seed": best}
    assert "diverged" in refusal("train", *search[:2], "hydra.sweeper.n_trials=3", "seed=choice(3)", "out=hopeless")


def test_a_sweep_leaves_anothers_files_alone():
    Path("sweep").mkdir()
    Path("sweep/multirun.yaml").write_text("mine")
    assert "multirun.yaml" in refusal("train", "-m", *UNSCORED, "seed=0,1", "out=sweep")
    assert Path("sweep/multirun.yaml").read_text() == "mine"
