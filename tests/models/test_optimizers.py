import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from ganzoo.models.optimizers import Phase, optimizer_of, orthogonalised


@given(st.integers(8, 20), st.integers(40, 80), st.booleans())
def test_orthogonalising_comes_near_to_the_svds_polar_factor(rows, columns, tall):
    matrix = torch.randn(*(columns, rows) if tall else (rows, columns), generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-4, rtol=0)
    assert values.diag().min() > 0.6 and values.max() < 1.25


def stepped(layer, gradients, failed=0.0):
    optimizer = optimizer_of(Phase("g", {"a": 0.01}, (0.0, 0.99), muon=True), nn.ModuleDict({"a": layer}))
    optimizer.found_inf = torch.tensor(failed)
    for gradient in gradients:
        layer.weight.grad = gradient.clone()
        optimizer.step()
    return layer.weight.detach(), optimizer.state[layer.weight]


def test_muon_moves_a_matrix_as_torchs_own_does():
    gradients, layer = torch.randn(3, 16, 48), nn.Linear(48, 16)
    start, theirs = layer.weight.detach().clone(), nn.Parameter(layer.weight.detach().clone())
    settings = {"momentum": 0.5, "ns_steps": 4, "weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    optimizer = torch.optim.Muon([theirs], lr=0.015, **settings)
    for gradient in gradients:
        theirs.grad = gradient.clone()
        optimizer.step()
    assert (stepped(layer, gradients)[0] - theirs).norm() < 0.05 * (theirs - start).norm()


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_muon_changes_nothing_after_a_gradient_that_is_not_finite(value):
    layer, gradient = nn.Conv2d(8, 8, 3), torch.randn(8, 8, 3, 3)
    start, gradient[0, 0] = layer.weight.detach().clone(), value
    weight, state = stepped(layer, [gradient], failed=1.0)
    assert torch.equal(weight, start) and not state["exp_avg"].any()
