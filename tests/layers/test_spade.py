"""SPADE and tiling, against their textbook forms."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from references import assert_equivalent, conv
from torch.nn import functional as F

from ganzoo.layers.spade import Layout, Spade
from ganzoo.ops.sparse import Picking


@given(st.integers(0, 99), st.sampled_from([1, 8, 16]))
def test_spade_equals_its_convolutions(seed, block):
    torch.manual_seed(seed)
    maps = torch.randint(4, (3, 32 // block, 32 // block)).repeat_interleave(block, 1).repeat_interleave(block, 2)
    layer, layout = Spade(3, 4, 5), Layout(maps, 4)
    assert (layout.windows is None) == (block == 1)  # both ways are tried

    def textbook(x):
        hidden = conv(layer.shared, F.one_hot(maps, 4).permute(0, 3, 1, 2).double()).relu()
        return F.batch_norm(x, None, None, training=True) * (1 + conv(layer.gain, hidden)) + conv(layer.shift, hidden)

    assert_equivalent(layer, lambda x: layer(x, layout), textbook, (3, 3, 32, 32))


def test_a_flat_regions_gradient_is_not_rounded_away_in_bfloat16():
    table = torch.ones(2, 16, dtype=torch.bfloat16, requires_grad=True)
    (Picking(torch.zeros(4096, dtype=torch.long), 2) @ table).sum().backward()
    assert table.grad[:, 0].tolist() == [4096, 0]


def test_one_label_reaches_a_window_of_five():
    layer, x, maps = Spade(4, 2, 16), torch.randn(1, 4, 32, 32), torch.zeros(1, 32, 32)
    changed = maps.clone()
    changed[0, 10, 20] = 1
    differs = (layer(x, Layout(maps, 2)) - layer(x, Layout(changed, 2))).abs().amax((0, 1)) > 1e-5
    assert differs[8:13, 18:23].all() and differs.sum() == 25
