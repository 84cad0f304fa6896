"""`ganzoo check` on the CPU. tests/cuda runs it on the pretend device."""

from pathlib import Path
from unittest import mock

import pytest
from support import ganzoo_command, refusal

from ganzoo.checking import runs
from ganzoo.models import base

BRIEF = "size=tiny", "seconds=0.01", "device=cpu"


@pytest.mark.slow
def test_it_passes_on_two_ranks_and_leaves_no_files():
    output = ganzoo_command("check", *BRIEF, "models=dcgan", "ranks=true")
    assert output.count("passed") == 3 and not list(Path().iterdir())


@pytest.mark.slow
def test_a_failure_is_named_and_the_other_checks_still_run():
    with mock.patch.object(runs, "speed", side_effect=RuntimeError("CUDA error: no luck\nat some address")):
        output = ganzoo_command("check", *BRIEF, "models=gan+unet", code=1)
    assert output.count("passed") == 2 and "2 checks failed" in output
    assert output.endswith("unet, training: CUDA error: no luck\n")


def test_it_finds_a_resume_that_loses_adams_state():
    with mock.patch.object(base, "load_named_state"):
        assert "dcgan, resuming: a resumed step differs" in refusal("check", *BRIEF, "models=dcgan")


def test_an_unknown_model_is_refused():
    assert "stylegan2" in refusal("check", "models=stylgan2")
