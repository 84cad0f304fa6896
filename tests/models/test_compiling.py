"""compile=true: every network is one graph, and the losses stay the same."""

import pickle
from unittest import mock

import pytest
import torch
from support import MODELS, UNSCORED, ganzoo_command, plain_trainer, refusal, rows
from torch._dynamo.testing import CompileCounter

from ganzoo.checking.subjects import config_of, made


def trained(settings, steps, **options):
    model, data = made(config_of("size=tiny", "data.batch_size=4", *settings.split()))
    model.time_share, model.schedule_steps = None, 4
    if options:
        torch.compiler.reset()
        model.compile(**options)
    plain_trainer(max_steps=steps).fit(model, data)
    return model


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [*(f"model={name}" for name in MODELS if name != "stylegan"), "model=biggan data.classes=true add=gfq"]
)
def test_every_network_is_one_graph(settings):
    compiled = trained(settings, 1, backend=(counter := CompileCounter()), fullgraph=True)
    assert counter.frame_count >= len(compiled.networks)
    torch.testing.assert_close(compiled.latest, trained(settings, 1).latest, rtol=1e-3, atol=1e-4)


@pytest.mark.slow
def test_a_growing_model_is_compiled_once_it_has_grown_and_then_never_again():
    counts = []
    for steps in (2, 5):
        model = trained(
            "model=stylegan model.growing=0.5", steps, backend=(counter := CompileCounter()), fullgraph=True
        )
        counts.append(counter.frame_count)
    assert counts == [0, 3]  # the generator, and the discriminator in each update
    assert pickle.loads(pickle.dumps(model)).steps == 5


@pytest.mark.slow
def test_the_command_gives_the_same_losses_with_a_penalty_too():
    for value in ("false", "true"):
        ganzoo_command("train", *UNSCORED, "model=dcgan", "add=r1", "steps=4", f"compile={value}", f"out={value}")
    plain, compiled = ([{key: float(x) for key, x in row.items()} for row in rows(run)] for run in ("false", "true"))
    assert len(plain) == 4 and compiled == [pytest.approx(row, rel=1e-3) for row in plain]


def test_without_a_compiler_it_says_so_before_it_makes_a_folder(tmp_path):
    with mock.patch.object(torch, "compile", side_effect=RuntimeError("No working C++ compiler found\nmore")):
        assert "compiler found). Use compile=false" in refusal("train", *UNSCORED, "compile=true", "out=run")
    assert not (tmp_path / "run").exists()
