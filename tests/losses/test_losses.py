"""Adversarial losses and regularisers, against their formulas."""

import math
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import DRAWS, LOSSES, context_of, reaches
from support import MODELS
from torch import nn
from torch.nn import functional as F

import ganzoo
from ganzoo.config.compose import composed
from ganzoo.core import registry
from ganzoo.core.batch import Batch
from ganzoo.losses import LossContext
from ganzoo.losses.consistency import BalancedConsistency, Consistency, LatentConsistency
from ganzoo.losses.diffaugment import DiffAugment
from ganzoo.losses.objective import Objective
from ganzoo.losses.penalties import R1, GradientPenalty, off_diagonal_energy
from ganzoo.models.bigan import JointAdversarial

LN2 = math.log(2)


def test_the_config_checks_know_every_loss_and_attachment():
    for group in registry.REGISTRY:
        assert all(registry.lookup(group, name, group) for name in registry.names(group))
    assert set(registry.names("model")) == {*MODELS, "inpainting"}  # which experiment=defects chooses
    offered = {key for name in MODELS for key in composed("train", [f"model={name}"]).model}
    assert {*registry.names("attachment"), *registry.names("loss")} <= offered


@pytest.mark.parametrize(
    ("name", "d", "g"),
    [
        ("minimax", 2 * LN2, -LN2),
        ("nonsaturating", 2 * LN2, LN2),
        ("least_squares", 1, 1),
        ("hinge", 2, 0),
        ("wasserstein", 0, 0),
        ("relativistic", LN2, LN2),
        ("relativistic_average", 1, 1),
    ],
)
def test_losses_at_zero(name, d, g):
    loss, zero = LOSSES[name], torch.zeros(4, 3)
    assert loss.discriminator(zero, zero).item() == pytest.approx(d)
    assert loss.generator(zero if loss.needs_reals else None, zero).item() == pytest.approx(g)


def test_losses_against_torch():
    r, f, one = torch.randn(9, 1), torch.randn(9, 1), torch.ones(9, 1)
    bce = F.binary_cross_entropy_with_logits
    expected = {
        "minimax": (bce(r, one) + bce(f, 0 * one), -bce(f, 0 * one)),
        "nonsaturating": (bce(r, one) + bce(f, 0 * one), bce(f, one)),
        "least_squares": (F.mse_loss(r, one) + F.mse_loss(f, 0 * one), F.mse_loss(f, one)),
        "hinge": (F.hinge_embedding_loss(r, -one) + F.hinge_embedding_loss(-f, -one), -f.mean()),
        "wasserstein": (f.mean() - r.mean(), -f.mean()),
        "relativistic": (bce(r - f, one), bce(f - r, one)),
        "relativistic_average": (
            (F.mse_loss(r - f.mean(), one) + F.mse_loss(f - r.mean(), -one)) / 2,
            (F.mse_loss(r - f.mean(), -one) + F.mse_loss(f - r.mean(), one)) / 2,
        ),
    }
    for name, loss in LOSSES.items():
        found = loss.discriminator(r, f), loss.generator(r if loss.needs_reals else None, f)
        torch.testing.assert_close(found, expected[name])


@pytest.mark.parametrize("name", LOSSES)
def test_an_encoder_is_rewarded_for_lower_real_scores(name):
    real, fake = torch.full((4, 1), 0.7, requires_grad=True), torch.zeros(4, 1, requires_grad=True)
    to_real, to_fake = torch.autograd.grad(LOSSES[name].generator(real, fake), [real, fake])
    assert (to_real > 0).all() and (to_fake < 0).all()


def test_each_score_has_its_own_hinge():
    scores = torch.tensor([[3.0, -1.0, 1.0]])
    assert LOSSES["hinge"].discriminator(scores, torch.full((1, 3), -1.0)).item() == pytest.approx(2 / 3)


def test_penalties_of_a_linear_discriminator():
    linear = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 1))
    ctx, norm = context_of(discriminator=linear), linear[1].weight.norm()
    torch.testing.assert_close(R1(3.0, 1).value(ctx), 3 * norm**2 / 2)
    penalty = GradientPenalty(10.0, 1).value(ctx)
    torch.testing.assert_close(penalty, 10 * (norm - 1) ** 2)
    torch.testing.assert_close(*(torch.autograd.grad(x, linear[1].weight) for x in (penalty, 10 * (norm - 1) ** 2)))


def test_a_joint_penalty_takes_one_norm_over_image_and_latent():
    class Joint(nn.Module):
        def forward(self, images, latents):
            return images[:, 0, 0, 0] * 3 + latents[:, 0] * 4

    assert GradientPenalty(1.0, 1).value(context_of("bigan", discriminator=Joint())).item() == 16


def test_a_lazy_penalty_is_as_strong_on_average():
    ctx = context_of()
    torch.testing.assert_close(R1(1.0, 4).value(ctx), 4 * R1(1.0, 1).value(ctx))
    ctx.draws = replace(DRAWS, step=3)
    assert R1(1.0, 4).value(ctx) is None


def test_a_penalty_replaces_batch_norm():
    assert not ganzoo.create("dcgan", size="tiny").terms.joins(8)
    assert ganzoo.create("dcgan", size="tiny", add="gp").terms.joins(8)


@given(st.integers(1, 9), st.integers(1, 9))
def test_orthogonal_energy(rows, columns):
    w = torch.randn(rows, columns, dtype=torch.float64)
    torch.testing.assert_close(off_diagonal_energy(w), ((w @ w.T) * (1 - torch.eye(rows))).square().sum())


def consistency(ctx, weight, flip, shift, balanced=False):
    term = (BalancedConsistency if balanced else Consistency)(weight, flip, shift)
    return Objective({"cr": term}, ctx.networks, LossContext)(ctx.generated, DRAWS, discriminating=True)["cr"]


@pytest.mark.parametrize(("add", "rows"), [("cr", [18]), ("bcr", [24]), ("cr+fq", [12, 6])])
def test_consistency_shares_the_adversarial_pass_unless_codes_learn_from_that(add, rows):
    model, passes = ganzoo.create("sagan", size="tiny", add=add), []
    model.networks["discriminator"].register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
    batch = Batch(torch.rand(6, 3, 32, 32))
    joined = model.losses(model.phases[0], 0, batch, DRAWS)
    assert passes == rows
    with mock.patch.object(Objective, "joins", lambda *_: False):
        torch.testing.assert_close(model.losses(model.phases[0], 0, batch, DRAWS), joined)


def test_consistency():
    ctx = context_of()
    assert consistency(context_of(), 10, False, 0, True).item() == pytest.approx(0, abs=1e-9)
    plain, balanced = (consistency(ctx, 10, True, 0.125, both) for both in (False, True))
    assert 0 < plain < balanced
    assert reaches(balanced, ctx.networks["discriminator"]) and not reaches(balanced, ctx.networks["generator"])


def test_latent_consistency():
    in_d, in_g = context_of(), context_of(discriminating=False)
    assert LatentConsistency(20, 0.5, 0).value(in_d).item() == pytest.approx(0, abs=1e-9)
    assert LatentConsistency(20, 0.5, 0.05).value(in_d) > 0
    assert LatentConsistency(20, 0.5, 0.05).value(in_g) < 0


def test_encoder_learns_from_real_pairs_and_generator_from_fake_pairs():
    ctx = context_of("bigan", discriminating=False)
    g, e, real, fake = ctx.networks["generator"], ctx.networks["encoder"], ctx.real_logits.sum(), ctx.fake_logits.sum()
    assert reaches(real, e) and not reaches(real, g) and reaches(fake, g) and not reaches(fake, e)
    assert reaches(JointAdversarial(LOSSES["nonsaturating"]).generator(ctx), e)


def test_bigbigans_unary_scores_ignore_the_other_input():
    joint = context_of("bigbigan").networks["discriminator"]
    (x, other_x), (z, other_z) = torch.randn(2, 4, 3, 32, 32), torch.randn(2, 4, 16)
    assert (joint(x, z) == joint(x, other_z)).all(0).tolist() == [False, True, False]
    assert (joint(x, z) == joint(other_x, z)).all(0).tolist() == [False, False, True]


def test_fq_changes_the_logits_only_when_it_passes_codes_on():
    logits = {}
    for mode in ("loss", "quantize"):
        torch.manual_seed(0)
        ctx = context_of("fqgan", fq={"mode": mode})
        logits[mode] = ctx.real_logits
        assert len(ctx.collected[ctx.objective.fq]) == 2
    plain = ctx.networks["discriminator"](ctx.real_input.images)
    torch.testing.assert_close(logits["loss"], plain)
    assert not torch.allclose(logits["quantize"], plain)


def test_fq_adds_the_losses_of_reals_and_fakes_whether_or_not_their_passes_are_joined():
    totals = []
    for group in (1, None):
        torch.manual_seed(0)
        ctx = context_of("fqgan")
        ctx.objective.samples_mixed = group
        assert ctx.real_logits.shape == (6, 1)
        totals.append(ctx.objective.fq.value(ctx))
    torch.testing.assert_close(*totals)


@pytest.mark.parametrize("channels", [1, 3])
def test_diffaugment_colour_is_the_papers_three_steps(channels):
    x, u = torch.randn(6, channels, 8, 8), DRAWS.uniform("color", 3, 1, 1, 1)
    y = x + (u[:, 0] - 0.5)
    y = (y - y.mean(1, keepdim=True)) * (2 * u[:, 1]) + y.mean(1, keepdim=True)
    y = (y - y.mean((1, 2, 3), keepdim=True)) * (u[:, 2] + 0.5) + y.mean((1, 2, 3), keepdim=True)
    torch.testing.assert_close(DiffAugment(1, 0, 0).images(x, DRAWS), y)


@pytest.mark.parametrize("name", ["projected", "vaegan"])
def test_a_translation_shows_frozen_features_no_grey_for_the_generator_to_copy(name):
    augmentation = DiffAugment(**ganzoo.create(name, size="small", pretrained=False).spec["diffaug"] | {"color": 0})
    maps = torch.randint(1, 5, (6, 32, 32), dtype=torch.uint8)
    images = maps[:, None].float().requires_grad_()
    moved = augmentation.images(images, DRAWS)
    assert moved.min() == 1 and not torch.equal(moved, images)
    assert torch.equal(moved[:, 0], augmentation.maps(maps, DRAWS).float())


def test_diffaugment():
    x = torch.ones(6, 3, 16, 16, requires_grad=True)
    assert DiffAugment(0, 0, 0).images(x, DRAWS) is x
    cut = (DiffAugment(0, 0, 1).images(x, DRAWS) == 0).sum((2, 3))
    assert cut.min() >= 16 and cut.max() <= 64 and len(cut.unique()) > 1
    assert torch.autograd.grad(DiffAugment(1, 1, 1).images(x, DRAWS).sum(), x)[0].any()
    in_g = context_of(discriminating=False, add="diffaug")
    assert not torch.equal(in_g.fake_input.images, in_g.generated.fakes)
    assert reaches(in_g.fake_logits.sum(), in_g.networks["generator"])


def test_consistency_takes_a_shift_of_the_whole_side():
    assert consistency(context_of(), 1.0, True, 1.0) > 0
