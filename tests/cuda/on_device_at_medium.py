"""Whole steps at size=medium on the pretend CUDA device, on shapes alone. test_cuda.py runs it in its own process."""

import gc
from unittest import mock

import pretend
import pytest
import pytorch_lightning as pl
import torch
from pretend import Steps, pretending, tracing
from support import MODELS

from ganzoo.checking.subjects import config_of, made
from ganzoo.training.trainer import make_trainer

T4_BYTES = 15 * 10**9


def fused_attention(*inputs, scale):
    return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(*inputs, scale=scale)[0]


@pytest.fixture(scope="module", autouse=True)
def card():
    with (
        pretending() as card,
        mock.patch.object(pretend, "VALUES_ON", "meta"),
        mock.patch.object(torch.nn.functional, "scaled_dot_product_attention", fused_attention),
        mock.patch.object(pl.strategies.Strategy, "teardown", lambda _: None),  # it would move the weights to the CPU
        mock.patch(
            "pytorch_lightning.loops.fit_loop.has_len_all_ranks", lambda *_: True
        ),  # it reads a number from the device
    ):
        card.total_memory = T4_BYTES
        yield


def train(name, steps, *settings, callbacks=()):
    gc.collect()
    config = config_of(f"model={name}", "size=medium", "data.options.count=32", *settings)
    model, data = made(config)
    make_trainer(config["trainer"], [*callbacks], max_steps=steps).fit(model, data)
    return model


@pytest.mark.parametrize(
    ("name", "most"), [("bigbigan", 1342), ("stylegan2", 1623), ("sygan", 1548), ("ssd", 589), ("cyclegan", 1395)]
)
def test_the_operations_of_a_step_stay_few(name, most):
    """Each costs a GPU a launch."""
    settings = ["model.perceptual.network=vgg16.tv_in1k"] * (name == "sygan")
    train(name, 18 if name == "stylegan2" else 3, *settings, callbacks=[steps := Steps()])
    traces = steps.traces[:-1]
    assert 0.8 * most < sum(len(trace.calls) for trace in traces) / len(traces) <= most
    assert all(not trace.waits and trace.uploads <= 3 for trace in traces)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_fits_a_t4_in_float32(name):
    """Step 0 has every lazy term, and later ones have Adam's moments. A tenth is left for CUDA and cuDNN."""
    with tracing() as trace:
        model = train(name, 1, "trainer.precision=32-true")
    peak = trace.peak_bytes + 2 * 4 * model.trained_parameters()
    assert peak < 0.9 * T4_BYTES and (model.micro_batches == 1 or peak > 0.25 * T4_BYTES)
