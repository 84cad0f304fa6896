"""Photos with masks, as people save them."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from support import dataset, noise_image, refusal, squares

from ganzoo import UserError
from ganzoo.core import VOID
from ganzoo.core.batch import Batch, padded
from ganzoo.core.draws import Draws
from ganzoo.data.augment import Augmentation

COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255]], np.uint8)
NAMED = "data.labels={background:black,fruit:red,rot:blue}"
MAPS = squares(6, 64)[1].numpy().astype(np.uint8)


def in_colour(labels):
    return Image.fromarray(COLOURS[labels])


def with_palette(labels):
    mask = Image.fromarray(labels)
    mask.putpalette(COLOURS.tobytes())
    return mask


def transparent(labels):
    return Image.fromarray(
        np.dstack([np.where(labels[..., None], COLOURS[labels], 255), 255 * (labels > 0)]).astype("u1")
    )


def write(form=Image.fromarray, photo="images/{}.png", mask="masks/{}.png", root="set"):
    for index, labels in enumerate(MAPS):
        for pattern, image in ((photo, noise_image(index, (64, 64))), (mask, form(labels))):
            path = Path(root, "train" if index < 4 else "val", pattern.format(f"p{index}"))
            path.parent.mkdir(parents=True, exist_ok=True)
            image.save(path, **({"quality": 60} if path.suffix == ".jpg" else {}))


def read(*overrides):
    data = dataset("maps", "data=masks", "data.root=set", "data.resolution=32", *overrides)
    return data, torch.cat([split.stored(range(len(split))).maps for split in (data.train, data.val)]).numpy()


@pytest.mark.parametrize(
    ("form", "overrides"),
    [
        (Image.fromarray, []),
        (lambda labels: Image.fromarray(labels).convert("RGB"), []),
        (lambda labels: Image.fromarray(labels.astype(np.uint16)), []),
        (lambda labels: Image.fromarray(labels * 127), []),
        (lambda labels: Image.fromarray(labels).resize((128, 128), Image.Resampling.NEAREST), []),
        (with_palette, []),
        (with_palette, [NAMED]),
        (in_colour, [NAMED]),
        (transparent, [NAMED]),
    ],
)
def test_every_form_of_mask_gives_the_same_maps(form, overrides):
    write(form)
    assert np.array_equal(read(*overrides)[1], MAPS)


@pytest.mark.parametrize("mode", ["1", "L"])
def test_black_and_white_is_two_labels_and_no_void(mode):
    write(lambda labels: Image.fromarray(labels > 0).convert(mode))
    data, maps = read()
    assert data.names == ["background", "foreground"] and np.array_equal(maps, MAPS > 0)


@pytest.mark.parametrize(("value", "overrides"), [(255, []), (9, ["data.void=9"])])
def test_void(value, overrides):
    write(lambda labels: Image.fromarray(np.pad(labels[8:], ((8, 0), (0, 0)), constant_values=value)))
    data, maps = read(*overrides, "data.labels=[wall,apple,plum]")
    assert data.names == ["wall", "apple", "plum"] and (maps[:, :8] == VOID).all()
    assert np.array_equal(maps[:, 8:], MAPS[:, 8:])


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_blurred_mask_snaps_to_the_declared_colours(suffix):
    write(lambda labels: in_colour(labels).filter(ImageFilter.GaussianBlur(1)), mask="masks/{}." + suffix)
    maps = read(NAMED)[1]
    assert (maps == MAPS).mean() > 0.99
    assert all(set(np.unique(own)) == set(np.unique(true)) for own, true in zip(maps, MAPS, strict=True))


def test_an_unknown_label_is_named_with_its_file():
    write(in_colour)
    odd = in_colour(MAPS[1])
    odd.paste("#00ff00", (0, 0, 20, 20))
    odd.save("set/train/masks/p1.png")
    assert "train/masks/p1.png has the value #00ff00" in refusal("prepare", "data=masks", "data.root=set", NAMED)
    odd.resize((64, 20)).save("set/train/masks/p1.png")
    assert "is 64×20" in refusal("prepare", "data=masks", "data.root=set")


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("Images/{}.BMP", "MASKS/{}_Mask.PNG"),
        ("JPEGImages/{}.tif", "SegmentationClass/{}.png"),
        ("images/{}.bmp", "labels/{}.bmp.png"),
        ("images/img_{}.png", "masks/mask_{}.png"),
        ("{}.png", "{}-seg.png"),
    ],
)
def test_pairs_are_found_by_stem(photo, mask):
    write(photo=photo, mask=mask)
    noise_image(9).save(Path("set/train", photo.format("a_first")))  # listing order would shift every pair
    Image.fromarray(MAPS[0]).save(Path("set/train", mask.format("z_last")))
    data, maps = read()
    reasons = {f"train/{photo.format('a_first')}": "photos that have no mask"}
    reasons[f"train/{mask.format('z_last')}"] = "masks that have no photo"
    assert np.array_equal(maps, MAPS) and data.manifest.left_out == reasons


def test_two_photos_for_one_mask_are_refused():
    write()
    noise_image(9).save("set/train/images/P0.jpg")
    with pytest.raises(UserError, match="ambiguous"):
        read()


def test_a_photo_in_both_splits_is_not_trained_on():
    write()
    noise_image(5, (64, 64)).save("set/train/images/p0.png")
    assert read()[0].train.images.names == [f"train/images/p{index}.png" for index in (1, 2, 3)]


def augmented(augmentation, batch, side, draws):
    drawn = augmentation.drawn(draws, 3, batch.maps is not None, batch.boxes)
    return augmentation.applied(batch.images, batch.maps, (side, side), drawn)


@given(st.integers(0, 999))
def test_photos_maps_and_boxes_move_alike(seed):
    images, maps, targets = squares(4, 64, seed)
    images, draws = (255 * images).byte(), Draws.for_rank(seed, 0, 4, torch.device("cpu"))
    augment = Augmentation(flip=True, zoom=(0.7, 1.5), turn=30)

    def coloured(batch):
        return (batch.images[:, 0] - batch.images[:, 2]).abs() > 0.7

    moved = augmented(augment, Batch(images, maps=maps.byte()), 32, draws)
    assert (coloured(moved) == (moved.maps > 0)).float().mean() > 0.97
    boxes = padded([torch.cat([own["boxes"] / 64, torch.ones(1, 2)], 1) for own in targets])
    moved = augmented(augment, Batch(images, boxes=boxes), 64, draws)
    for region, (box,) in zip(coloured(moved), moved.boxes, strict=True):
        if region.sum() > 9:
            y, x = region.nonzero().T
            assert (torch.stack([x.min(), y.min(), x.max() + 1, y.max() + 1]) - 64 * box[:4]).abs().max() <= 1.1


def test_a_wide_scene_is_cropped_and_not_squeezed():
    write(lambda labels: Image.fromarray(np.pad(labels, ((0, 0), (32, 32)))))
    for path in Path("set").glob("*/images/*"):
        Image.open(path).resize((128, 64)).save(path)
    assert np.array_equal(read()[1], MAPS)


def test_the_real_fruit_has_its_three_labels(real_data):
    real_data("fruit")
    data = dataset("maps", "data=fruit", "data.resolution=32")
    assert data.names == ["background", "fruit", "defect"] and (len(data.train), len(data.val)) == (80, 20)


def test_backdrops_change_the_background_alone():
    images, maps, _ = squares(32)
    batch, draws = Batch((255 * images).byte(), maps=maps.byte()), Draws.for_rank(0, 0, 32, torch.device("cpu"))
    plain, covered = (augmented(Augmentation(backdrop=share, background=0), batch, 32, draws) for share in (0, 0.5))
    changed = (plain.images != covered.images).any(1)
    assert not changed[plain.maps > 0].any() and 8 < changed.any(2).any(1).sum() < 24
