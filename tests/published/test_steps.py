"""A training step of each model at size=paper, narrowed, against the loss terms and gradients of the authors' code."""

from pathlib import Path

import authors
import pytest
import torch
import unsaved
from support import loader_for, output_of

import ganzoo
from ganzoo.models.checkpoint import restore
from ganzoo.published import reading

STEPS = [name for name, case in authors.recorded().items() if "losses" in case]
SLOW = ("ssd", "spade")


def our_step(name, case):
    """Our loss terms, and our gradients by the authors' tensors."""
    states = authors.states_of(case)
    for role, gradients in case["gradients"].items():
        for own in gradients:
            states[role][own].requires_grad_()
    if "files" in case:
        path = authors.write(name) if "options" in case else Path(next(iter(case["files"])))
        files = authors.InMemory(path, authors.contents(case, states))
        spec, converted = reading.convert(files, reading.recognise(files))
    else:
        spec = reading.spec_of(converted := getattr(unsaved, name.split()[0])(states, case))
    model = restore(reading.as_checkpoint(spec, converted.state, name))
    losses = authors.step(model, converted.state, case)
    return losses, {role: {own: states[role][own].grad for own in names} for role, names in case["gradients"].items()}


@pytest.mark.parametrize("name", [pytest.param(own, marks=[pytest.mark.slow] * own.startswith(SLOW)) for own in STEPS])
def test_loss_terms_and_gradients_are_the_authors(name):
    case = authors.recorded()[name]
    with authors.in_float64():
        losses, gradients = our_step(name, case)
    assert losses == pytest.approx(case["losses"], rel=1e-3)
    for role, recorded in case["gradients"].items():
        rounding = 1e-6 * max(length for length, *_ in recorded.values())  # a bias before a norm has a gradient of 0
        for own, expected in recorded.items():
            found = authors.gradient_digest(own, gradients[role][own])
            assert found == pytest.approx(expected, rel=0, abs=1e-3 * expected[0] + rounding), f"{role} {own}"


@pytest.mark.parametrize(("settings", "count"), [({}, 105_684_175), ({"original": "lite"}, 79_354_307)])
def test_projected_gans_generators_have_the_authors_counts_of_weights(settings, count):
    with torch.device("meta"):
        generator = ganzoo.create("projected", size="paper", generator=settings).networks["generator"]
    assert sum(own.numel() for own in generator.parameters()) == count


@pytest.mark.parametrize("name", ["stylegan2", "r3gan", "gaugan", "ugatit", "projected", "fastgan"])
def test_a_spec_from_before_these_settings_builds_the_networks_that_it_had(name):
    """Every size had what size=tiny still has, which tests/models/recorded.json holds to."""
    newer = {"original", "edges", "clamp", "smallest", "upsampling", "raw"}
    model = ganzoo.create(name, size="tiny", classes=3)
    sections = {key: own for key, own in model.spec.items() if isinstance(own, dict)}
    older = type(model)(model.spec | {key: {k: own[k] for k in own.keys() - newer} for key, own in sections.items()})
    for own in (model, older):
        loader_for(own)
    assert older.spec != model.spec and torch.equal(output_of(older), output_of(model))
