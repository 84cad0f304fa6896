"""The translators, their data and their commands."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import (
    TINY,
    batches_of,
    dataset,
    ganzoo_command,
    loader_for,
    photos,
    pixels,
    plain_trainer,
    refusal,
    rows,
    summary,
)
from torch.nn import functional as F

import ganzoo
from ganzoo.models.scaling import as_input, at_scale


def test_rho_stays_in_range():
    model = ganzoo.create("ugatit", size="tiny", lr={"generator": 0.3})
    plain_trainer(max_steps=2).fit(model, loader_for(model))
    rhos = torch.cat([p for name, p in model.networks.named_parameters() if name.endswith("rho")])
    assert (rhos.min(), rhos.max()) == (0, 1)


def test_domains_are_read_from_two_folders_or_one_and_are_never_paired():
    for index, folder in enumerate(("trainA", "TrainB", "testA", "testB")):
        photos(f"set/{folder}", 6 if index < 2 else 2, first=10 * index)
    data = dataset("domains", "data=domains", "data.root=set", "data.resolution=32")
    assert [len(own) for split in (data.train, data.val) for own in split.by_class(2)] == [6, 6, 2, 2]
    module, pairs = batches_of(data, "domains", batch_size=6), set()
    for batch in map(module.batch, range(3)):
        pairs |= set(zip(*(own.sum((1, 2, 3)).tolist() for own in (batch.images, batch.images_b)), strict=True))
    assert len(pairs) > 12 and not {a for a, _ in pairs} & {b for _, b in pairs}
    assert "data.a=" in refusal("prepare", "data=domains", "data.root=set/trainA")
    assert "Add more" in refusal("prepare", "data=domains", "data.a=set/testA", "data.b=set/testB")


@pytest.mark.slow
def test_translation_is_scored_each_way_and_predicts_at_the_inputs_size():
    folders = f"data.a={photos('fresh', 30)}", f"data.b={photos('spoiled', 30, first=30)}"
    ganzoo_command(
        "train", *TINY, "model=ugatit", "add=fq", "data=domains", *folders, "metrics=fast", "steps=2", "out=run"
    )
    scores = summary("run")["scores"]
    assert (
        scores["kid"] == pytest.approx((scores["kid/a_to_b"] + scores["kid/b_to_a"]) / 2)
        and "kid_untranslated" in scores
    )
    assert Path("run/samples/heat_maps.png").exists() and "fq/perplexity_1_b" in rows("run")[0]
    photos("in", 1, size=(150, 70))
    for to in ("Fresh", "b"):
        ganzoo_command("predict", "run=run", "input=in", f"to={to}", f"out=to {to}")
    assert np.array(Image.open("to b/000.png")).shape == (70, 150, 3)
    assert torch.equal(pixels("to Fresh/000.png"), ganzoo.load("run").translate(pixels("in/000.png")[None], "a")[0])
    assert not torch.equal(pixels("to b/000.png"), pixels("to Fresh/000.png"))
    assert "b (spoiled)" in refusal("predict", "run=run", "input=in", "to=rotten")


def test_a_large_photo_is_translated_in_bands_that_equal_the_whole(monkeypatch):
    model, photo = ganzoo.create("cyclegan", size="tiny"), torch.randint(256, (1, 3, 300, 300), dtype=torch.uint8)
    with torch.no_grad():
        change = F.interpolate(
            model(small := as_input(model, at_scale(model, photo))) - small, 300, mode="bicubic", antialias=True
        )
    floats, signed = [], model.adapter.signed
    monkeypatch.setattr("ganzoo.layers.tiles.BAND_VALUES", 9000)
    monkeypatch.setattr(model.adapter, "signed", lambda images: floats.append(images.numel()) or signed(images))
    assert (model.translate(photo) - (photo + 127.5 * change).clamp(0, 255)).abs().max() < 0.51 and max(floats) <= 9000
