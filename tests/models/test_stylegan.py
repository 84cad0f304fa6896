"""StyleGAN's styles, growth and path length."""

import pytest
import torch
from references import DRAWS, context_of
from support import (
    CPU,
    UNSCORED,
    ganzoo_command,
    refusal,
)
from torch.nn import functional as F

import ganzoo
from ganzoo.core.draws import Draws
from ganzoo.models.stylegan import PathLength
from ganzoo.networks.stylegan import growth


@pytest.mark.parametrize("name", ["stylegan", "stylegan2"])
def test_styles(name):
    model = ganzoo.create(name, size="tiny", resolution=64)
    model.set_progress(1.0)
    assert model.networks["generator"].count == 10 and model.terms.joins(8) and not model.terms.joins(6)
    assert len(model.sample(4, truncation=0).unique(dim=0)) == 1
    assert torch.equal(model.sample(4, truncation=1), model.sample(4))
    mixed = model.mix(3)
    assert (mixed.diagonal().movedim(-1, 0).int() - model.sample(3)).abs().max() <= 1
    assert len(mixed.flatten(0, 1).unique(dim=0)) == 9
    generator = model.networks["generator"]
    styles = generator.styles(torch.randn(200, 16), None, generator.draw_noise(Draws.for_rank(0, 0, 200, CPU)))
    switches = (styles.diff(dim=1) != 0).any(2).sum(1)
    assert switches.max() == 1 and 70 < switches.sum() < 130  # mixing is 0.5 at this size


def test_stylegan_grows_without_jumps():
    assert [growth(step / 8, 0.5, 3) for step in range(6)] == [(1, 1), (2, 0), (2, 1), (3, 0), (3, 1), (3, 1)]
    model, latents = ganzoo.create("stylegan", size="tiny", growing=0.5), torch.randn(4, 16)
    images, results = torch.randn(4, 3, 32, 32), []
    for edge in (0.125, 0.25, 0.375, 0.5):
        for progress in (edge - 1e-6, edge + 1e-6):
            model.set_progress(progress)
            results.append((model.networks["generator"](latents), model.networks["discriminator"](images)))
        torch.testing.assert_close(*results[-2:], atol=1e-3, rtol=0)
    assert torch.equal(results[0][0], F.interpolate(results[0][0][:, :, ::4, ::4], 32))


@pytest.mark.slow
def test_a_growing_model_is_full_size_when_its_minutes_end_and_stays_so_under_init():
    ganzoo_command("train", *UNSCORED, "model=stylegan", "model.growing=0.5", "minutes=0.03", "out=run")
    ganzoo_command("train", "init=run", "metrics=none", "steps=1", "out=tuned")
    for run in ("run", "tuned"):
        images = ganzoo.load(run).sample(2)
        assert not torch.equal(images[..., ::2], images[..., 1::2])


def test_init_from_a_model_that_had_not_grown_grows_again():
    ganzoo_command("train", *UNSCORED, "model=stylegan", "steps=1", "out=run")
    ganzoo_command("train", "init=run", "metrics=none", "steps=1", "out=tuned")
    assert ganzoo.load("tuned").spec["growing"] == 0.1


def test_path_length_of_a_linear_synthesis():
    ctx = context_of("stylegan2", discriminating=False)
    generator = ctx.networks["generator"]
    matrix = torch.randn(generator.count * 16, 3 * 32 * 32)
    generator.synthesis = lambda styles, noise: (styles.flatten(1) @ matrix).view(-1, 3, 32, 32)
    directions = DRAWS.within("path").rows(0, 3).normal("direction", 3, 32, 32).flatten(1) / 32
    lengths, term = (directions @ matrix.T).norm(dim=1) / generator.count**0.5, PathLength(generator, 2.0, 4)
    torch.testing.assert_close(term.value(ctx), 8 * (lengths - 0.01 * lengths.mean()).square().mean())
    term.after_update()
    torch.testing.assert_close(term.usual, 0.01 * lengths.mean())


@pytest.mark.parametrize("name", ["stylegan2", "r3gan"])
def test_a_plain_discriminator_can_be_swapped_for_the_papers(name):
    plain, own = (ganzoo.create(name, size="small", discriminator={"plain": plain}) for plain in (True, False))
    assert all(layer.u is not None for layer in plain.weighted["discriminator"])
    assert all(layer.u is None for layer in own.weighted["discriminator"])
    older = own.spec | {"discriminator": {k: v for k, v in own.spec["discriminator"].items() if k != "plain"}}
    torch.testing.assert_close(type(own)(older).state_dict(), own.state_dict())


@pytest.mark.parametrize(("name", "key", "value"), [("stylegan2", "residual", True), ("r3gan", "depth", 2)])
def test_a_setting_that_the_plain_discriminator_would_ignore_is_refused(name, key, value):
    with pytest.raises(ganzoo.UserError, match=f"{key} has no effect.*plain=false"):
        ganzoo.create(name, size="small", discriminator={key: value})
    assert "plain=false" in refusal("train", f"model={name}", "size=small", f"model.discriminator.{key}={value}")
    assert ganzoo.create(name, size="small", discriminator={key: value, "plain": False}).spec["discriminator"][key]
