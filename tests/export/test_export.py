"""Exports, and the ways of sampling that go beyond a folder of images."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from support import MODELS, UNSCORED, ganzoo_command, loader_for, output_of, pixels, plain_trainer, refusal, summary

import ganzoo
from ganzoo.tasks import task_of


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_an_export_loads_and_its_onnx_equals_pytorch_at_any_batch_size(name):
    model, trainer = ganzoo.create(name, size="tiny", classes=3), plain_trainer(max_steps=2)
    trainer.fit(model, loader_for(model))
    trainer.save_checkpoint("model.ckpt")
    ganzoo_command("export", "run=model.ckpt", "out=export", "training_data=true")
    torch.testing.assert_close(output_of(ganzoo.load("export")), output_of(model), rtol=0, atol=0)
    for part, graph in task_of(model).graphs().items():
        session = onnxruntime.InferenceSession(f"export/{part}.onnx")
        assert b"ganzoo/" not in Path(f"export/{part}.onnx").read_bytes()
        for rows in ([1], [0, 1, 1, 0, 1]):
            inputs = {key: value[rows] for key, value in graph.inputs.items()}
            with torch.no_grad():
                expected = graph.run(*inputs.values())
            found = session.run(graph.outputs, {own.name: inputs[own.name].numpy() for own in session.get_inputs()})
            torch.testing.assert_close(
                tuple(map(torch.from_numpy, found)), expected if len(found) > 1 else (expected,), atol=1e-3, rtol=1e-3
            )


def test_the_card_has_the_scores_of_these_weights_and_no_local_path(trained):
    ganzoo_command("export", f"run={trained}", "out=export", "onnx=false")
    card = Path("export/README.md").read_text()
    assert f"| kid | {summary(trained)['scores']['kid']:.4g} |" in card and "orchard (synthetic)" in card
    assert all(str(trained.parent).encode() not in path.read_bytes() for path in Path("export").iterdir())
    assert "overwrite=true" in refusal("export", f"run={trained}", "out=export")
    ganzoo_command("sample", "run=export", "n=2", "out=drawn")
    assert torch.equal(pixels("drawn/000001.png"), ganzoo.load(trained).sample(2)[1])
    Path("export/model.safetensors").write_bytes(b"cut")
    assert "damaged" in refusal("sample", "run=export")


def test_a_gif_walks_in_a_loop_from_the_seeds_samples(trained):
    model = ganzoo.load(trained)
    frames = torch.stack(list(model.walk(4, 24, seed=3))).float()
    assert torch.equal(frames[0], model.sample(4, seed=3).float())
    strides = (frames - frames.roll(1, 0)).abs().mean((1, 2, 3, 4))
    assert strides.min() > 0 and strides.max() < 0.5 * (frames[0] - frames[12]).abs().mean()
    ganzoo_command("sample", f"run={trained}", "n=4", "frames=12", "out=walk.gif")
    with Image.open("walk.gif") as gif:
        assert (gif.n_frames, gif.size) == (12, (70, 70))
    assert "Lower n=" in refusal("sample", f"run={trained}", "n=9999", "out=vast.gif")
    assert "no styles" in refusal("sample", f"run={trained}", "mix=true", "out=mixed.png")


@pytest.mark.slow
def test_predict_finds_a_generators_own_images_by_search():
    ganzoo_command("train", *UNSCORED, "model=stylegan2", "data.classes=true", "steps=5", "out=run")
    ganzoo_command("sample", "run=run", "n=4", "seed=9", "out=drawn")
    ganzoo_command("predict", "run=run", "input=drawn", "out=found")
    drawn, found = (
        torch.stack([pixels(path) for path in sorted(Path(own).glob("*.png"))]).float() for own in ("drawn", "found")
    )
    assert (found - drawn).abs().mean() < 0.3 * (drawn - drawn.roll(1, 0)).abs().mean()
    assert np.load("found/codes.npz")["codes"].shape == (4, 16)
    ganzoo_command("sample", "run=run", "n=9", "mix=true", "out=mixed.png")
    assert Image.open("mixed.png").size == (104, 104) and Path("run/samples/mixing.png").exists()
