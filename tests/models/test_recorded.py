"""Each model's seeded losses and output, against recorded ones. Processors round differently."""

import json

import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback
from support import MODELS, TESTS, loader_for, output_of, plain_trainer
from torch.nn import functional as F

import ganzoo


def outcome(name):
    model, losses = ganzoo.create(name, size="tiny", classes=3, seed=1), []
    note = LambdaCallback(on_train_batch_end=lambda *_: losses.append({k: float(v) for k, v in model.latest.items()}))
    plain_trainer(max_steps=2, callbacks=[note]).fit(model, loader_for(model))
    output = output_of(model)
    if model.needs == "boxes":
        output = 255 * torch.stack([own["scores"][:4] for own in output])[None, None]
    corners = F.adaptive_avg_pool2d(output[:2].float(), 2).flatten().tolist()
    return {
        "losses": [{key: float(f"{value:.6g}") for key, value in step.items()} for step in losses],
        "output": [round(value, 2) for value in corners],
    }


RECORDED = json.loads((TESTS / "models/recorded.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_losses_and_output_are_the_recorded_ones(name):
    found, recorded = outcome(name), RECORDED[name]
    for step, expected in zip(found["losses"], recorded["losses"], strict=True):
        assert step == pytest.approx(expected, rel=5e-3, abs=2e-3)
    assert found["output"] == pytest.approx(recorded["output"], abs=1.0)
