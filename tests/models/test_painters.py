"""The painters' parts."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import CPU, squares

import ganzoo
from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.data.orchard import LEGEND, Orchard
from ganzoo.models.layouts import moved_defects
from ganzoo.networks.segments import SegmentBank


@pytest.mark.parametrize(("name", "count"), [("gaugan", 93_048_003), ("pix2pixhd", 182_546_755)])
def test_published_parameter_counts(name, count):
    with torch.device("meta"):
        generator = ganzoo.create(name, size="paper", classes=35).networks["generator"]  # and void makes 36
    assert sum(p.numel() for p in generator.parameters()) == count


@pytest.mark.parametrize("spade", [True, False])
@pytest.mark.parametrize("ylg", [True, False])
def test_one_override_removes_each_part(spade, ylg):
    kinds = {type(part).__name__ for part in ganzoo.create("sygan", classes=3, spade=spade, ylg=ylg).modules()}
    assert ("Spade" in kinds, "SparsePattern" in kinds) == (spade, ylg)


def test_the_kl_term_is_torchs():
    model, (images, maps, _) = ganzoo.create("sygan", size="tiny", classes=3), squares(4)
    draws = Draws.for_rank(0, 0, 4, CPU)
    painting = model.generator_pass(Batch(2 * images - 1, maps=maps), draws, True)
    expected = torch.distributions.kl_divergence(
        *map(torch.distributions.Normal, *zip(painting.moments, (0, 1), strict=True))
    )
    torch.testing.assert_close(model.terms(painting, draws, False)["kl"], 0.05 * expected.sum(1).mean())


def test_sims_never_retrieves_a_photos_own_segments():
    maps = squares(6)[1].byte()
    photos = (40 * torch.arange(6, dtype=torch.uint8))[:, None, None, None].expand(-1, 3, 32, 32)
    bank, latents = SegmentBank(photos, maps, torch.arange(6), 3), torch.tensor([[1.0, 0, 0]] * 6)

    def sources(canvas):
        return [set((((own[0] + 1) * 127.5 / 40).round().int()[own[3] > 0]).tolist()) for own in canvas]

    assert sources(bank.canvas(maps, latents)) == [{index} for index in range(6)]
    assert all(
        found and index not in found for index, found in enumerate(sources(bank.canvas(maps, latents, bank.ids)))
    )


@given(st.integers(0, 50))
def test_moved_defects_stay_on_their_fruit(seed):
    maps = torch.stack([torch.from_numpy(np.array(Orchard(16, 0).read_map(index, 64))) for index in range(16)])
    moved = moved_defects(maps, Draws.for_rank(seed, 0, 16, CPU), LEGEND.defects, 0)
    assert torch.equal(moved == 0, maps == 0) and not torch.equal(moved, maps)
    assert all(set(new.unique().tolist()) <= set(old.unique().tolist()) for new, old in zip(moved, maps, strict=True))
