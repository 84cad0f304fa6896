"""Crops round objects, the choice of scale, and the pyramids of ssd and unet."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sets import plates
from support import UNSCORED, assert_same_state, batches_of, dataset, ganzoo_command, plain_trainer, refusal, summary
from torchvision.ops import box_iou

import ganzoo
from ganzoo.config.compose import composed, plain
from ganzoo.core import VOID
from ganzoo.core.batch import OBJECT
from ganzoo.data import ImageDataModule
from ganzoo.data.crops import NUMBERS, ObjectCrops
from ganzoo.layers import pyramid
from ganzoo.metrics.labels import SegmentationScores
from ganzoo.training.starting import data_at_scale

PLATES = ["data=masks", "data.root=plates"]
NATIVE = [*PLATES, "data.resolution=native", "data.crop=32", "data.pyramid=true"]


def test_crops_show_each_class_as_often_with_labels_that_lie_on_it():
    plates()
    settings = {"pyramid": True, "crop": 32, "batch_size": 200, "flip": True, "zoom": [0.8, 1.3]}
    with_boxes, with_maps = (
        batches_of(dataset(needs, *NATIVE), needs, **settings).batch(0) for needs in ("boxes", "maps")
    )
    assert torch.equal(with_boxes.images, with_maps.images)
    grey, maps = with_maps.images[:, 0], with_maps.maps
    assert grey[maps == 1].median() < -0.7 and grey[maps == 2].median() > 0.5 and grey[maps == VOID].abs().max() < 0.01
    shown = [(maps == label).flatten(1).any(1).float().mean() for label in (1, 2)]
    assert min(shown) > 0.25
    for own, boxes in zip(maps, with_boxes.boxes, strict=True):
        for *corners, label, _ in boxes[boxes[:, 5] == OBJECT].tolist():
            rows, columns = (own == label + 1).nonzero().T
            found = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert found == pytest.approx([32 * value for value in corners], abs=1.01)


@pytest.mark.parametrize("least", [0, 1, None])
def test_a_unet_shrinks_no_region_below_its_least_scale(least):
    plates(count=9)
    model = ganzoo.create(
        "unet", size="tiny", classes=3, resolution="native", crop=32, pyramid=True, least_scale=least or 0
    )
    if least is None:  # as in a run that was stored without the key
        del model.spec["least_scale"]
    model.record_data(data := dataset("maps", *NATIVE))
    crops = ObjectCrops(data.train, 32, model.crop_rule._replace(share=1, classes=[1]))
    covered = [(crops.crop(own)["maps"] == 2).float().mean() for own in np.random.default_rng(0).random((20, NUMBERS))]
    assert (np.mean(covered) > 0.7, len(model.levels) == 1) == (bool(least), bool(least))


def chosen(*overrides):
    config = plain(composed("train", ["model=ssd", "size=small", *overrides]))
    data_at_scale(config, "boxes", [word.partition("=")[0] for word in overrides])
    return [config["data"][key] for key in ("pyramid", "resolution", "crop")]


@pytest.mark.slow
def test_a_pyramid_is_chosen_for_small_objects_unless_a_size_is_given():
    plates(count=9)
    assert chosen(*PLATES) == [True, "native", 80]
    assert chosen(*PLATES, "data.resolution=256") == chosen(*PLATES, "data.pyramid=false") == [False, 256, None]
    assert chosen("data.options.count=12") == [False, 256, None]
    assert chosen("data.options.count=12", "data.pyramid=true") == [True, "native", 80]
    plates("large", count=9, size=(1200, 900), pit=40)
    assert chosen("data=masks", "data.root=large") == [True, "484x362", 80]
    assert "data.pyramid" in refusal("train", *UNSCORED, "model=dcgan", "data.pyramid=true")


@given(st.integers(1, 2500), st.integers(1, 2500), st.sampled_from([8, 16, 32]))
def test_tiles_answer_for_each_pixel_once(height, width, stride):
    image, covered = (
        torch.randint(256, (1, 1, height, width), dtype=torch.uint8),
        torch.zeros(height, width, dtype=torch.int8),
    )
    for images, top, left, rows, columns in pyramid.tiles_of(image, 48, stride):
        covered[rows, columns] += 1
        own = images[..., rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
        assert torch.equal(own, image[..., rows, columns])
        assert max(images.shape) < 1000 and images.shape[2] % stride == images.shape[3] % stride == 0
    assert (covered == 1).all()


def test_regions_by_size_and_false_alarms():
    wanted, found = torch.zeros(2, 2, 200, 200, dtype=torch.uint8)
    wanted[0, :10, :10] = wanted[0, 20:30, :10] = found[0, :6, :10] = 1
    wanted[0, 90:, 90:] = found[0, 90:, 90:] = 2
    found[1, :5, :5] = found[1, 50:60, 50:60] = found[1, 100, 100] = 2
    metric = SegmentationScores(["background", "pit", "stain"], 0)
    metric.update(found, wanted)
    scores = metric.scores()
    assert (scores["found_small"], scores["found_large"], scores["false_alarms"]) == (0.5, 1, 2)
    assert "found_medium" not in scores and scores["miou_foreground"] == pytest.approx((0.3 + 12100 / 12226) / 2)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "score"), [("ssd", "map_50"), ("unet", "iou")])
def test_a_pyramid_learns_small_and_large_objects_and_tiles_change_nothing(model, score, monkeypatch):
    plates(count=45)
    budget = ["steps=500", "schedule_steps=500", "score_every=999", "grid_every=999"]
    ganzoo_command("train", *UNSCORED, f"model={model}", *NATIVE, *budget, "out=run")
    scores = summary("run")["scores"]
    assert min(scores[f"{score}/pit"], scores[f"{score}/stain"]) > 0.6 and summary("run")["protocol"]["whole_photos"]
    trained, photo = ganzoo.load("run"), torch.full((1, 3, 200, 260), 110, dtype=torch.uint8)
    photo[..., 92:100, 92:100], photo[..., 100:156, 160:216] = 20, 210
    for side in (768, 96):  # the pit then lies across four tiles
        monkeypatch.setattr(pyramid, "LARGEST_TILE", side)
        if model == "unet":
            labels = trained.segment(photo)[0]
            assert (labels == (photo[0, 0] == 20) + 2 * (photo[0, 0] == 210)).float().mean() > 0.98
            assert (labels[92:100, 92:100] == 1).float().mean() > 0.7
        else:
            (found,) = trained.detect(photo)
            best = torch.stack([found["boxes"][found["labels"] == label][0] for label in (0, 1)])
            assert box_iou(best, torch.tensor([[92, 92, 100, 100], [160, 100, 216, 156]])).diag().min() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ssd", "unet"])
def test_a_pyramid_resumes_exactly_and_carries_over_to_init_export_and_python(model):
    plates(count=10)
    settings = [*UNSCORED, f"model={model}", *PLATES, "data.pyramid=true", "schedule_steps=4"]
    ganzoo_command("train", *settings, "steps=4", "out=whole")
    ganzoo_command("train", *settings, "steps=2", "out=parts")
    ganzoo_command("train", *settings, "resume=parts", "steps=4")
    assert_same_state("whole", "parts")
    ganzoo_command("export", "run=whole", "out=exported")
    for start in ("whole", "exported"):
        ganzoo_command("train", f"init={start}", *UNSCORED, *PLATES, "steps=1", f"out=from_{start}")
        assert ganzoo.load(f"from_{start}").levels == ganzoo.load("whole").levels
    names = ["background", "pit", "stain"][model == "ssd" :]
    fresh = ganzoo.create(model, size="tiny", classes=names, resolution="native", crop=32, pyramid=True)
    plain_trainer(max_steps=1).fit(fresh, ImageDataModule("plates", data="masks"))
    assert fresh.levels == ganzoo.load("whole").levels and np.argmax(fresh.levels, 0).tolist() == [0, 1]


def test_folds_validate_on_every_photo_once():
    plates(count=15)
    folds = [dataset("boxes", *PLATES, f"data.fold=[{part},3]") for part in (1, 2, 3)]
    assert len({name for data in folds for name in data.val.images.names}) == sum(len(data.val) for data in folds) == 15
    assert all(
        len({*data.train.images.names, *data.val.images.names}) == len(data.train) + len(data.val) for data in folds
    )
    assert "[1,5]" in refusal("prepare", *PLATES, "data.fold=[0,3]")
