"""The layers and networks of the painters against their textbook forms, and their jobs."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import TINY, UNSCORED, ganzoo_command, pixels, refusal, squares, summary
from test_layers import assert_equivalent, conv
from torch.nn import functional as F

import ganzoo
from ganzoo.core.batch import VOID, Batch
from ganzoo.core.draws import Draws
from ganzoo.data.orchard import LEGEND, Orchard
from ganzoo.layers.attention import SelfAttention
from ganzoo.layers.spade import Layout, Spade
from ganzoo.layers.tiles import tiled
from ganzoo.layers.ylg import esa_order
from ganzoo.losses.context import Round
from ganzoo.metrics.labels import Overlap
from ganzoo.models.layouts import moved_defects
from ganzoo.networks.segments import SegmentBank
from ganzoo.ops.sparse import Picking

CPU = torch.device("cpu")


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
    painting = model.propose(Batch(2 * images - 1, maps), draws, True)
    expected = torch.distributions.kl_divergence(
        *map(torch.distributions.Normal, *zip(painting.moments, (0, 1), strict=True))
    )
    torch.testing.assert_close(
        model.terms["kl"].generator(Round(painting, draws, False)), 0.05 * expected.sum(1).mean()
    )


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


@given(st.integers(1, 70), st.booleans())
def test_tiles_leave_a_picture_as_it_is(length, tall):
    x = torch.randn(2, 3, length, 16) if tall else torch.randn(2, 3, 16, length)
    torch.testing.assert_close(tiled(lambda tile: tile.view(2, 3, 16, 16), x, 16, 0.0), x)


@given(st.integers(0, 50))
def test_moved_defects_stay_on_their_fruit(seed):
    maps = torch.stack([torch.from_numpy(np.array(Orchard(16, 0).read_map(index, 64))) for index in range(16)])
    moved = moved_defects(maps, Draws.for_rank(seed, 0, 16, CPU), LEGEND.defects, 0)
    assert torch.equal(moved == 0, maps == 0) and not torch.equal(moved, maps)
    assert all(set(new.unique().tolist()) <= set(old.unique().tolist()) for new, old in zip(moved, maps, strict=True))


@given(st.integers(0, 99))
def test_miou_equals_counting(seed):
    found, wanted = np.random.default_rng(seed).integers(0, [[[4]], [[3]]], (2, 5, 40))
    wanted[:, :3] = VOID
    overlap = Overlap(list("abcd"))
    for row in range(5):
        overlap.update(torch.from_numpy(found[row]), torch.from_numpy(wanted[row]))
    found, wanted = found[:, 3:], wanted[:, 3:]
    ious = [((found == k) & (wanted == k)).sum() / ((found == k) | (wanted == k)).sum() for k in range(3)]
    assert overlap.scores()["miou"] == pytest.approx(np.mean(ious))
    assert overlap.scores()["pixel_accuracy"] == pytest.approx((found == wanted).mean())


def scene(index=2, size=(300, 200)):
    """A photo and its map, with a copy of the map that has a spot of rot more."""
    source = Orchard(8, 5)
    source.read(index, 128).resize(size).save("photo.png")
    labels = np.array(source.read_map(index, 128).resize(size, Image.Resampling.NEAREST))
    LEGEND.write(labels).save("map.png")
    labels[95:115, 140:165] = LEGEND.names.index("rot")
    LEGEND.write(labels).save("spoilt.png")


def test_the_unet_learns_and_writes_masks_like_the_sets(segmenter):
    assert summary(segmenter)["scores"]["pixel_accuracy"] > 0.85
    scene()
    ganzoo_command("predict", f"run={segmenter}", "input=photo.png", "out=masks")
    assert (pixels("masks/photo.png") == pixels("map.png")).all(0).float().mean() > 0.7
    assert "Use ganzoo.predict" in refusal("sample", f"run={segmenter}")


def test_painting_takes_its_style_from_a_seed_or_a_photo(painter):
    scene()
    for out, style in {"a": "seed=0", "again": "seed=0", "b": "seed=1", "c": "style=photo.png"}.items():
        ganzoo_command("predict", f"run={painter}", "input=map.png", style, f"out={out}")
    a, again, b, c = (pixels(f"{out}/map.png") for out in ("a", "again", "b", "c"))
    assert a.shape == (3, 200, 300) and torch.equal(a, again) and not torch.equal(a, b) and not torch.equal(a, c)
    Image.new("RGB", (40, 40), "#123456").save("stranger.png")
    assert "stranger.png has the value #123456" in refusal("predict", f"run={painter}", "input=stranger.png")


def test_an_edit_leaves_the_other_pixels_exactly_as_they_were(painter, segmenter):
    scene()
    edit = ["predict", f"run={painter}", "input=spoilt.png", "photo=photo.png"]
    ganzoo_command(*edit, "before=map.png", "out=edited")
    changed = (pixels("edited/spoilt.png") != pixels("photo.png")).any(0)
    assert changed[95:115, 140:165].float().mean() > 0.95 and changed.sum() == changed[90:120, 135:170].sum()
    ganzoo_command(*edit, "before=spoilt.png", "out=same")
    assert torch.equal(pixels("same/spoilt.png"), pixels("photo.png"))
    ganzoo_command(*edit, f"before={segmenter}", "out=read")
    assert (pixels("read/spoilt.png") != pixels("photo.png"))[:, 95:115, 140:165].any()
    assert "before=" in refusal(*edit)


def test_sample_writes_pairs_that_the_masks_reader_takes(painter):
    images, maps = ganzoo.load(painter).sample_pairs(40, seed=3)
    assert len(maps.unique(dim=0)) == 40
    for out in ("pairs", "pairs.zip"):
        ganzoo_command("sample", f"run={painter}", "n=40", "seed=3", f"out={out}")
        assert "rot (#0000ff)" in ganzoo_command("prepare", "data=masks", f"data.root={out}", "data.resolution=32")
        Path("outputs").rename(f"seen {out}")
    assert torch.equal(pixels("pairs/images/000039.png"), images[39])
    assert np.array_equal(LEGEND.read(Image.open("pairs/masks/000039.png"), "mask"), maps[39])


def test_a_judge_reads_the_paintings_beside_the_real_photos(painter, segmenter):
    ganzoo_command("evaluate", f"run={painter}", "metrics=fast", f"metrics.judge={segmenter}", "out=scores.json")
    scores = json.loads(Path("scores.json").read_text())["scores"]
    assert scores.keys() >= {"fid", "kid", "miou", "pixel_accuracy", "edit_kid", "edit_miou"}
    assert scores["miou_real"] == pytest.approx(summary(segmenter)["scores"]["miou"])
    assert "model=unet" in refusal("evaluate", f"run={painter}", "metrics=fast", f"metrics.judge={painter}")


def test_small_has_a_pretrained_perceptual_network_that_checkpoints_leave_out():
    ganzoo_command(
        "train", "model=gaugan", "metrics=none", "data.options.count=8", "data.resolution=32", "steps=1", "out=run"
    )
    assert not any(key.startswith("terms.") for key in ganzoo.load("run").state_dict())
    assert "Did you mean" in refusal("train", *UNSCORED, "model=crn", "model.perceptual.network=resnet18.a1_in1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=sygan data=mnist", "data=fruit"),
        ("model=crn add=r1", "It takes: ortho, ema"),
        ("model=unet data=fruit", "Put images/ and masks/ there"),
    ],
)
def test_pairings_that_cannot_work_are_refused(arguments, message, monkeypatch):
    monkeypatch.setenv("GANZOO_DATA", "nowhere")
    assert message in refusal("train", *TINY, *arguments.split())
