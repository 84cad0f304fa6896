"""The one suite that every model in conf/ must pass."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest
import timm
import torch
from pytorch_lightning.callbacks import LambdaCallback
from references import LOSSES
from support import (
    FAMILY,
    MODELS,
    SETTINGS,
    UNSCORED,
    assert_same_state,
    attachments,
    batch_for,
    ganzoo_command,
    last_checkpoint,
    loader_for,
    losses,
    models_of,
    output_of,
    plain_trainer,
    rows,
    squares,
    summary,
)
from textbook import in_default_layout, textbook_forms
from torch.utils.data import DataLoader, TensorDataset

import ganzoo
from ganzoo.config.sizes import SIZES
from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.losses.adversarial import Adversarial
from ganzoo.models.checkpoint import inference_bytes
from ganzoo.models.translation import Direction

every_model = pytest.mark.parametrize("name", MODELS)
every_gan = pytest.mark.parametrize("name", models_of("gan"))
every_adversary = pytest.mark.parametrize("name", [name for name in MODELS if "discriminator" in SETTINGS[name]])


def tiny(name, **settings):
    return ganzoo.create(name, **{"size": "tiny", "classes": 3} | settings)


@pytest.mark.parametrize(("name", "classes"), [(name, 3) for name in MODELS] + [(name, 0) for name in models_of("gan")])
def test_trains_in_a_plain_trainer_and_loads_safely(name, classes):
    model = tiny(name, classes=classes)
    before = {key: value.clone() for key, value in model.networks.named_parameters()}
    trainer = plain_trainer(max_steps=3)
    trainer.fit(model, loader_for(model))
    assert model.steps == trainer.global_step == 3
    assert trainer.callback_metrics and all(value.isfinite() for value in trainer.callback_metrics.values())
    unmoved = [key for key, value in model.networks.named_parameters() if torch.equal(value, before[key])]
    # The gradients of the last biases can cancel, and three steps skip some of the sides that StyleGAN grows through.
    assert all(
        key.endswith(("score.linear.bias", "pool.bias")) or (name == "stylegan" and "rgb" in key) for key in unmoved
    )
    trainer.save_checkpoint("model.ckpt")
    torch.load("model.ckpt", weights_only=True)
    torch.testing.assert_close(output_of(ganzoo.load("model.ckpt")), output_of(model), rtol=0, atol=0)


@every_model
@pytest.mark.slow
def test_an_export_loads_without_an_empty_weight(name, request):
    """Weights that a file gives are not drawn first. In deterministic mode, torch fills what is empty with NaN."""
    model = tiny(name, **{"resolution": 64, "base_resolution": 32} if name in ("bigbigan", "sygan") else {})
    Path("model.safetensors").write_bytes(inference_bytes(model, training_data=False))
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    torch.use_deterministic_algorithms(True)
    assert all(own.isfinite().all() for own in ganzoo.load("model.safetensors").parameters())


@every_adversary
def test_each_phase_moves_only_its_own_networks(name):
    for frozen, moving in (("generator", "discriminator"), ("discriminator", "generator")):
        model = tiny(name, lr={frozen: 0.0})
        before = {key: torch.cat([p.flatten() for p in net.parameters()]) for key, net in model.networks.items()}
        plain_trainer(max_steps=1).fit(model, loader_for(model))
        after = {key: torch.cat([p.flatten() for p in net.parameters()]) for key, net in model.networks.items()}
        assert torch.equal(before[frozen], after[frozen]) and not torch.equal(before[moving], after[moving])


@pytest.mark.parametrize("name", models_of("gan", "paint"))
def test_a_seed_gives_the_same_pictures_however_many_are_drawn(name):
    model = tiny(name)
    loader_for(model)
    many = model.sample(70, seed=5)
    assert many.shape == (70, 3, 32, 32) and many.dtype == torch.uint8
    for n in (1, 7, 33):
        assert torch.equal(model.sample(n, seed=5), many[:n])
    middle = [getattr(chunk, "images", chunk) for chunk in model.stream(range(30, 41), 5)]
    assert torch.equal(torch.cat(middle), many[30:41])
    assert not torch.equal(model.sample(7, seed=6), many[:7])


@every_model
@pytest.mark.slow
def test_the_command_writes_a_whole_run_that_resumes_exactly_and_can_be_moved(name):
    settings = [*UNSCORED, f"model={name}", "data.flip=true", *["data.classes=true"] * (FAMILY[name] == "gan")]
    settings += (
        ["model.d_steps=2", "add=lecam+" + ("ada" if len(name) % 2 else "diffaug")]
        if "discriminator" in SETTINGS[name]
        else []
    )
    ganzoo_command("train", *settings, "steps=7", "out=straight")
    ganzoo_command("train", *settings, "steps=3", "out=first")
    shutil.move("first", "moved")
    ganzoo_command("train", "resume=moved", "steps=7")
    assert_same_state("straight", "moved")
    resumed = rows("moved")
    resumed[2] = {key: value for key, value in resumed[2].items() if not key.startswith("val/")}  # it ended there once
    assert resumed == rows("straight") and len(resumed) == 7
    assert Path("moved/config.yaml").exists() and Path("moved/samples/samples.png").exists()
    assert summary("moved").items() >= {"model": name, "data": "orchard", "steps": 7, "status": "finished"}.items()
    assert last_checkpoint("moved")["ganzoo"]["format"] == 3
    torch.testing.assert_close(*(output_of(ganzoo.load(run)) for run in ("moved", "straight")), rtol=0, atol=0)


@every_model
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_everything_that_suits_attaches(name, precision):
    suited = attachments(name)
    model = tiny(name, add=suited, **({"fq": {"mode": "quantize"}} if "fq" in suited else {}))
    batch = batch_for(model)
    with torch.autocast("cpu", enabled=precision != torch.float32):
        found = losses(model, batch)
    expected = {
        "d/gp",
        "d/r1",
        "d/r2",
        "d/bcr",
        "d/zcr",
        "d/lecam",
        "d/fq",
        "g/pl",
        "g/ortho",
        "g/zcr",
        "g/fq",
        "g/gfq",
    }
    assert found.keys() >= {term for term in expected if term[2:] in suited}
    assert "discriminator" not in model.networks or {"gp", "r1", "fq", "diffaug", "ada", "lecam"} <= set(suited)
    assert all(value.isfinite() for value in found.values())
    assert all(p.grad.isfinite().all() for key, p in model.networks.named_parameters() if ".rgb." not in key)


@every_model
def test_losses_and_gradients_equal_the_textbook_forms(name):
    results = []
    for plain in (False, True):
        model = tiny(name, add="diffaug" if "diffaug" in SETTINGS[name] else None)
        batch = batch_for(model).map(lambda own: own.double() if own.is_floating_point() else own)
        torch.manual_seed(0)
        for parameter in model.double().networks.parameters():  # gates and gains start at 0
            parameter.data += 0.02 * torch.randn(parameter.shape)
        normal, uniform = Draws.normal, Draws.uniform
        with (
            mock.patch.object(Draws, "normal", lambda *given, draw=normal: draw(*given).double()),
            mock.patch.object(Draws, "uniform", lambda *given, draw=uniform: draw(*given).double()),
            textbook_forms(model) if plain else nullcontext(),
        ):
            found = losses(model, in_default_layout(batch) if plain else batch)
        results.append(found | {key: p.grad for key, p in model.networks.named_parameters()})
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)


@every_adversary
def test_every_loss_attaches(name):
    model = tiny(name)
    for loss in LOSSES.values():
        for term in model.terms.modules():
            if isinstance(term, Adversarial):
                term.loss = loss
        assert all(value.isfinite() for value in losses(model, batch_for(model)).values())


@every_model
@pytest.mark.parametrize(
    ("size", "sides"), [*zip(SIZES, [[1024], [32, 64, 256], [32, 128], [32, 64, 1024]], strict=True)]
)
@pytest.mark.slow
def test_every_size_builds_and_gives_its_losses(name, size, sides, monkeypatch):
    """On tensors that have shapes and no values. Pretrained networks keep their layout, and lose their download."""
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **options: create(name, **options | {"pretrained": False}))
    monkeypatch.setattr("ganzoo.models.builder.initialise", lambda *_: None)
    for side in sides:
        with torch.device("meta"), torch.no_grad():
            options = {"base_resolution": None} if name in models_of("gan", "paint") else {}
            options |= {"classes": 3, "drop": "gp+r1+r2+pl+cr+diffaug+ada"}
            model = ganzoo.create(name, size=size, resolution=side, **options)
            images = torch.empty(2, 3, side, side)
            if model.needs == "boxes":
                _, logits, defaults = model.networks["network"](images)
                assert logits.shape == (2, len(defaults), 4)
                continue
            labels = torch.empty((2, side, side) if model.needs == "maps" else 2, dtype=torch.long)
            if getattr(model, "keeps_photos", False):
                assert model.networks["generator"](labels, torch.empty(2, 4, side, side)).shape == images.shape
                continue
            model.set_progress(1.0)
            batch, draws = (
                Batch(
                    images,
                    **{"domains": {"images_b": images}, "maps": {"maps": labels}}.get(model.needs, {"labels": labels}),
                ),
                Draws.for_rank(0, 0, 2, images.device),
            )
            if hasattr(model, "generator_pass"):
                generated = model.generator_pass(batch, draws, False)
                generated = Direction(generated, model.terms["a"], 0) if model.needs == "domains" else generated
                assert generated.fakes.shape == images.shape
            assert all(value.shape == () for value in model.losses(model.phases[0], 0, batch, draws).values())


def learns(model, loader, error, below, within):
    """Whether the error, from far above, gets that low. A GAN need not stay there, so it is checked as it trains."""
    errors = [error()]

    def check(trainer, *_):
        if model.steps % 20 == 0:
            errors.append(error())
            trainer.should_stop = errors[-1] < below

    plain_trainer(max_steps=within, callbacks=[LambdaCallback(on_train_batch_end=check)]).fit(model, loader)
    assert errors[0] > 1.5 * below > 1.5 * errors[-1], errors


@every_gan
@pytest.mark.slow
def test_learns_two_colours(name):
    colours, labels, model = (
        torch.tensor([[0.9, 0.1, 0.1], [0.1, 0.2, 0.9]]),
        torch.arange(64) % 2,
        tiny(name, classes=2),
    )
    images = colours[labels, :, None, None].expand(-1, -1, 32, 32) + 0.03 * torch.randn(64, 3, 32, 32)

    def error():
        drawn = torch.stack([model.sample(16, label=label).float().mean((0, 2, 3)) / 255 for label in range(2)])
        return (drawn - colours).abs().mean(1).max().item()

    learns(model, DataLoader(TensorDataset(images.clamp(0, 1), labels), batch_size=8), error, below=0.17, within=3000)


@pytest.mark.parametrize("name", models_of("paint"))
@pytest.mark.slow
def test_learns_to_paint_unseen_maps(name):
    model, (images, maps, _) = tiny(name), squares(8, seed=1)

    def error():
        errors = (model.paint(maps) / 255 - images).abs().mean(1)
        return max(errors[maps == label].mean().item() for label in range(3))

    learns(model, loader_for(model, 64), error, below=0.12, within=1500)


@pytest.mark.parametrize("name", models_of("translate"))
@pytest.mark.slow
def test_learns_to_turn_red_squares_blue_where_they_are(name):
    model, (images, maps, _) = tiny(name), squares(16, seed=7)
    images, red = images[::2], maps[::2, None] > 0
    wanted = torch.where(red, torch.tensor([0.1, 0.2, 0.9])[:, None, None], images)

    def error():
        errors = (model.translate(images, to="b") / 255 - wanted).abs().mean(1, keepdim=True)
        return max(errors[red].mean().item(), errors[~red].mean().item())

    learns(model, loader_for(model, 64), error, below=0.2, within=2000)
