"""YLG's sparse attention, against dense masks."""

import pytest
import torch
from references import assert_equivalent, conv
from torch.nn import functional as F

import ganzoo
from ganzoo.layers.attention import SelfAttention
from ganzoo.layers.ylg import esa_order


def ylg_masks(side):
    """The paper's four masks over ranks, as (query, key): RTL steps 1 and 2, and LTR steps 1 and 2."""
    q, k = torch.arange(side**2)[:, None], torch.arange(side**2)
    block = q // side == k // side
    return [block & (k >= q), (k % side == 0) | (k == q), block & (k <= q), (k % side == side - 1) | (k == q)]


def dense_ylg(layer, x):
    side = x.shape[-1] // 2
    cells = sorted(range(side**2), key=lambda cell: (cell // side + cell % side, cell // side))
    rank, four = torch.tensor(cells).argsort(), ylg_masks(side)
    masks = torch.stack([four[index][rank][:, rank].repeat(4, 1) for index in (0, 1, 0, 1, 2, 3, 2, 3)])
    queries = conv(layer.query, x).flatten(2).unflatten(1, (8, -1))
    keys, values = (F.max_pool2d(conv(p, x), 2).flatten(2).unflatten(1, (8, -1)) for p in (layer.key, layer.value))
    weights = (queries.mT @ keys).masked_fill(~masks, -torch.inf).softmax(-1)
    return x + layer.gamma * conv(layer.out, (values @ weights.mT).flatten(1, 2).unflatten(2, x.shape[2:]))


def test_the_reference_masks_are_the_published_ones():
    assert esa_order(4).argsort().tolist() == [0, 1, 3, 6, 2, 4, 7, 10, 5, 8, 11, 13, 9, 12, 14, 15]
    for side, counts in {3: [18, 33], 4: [40, 76], 16: [2176, 4336]}.items():
        masks = ylg_masks(side)
        assert [int(mask.sum()) for mask in masks] == counts * 2
        assert all((masks[first + 1].float() @ masks[first].float()).all() for first in (0, 2))  # full information


@pytest.mark.parametrize(("channels", "side"), [(8, 4), (24, 6), (64, 8), (128, 16)])
def test_sparse_attention_equals_dense_masking(channels, side):
    layer = SelfAttention(channels, spectral=True, sparse=side)
    assert_equivalent(layer, layer, lambda x: dense_ylg(layer, x), (2, channels, side, side))


def test_ylg_adds_no_parameters():
    with torch.device("meta"):
        sagan, ylg = (ganzoo.create(name, size="paper", init="normal") for name in ("sagan", "ylg"))
    assert sagan.trained_parameters() == ylg.trained_parameters()
    assert ylg.networks["generator"].attention.pattern and ylg.networks["discriminator"].trunk.attention.pattern
