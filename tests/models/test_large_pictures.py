"""The upsampler, and every family in shapes that are not its networks' square."""

from itertools import pairwise
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from PIL import Image
from scipy import ndimage
from support import (
    TINY,
    UNSCORED,
    assert_same_state,
    ganzoo_command,
    loader_for,
    models_of,
    output_of,
    photos,
    plain_trainer,
    squares,
    summary,
)
from torch.nn import functional as F
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

import ganzoo
from ganzoo.callbacks import Budget, ScheduleFromTime
from ganzoo.checking.subjects import config_of, made
from ganzoo.layers.tiles import resized
from ganzoo.models import DCGAN
from ganzoo.models.upsampling import LEAST_DETAIL, chosen_by_detail

BASE = "model.base_resolution=32"
FEW = "data.options.count=32", "grid_every=999", "score_every=999"


@pytest.mark.parametrize("name", models_of("gan", "paint"))
@pytest.mark.slow
def test_every_generator_takes_an_upsampler_and_is_trained_as_without_one(name):
    """The small pictures of the squares are the same in both runs, so any difference would be the upsampler's doing.

    The generator fits its whole schedule into the first two steps, and rests for the other two.
    """
    weights = []
    for resolution, steps in ((64, 4), (32, 2)):
        own = {"upsampling": {"alone": 0.5}} if resolution == 64 else {}
        model = ganzoo.create(name, size="tiny", resolution=resolution, base_resolution=32, classes=3, **own)
        images, maps, _ = squares(4, 64)
        labels = maps if model.needs == "maps" else torch.arange(4) % 3
        if hasattr(model, "remember"):
            model.remember(images, maps)
        plain_trainer(max_steps=steps).fit(model, DataLoader(list(zip(images, labels, strict=True)), 4))
        assert model.steps == steps and model.sample(2).shape == (2, 3, resolution, resolution)
        weights.append(dict(model.average["generator"].named_parameters()))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_the_upsampler_finishes_alone_on_the_averaged_generator_and_all_learn_again_beyond_the_schedule():
    model = ganzoo.create("vaegan", size="tiny", resolution=64, base_resolution=32, upsampling={"alone": 0.25})
    model.schedule_steps, states = 8, []

    class Watch(pl.Callback):
        def on_train_batch_end(self, *_):
            parts = {**model.networks, "average": model.average["generator"]}
            states.append({k: torch.cat([p.detach().flatten() for p in v.parameters()]) for k, v in parts.items()})

    plain_trainer(max_steps=9, callbacks=[Watch()]).fit(model, DataLoader(torch.rand(4, 3, 64, 64), 4))
    moved = [{name for name in new if not torch.equal(old[name], new[name])} for old, new in pairwise(states)]
    assert moved[4] == moved[7] == set(states[0]) and moved[6] == {"upsampler", "upsampler_discriminator"}
    assert not torch.equal(states[5]["generator"], states[5]["average"])
    assert torch.equal(states[7]["generator"], states[5]["average"])


def test_a_budget_in_minutes_ends_with_the_upsampler_alone_however_fast_those_steps_are():
    model = ganzoo.create("dcgan", size="tiny", resolution=64, base_resolution=32, upsampling={"alone": 0.5})
    joint = []

    def tick(_):
        joint.append("loss/g" in model.latest)
        model.clock.seconds += 10 if joint[-1] else 5

    model.clock.tick, model.clock.stop = tick, lambda: None
    trainer = plain_trainer(max_steps=20, callbacks=[ScheduleFromTime(1), Budget(minutes=1)])
    trainer.fit(model, DataLoader(torch.rand(4, 3, 64, 64), 4))
    assert joint == [True] * 3 + [False] * 6 and model.schedule_steps == 9


@pytest.mark.slow
def test_the_upsampler_learns_to_beat_bicubic_enlargement():
    blotches = F.interpolate(torch.randn(40, 1, 12, 12), 128, mode="bicubic").sign().expand(-1, 3, -1, -1)
    model, large = ganzoo.create("gan", size="tiny", resolution=128, base_resolution=32), blotches[32:]
    plain_trainer(max_steps=100).fit(model, DataLoader(blotches[:32], 4))
    model.prepare_for_inference()
    small = resized(large, (32, 32))
    ours, bicubic = (F.l1_loss(own.clamp(-1, 1), large) for own in (model.enlarged(small), resized(small, (128, 128))))
    assert ours < 0.85 * bicubic


def test_patches_are_chosen_in_proportion_to_their_detail_and_only_once():
    contrasts = torch.tensor([0.0, 0.05, 0.2, 0.6])
    stripes = (contrasts[:, None] * (torch.arange(8) % 2))[:, None, None].expand(-1, 3, 8, -1)
    chances = torch.rand(2000, 4, generator=torch.Generator().manual_seed(0))
    chosen = torch.stack([chosen_by_detail(stripes, 2, own) for own in chances])
    assert (chosen[:, 0] != chosen[:, 1]).all()
    weights = contrasts + LEAST_DETAIL
    torch.testing.assert_close(chosen[:, 0].bincount() / len(chosen), weights / weights.sum(), rtol=0, atol=0.03)


def test_the_upsampler_learns_from_the_photos_that_have_detail():
    model = ganzoo.create("dcgan", size="tiny", resolution=128, base_resolution=32)
    pictures = torch.ones(8, 3, 128, 128)
    pictures[-2:] = F.interpolate(torch.randn(2, 3, 32, 32).sign(), 128)
    seen = []
    discriminator = model.networks["upsampler_discriminator"][0]
    discriminator.frozen.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    plain_trainer(max_steps=4).fit(model, DataLoader(pictures, 8))
    reals = torch.cat([own for own in seen if not own.requires_grad])
    assert len(reals) == 8 and (reals.std((1, 2, 3)) > 0.5).sum() >= 6


def test_a_model_with_updates_of_its_own_gets_no_upsampler():
    class Own(DCGAN):
        def losses(self, phase, repeat, batch, draws):
            assert batch.images.shape[-1] == self.resolution == 64
            return super().losses(phase, repeat, batch, draws)

    model = Own(size="tiny", resolution=64, base_resolution=32)
    plain_trainer(max_steps=1).fit(model, loader_for(model))
    assert "upsampler" not in model.networks


def test_a_step_at_1024_px_has_no_more_arithmetic_for_each_stage_than_one_at_128():
    counts = []
    for resolution in (128, 1024):
        config = config_of("model=dcgan", "size=tiny", BASE, f"data.resolution={resolution}", "data.options.count=1")
        model, data = made(config)
        with FlopCounterMode(display=False) as counter:
            plain_trainer(max_steps=1).fit(model, data)
        counts.append(counter.get_total_flops())
    assert counts[0] < counts[1] < 3 * counts[0]


@pytest.mark.slow
def test_a_run_with_an_upsampler_resumes_exactly_and_exports():
    settings = *UNSCORED, *FEW, "model=bigbigan", "data.classes=true", "data.resolution=160x96", BASE
    settings += "schedule_steps=4", "model.upsampling.alone=0.5"
    assert "whole pictures at 32 px" in ganzoo_command("train", *settings, "steps=5", "out=whole")
    ganzoo_command("train", *settings, "steps=3", "out=parts")
    ganzoo_command("train", "resume=parts", "steps=5")
    assert_same_state("whole", "parts")
    ganzoo_command("export", "run=whole", "onnx=false", "out=exported")
    samples = ganzoo.load("whole").sample(3)
    assert samples.shape == (3, 3, 96, 160) and torch.equal(ganzoo.load("exported").sample(40)[:3], samples)
    ganzoo_command("predict", "run=exported", f"input={photos('photos', 1)}", "out=again")
    assert Image.open("again/000.png").size == (160, 96)


@pytest.mark.parametrize("source", ["small", "exported"])
@pytest.mark.slow
def test_init_grows_a_finished_run(source):
    ganzoo_command("train", *UNSCORED, *FEW, "model=dcgan", "steps=30", "out=small")
    ganzoo_command("export", "run=small", "onnx=false", "out=exported")
    rates = "model.lr.generator=0", "model.lr.upsampler=0"
    said = ganzoo_command(
        "train", *UNSCORED, *FEW, f"init={source}", "data.resolution=128", *rates, "steps=30", "out=large"
    )
    assert "upsampler, so" not in said and ("afresh" in said) == (source == "exported")  # of its discriminator
    small, large = (ganzoo.load(run).sample(8).float() for run in ("small", "large"))
    assert (F.interpolate(small, 128, mode="bilinear") - large).abs().mean() <= 2


@pytest.mark.slow
@pytest.mark.parametrize("sizes", ["data.resolution=96x40", "data.resolution=native data.crop=32"])
@pytest.mark.parametrize("name", ["stylegan2", "sygan", "sims", "ugatit", "unet", "ssd"])
def test_every_family_trains_scores_and_predicts_in_other_shapes(name, sizes):
    counts = "metrics=fast", "metrics.samples=4", "metrics.reference=4", "metrics.validation=2"
    ganzoo_command("train", *TINY, *FEW, *counts, f"model={name}", *sizes.split(), "steps=2", "out=run")
    protocol, model = summary("run")["protocol"], ganzoo.load("run")
    assert protocol["resolution"] == ("96x40" if "96" in sizes else 128)  # which is the orchard's own size
    if hasattr(model, "sample"):
        assert model.sample(2).shape[2:] == ((40, 96) if "96" in sizes else (32, 32))
    if name != "stylegan2":
        Path("inputs").mkdir()
        Image.new("L", (150, 70)).save("inputs/a.png")
        ganzoo_command("predict", "run=run", "input=inputs", "out=results")
        assert Image.open("results/a.png").size == (150, 70)


@pytest.mark.parametrize("name", ["dcgan", "gaugan", "cyclegan", "unet", "ssd"])
def test_a_plain_loader_trains_a_wide_model(name):
    model = ganzoo.create(name, size="tiny", resolution="64x32", classes=3)
    plain_trainer(max_steps=1).fit(model, loader_for(model))
    assert all(value.isfinite() for value in model.latest.values()) and len(output_of(model))


@pytest.mark.parametrize("name", ["gaugan", "cyclegan", "unet"])
def test_a_large_photo_is_never_held_whole_in_floats(name):
    model = ganzoo.create(name, size="tiny", resolution="native", crop=64, classes=2)
    sizes = []

    class Largest(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), named=None):
            found = function(*arguments, **named or {})
            sizes.append(found.numel() if isinstance(found, torch.Tensor) and found.is_floating_point() else 0)
            return found

    def largest(height):
        photo = torch.randint(2, (1, 3, height, 96), dtype=torch.uint8)
        with Largest():
            job = {"gaugan": "paint", "cyclegan": "translate", "unet": "segment"}[name]
            assert getattr(model, job)(photo[:, 0] if name == "gaugan" else photo).shape[-2:] == (height, 96)
        return max(sizes)

    assert largest(128) == largest(2000)


def test_a_detector_reports_each_object_once_across_its_tiles(monkeypatch):
    """In place of the network, each white region of a tile is a detection. Those that are cut get the best score."""

    def regions(tiles):
        found = ndimage.find_objects(ndimage.label(tiles[0, 0] > 0)[0])
        rows = [[x.start / 64, y.start / 64, x.stop / 64, y.stop / 64, 0, 1 / (x.stop - x.start)] for y, x in found]
        return [torch.tensor(rows).view(-1, 6)]

    monkeypatch.setattr("ganzoo.models.ssd.suppress", regions)
    model = ganzoo.create("ssd", size="tiny", resolution="native", crop=64, classes=1)
    model.forward = lambda tiles: [tiles]
    photo, corners = torch.zeros(1, 3, 150, 200), [(0, 0), (57, 60), (90, 100), (120, 25), (186, 136)]
    for left, top in corners:
        photo[0, :, top : top + 14, left : left + 14] = 1
    found = sorted(model.detect(photo)[0]["boxes"].round().tolist())
    assert found == [[left, top, left + 14, top + 14] for left, top in corners]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bigbigan", "sygan", "ssd"])
def test_onnx_files_of_a_wide_model_pass_their_check(name):
    base = [] if name == "ssd" else [BASE]
    ganzoo_command("train", *UNSCORED, *FEW, f"model={name}", "data.resolution=160x96", *base, "steps=2", "out=run")
    ganzoo_command("export", "run=run", "out=exported")
    graphs = {"bigbigan": {"generator", "encoder"}, "sygan": {"generator", "encoder", "upsampler"}, "ssd": {"detector"}}
    assert {path.stem for path in Path("exported").glob("*.onnx")} == graphs[name]
