"""Published layouts, and the Python interface."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from hydra import compose, initialize_config_dir
from scipy import stats
from support import MODELS, OWN, TESTS, UNSCORED, ganzoo_command, last_checkpoint, loader_for, plain_trainer, refusal
from torch.utils.data import DataLoader

import ganzoo
from ganzoo.core.draws import Draws
from ganzoo.core.geometry import Geometry
from ganzoo.data.adapter import BatchAdapter
from ganzoo.data.opening import open_data
from ganzoo.networks.prior import Prior

SQUARE = Geometry.of({"resolution": 32}, "images")


@pytest.mark.parametrize(
    ("name", "settings", "generator", "discriminator"),
    [
        ("gan", {"resolution": 28, "channels": 1}, 227_344, 201_217),
        ("dcgan", {"resolution": 32}, 1_068_928, 663_296),
        ("dcgan", {"resolution": 64}, 3_576_704, 2_765_568),
        ("dcgan", {"resolution": 128}, 12_786_560, 11_164_416),
        ("biggan", {"resolution": 128, "classes": 1000}, 70_433_988, 87_982_370),
        ("biggan", {"resolution": 32, "classes": 10}, 4_304_387, 4_207_361),
        ("sagan", {"resolution": 32, "classes": 10}, 4_386_308, 1_075_586),  # torch-mimicry's
    ],
)
def test_published_parameter_counts(name, settings, generator, discriminator):
    with torch.device("meta"):
        networks = ganzoo.create(name, size="paper", init="normal", **settings).networks
    counts = [sum(p.numel() for p in networks[key].parameters()) for key in ("generator", "discriminator")]
    assert counts == [generator, discriminator]


def test_importing_is_light_and_changes_nothing():
    code = "import sys, ganzoo.cli, ganzoo.train; sys.argv[1:] = ['list']; ganzoo.cli.main(); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "CR-BigBiGAN" in printed and "motorbike" in printed
    assert not {"torch", "wandb", "ganzoo.runtime.hardware"} & set(printed.split())


def test_create_depends_on_its_seed_alone_and_leaves_the_global_generator_be():
    state = torch.get_rng_state()
    first = ganzoo.create("dcgan", size="tiny", seed=3).sample(2)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(1)
    assert torch.equal(ganzoo.create("dcgan", size="tiny", seed=3).sample(2), first)
    assert not torch.equal(ganzoo.create("dcgan", size="tiny", seed=4).sample(2), first)


def test_create_works_inside_another_hydra_application(tmp_path):
    (tmp_path / "theirs.yaml").write_text("a: 1")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        ganzoo.create("gan", size="tiny")
        assert compose("theirs").a == 1


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("sagn", {}, "Did you mean sagan"),
        ("sagan", {"resolution": 60}, "such as 64"),
        ("sagan", {"los": "hinge"}, "model.loss"),
        ("sagan", {"generator": {"widht": 8}}, "Did you mean width"),
        ("sagan", {"generator": {"attention": 5}}, "Choose from: 8, 16, 32"),
        ("sagan", {"add": "zoom"}, "Choose from"),
        ("fqgan", {"fq": {"layers": [9]}}, "blocks 0 to 3"),
    ],
)
def test_create_names_the_fix(name, settings, message):
    with pytest.raises(ganzoo.UserError, match=message):
        ganzoo.create(name, size="tiny", **settings)


def test_any_loaders_batch_means_the_same():
    pixels = torch.randint(256, (4, 3, 32, 32), dtype=torch.uint8)
    forms = [pixels, (pixels / 255, torch.zeros(4)), [pixels / 127.5 - 1], {"image": pixels.float()}, pixels.double()]
    for form in forms:
        torch.testing.assert_close(BatchAdapter(SQUARE, 3, 0)(form).images, pixels / 127.5 - 1)
    assert BatchAdapter(SQUARE, 3, 0)(torch.rand(2, 1, 50, 70)).images.shape == (2, 3, 32, 32)
    adapter = BatchAdapter(SQUARE, 3, 0)
    adapter(pixels / 127.5 - 1)
    assert adapter(torch.full((1, 3, 32, 32), 0.5)).images.mean() == 0.5


def test_each_discriminator_update_gets_a_batch_of_its_own():
    model, seen = ganzoo.create("sagan", size="tiny", d_steps=3), []
    model.networks["discriminator"].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, 0, 0, 0]))
    images = torch.arange(6, dtype=torch.uint8)[:, None, None, None].expand(-1, 3, 32, 32)
    plain_trainer(max_steps=1).fit(model, DataLoader(images, batch_size=2))
    assert [round((value.item() + 1) * 127.5) for value in seen[:3]] == [0, 2, 4]


@pytest.mark.parametrize(("shared", "passes"), [(True, 1), (False, 2)])
def test_generator_passes_per_step(shared, passes):
    model, latents = ganzoo.create("sagan", size="tiny", shared_pass=shared), []
    model.networks["generator"].register_forward_pre_hook(lambda _, inputs: latents.append(inputs[0].sum().item()))
    plain_trainer(max_steps=1).fit(model, DataLoader(torch.rand(4, 3, 32, 32), batch_size=4))
    assert len(latents) == len(set(latents)) == passes


def test_half_precision_is_refused():
    with pytest.raises(ganzoo.UserError, match="bf16-mixed"):
        plain_trainer(precision="bf16-true").fit(
            ganzoo.create("gan", size="tiny"), DataLoader(torch.rand(4, 3, 32, 32))
        )


def test_the_average_follows_its_formula_and_its_statistics_fit_it():
    model = ganzoo.create("dcgan", size="tiny", ema={"decay": 0.9, "ramp": 0})
    expected = model.networks["generator"].first.weight.detach().clone()

    class Watch(pl.Callback):
        def on_train_batch_end(self, *_):
            expected.mul_(0.9).add_(0.1 * model.networks["generator"].first.weight.detach())

    plain_trainer(max_steps=40, callbacks=[Watch()]).fit(model, DataLoader(torch.rand(8, 3, 32, 32), batch_size=4))
    torch.testing.assert_close(model.average["generator"].first.weight, expected)
    latents = torch.randn(2000, 16)
    with_stored = model(latents)
    with_own = model.average["generator"].train()(latents)
    assert (with_stored - with_own).abs().mean() < 0.1 * with_own.std()


def test_truncation_is_a_truncated_normal():
    latents = Prior(50, "normal").draw(Draws.for_rank(0, 0, 100, torch.device("cpu")), 0.8)
    assert stats.kstest(latents.flatten(), stats.truncnorm(-0.8, 0.8).cdf).pvalue > 0.01


@pytest.mark.parametrize("truncation", [0, 0.3, 0.7])
@pytest.mark.parametrize("name", ["gan", "dcgan", "bigbigan", "vaegan", "fastgan", "r3gan"])
def test_truncation_does_not_fade_the_pictures(name, truncation):
    model = ganzoo.create(name, size="tiny")
    usual, truncated = (model.sample(32, truncation=own).float() for own in (None, truncation))
    assert truncated.std(0).mean() > 0.8 * usual.std(0).mean() > 0


@pytest.mark.parametrize("saved", sorted(TESTS.glob("checkpoints/*.ckpt")), ids=lambda path: path.stem)
def test_a_released_checkpoint_still_gives_its_output_and_resumes(saved, tmp_path):
    expected, model = torch.load(saved, weights_only=True)["expected"], ganzoo.load(saved)
    with torch.no_grad():
        torch.testing.assert_close(model(*expected["inputs"]), expected["output"], atol=1e-3, rtol=1e-3)
    (tmp_path / "run/checkpoints").mkdir(parents=True)
    state = torch.load(saved, weights_only=True)
    if state["ganzoo"]["format"] > 1:  # the orchard's pixels may round differently on another processor
        state["run"]["data_digest"] = open_data(state["run"]["config"]["data"], model.needs).digest
    torch.save(state, "run/checkpoints/last.ckpt")
    ganzoo_command("train", "resume=run", "steps=12")
    assert last_checkpoint("run")["ganzoo"]["steps"] == 12


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_a_strangers_checkpoint_runs_no_code(trained):
    torch.save({"ganzoo": Trap()}, "torch.ckpt")
    Path("pickle.ckpt").write_bytes(pickle.dumps(Trap(), protocol=2))
    targeted = last_checkpoint(trained)
    for spec in (targeted["ganzoo"]["spec"], targeted["run"]["config"]["model"]):
        spec["generator"] = {"_target_": "os.mkdir", "path": "sprung"}
    Path("run/checkpoints").mkdir(parents=True)
    torch.save(targeted, "run/checkpoints/last.ckpt")
    for path in ("torch.ckpt", "pickle.ckpt", "run"):
        with pytest.raises(ganzoo.UserError):
            ganzoo.load(path)
    for key in ("resume", "init"):
        assert "trust=os" in refusal("train", f"{key}=run", "data.classes=true")
    with pytest.raises(ganzoo.UserError, match=r"torch\.nn\.Module class"):
        ganzoo.load("run", trust=["os"])
    assert not Path("sprung").exists()


def test_broken_and_future_checkpoints_are_named(trained):
    Path("cut.ckpt").write_bytes((trained / "checkpoints/last.ckpt").read_bytes()[:5000])
    assert "damaged" in refusal("sample", "run=cut.ckpt")
    torch.save({"ganzoo": {"format": 99}}, "future.ckpt")
    assert "Upgrade" in refusal("sample", "run=future.ckpt")


def test_a_users_own_generator(monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    settings = [*UNSCORED, "model=mine", "--config-dir", OWN]
    assert "trust=own_networks" in ganzoo_command("train", "steps=4", "out=straight", *settings)
    ganzoo_command("train", "steps=2", "out=run", *settings)
    assert "trust=own_networks" in refusal("sample", "run=run")
    ganzoo_command("train", "resume=run", "steps=4", "trust=own_networks")
    resumed, straight = (ganzoo.load(run, trust=["own_networks"]).sample(2) for run in ("run", "straight"))
    assert torch.equal(resumed, straight)  # though it has dropout


@pytest.mark.parametrize("name", MODELS)
def test_a_users_model_of_format_2_is_given_a_class_that_builds_the_same_networks(name):
    """Format 2 named no class, so that of a model under the user's own name is told from its parts."""
    model, saved = ganzoo.create(name, size="tiny", classes=3), {}
    model.on_save_checkpoint(saved)
    saved["ganzoo"] |= {"format": 2, "spec": {k: v for k, v in model.spec.items() if k != "kind"} | {"name": "mine"}}
    saved["ganzoo"]["spec"]["idle"] = {"_target_": "nowhere.Loss"}  # it was never built, and must not be now
    saved["state_dict"] = {key: own.clone() for key, own in saved["state_dict"].items()}
    torch.save(saved, "old.ckpt")
    loaded = ganzoo.load("old.ckpt")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    losses = []
    for own in (model, loaded):
        plain_trainer(max_steps=1).fit(own, loader_for(own))
        losses.append(own.latest)
    torch.testing.assert_close(*losses, rtol=0, atol=0)
