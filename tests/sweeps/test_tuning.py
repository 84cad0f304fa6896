"""The search, with stand-in jobs and a stand-in clock, and then once with real runs."""

import json
import math
import shlex
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import MODELS, TINY, ganzoo_command, photos, refusal, summary

import ganzoo
from ganzoo.config.compose import composed, plain
from ganzoo.config.overrides import quoted, unquoted
from ganzoo.core import UserError
from ganzoo.sweeps import tuning
from ganzoo.sweeps.halving import Trial, best_first, finalist, promotable
from ganzoo.sweeps.ranges import Range, next_settings, ranges_of
from ganzoo.sweeps.runner import Runner
from ganzoo.training.config import checked_training

TUNE = ["tune", *TINY, "metrics=fast", "models=dcgan+sagan", "minutes=40", "out=tuned"]


def ledger():
    return json.loads(Path("tuned/tuning.json").read_text())


@pytest.fixture
def pretended(trained, monkeypatch):
    """A run takes its minutes and five seconds. Its KID is least at half the usual rate, and above 1.5 it diverges."""
    world = SimpleNamespace(now=0.0, jobs=[], stop_after=None, trained={})
    clock = SimpleNamespace(monotonic=lambda: world.now)
    monkeypatch.setattr(tuning, "time", clock)
    monkeypatch.setattr("ganzoo.tune.time", clock)
    config, usual = (trained / "config.yaml").read_text(), summary(trained)

    def start(self, job, gpus):
        given = dict(word.split("=", 1) for word in job.overrides)
        world.jobs.append((job.name, given))
        if len(world.jobs) == world.stop_after:
            self.stop_signal, job.state = signal.SIGINT, "failed"
            return
        rate, seconds = float(given.get("model.lr.generator", 8e-3)) / 8e-3, 60 * float(given["minutes"])
        world.now += 5 + seconds - world.trained.get(job.name, 0)
        job.seconds, world.trained[job.name] = 5 + seconds, seconds
        if rate > 1.5:
            job.state, job.reason = "failed", "Training diverged"
            return
        kid = 1 + math.log(2 * rate) ** 2 + (given["model"] == "sagan") + 0.001 * int(given["seed"])
        scores = usual["scores"] | {"kid": kid, "spread": 0.9}
        (job.folder / "checkpoints").mkdir(parents=True, exist_ok=True)
        facts = {"scores": scores, "train_seconds": seconds, "final_score_seconds": 1.0}
        (job.folder / "summary.json").write_text(json.dumps(usual | facts))
        own = config.replace("\nseed: 0", f"\nseed: {given['seed']}") + f"row: {job.name.partition('_seed')[0]}\n"
        (job.folder / "config.yaml").write_text(own)
        (job.folder / ".job.json").write_text(json.dumps(job.overrides))
        job.state = "done"

    monkeypatch.setattr(Runner, "_start", start)
    return world


def test_models_get_equal_shares_and_the_best_trials_go_on(pretended):
    output = ganzoo_command(*TUNE)
    saved, trials = ledger(), ledger()["trials"]
    assert 0.9 * 2400 < pretended.now <= 2400 and any(own["failure"] for own in trials)
    shares = [
        sum(seconds for name, seconds in pretended.trained.items() if name.startswith(model) and "seed" not in name)
        for model in ("dcgan", "sagan")
    ]
    assert abs(shares[0] - shares[1]) <= 30 * saved["length"] and min(shares) > 400
    own = [trial for trial in trials if trial["model"] == "dcgan" and trial["scores"]]
    assert own[0]["settings"] == {} and min(own, key=lambda trial: trial["scores"][0])["rung"] > 0
    assert max(own, key=lambda trial: trial["scores"][0])["rung"] == 0
    searched, final = (
        {given["seed"] for name, given in pretended.jobs if ("seed" in name) == last} for last in (False, True)
    )
    assert (searched, final) == ({"0"}, {"1", "2"}) and all(
        given["data.holdout"] == "true" for _, given in pretended.jobs
    )
    assert summary("tuned/best") == summary("tuned/dcgan_seed-1") and not Path("tuned/.trials").exists()
    assert summary("tuned/best")["scores"]["kid"] < 0.8 * summary("tuned/dcgan_untuned_seed-1")["scores"]["kid"]
    assert saved["final"]["command"] in output and "The search" in Path("tuned/report.html").read_text()


@pytest.mark.parametrize("share", [0.3, 0.95])
@pytest.mark.slow
def test_ctrl_c_loses_nothing(pretended, share):
    ganzoo_command(*TUNE[:-1], "out=whole")
    whole = json.loads(Path("whole/tuning.json").read_text())
    vars(pretended).update(now=0.0, stop_after=int(share * len(pretended.jobs)), jobs=[], trained={})
    assert "out=tuned" in ganzoo_command(*TUNE, code=130)
    assert "began with other minutes" in refusal(*TUNE, "minutes=41")
    ganzoo_command(*TUNE)
    assert [own["scores"] for own in ledger()["trials"]] == [own["scores"] for own in whole["trials"]]
    assert ledger()["final"] == whole["final"] and pretended.now <= 2400


def test_what_cannot_be_tuned_is_refused_before_anything_is_written():
    assert "different jobs" in refusal("tune", "size=tiny", "models=dcgan+sygan", "out=tuned")
    assert "Did you mean dcgan" in refusal("tune", "size=tiny", "models=dcgn", "out=tuned")
    assert "minutes=" in refusal("tune", "steps=5", "out=tuned") and "metrics=none" in refusal(*TUNE, "metrics=none")
    assert "data.holdout=false" in refusal(*TUNE, "data=folder", f"data.root={photos('few', 2)}")
    assert not Path("tuned").exists()
    photos("tuned", 1)
    assert "not empty" in refusal(*TUNE)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_declares_ranges_and_is_a_candidate(model):
    config = checked_training(composed("train", [f"model={model}"]))
    ranges = ranges_of(config, {"data.batch_size"})
    assert "data.batch_size" not in ranges and any(key.startswith("model.lr.") for key in ranges)
    assert model == "unet" or any(model in own for own in plain(composed("tune", []))["candidates"].values())


@pytest.mark.parametrize("search", ["lr.generator=0.5", "lr.generator=fast", "loss=3", "lr.genrator=2"])
def test_a_bad_range_is_named(search):
    with pytest.raises(UserError, match=r"model\.recipe\.search"):
        ranges_of(checked_training(composed("train", ["model=dcgan", f"++model.recipe.search.{search}"])), ())


def test_the_sampler_stays_in_range_and_moves_towards_the_best():
    ranges, tried = {"rate": Range(1.0, 10), "loss": Range("a", choices=("a", "b"))}, []
    for number in range(24):
        tried.append(
            next_settings(ranges, sorted(tried, key=lambda own: abs(math.log(own["rate"] / 4))), 0, str(number))
        )
    rates = [own["rate"] for own in tried]
    assert min(rates) >= 0.1 and max(rates) <= 10 and 2 < np.median(rates[12:]) < 8


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=1, max_size=30))
def test_the_best_third_go_on_and_a_flagged_trial_is_never_preferred(results):
    trials = []
    for number, (flagged, score) in enumerate(results):
        trials.append(Trial(str(number), "gan", {}, standings=[[float(flagged), score]]))
        while best := promotable(trials):
            best[0].rung += 1
            best[0].standings.append(best[0].standings[0])
    assert all(own.rung for own in best_first(trials, 0)[: len(trials) // 3]) and (
        len(trials) > 2 or not trials[0].rung
    )
    assert finalist(trials).standings[0][0] == all(flagged for flagged, _ in results)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["dcgan", "unet"])
def test_real_runs_are_resumed_and_the_winner_can_be_used(stages_in_this_process, monkeypatch, model):
    monkeypatch.setattr(
        tuning.Tuning, "_left", property(lambda self: 1e9 if len(self.trials) < 4 and not self.final else 0)
    )
    small = "metrics=fast", "metrics.samples=8", "metrics.curve_samples=8", f"model={model}"
    ganzoo_command(
        "tune", *TINY, *small, "minutes=0.1", "repeats=1", "out=tuned", code=(0, 1) if model == "dcgan" else 0
    )
    assert sorted(len(own["scores"]) for own in ledger()["trials"]) == [1, 1, 1, 2]
    assert (
        summary(f"tuned/{model}_seed-1")["status"] == "finished" and "4 trials" in Path("tuned/report.md").read_text()
    )
    if model == "unet":
        assert ganzoo.load("tuned/best").segment(torch.zeros(1, 3, 32, 32, dtype=torch.uint8)).shape == (1, 32, 32)
        ganzoo_command("train", *shlex.split(ledger()["final"]["command"])[3:], "steps=1", "out=longer")


@given(st.text("a '\\\\${}é,=", min_size=1))
def test_a_path_in_the_suggested_command_means_what_it_did(path):
    word = quoted(f"data.root={path}", sweeping=False)
    assert quoted(unquoted(word), sweeping=False) == word and unquoted("data.root='a b'") == "data.root=a b"
