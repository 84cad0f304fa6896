"""The examples of docs/extending.md, as a package outside ganzoo, and the rest of what that page promises."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import torch
from references import DRAWS
from support import (
    TESTS,
    UNSCORED,
    assert_same_state,
    finish,
    ganzoo_command,
    loader_for,
    pixels,
    plain_trainer,
    refusal,
    rows,
    spawn,
    summary,
)
from torch import nn

import ganzoo
from ganzoo.core import registry
from ganzoo.core.batch import Batch
from ganzoo.losses import AdversarialLoss, DiscriminatorAugmentation, LossTerm
from ganzoo.models import SAGAN, BiGAN, CycleGAN, GauGAN, UNet

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (TESTS.parent / "docs/extending.md").read_text("utf-8"), re.DOTALL)
OWN_CONFIG = ["--config-dir", "conf"]


@pytest.fixture(autouse=True)
def package(own_folder, monkeypatch):
    for _, code in BLOCKS:
        if name := re.match(r"# (\S+\.\w+)\n", code):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(code)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(registry.REGISTRY, "loss", dict(registry.REGISTRY["loss"]))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "mine"]:
        del sys.modules[name]


@pytest.mark.slow
def test_the_pages_commands_train_resume_and_sample_on_two_ranks():
    train, resume, sample = (shlex.split(line)[2:] for line in BLOCKS[0][1].splitlines())
    two = [*UNSCORED, "trainer.devices=2", "trainer.accelerator=cpu"]

    def run(command, *more):
        return finish(spawn(*more, *command[1:], launcher=[sys.executable, "-m", command[0]]))

    overrides, flags = [word for word in train if "=" in word and word != "out=run"], OWN_CONFIG
    run([train[0], *overrides, "out=straight", *flags], *two, "steps=6")
    assert "trust=mine.data+mine.losses+mine.models+mine.networks" in run(
        [train[0], *overrides, "out=run", *flags], *two, "steps=3"
    )
    run(resume, "steps=6")
    run(sample, "n=3")
    assert_same_state("run", "straight")
    assert summary("run").items() >= {"model": "pulled", "dataset": "stripes", "world_size": 2, "steps": 6}.items()
    assert all(float(row["loss/g_smooth"]) > 0 for row in rows("run"))
    model = ganzoo.load("run", trust=["mine"])
    assert type(model).__name__ == "Pulled" and torch.equal(pixels("drawn/000002.png"), model.sample(3)[2])


@pytest.mark.slow
def test_each_class_that_a_checkpoint_names_needs_trust_where_it_would_run():
    hooks = "+callbacks.timer._target_=pytorch_lightning.callbacks.Timer"
    ganzoo_command("train", *UNSCORED, "model=pulled", "data=stripes", hooks, "steps=1", "out=run", *OWN_CONFIG)
    model = "mine.models+mine.losses+mine.networks"
    for module in model.split("+"):
        others = "+".join(own for own in model.split("+") if own != module)
        assert f"trust={module}" in refusal("sample", "run=run", f"trust={others}")
        assert f"trust={module}" in refusal("train", "init=run", "metrics=none", f"trust={others}")
    assert "trust=mine.models" in refusal("sample", "run=run", "trust=min")
    ganzoo_command("sample", "run=run", f"trust={model}", "n=1")
    assert "trust=mine.data" in refusal("evaluate", "run=run", "metrics=fast", f"trust={model}")
    assert "trust=pytorch_lightning.callbacks" in refusal("train", "resume=run", "trust=mine")
    ganzoo_command("train", "resume=run", "steps=2", "trust=mine+pytorch_lightning")


def test_a_source_has_classes_takes_any_image_mode_and_is_cached_no_longer_than_its_code_lasts():
    def first_pixel(out):
        assert "200 images in 2 classes" in ganzoo_command(
            "prepare", "data=stripes", "data.classes=true", f"out={out}", *OWN_CONFIG
        )
        return pixels(f"{out}/images/thin/0.png")[:, 0, 0]

    assert len(first_pixel("colour").unique()) == 3
    Path("mine/data.py").write_text(Path("mine/data.py").read_text().replace("(colours)", '(colours).convert("LA")'))
    del sys.modules["mine.data"]
    assert len(first_pixel("grey").unique()) == 1


def test_the_python_example():
    exec(BLOCKS[-1][1], names := {})
    model = names["model"]
    plain_trainer(max_steps=1).fit(model, loader_for(model))
    assert model.latest["loss/g_smooth"] > 0
    with pytest.raises(ganzoo.UserError, match="already"):
        ganzoo.register("loss", "kl", Constant)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("smoth:\n  weight: 1", "needs a _target_"),
        ("generater:\n  width: 1", "Did you mean generator"),
        ("los: hinge", "Did you mean loss"),
        ("cycle:\n  weight: 1", "does not suit"),
        ("pull: 2", "from 0 to 1"),
        ("generator:\n  hidden: 0", "model.generator.hidden=0"),
        ("smooth:\n  wieght: 1", "Did you mean weight"),
        ("smooth:\n  weight: -1", "not negative"),
        ("other:\n  _target_: mine.losses.Smoth", "cannot be imported"),
        ("other:\n  _target_: mine.networks.Generator", "LossTerm class"),
    ],
)
def test_a_slip_in_a_models_file_is_refused(change, message):
    Path("conf/model/slip.yaml").write_text(f"defaults:\n  - pulled\n  - _self_\n{change}\n")
    assert message in refusal("train", *UNSCORED, "model=slip", *OWN_CONFIG)
    assert not Path("outputs").exists()


class Constant(LossTerm):
    def __init__(self, value=1.0):
        super().__init__()
        self.constant = value

    def generator(self, ctx):
        assert ctx.fakes.requires_grad and ctx.fakes.shape == ctx.reals.shape
        return self.constant + 0 * ctx.fakes.mean()

    def discriminator(self, ctx):
        assert not ctx.fakes.requires_grad
        return 2 * self.constant + 0 * (ctx.real_logits - ctx.fake_logits).mean()


def logged(model, steps=1):
    plain_trainer(max_steps=steps).fit(model, loader_for(model))
    return {key: float(value) for key, value in model.latest.items() if "own" in key}


@pytest.mark.parametrize(("kind", "times"), [(BiGAN, 1), (GauGAN, 1), (CycleGAN, 2)])
def test_the_weight_and_the_interval_are_applied_for_a_term(kind, times):
    def model(**settings):
        return kind(size="tiny", classes=3, own={"_target_": Constant, "value": 3, **settings})

    assert logged(model(weight=0.5)) == {"loss/g_own": 1.5 * times, "loss/d_own": 3 * times}
    assert logged(model(every=2))["loss/g_own"] == 6 * times and not logged(model(every=2), steps=2)
    assert not logged(model(weight=0))


def test_an_optional_term_is_an_attachment():
    own = {"_target_": Constant, "optional": True}
    assert not logged(SAGAN(size="tiny", own=own)) and logged(SAGAN(size="tiny", own=own, add="own"))


class Second(LossTerm):
    network = "second"

    def discriminator(self, ctx):
        return ctx.networks["second"](ctx.reals).square().mean()


class Tiny(nn.Conv2d):
    def __init__(self, channels):
        super().__init__(channels, 1, 1)


class Untrained(LossTerm):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(1, 1)


class PerImage(LossTerm):
    def generator(self, ctx):
        return ctx.fakes.mean((1, 2, 3))


def test_a_terms_network_is_trained_and_stray_parameters_are_refused():
    model = SAGAN(size="tiny", own={"_target_": Second}, second={"_target_": Tiny}, lr={"second": 0.1})
    before = model.networks["second"].weight.clone()
    assert logged(model) and not torch.equal(model.networks["second"].weight, before)
    with pytest.raises(ganzoo.UserError, match=r"model\.lr\.second"):
        SAGAN(size="tiny", own={"_target_": Second}, second={"_target_": Tiny})
    with pytest.raises(ganzoo.UserError, match="no update would train"):
        SAGAN(size="tiny", own={"_target_": Untrained})
    with pytest.raises(ganzoo.UserError, match="one value"):
        logged(SAGAN(size="tiny", own={"_target_": PerImage}))
    with pytest.raises(ganzoo.UserError, match="not a setting of a UNet"):
        UNet(size="tiny", classes=3, own={"_target_": Constant})


class Blank(DiscriminatorAugmentation):
    def images(self, images, draws):
        return 0 * images


class Gap(AdversarialLoss):
    def discriminator(self, real, fake):
        return (real - fake).abs().mean() + 7

    generator = discriminator


def test_an_augmentation_and_an_adversarial_loss_of_the_users():
    model = SAGAN(size="tiny", blank={"_target_": Blank}, loss={"_target_": Gap})
    assert model.losses(model.phases[0], 0, Batch(torch.rand(6, 3, 32, 32)), DRAWS) == {"adversarial": 7}


class Mine(BiGAN):
    pass


def test_a_subclass_in_a_script_is_what_its_checkpoint_gives_back():
    model, trainer = Mine(size="tiny"), plain_trainer(max_steps=1)
    trainer.fit(model, loader_for(model))
    trainer.save_checkpoint("mine.ckpt")
    assert type(Mine.load_from_checkpoint("mine.ckpt")) is type(ganzoo.load("mine.ckpt", trust=[__name__])) is Mine
    with pytest.raises(ganzoo.UserError, match="trust"):
        BiGAN.load_from_checkpoint("mine.ckpt")
