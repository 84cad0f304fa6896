import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from ganzoo.layers.tiles import joined, tiled
from ganzoo.layers.warp import random_crops
from ganzoo.layers.windows import Windows


@given(st.integers(1, 70), st.integers(1, 70))
def test_tiles_leave_a_picture_as_it_is(height, width):
    x = torch.randn(2, 3, height, width)
    bands = list(tiled(lambda tiles: tiles.view(-1, 3, 16, 16).clone(), x, 16, 0.0))
    torch.testing.assert_close(joined(iter(bands)), x)
    for rows, band in bands:
        torch.testing.assert_close(band, x[:, :, rows])
        assert band.shape[2] <= 16


def test_tiles_that_disagree_leave_no_seam():
    """Each tile is of one random grey. Butted together, they would have steps of up to 1."""
    found = joined(tiled(lambda x: torch.rand(len(x), 1, 1, 1).expand_as(x), torch.zeros(1, 1, 300, 410), 64, 0))
    assert found.std() > 0.15
    assert max(found.diff(dim=dim).abs().max() for dim in (2, 3)) < 0.12


@given(st.integers(4, 20), st.integers(4, 20), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_random_crops_are_slices(height, width, places):
    images, places = torch.randn(2, 3, height, width), torch.tensor(places).view(2, 2)
    for image, crop, (y, x) in zip(images, random_crops(images, 4, places), places, strict=True):
        top, left = min(int(y * (height - 3)), height - 4), min(int(x * (width - 3)), width - 4)
        assert torch.equal(crop, image[:, top : top + 4, left : left + 4])


def test_a_turn_does_not_shear_a_wide_picture():
    square = torch.randint(9, (1, 16, 16))
    quarter = Windows(torch.tensor([[[0.0, -1, 0], [1, 0, 0]]]))
    turned = quarter.maps(F.pad(square, (16, 16)), (16, 48), beyond="zeros")
    assert torch.equal(turned, F.pad(square.rot90(1, (1, 2)), (16, 16)))
