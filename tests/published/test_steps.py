"""A training step of each model at size=paper, narrowed, against the loss terms and gradients of the authors' code."""

from pathlib import Path

import authors
import pytest
import unsaved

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
