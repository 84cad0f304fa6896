"""The studies that ship, at size=tiny. Their stages run in this process, which saves importing torch for each."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest
from hydra.core.global_hydra import GlobalHydra
from support import TINY, ganzoo_command, summary

from ganzoo.runs.runner import Runner


@pytest.fixture(autouse=True)
def stages_in_this_process(monkeypatch):
    def start(self, job, gpus):
        GlobalHydra.instance().clear()
        with mock.patch.dict(os.environ, GANZOO_SWEEP_JOB=job.name):
            ganzoo_command(job.command, *job.overrides, f"out={job.folder}")
        job.state = "done"

    monkeypatch.setattr(Runner, "_start", start)


FEW = ["data=orchard", "data.options.count=16", "metrics.samples=8", "metrics.curve_samples=8", "steps=2", "out=study"]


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
