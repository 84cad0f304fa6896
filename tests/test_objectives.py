import math
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

import ganzoo
from ganzoo.config.checks import LOSS_NAMES
from ganzoo.config.training import ATTACHMENT_NAMES
from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.losses.adversarial import LOSSES
from ganzoo.losses.consistency import Consistency, LatentConsistency
from ganzoo.losses.context import Round
from ganzoo.losses.diffaugment import DiffAugment
from ganzoo.losses.generator_pass import Players, Proposal
from ganzoo.losses.penalties import R1, GradientPenalty, off_diagonal_energy
from ganzoo.losses.term import Adversarial
from ganzoo.models.adversarial import term_values
from ganzoo.models.build import ATTACHMENTS

DRAWS = Draws.for_rank(0, 0, 6, torch.device("cpu"))
LN2 = math.log(2)


def make_round(name="sagan", detach=True, discriminator=None, **settings):
    players = ganzoo.create(name, size="tiny", **settings).players
    if discriminator is not None:
        players = replace(players, discriminator=discriminator)
    return Round(Proposal(players, Batch(torch.rand(6, 3, 32, 32) * 2 - 1), DRAWS, track=True), DRAWS, detach)


def reaches(loss, network):
    gradients = torch.autograd.grad(loss, list(network.parameters()), allow_unused=True, retain_graph=True)
    return any(gradient is not None and gradient.any() for gradient in gradients)


def test_the_config_checks_know_every_loss_and_attachment():
    assert set(LOSS_NAMES) == set(LOSSES) and set(ATTACHMENT_NAMES) == set(ATTACHMENTS)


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
    this, norm = make_round(discriminator=linear), linear[1].weight.norm()
    torch.testing.assert_close(R1(3.0, 1).discriminator(this), 3 * norm**2 / 2)
    penalty = GradientPenalty(10.0, 1).discriminator(this)
    torch.testing.assert_close(penalty, 10 * (norm - 1) ** 2)
    torch.testing.assert_close(*(torch.autograd.grad(x, linear[1].weight) for x in (penalty, 10 * (norm - 1) ** 2)))


def test_a_joint_penalty_takes_one_norm_over_image_and_latent():
    class Joint(nn.Module):
        def forward(self, images, latents):
            return images[:, 0, 0, 0] * 3 + latents[:, 0] * 4

    assert GradientPenalty(1.0, 1).discriminator(make_round("bigan", discriminator=Joint())).item() == 16


def test_a_lazy_penalty_is_as_strong_on_average():
    this = make_round()
    torch.testing.assert_close(R1(1.0, 4).discriminator(this), 4 * R1(1.0, 1).discriminator(this))
    this.draws = replace(DRAWS, step=3)
    assert R1(1.0, 4).discriminator(this) is None


def test_a_penalty_replaces_batch_norm():
    assert not ganzoo.create("dcgan", size="tiny").players.joins(8)
    assert ganzoo.create("dcgan", size="tiny", add="gp").players.joins(8)


@given(st.integers(1, 9), st.integers(1, 9))
def test_orthogonal_energy(rows, columns):
    w = torch.randn(rows, columns, dtype=torch.float64)
    torch.testing.assert_close(off_diagonal_energy(w), ((w @ w.T) * (1 - torch.eye(rows))).square().sum())


def consistency(this, *settings):
    return term_values(nn.ModuleDict({"cr": Consistency(*settings)}), this)["cr"]


@pytest.mark.parametrize(("add", "rows"), [("cr", [18]), ("bcr", [24]), ("cr+fq", [12, 6])])
def test_consistency_shares_the_adversarial_pass_unless_codes_learn_from_that(add, rows):
    model, passes = ganzoo.create("sagan", size="tiny", add=add), []
    model.players.discriminator.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
    batch = Batch(torch.rand(6, 3, 32, 32))
    joined = model.losses(model.phases[0], 0, batch, DRAWS)
    assert passes == rows
    with mock.patch.object(Players, "joins", lambda *_: False):
        torch.testing.assert_close(model.losses(model.phases[0], 0, batch, DRAWS), joined)


def test_consistency():
    this = make_round()
    assert consistency(make_round(), 10, False, 0, True).item() == pytest.approx(0, abs=1e-9)
    plain, balanced = (
        consistency(Round(this.proposal, DRAWS, detach=True), 10, True, 0.125, both) for both in (False, True)
    )
    assert 0 < plain < balanced
    assert reaches(balanced, this.players.discriminator) and not reaches(balanced, this.players.generator)


def test_latent_consistency():
    judging, making = make_round(), make_round(detach=False)
    assert LatentConsistency(20, 0.5, 0).discriminator(judging).item() == pytest.approx(0, abs=1e-9)
    assert LatentConsistency(20, 0.5, 0.05).discriminator(judging) > 0
    assert LatentConsistency(20, 0.5, 0.05).generator(making) < 0


def test_encoder_learns_from_real_pairs_and_generator_from_fake_pairs():
    this = make_round("bigan", detach=False)
    g, e, real, fake = this.players.generator, this.players.encoder, this.real_scores.sum(), this.fake_scores.sum()
    assert reaches(real, e) and not reaches(real, g) and reaches(fake, g) and not reaches(fake, e)
    assert reaches(Adversarial(LOSSES["nonsaturating"]).generator(this), e)


def test_bigbigans_unary_scores_ignore_the_other_input():
    judge = make_round("bigbigan").players.discriminator
    (x, other_x), (z, other_z) = torch.randn(2, 4, 3, 32, 32), torch.randn(2, 4, 16)
    assert (judge(x, z) == judge(x, other_z)).all(0).tolist() == [False, True, False]
    assert (judge(x, z) == judge(other_x, z)).all(0).tolist() == [False, False, True]


def test_fq_changes_the_logits_only_when_it_passes_codes_on():
    logits = {}
    for mode in ("loss", "quantize"):
        torch.manual_seed(0)
        this = make_round("fqgan", fq={"mode": mode})
        logits[mode] = this.real_scores
        assert len(this.commitments) == 2
    plain = this.players.discriminator(this.real.images)
    torch.testing.assert_close(logits["loss"], plain)
    assert not torch.allclose(logits["quantize"], plain)


def test_fq_adds_the_losses_of_reals_and_fakes_whether_or_not_their_passes_are_joined():
    totals = []
    for group in (1, None):
        torch.manual_seed(0)
        this = make_round("fqgan")
        this.players = replace(this.players, group=group)
        assert this.real_scores.shape == (6, 1)
        totals.append(this.players.quantization.discriminator(this))
    torch.testing.assert_close(*totals)


@pytest.mark.parametrize("channels", [1, 3])
def test_diffaugment_colour_is_the_papers_three_steps(channels):
    x, u = torch.randn(6, channels, 8, 8), DRAWS.uniform("color", 3, 1, 1, 1)
    y = x + (u[:, 0] - 0.5)
    y = (y - y.mean(1, keepdim=True)) * (2 * u[:, 1]) + y.mean(1, keepdim=True)
    y = (y - y.mean((1, 2, 3), keepdim=True)) * (u[:, 2] + 0.5) + y.mean((1, 2, 3), keepdim=True)
    torch.testing.assert_close(DiffAugment(1, 0, 0).images(x, DRAWS), y)


def test_diffaugment():
    x = torch.ones(6, 3, 16, 16, requires_grad=True)
    assert DiffAugment(0, 0, 0).images(x, DRAWS) is x
    cut = (DiffAugment(0, 0, 1).images(x, DRAWS) == 0).sum((2, 3))
    assert cut.min() >= 16 and cut.max() <= 64 and len(cut.unique()) > 1
    assert torch.autograd.grad(DiffAugment(1, 1, 1).images(x, DRAWS).sum(), x)[0].any()
    making = make_round(detach=False, add="diffaug")
    assert not torch.equal(making.fake.images, making.proposal.fakes)
    assert reaches(making.fake_scores.sum(), making.players.generator)


def test_consistency_takes_a_shift_of_the_whole_side():
    assert consistency(make_round(), 1.0, True, 1.0) > 0
