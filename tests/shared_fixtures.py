"""The settings and fixtures of every test. conftest.py loads them."""

import gc
import os
from collections import defaultdict
from copy import deepcopy
from functools import cache
from pathlib import Path
from unittest import mock

import omegaconf.base
import pytest
import torch
from hydra.core.global_hydra import GlobalHydra
from hypothesis import settings
from support import TINY, UNSCORED, ganzoo_command
from torch.onnx._internal.exporter._registration import ONNXRegistry

from ganzoo.metrics import features
from ganzoo.sweeps.runner import Runner

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# The suite runs on two workers, and results must not depend on how many cores a machine has.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
torch.set_num_threads(1)
omegaconf.base.parse = cache(omegaconf.base.parse)  # or the same few interpolations are parsed for every command
ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))  # it takes a second for every export


def _copied(metadata, memo):
    """What `deepcopy` would make of a config node's metadata, without its slow general machinery."""
    own, cached = object.__new__(type(metadata)), metadata.resolver_cache
    vars(own).update(vars(metadata), flags=dict(metadata.flags))
    own.resolver_cache = deepcopy(cached, memo) if cached else defaultdict(dict)
    return own


omegaconf.base.Metadata.__deepcopy__ = _copied


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that has been imported


def pytest_unconfigure():
    gc.unfreeze()  # or Triton reports them as leaks


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["GANZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture
def stages_in_this_process(monkeypatch):
    def start(self, job, gpus):
        GlobalHydra.instance().clear()
        with mock.patch.dict(os.environ, GANZOO_SWEEP_JOB=job.name):
            ganzoo_command(job.command, *job.overrides, f"out={job.folder}")
        job.state = "done"

    monkeypatch.setattr(Runner, "_start", start)
    monkeypatch.setattr(features, "_from_hub", cache(features._from_hub))  # and loading their network for each


@pytest.fixture
def real_data():
    def find(name):
        path = Path(os.environ.get("GANZOO_DATA", "missing"), name)
        if not path.exists():
            pytest.skip(f"needs the real set {name} in $GANZOO_DATA")
        return path

    return find


@pytest.fixture(scope="session")
def trained(tmp_path_factory, own_cache):
    """A scored, class-conditional CR-BigBiGAN run. Tests only read it."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    ganzoo_command("train", *TINY, "model=bigbigan", "metrics=fast", "data.classes=true", f"out={folder}")
    return folder


def _run_fixture(model, *settings):
    @pytest.fixture(scope="session")
    def fixture(tmp_path_factory, own_cache):
        folder = tmp_path_factory.mktemp(model) / "run"
        ganzoo_command("train", *UNSCORED, f"model={model}", *settings, "grid_every=999", f"out={folder}")
        return folder

    return fixture


# Runs on the orchard that have learnt a little. Tests only read them.
segmenter = _run_fixture("unet", "steps=150", "schedule_steps=150", "score_every=999")
painter = _run_fixture("sygan", "steps=30")
detector = _run_fixture("ssd", "steps=200", "schedule_steps=200", "score_every=999")
