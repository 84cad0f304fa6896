"""Every model and command on the pretend CUDA device. test_cuda.py runs this file in a process of its own."""

import json
import math
from pathlib import Path

import pytest
import torch
from pretend import pretending
from support import FAMILY, MODELS, SETTINGS, attachments, batch_for, ganzoo_command, losses, photos, rows, summary

import ganzoo

STEPS = 6
WHOLE_SCHEDULE = ["size=tiny", "metrics=none", f"schedule_steps={STEPS}", "log_every=1", "data.options.count=40"]


@pytest.fixture(scope="module", autouse=True)
def device():
    with pretending() as card:
        yield card


def logged(run):
    return [{key: float(value) for key, value in row.items() if key.startswith("loss/")} for row in rows(run)]


def train(precision, *settings, steps=STEPS, out="run"):
    ganzoo_command(
        "train", *WHOLE_SCHEDULE, *settings, f"trainer.precision={precision}", f"steps={steps}", f"out={out}"
    )
    assert (summary(out)["device"], summary(out)["precision"]) == ("cuda", precision)
    assert len(logged(out)) == steps and all(math.isfinite(x) for row in logged(out) for x in row.values())


@pytest.mark.parametrize("model", ["model=ssd", "model=unet", "experiment=defects"])
def test_crops_round_objects(model):
    train("bf16-mixed", model, "data.pyramid=true", "data=orchard", "metrics.validation=2", steps=2)
    if model == "experiment=defects":
        assert "2 images" in ganzoo_command("sample", "run=run", "n=2", "out=drawn")


def test_it_refuses_what_cuda_does():
    x = torch.ones(2, 3, 4, 4, device="cuda", requires_grad=True)
    with pytest.raises(RuntimeError, match="both the device and the host"):
        x + torch.ones(4)
    with pytest.raises(TypeError):
        x.detach().numpy()
    with pytest.raises(RuntimeError, match="188344"):
        torch.nn.functional.avg_pool2d(x, 2, 1, 1).sum().backward()
    with torch.autocast("cuda", torch.bfloat16):
        assert torch.nn.functional.interpolate(x.bfloat16(), scale_factor=2).dtype == torch.float32


@pytest.mark.parametrize(("name", "precision"), [*((own, "bf16-mixed") for own in MODELS), ("stylegan", "32-true")])
def test_a_model_trains_through_its_schedule_resumes_and_is_used(name, precision):
    """on_device_fast_path.py trains every model in float32."""
    model = [f"model={name}", *["model.growing=0.5"] * (name == "stylegan")]  # so that some steps lie in its fades
    train(precision, *model, steps=STEPS - 1)
    ganzoo_command("train", "resume=run", f"steps={STEPS}")
    assert summary("run")["steps"] == STEPS
    inputs = photos("photos", 2)
    if FAMILY[name] in ("gan", "paint"):
        ganzoo_command("sample", "run=run", "n=2", "out=drawn")
        inputs = "drawn/masks" if FAMILY[name] == "paint" else inputs
    searches = FAMILY[name] == "gan" and "encoder" not in SETTINGS[name]
    ganzoo_command("predict", "run=run", f"input={inputs}", "out=found", *["steps=2"] * searches)
    assert len(list(Path("found").rglob("*.png"))) >= 2


@pytest.mark.parametrize("name", MODELS)
def test_no_attachment_leaves_a_tensor_on_the_host(name):
    model = ganzoo.create(name, size="tiny", classes=3, add=attachments(name))
    batch = batch_for(model).to("cuda")
    assert all(value.is_cuda for value in losses(model.cuda(), batch).values())
    if hasattr(model, "stream"):
        chunk = next(model.stream(range(3)))
        assert getattr(chunk, "images", chunk).is_cuda


@pytest.mark.parametrize("name", ["bigbigan", "stylegan2", "sygan", "cyclegan"])
def test_every_attachment_in_deterministic_mode(name, request):
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    precisions = ["32-true", "bf16-mixed"][:: 1 if name in ("bigbigan", "sygan") else -1]
    for left_out, precision in zip(("ada", "diffaug"), precisions, strict=True):
        added = "+".join(key for key in attachments(name) if key != left_out and (key, name) != ("gfq", "stylegan2"))
        train(precision, f"model={name}", f"add={added}", "+trainer.deterministic=true", steps=2, out=left_out)


@pytest.mark.parametrize("name", ["bigbigan", "sygan", "ugatit", "unet", "ssd"])
def test_scoring_and_the_commands_on_a_scored_run(name):
    few = ["metrics=fast", "metrics.samples=16"]
    train("bf16-mixed", f"model={name}", *few, "metrics.curve_samples=16", steps=2)
    for where in ("cuda", "cpu"):
        ganzoo_command("evaluate", "run=run", *few, f"device={where}", f"out={where}.json")
    found, expected = (json.loads(Path(f"{where}.json").read_text())["scores"] for where in ("cuda", "cpu"))
    assert found and found == pytest.approx(expected, rel=0.02, abs=0.01)
    ganzoo_command("compare", "runs=run", "rescore=true", "out=report.html")
    ganzoo_command("export", "run=run", "onnx=false", "out=exported")
    if name == "ssd":
        labelling = ["detector=run", "label=true", "confidence=0", "out=labelled"]
        ganzoo_command("prepare", "data=folder", f"data.root={photos('photos', 3)}", *labelling)
        assert json.loads(Path("labelled/boxes.json").read_text())["annotations"]


@pytest.mark.parametrize("name", ["bigbigan", "vaegan", "sygan", "ssd"])
def test_the_default_size_and_precision_with_pretrained_networks(name):
    small = ["data.resolution=64", "data.batch_size=2", "data.options.count=8", "metrics=none", "steps=1"]
    small += ["model.perceptual.network=resnet18.a1_in1k", "model.perceptual.layers=[1,1]"] * (name == "sygan")
    ganzoo_command("train", f"model={name}", *small, "callbacks.final=null", "callbacks.sample_grids=null", "out=run")
    assert [summary("run")[key] for key in ("size", "device", "precision")] == ["medium", "cuda", "bf16-mixed"]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("bigbigan", "data.resolution=320x200 model.base_resolution=32 data.classes=true"),
        ("sygan", "data.resolution=96x64 model.base_resolution=32 model.upsampling.alone=0.6"),
        ("cyclegan", "data.resolution=native data.crop=32"),
        ("ssd", "data.resolution=96x64 data.crop=48"),
    ],
)
def test_an_upsampler_and_crops_give_the_same_losses_when_steps_are_replayed(name, sizes):
    for graphs in ("true", "false"):
        unused = ["callbacks.final=null", "callbacks.sample_grids=null"] * (graphs == "false")
        train("bf16-mixed", f"model={name}", *sizes.split(), f"cuda_graphs={graphs}", *unused, out=graphs)
    assert logged("true") == logged("false")
    if name == "bigbigan":
        ganzoo_command("sample", "run=true", "per_class=1", "keep=0.5", "out=drawn")
        assert len(list(Path("drawn").rglob("*.png"))) == 4
