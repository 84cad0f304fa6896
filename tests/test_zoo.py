"""The one suite that every model in conf/ must pass."""

import shutil
from pathlib import Path

import pytest
import torch
from support import MODELS, UNSCORED, assert_same_state, ganzoo_command, last_checkpoint, plain_trainer, rows, summary
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils.data import DataLoader, TensorDataset

import ganzoo
from ganzoo.batch import Batch
from ganzoo.config.resolvers import SIZES
from ganzoo.config.training import ATTACHMENT_NAMES
from ganzoo.draws import Draws
from ganzoo.objectives.losses import LOSSES

pytestmark = pytest.mark.parametrize("name", MODELS)


def loader(count=8):
    return DataLoader(TensorDataset(torch.rand(count, 3, 32, 32), torch.arange(count) % 3), batch_size=4)


def losses(model, device="cpu", rows=4):
    """Each phase's terms, with their gradients taken."""
    images = torch.rand(rows, model.channels, model.resolution, model.resolution, device=device)
    batch = Batch(images, torch.zeros(rows, dtype=torch.long, device=device) if model.classes else None)
    found = {}
    for phase in model.phases:
        terms = model.losses(phase, phase.repeats - 1, batch, Draws.for_rank(0, 0, rows, torch.device(device)))
        sum(terms.values()).backward(inputs=[p for name in phase.rates for p in model.networks[name].parameters()])
        found |= {f"{phase.name}/{term}": value for term, value in terms.items()}
    return found


@pytest.mark.parametrize("classes", [0, 3])
def test_trains_in_a_plain_trainer_and_loads_safely(name, classes):
    model = ganzoo.create(name, size="tiny", classes=classes)
    before = {key: value.clone() for key, value in model.networks.named_parameters()}
    trainer = plain_trainer(max_steps=3)
    trainer.fit(model, loader())
    assert model.steps == trainer.global_step == 3
    assert trainer.callback_metrics["loss/g"].isfinite()
    unmoved = [key for key, value in model.networks.named_parameters() if torch.equal(value, before[key])]
    assert all(key.endswith("score.linear.bias") for key in unmoved)  # under a hinge, their gradients can cancel

    trainer.save_checkpoint("model.ckpt")
    torch.load("model.ckpt", weights_only=True)
    assert torch.equal(ganzoo.load("model.ckpt").sample(5, seed=1), model.sample(5, seed=1))


def test_each_phase_moves_only_its_own_networks(name):
    for frozen, moving in (("generator", "discriminator"), ("discriminator", "generator")):
        model = ganzoo.create(name, size="tiny", lr={frozen: 0.0})
        before = {key: torch.cat([p.flatten() for p in net.parameters()]) for key, net in model.networks.items()}
        plain_trainer(max_steps=1).fit(model, loader())
        after = {key: torch.cat([p.flatten() for p in net.parameters()]) for key, net in model.networks.items()}
        assert torch.equal(before[frozen], after[frozen]) and not torch.equal(before[moving], after[moving])


def test_a_seed_gives_the_same_pictures_however_many_are_drawn(name):
    model = ganzoo.create(name, size="tiny", classes=3)
    many = model.sample(70, seed=5)
    assert many.shape == (70, 3, 32, 32) and many.dtype == torch.uint8
    for n in (1, 7, 33):
        assert torch.equal(model.sample(n, seed=5), many[:n])
    assert torch.equal(torch.cat(list(model.stream(range(30, 41), 5))), many[30:41])
    assert not torch.equal(model.sample(7, seed=6), many[:7])


def test_the_command_writes_a_whole_run_that_resumes_exactly_and_can_be_moved(name):
    settings = [*UNSCORED, f"model={name}", "data.classes=true", "data.flip=true", "model.d_steps=2", "add=diffaug"]
    ganzoo_command("train", *settings, "steps=7", "out=straight")
    ganzoo_command("train", *settings, "steps=3", "out=first")
    shutil.move("first", "moved")
    ganzoo_command("train", "resume=moved", "steps=7")
    assert_same_state("straight", "moved")
    assert rows("moved") == rows("straight") and len(rows("moved")) == 7
    assert Path("moved/config.yaml").exists() and Path("moved/samples/samples.png").exists()
    assert summary("moved").items() >= {"model": name, "data": "orchard", "steps": 7, "status": "finished"}.items()
    assert last_checkpoint("moved")["ganzoo"]["format"] == 1
    assert torch.equal(ganzoo.load("moved").sample(3), ganzoo.load("straight").sample(3))


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_everything_attaches(name, precision):
    model = ganzoo.create(name, size="tiny", classes=2, add=ATTACHMENT_NAMES, fq={"mode": "quantize"})
    with torch.autocast("cpu", enabled=precision != torch.float32):
        found = losses(model)
    assert found.keys() >= {"d/gp", "d/r1", "d/bcr", "d/zcr", "d/fq", "g/ortho", "g/zcr", "g/fq"}
    assert all(value.isfinite() for value in found.values())
    assert all(p.grad.isfinite().all() for p in model.networks.parameters())


def test_every_loss_attaches(name):
    for loss in LOSSES:
        assert all(value.isfinite() for value in losses(ganzoo.create(name, size="tiny", loss=loss)).values())


def test_no_tensor_is_left_on_the_cpu(name):
    model = ganzoo.create(name, size="tiny", classes=2, add=ATTACHMENT_NAMES).to("meta")
    model.on_load_checkpoint({"ganzoo": {"steps": 0}})  # refitting BatchNorm reads values, and these have none
    with FakeTensorMode(allow_non_fake_inputs=True):
        with pytest.raises(RuntimeError, match="device"):  # it refuses to mix devices, as CUDA does
            torch.ones(2, device="meta") + torch.ones(2)
        assert all(value.device.type == "meta" for value in losses(model, "meta").values())
        assert next(model.stream(range(3))).device.type == "meta"


@pytest.mark.parametrize("size", SIZES)
def test_every_size_builds_at_every_resolution(name, size):
    for resolution in (32, 64, 128, 1024):
        with torch.device("meta"):
            model = ganzoo.create(name, size=size, resolution=resolution, init="normal")
        latents = torch.empty(2, model.players.prior.size, device="meta")
        images = model.networks["generator"](latents)
        assert images.shape == (2, 3, resolution, resolution)
        pair = [model.networks["encoder"](images)] if model.has_encoder else []
        assert len(model.networks["discriminator"](images, *pair)) == 2


def test_learns_two_colours(name):
    colours = torch.tensor([[0.9, 0.1, 0.1], [0.1, 0.2, 0.9]])
    labels = torch.arange(64) % 2
    images = colours[labels, :, None, None].expand(-1, -1, 32, 32) + 0.03 * torch.randn(64, 3, 32, 32)
    model = ganzoo.create(name, size="tiny", classes=2)
    plain_trainer(max_steps=200).fit(model, DataLoader(TensorDataset(images.clamp(0, 1), labels), batch_size=8))
    for label, colour in enumerate(colours):
        drawn = model.sample(16, label=label).float().mean((0, 2, 3)) / 255
        assert (drawn - colour).abs().mean() < 0.17, drawn  # grey, where it starts, is 0.37 or more away
