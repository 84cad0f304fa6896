"""Photos with boxes, as labelling tools save them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import batches_of, dataset, noise_image, refusal

from ganzoo.core.batch import IGNORED, OBJECT

WIDTH, HEIGHT, NAMES = 80, 50, ["pear", "bee"]  # not in order of name
FORMATS = ["voc", "coco", "yolo"]


def scenes(count=12):
    """Each stem's boxes, as x1, y1, x2, y2 and class. Some have none, and some overhang."""
    chance, found = np.random.default_rng(0), {}
    for index in range(count):
        corners = chance.integers(-3, 40, (index % 4, 2))
        found[f"p{index:02d}"] = [[x, y, x + 20, y + 15, (index + x) % 2] for x, y in corners.tolist()]
    return found


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def write(kind, labelled=None, root=None, beside=False, size=(WIDTH, HEIGHT)):
    root, labelled = Path(root or kind), labelled or scenes()
    photos = root if beside else root / {"voc": "JPEGImages"}.get(kind, "images")
    photos.mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for index, (stem, boxes) in enumerate(labelled.items()):
        noise_image(int(stem[1:]), (WIDTH, HEIGHT)).save(photos / f"{stem}.png")
        images.append({"id": 7 * index, "file_name": f"C:\\old\\{stem}.jpg", "width": size[0], "height": size[1]})
        objects, lines = "", ""
        for x1, y1, x2, y2, label, *hard in boxes:
            box = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
            objects += (
                f"<object><name>{NAMES[label]}</name><difficult>{len(hard)}</difficult><bndbox>{box}</bndbox></object>"
            )
            shares = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]) / ([WIDTH, HEIGHT] * 2)
            lines += f"{label} {' '.join(f'{share:.6f}' for share in shares)}\n"
            bbox = [x1, y1, x2 - x1, y2 - y1]
            annotations.append(
                {"image_id": 7 * index, "category_id": 90 - 87 * label, "bbox": bbox, "iscrowd": len(hard)}
            )
        if kind == "voc":
            head = f"<filename>old.jpg</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
            put(root / ("" if beside else "Annotations") / f"{stem}.xml", f"<annotation>{head}{objects}</annotation>")
        elif kind == "yolo" and lines:
            put(root / ("" if beside else "labels") / f"{stem}.txt", lines)
    categories = [{"id": 90 - 87 * label, "name": name} for label, name in enumerate(NAMES)]
    if kind == "coco":
        put(
            root / "instances.json",
            json.dumps({"images": images, "annotations": annotations, "categories": categories}),
        )
    elif kind == "yolo":
        put(root / "data.yaml", f"train: /home/gone/images\nnames: {NAMES}\n")
    return root


def read(root):
    return dataset("boxes", "data=boxes", f"data.root={root}", "data.fit=stretch", "data.resolution=32")


def boxes_by_stem(data):
    pairs = (zip(split.images.names, split.boxes, strict=True) for split in (data.train, data.val))
    return {Path(name).stem: own * [WIDTH, HEIGHT, WIDTH, HEIGHT, 1, 1] for pair in pairs for name, own in pair}


def batches(root):
    module = batches_of(read(root), "boxes", flip=True, zoom=(0.7, 1.4), color=0.4, batch_size=4)
    return [module.batch(number) for number in range(6)]


def test_one_set_in_three_formats_gives_the_same_batches():
    first, *others = (
        batches(write(k, root=f"{k}{beside}", beside=beside)) for k in FORMATS for beside in (False, True)
    )
    for other in others:
        torch.testing.assert_close(other, first, rtol=0, atol=0)
    data = read("vocFalse")
    assert data.names == ["bee", "pear"]
    for stem, own in boxes_by_stem(data).items():
        expected = sorted([*np.clip(box[:4], 0, [WIDTH, HEIGHT] * 2), 1 - box[4], OBJECT] for box in scenes()[stem])
        np.testing.assert_allclose(own, np.reshape(expected, (-1, 6)), atol=1e-4)


@pytest.mark.parametrize("kind", FORMATS)
def test_windows_habits_and_a_wrong_size_change_nothing(kind):
    root = write(kind, root="messy", size=(0, 0))
    for path in list(root.rglob("*.*")):
        if path.suffix != ".png":
            put(path, "\ufeff" + path.read_text().replace("><", ">\n<").replace("\n", " \r\n\r\n"))
        path.rename(path.with_name(path.name.upper()))
    torch.testing.assert_close(batches(root), batches(write(kind)), rtol=0, atol=0)


@pytest.mark.parametrize("kind", ["voc", "coco"])
def test_hard_objects_are_ignored_and_empty_boxes_are_named(kind):
    odd = {"p01": [[0, 0, 9, 9, 0, "hard"]], "p02": [[5, 5, 5, 9, 0], [30, 5, 10, 9, 1]]}
    data = read(write(kind, scenes() | odd))
    assert boxes_by_stem(data)["p01"][:, 5].tolist() == [IGNORED] and not len(boxes_by_stem(data)["p02"])
    assert any("Dropped 2" in note and "p02" in note for note in data.manifest.notes)


@pytest.mark.parametrize(
    ("line", "message"),
    [("0 0.5 0.5", "needs a class"), ("5 .5 .5 .1 .1", "class 5"), ("0 40 20 9 9", "not pixels"), ("0 x 1 1 1", "'x'")],
)
def test_a_malformed_line_is_named_by_file_and_number(line, message):
    put(write("yolo") / "labels/p03.txt", f"0 0.5 0.5 0.1 0.1\n\n{line}\n")
    error = refusal("prepare", "data=boxes", "data.root=yolo")
    assert "labels/p03.txt, line 3" in error and message in error


@pytest.mark.parametrize(("size", "box"), [((WIDTH, HEIGHT), [10, 5, 30, 20]), ((HEIGHT, WIDTH), [5, 50, 20, 70])])
def test_a_turned_photo_has_upright_boxes_whichever_way_the_tool_showed_it(size, box):
    root, exif = write("voc", scenes() | {"p01": [[*box, 0]]}, size=size), Image.Exif()
    exif[0x0112] = 6
    Image.open(root / "JPEGImages/p01.png").transpose(Image.Transpose.ROTATE_90).save(
        root / "JPEGImages/p01.png", exif=exif
    )
    np.testing.assert_allclose(boxes_by_stem(read(root))["p01"][0, :4], [10, 5, 30, 20], atol=1e-4)


def stems(split):
    return [Path(name).stem for name in split.images.names]


def test_the_sets_own_splits_are_used_and_its_test_split_is_not():
    root, all_stems = write("voc"), list(scenes())
    for name, chosen in {"trainval": all_stems[:9], "val": all_stems[6:9], "test": all_stems[9:]}.items():
        put(root / f"ImageSets/Main/{name}.txt", "\n".join(chosen))
    for name, chosen in {"train": all_stems[:6], "valid": all_stems[6:9], "Test": all_stems[9:]}.items():
        for kind in ("yolo", "coco"):
            write(kind, {stem: scenes()[stem] for stem in chosen}, root=f"{kind}/{name}")
    for data in map(read, FORMATS):
        assert (stems(data.train), stems(data.val)) == (all_stems[:6], all_stems[6:9])


def test_a_made_split_keeps_its_members_as_the_set_grows():
    few, many = read(write("yolo", scenes(30), root="few")), read(write("yolo", scenes(60)))
    assert set(stems(few.val)) < set(stems(many.val)) and set(stems(few.train)) < set(stems(many.train))


def test_masks_yield_boxes():
    data, maps = (dataset(needs, "data.options.count=8", "data.resolution=256") for needs in ("boxes", "maps"))
    for boxes, labels in zip(data.train.boxes, maps.train.take(range(8)).maps, strict=True):
        y, x = (labels > 0).nonzero().T
        assert (boxes[0, :4] * 256).tolist() == [x.min(), y.min(), x.max() + 1, y.max() + 1]


@pytest.mark.parametrize(("name", "train", "val"), [("bccd", 204, 87), ("coco", 39, 11)])
def test_real_sets(name, train, val, real_data):
    """One of BCCD's 205 training photos is a held-out one in another focus."""
    data = read(real_data(name))
    assert (len(data.train), len(data.val)) == (train, val)


def test_a_class_is_one_class_however_its_accents_and_spaces_were_typed():
    for index, path in enumerate(sorted(write("voc").glob("Annotations/*"))):
        put(path, path.read_text().replace("pear", ["pr\u00e9 vert", " pre\u0301\u00a0 vert"][index % 2]))
    assert read("voc").names == ["bee", "pr\u00e9 vert"]
