"""The intervals of does_it_help, against Student's t and in simulation, and its probe against scipy."""

import numpy as np
import pytest
import torch
from scipy import optimize, special, stats

from ganzoo.metrics.classes import DECAY, fitted_probe
from ganzoo.metrics.result import Result
from ganzoo.sweeps.contrast import Contrast
from ganzoo.tasks.supervised import with_errors


def result(values, groups=None):
    """The mean of a score that each photo has."""
    groups = np.arange(len(values)) if groups is None else groups
    return with_errors(lambda places: {"accuracy": float(values[places].mean())}, groups, {})


def half_interval(values):
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return (high - low) / 2


def test_the_interval_is_students_over_repeats_and_over_groups_of_photos():
    changes = [0.01, 0.04, 0.02]
    arms = {"real": [Result({"accuracy": 0})] * 3, "extra": [Result({"accuracy": own}) for own in changes]}
    assert Contrast(arms, "accuracy", False).between("extra").margin == pytest.approx(half_interval(changes))
    each, groups = np.random.default_rng(0).normal(size=10), np.arange(10).repeat(6)  # six copies of each photo
    arms = {"real": [result(np.zeros(60), groups)] * 3, "extra": [result(each[groups], groups)] * 3}
    assert Contrast(arms, "accuracy", False).between("extra").margin == pytest.approx(half_interval(each))


def study(chance, gains, cross_validated=False):
    """Each arm suits some groups of photos better than others, and each run has its luck."""
    groups, results = np.arange(8).repeat(3), {}
    for arm, gain in ({"real": 0} | gains).items():
        suits = chance.normal(0, 0.05, (3 if cross_validated else 1, 8)).repeat(1 if cross_validated else 3, 0)
        results[arm] = [result(gain + chance.normal(0, 0.015) + own[groups], groups) for own in suits]
    return Contrast(results, "accuracy", cross_validated)


@pytest.mark.parametrize("cross_validated", [False, True])
def test_useless_data_is_rarely_advised(cross_validated):
    chance, useless = np.random.default_rng(0), dict.fromkeys(["augmented", "pasted", "generated", "both"], 0)
    studies = [study(chance, useless, cross_validated) for _ in range(120)]
    assert np.mean([abs(own.between("pasted").change) <= own.between("pasted").margin for own in studies]) >= 0.92
    assert np.mean([own.advised != "real" for own in studies]) <= 0.08


def test_the_advice_is_the_least_work_that_is_not_clearly_worse():
    chance = np.random.default_rng(0)
    assert "did not clearly do better" in study(chance, {"pasted": 0.3, "generated": 0.31}).advice
    assert study(chance, {"pasted": 0.3, "generated": 0.6, "both": 0.6}).advised == "generated"
    assert "could have been missed" in study(chance, {"pasted": -0.3}).advice


def test_the_probe_finds_the_least_loss():
    features, labels, weights = torch.randn(40, 3), torch.arange(40) % 2, torch.rand(40) / 20

    def loss(flat):
        logs = special.log_softmax(features.numpy() @ flat.reshape(3, 2), 1)
        return -logs[np.arange(40), labels] @ weights.numpy() + DECAY * flat @ flat

    best = optimize.minimize(loss, np.zeros(6)).x
    np.testing.assert_allclose(fitted_probe(features, labels, weights, 2).flatten(), best, atol=2e-3)
