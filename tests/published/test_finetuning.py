"""init= with a published file: what the recipe sets, and how the weights meet other data."""

from pathlib import Path

import authors
import pytest
import torch
import yaml
from support import UNSCORED, ganzoo_command, last_checkpoint, photos, refusal

import ganzoo
from ganzoo import published
from ganzoo.models.builder import model_class
from ganzoo.models.transfer import copy_weights

BRIEF = [*UNSCORED, "steps=2", "data.batch_size=4", "out=run"]


def config_of(run="run"):
    return yaml.safe_load(Path(run, "config.yaml").read_text())


def started(name, **facts):
    """A published model, and one for other data that has taken its weights."""
    saved = published.read(path := authors.write(name))
    spec = saved["ganzoo"]["spec"] | facts
    model = model_class(spec, ())(spec, pretrained=False).eval()
    return ganzoo.load(path), model, copy_weights(saved, model)


def test_the_recipe_freezes_the_first_blocks_and_adds_ada_and_the_run_resumes():
    path = authors.write("stylegan3 32")
    ganzoo_command("train", f"init={path}", *BRIEF)
    config, before, after = config_of(), published.read(path)["state_dict"], last_checkpoint("run")["state_dict"]
    assert "ada" in config["model"]["attached"] and config["data"]["resolution"] == 32
    for name, tensor in before.items():
        if name.startswith("networks.discriminator"):
            kept = any(f".blocks.{block}." in name for block in range(config["freeze"]))
            assert torch.equal(after[name], tensor) == kept, name
    ganzoo_command("train", "resume=run", "steps=3")
    ganzoo_command("export", "run=run", "onnx=false", "out=exported")
    assert "fine-tuned from a file of NVlabs' StyleGAN2" in Path("exported/README.md").read_text()


def test_the_command_line_wins_over_the_recipe():
    path = authors.write("stylegan3 32")
    ganzoo_command("train", f"init={path}", *BRIEF, "freeze=0", "drop=ada", "model.lr.generator=0.5")
    config = config_of()
    assert (config["freeze"], config["model"]["lr"]["generator"]) == (0, 0.5) and "ada" not in config["model"][
        "attached"
    ]
    ganzoo_command("train", f"init={path}", *BRIEF[:-1], "out=plain", "finetune=false")
    assert config_of("plain")["freeze"] == 0 and "ada" not in config_of("plain")["model"]["attached"]
    assert "needs init=" in refusal("train", *BRIEF[:-1], "finetune=true")


def test_without_a_discriminator_the_generator_waits_for_a_new_one():
    path = authors.write("dcgan colour")
    path.with_name("netD_epoch_24.pth").unlink()
    assert "none to keep" in refusal("train", f"init={path}", *BRIEF, "freeze=1")
    assert "init has no discriminator" in ganzoo_command("train", f"init={path}", *BRIEF)
    name = "generator.first.weight"
    assert torch.equal(
        last_checkpoint("run")["state_dict"][f"networks.{name}"], published.read(path)["state_dict"][f"average.{name}"]
    )
    ganzoo_command("train", f"init={path}", *BRIEF[:-1], "out=soon", "model.g_delay=1")
    assert not torch.equal(*(last_checkpoint(run)["state_dict"][f"networks.{name}"] for run in ("run", "soon")))


def test_a_conditional_model_learns_photos_without_classes_as_one_class():
    output = ganzoo_command(
        "train", f"init={authors.write('biggan 32')}", *BRIEF, "data=folder", f"data.root={photos('mine', 6)}"
    )
    assert "no counterpart" not in output and ganzoo.load("run").classes == ["all"]
    ganzoo_command("train", "resume=run", "steps=3")
    ganzoo_command("sample", "run=run", "n=2")


def test_an_export_of_ours_gives_its_model_to_a_new_run(trained):
    ganzoo_command("export", f"run={trained}", "onnx=false", "out=exported")
    output = ganzoo_command("train", "init=exported", *BRIEF, "data.classes=true")
    assert (
        config_of()["model"]["generator"] == config_of(trained)["model"]["generator"] and "no counterpart" not in output
    )


def test_a_class_keeps_its_embedding_by_name_and_a_new_one_starts_as_the_mean():
    old, new, missing = started("nvlabs 32", classes=["2", "new"], class_sizes=[1, 1])
    assert all("centres" in name for name in missing)
    assert torch.equal(new.sample(2, label="2"), old.sample(2, label="2"))
    rows = [own.average["generator"].mapping.embedding.weight for own in (old, new)]
    torch.testing.assert_close(rows[1][1], rows[0].mean(0))


@pytest.mark.parametrize("name", ["stylegan3 32", "dcgan colour"])
def test_a_model_that_gains_classes_first_draws_what_it_drew(name):
    old, new, _ = started(name, classes=["a", "b"], class_sizes=[1, 1])
    latents = torch.randn(2, old.prior.size)
    torch.testing.assert_close(new(latents, torch.arange(2)), old(latents), atol=1e-4, rtol=0)


def test_a_colour_model_starts_a_grey_one_and_the_reverse():
    for name, channels in (("stylegan3 32", 1), ("stylegan3 128", 3)):
        old, new, missing = started(name, channels=channels)
        latents, grey = torch.randn(4, old.prior.size), torch.randn(4, 1, old.resolution, old.resolution)
        drawn = old(latents)
        wanted = (
            drawn.expand(-1, 3, -1, -1)
            if channels == 3
            else torch.einsum("bchw,c->bhw", drawn, torch.tensor([0.299, 0.587, 0.114]))[:, None]
        )
        torch.testing.assert_close(new(latents), wanted, atol=1e-4, rtol=0)
        logits = [own.networks["discriminator"](grey.expand(-1, own.channels, -1, -1)) for own in (old, new)]
        torch.testing.assert_close(*logits, atol=1e-4, rtol=0)
        assert not missing


def test_a_painter_keeps_the_labels_that_it_shares_by_name():
    old, new, missing = started("spade 64", classes=["3", "1", "new"])
    maps = torch.randint(2, (1, 8, 8)).repeat_interleave(8, 1).repeat_interleave(8, 2)
    assert not missing
    torch.testing.assert_close(new.paint(maps), old.paint(2 - 2 * maps), rtol=0, atol=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["cyclegan 64", "spade 128x64", "ssd 375x500", "fqgan 64", "mimicry 32", "mnist", "nvlabs 32"]
)
def test_each_kind_of_model_is_fine_tuned(name):
    smaller = ["data.resolution=32"] * name.startswith("cycle")
    smaller += ["metrics.validation=2", "metrics.curve_samples=2", "callbacks.sample_grids=null"] * name.startswith(
        "ssd"
    )
    ganzoo_command(
        "train", f"init={authors.write(name)}", *BRIEF, "data.batch_size=2", "data.options.count=64", *smaller
    )
    model = ganzoo.load("run")
    assert model.steps == 2 and not model.imported and model.spec["derived_from"]
