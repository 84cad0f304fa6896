"""R3GAN, the autoencoders, FastGAN and Projected GAN, against their papers."""

import pytest
import torch
from references import DRAWS, LOSSES, context_of, reaches
from support import (
    loader_for,
    plain_trainer,
    squares,
)

import ganzoo
from ganzoo.core.batch import Batch
from ganzoo.losses.penalties import R1
from ganzoo.networks.perceptual import Frozen
from ganzoo.networks.r3gan import Bottleneck


def test_r3gan():
    x, loss = torch.randn(2, 16, 4, 4), LOSSES["relativistic"]
    assert torch.equal(Bottleneck(16, 16, 8)(x), x)
    real, fake = torch.randn(2, 5, 1)
    torch.testing.assert_close(loss.discriminator(real + 3, fake + 3), loss.discriminator(real, fake))
    ctx, fading = context_of("r3gan"), R1(1.0, 1, final=0.1)
    first, fading.progress = fading.value(ctx), 0.6
    torch.testing.assert_close(fading.value(ctx), 0.1 * first)


def test_the_code_critic_takes_the_prior_for_real():
    model = ganzoo.create("aae", size="tiny", lr={"encoder": 0.0})
    plain_trainer(max_steps=30).fit(model, loader_for(model))
    codes = model.encode(next(iter(loader_for(model)))[0])
    assert model.networks["critic"](torch.randn(64, 8)).mean() > 0 > model.networks["critic"](codes).mean()


def test_fastgans_decoders_teach_its_discriminator_on_reals_alone():
    ctx, term = context_of("fastgan"), ganzoo.create("fastgan", size="tiny").terms.decoders
    assert ctx.real_logits.shape == ctx.fake_logits.shape == (6, 2 * 25) and len(ctx.features) == 2
    assert reaches(term.discriminator(ctx), ctx.networks["discriminator"].trunk)
    assert not reaches(term.discriminator(ctx), ctx.networks["generator"])


def test_projected_passes_gradients_through_a_network_that_stays_frozen():
    ctx = context_of("projected", discriminating=False)
    model = ganzoo.create("projected", size="small", resolution=32).train()
    ctx.networks["discriminator"] = model.networks["discriminator"]
    assert reaches(ctx.fake_logits.sum(), ctx.networks["generator"])
    frozen = model.networks["discriminator"].frozen.fetch()
    assert not frozen.training and not set(frozen.parameters()) & set(model.parameters())


@pytest.mark.parametrize(
    ("name", "add", "passes"), [("vaegan", None, 2), ("dcgan", "aided", 2), ("cyclegan", "aided", 4)]
)
def test_a_step_makes_frozen_features_once_for_each_side(name, add, passes):
    model, calls = ganzoo.create(name, size="tiny", add=add), []
    for part in model.modules():
        if isinstance(part, Frozen):
            part.register_forward_hook(lambda *_: calls.append(1))
    plain_trainer(max_steps=1).fit(model, loader_for(model))
    assert len(calls) == passes


def test_kept_views_give_the_scores_of_a_plain_pass():
    ctx = context_of("projected", add="diffaug")
    for pair, scores in ((ctx.real_input, ctx.real_logits), (ctx.fake_input, ctx.fake_logits)):
        torch.testing.assert_close(scores, ctx.networks["discriminator"](pair.images))
    assert not torch.equal(ctx.real_input.images, ctx.generated.batch.images)
    assert not reaches(ctx.fake_logits.sum(), ctx.networks["generator"])


def test_vaegan_reconstructs_the_even_rows_however_the_batch_is_split():
    model, batch = ganzoo.create("vaegan", size="tiny", add="diffaug"), Batch(torch.rand(6, 3, 32, 32) * 2 - 1)
    whole, part = (model.generator_pass(batch.rows(first, 6), DRAWS.rows(first, 6), True) for first in (0, 3))
    torch.testing.assert_close(whole.latents[3:], part.latents)
    assert (whole.latents == model.prior.draw(DRAWS)).all(1).tolist() == [False, True] * 3
    whole.fakes = batch.images + torch.tensor([0.0, 1.0] * 3)[:, None, None, None]
    assert model.terms(whole, DRAWS, False)["likeness"] == 0  # so both were augmented alike


@pytest.mark.slow
def test_vaegan_learns_to_reconstruct():
    model, images = ganzoo.create("vaegan", size="tiny"), squares(16, seed=3)[0]
    plain_trainer(max_steps=200).fit(model, loader_for(model, 64, 16))
    again = model.reconstruct(images) / 255
    assert (again - images).abs().mean() < 0.7 * (again - images.roll(1, 0)).abs().mean()
