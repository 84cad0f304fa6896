"""The studies that ship, at size=tiny. Their stages run in this process, which saves importing torch for each."""

import csv
import json
import os
from functools import cache
from pathlib import Path
from unittest import mock

import pytest
from hydra.core.global_hydra import GlobalHydra
from support import TINY, ganzoo_command, models_of, summary

from ganzoo.config.compose import composed, plain
from ganzoo.metrics import features
from ganzoo.sweeps.runner import Runner

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def stages_in_this_process(monkeypatch):
    def start(self, job, gpus):
        GlobalHydra.instance().clear()
        with mock.patch.dict(os.environ, GANZOO_SWEEP_JOB=job.name):
            ganzoo_command(job.command, *job.overrides, f"out={job.folder}")
        job.state = "done"

    monkeypatch.setattr(Runner, "_start", start)
    monkeypatch.setattr(features, "_from_hub", cache(features._from_hub))  # and loading their network for each


FEW = ["data=orchard", "data.options.count=40", "metrics.samples=8", "metrics.curve_samples=8", "steps=2", "out=study"]


def test_fruit_study():
    output = ganzoo_command("train", "experiment=fruit_study", *TINY, "metrics=fast", *FEW)
    runs = {path.name: summary(path) for path in Path("study").iterdir() if path.is_dir() and path.name != "judge"}
    assert len(runs) == len({run["parameters"] for run in runs.values()}) == 8
    assert all(run["scores"].keys() >= {"kid", "miou", "edit_kid", "edit_miou"} for run in runs.values())
    assert output.count("Ranked by KID") == 1


def test_does_it_help():
    output = ganzoo_command("train", "experiment=does_it_help", *TINY, "metrics=none", *FEW)
    verdict = json.loads(Path("study/contrast.json").read_text())
    pairs = [(summary(f"study/real_{seed}"), summary(f"study/mixed_{seed}")) for seed in range(3)]
    assert all(real["steps"] == mixed["steps"] == 2 and real["protocol"] == mixed["protocol"] for real, mixed in pairs)
    change = sum(mixed["scores"]["map"] - real["scores"]["map"] for real, mixed in pairs) / 3
    assert verdict["map"]["change"] == pytest.approx(change) and "±" in output


def arms(count):
    """The study's ranked rows, of which no two may be the same experiment."""
    with open("study/report.csv", encoding="utf-8-sig") as file:
        found = list(csv.DictReader(file))
    assert len({row["row"] for row in found if row["rank"]}) == count and Path("study/report.html").exists()
    return found


def test_motorbike_study(detector):
    people = f"study.detector={detector}", "study.drop=lemon"
    ganzoo_command("train", "experiment=motorbike_study", *TINY, "metrics=fast", *FEW, "seeds=[1]", *people)
    assert {(row["protocol"], row["ranked_by"]) for row in arms(14)} == {(arms(14)[0]["protocol"], "mifid")}


def test_fq_study():
    ganzoo_command("train", "experiment=fq_study", *TINY, "metrics=fast", *FEW, "seeds=null")
    assert {row["model"] for row in arms(15)} == {"biggan", "stylegan", "stylegan2", "ugatit"}


def test_translation_study_pools_its_seeds():
    ganzoo_command("train", "experiment=translation_study", *TINY, "metrics=fast", *FEW)
    assert sorted(row["seed"] for row in arms(4)) == [*"00001111"]


def test_the_leaderboard_has_every_noise_to_image_model():
    assert sorted(plain(composed("train", ["experiment=leaderboard"]))["stages"].values()) == [
        [f"model={name}"] for name in sorted(models_of("gan"))
    ]


def test_a_finished_stage_is_kept_when_others_are_put_back(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "ganzoo.sweeps.sweep.run_jobs", lambda jobs, _: seen.append({job.name: job.overrides for job in jobs})
    )
    for left_out in (["stages.gan=null"], []):
        ganzoo_command("train", "experiment=leaderboard", "size=tiny", *left_out, code=1)
    assert seen[0].items() < seen[1].items()
