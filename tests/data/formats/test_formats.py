"""Each format as its tools write it, and what happens where a set leaves two readings open."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as reference
from sets import BOX, CORNERS, SHARES, SIZE, STEMS, Read, coco, cvat, each, labelme, mask, put, shoot, voc
from support import UNSCORED, ganzoo_command, noise_image, refusal

from ganzoo import UserError
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats import finder, read_set
from ganzoo.data.formats.listing import Options
from ganzoo.data.labelled import LabelledPhotos

INSIDE, OUTSIDE = (35, 27), (5, 5)
RLE = reference.encode(np.asfortranarray(mask(1)))
RUNS = [20 * 60 + 12, *[30, 30] * 29, 30, 18 + 30 * 60]  # of BOX, by column
POLYGON = " ".join(str(value / SIZE[place % 2]) for place, value in enumerate(CORNERS))


def patch():
    Image.new("1", (30, 30), 1).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def yolo(line=f"0 {SHARES}", description="names: [crab]\n"):
    each("labels/{}.txt", line + "\n")
    put("data.yaml", description)


def shapes(**shape):
    return lambda: each("{}.json", lambda stem: labelme(stem, shape))


def table(name, header, row):
    return lambda: put(name, header + "".join(row.format(stem) + "\n" for stem in STEMS))


OUTLINES = {
    "coco polygons": lambda: put("a.json", coco(segmentation=[CORNERS])),
    "coco rle": lambda: put("a.json", coco(segmentation={"size": RLE["size"], "counts": RLE["counts"].decode()})),
    "coco runs": lambda: put("a.json", coco(segmentation={"size": [60, 80], "counts": RUNS}, bbox=[])),
    "yolo polygons": lambda: yolo(f"0 {POLYGON}"),
    "labelme": lambda: each("{}.json", labelme),
    "labelme polygons": shapes(points=np.reshape(CORNERS, (4, 2)).tolist()),
    "labelme circles": shapes(shape_type="circle", points=[[35, 27], [44, 39]]),
    "labelme masks": shapes(shape_type="mask", points=[[20, 12], [49, 41]], mask=patch()),
    "cvat polygons": lambda: put("annotations.xml", cvat('<polygon label="crab" points="20,12;50,12;50,42;20,42"/>')),
    "cvat masks": lambda: put(
        "a.xml", cvat('<mask label="crab" rle="0, 900" left="20" top="12" width="30" height="30"/>')
    ),
    "cvat ellipses": lambda: put("a.xml", cvat('<ellipse label="crab" cx="35" cy="27" rx="15" ry="15"/>')),
}
BOXES = {
    "coco": lambda: put("annotations/instances.json", coco()),
    "voc": lambda: each("Annotations/{}.xml", voc()),
    "yolo": yolo,
    "yolo with confidence": lambda: yolo(f"0 {SHARES} 0.93"),
    "yolo pose": lambda: yolo(f"0 {SHARES} 0.1 0.1 0.9 0.9", "kpt_shape: [2, 2]\nnames: {0: crab}\n"),
    "yolo pose with visibility": lambda: yolo(f"0 {SHARES} 0.4 0.4 2", "kpt_shape: [1, 3]\nnames: [crab]\n"),
    "cvat": lambda: put("annotations.xml", cvat()),
    "tensorflow": table(
        "_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "{}.png,80,60,crab,20,12,50,42"
    ),
    "spreadsheet": table(
        "b.CSV", "Our boxes;;\n\nClass;XMax;YMax;XMin;YMin;Filename\n", '"crab";50,0;42,0;20,0;12,0;{}.png\n;;;'
    ),
    "retinanet": table("_annotations.csv", "", "{}.png,20,12,50,42,crab"),
    "keras": lambda: [table("_annotations.txt", "", "{}.png 20,12,50,42,1")(), put("_classes.txt", "eel\ncrab")],
    "createml": lambda: put(
        "_annotations.createml.json",
        [
            {
                "image": f"{stem}.png",
                "annotations": [{"label": "crab", "coordinates": {"x": 35, "y": 27, "width": 30, "height": 30}}],
            }
            for stem in STEMS
        ],
    ),
}


def refused(reader, *overrides):
    with pytest.raises(UserError) as error:
        Read(reader, *overrides)
    return str(error.value)


@pytest.mark.parametrize("kind", BOXES | OUTLINES)
def test_every_format_gives_the_same_boxes_and_outlines_give_masks(kind):
    shoot("images/{}.png")
    (BOXES | OUTLINES)[kind]()
    assert Read("boxes").has() and not Read("boxes").left_out
    if kind in OUTLINES:
        found = Read("masks")
        assert found.labels_at(INSIDE, OUTSIDE) == ["crab", "background"] and found.has()


def test_cocos_masks_equal_pycocotools(real_data):
    from pycocotools.coco import COCO

    root = real_data("coco")
    theirs, files = COCO(str(root / "annotations/instances_val2017.json")), FolderSource(root)
    source = LabelledPhotos(files, read_set(files, "masks", Options()))
    for index, name in list(enumerate(source.names))[:12]:
        ours, masks = np.asarray(source.read_map(index, 64)), theirs.imgToAnns[int(Path(name).stem)]
        covers = np.sum([theirs.annToMask(entry) for entry in masks] or [0 * ours], 0)
        assert np.array_equal(ours > 0, covers > 0)
        for entry in (entry for entry in masks if not entry["iscrowd"]):
            label = source.legend.names.index(theirs.cats[entry["category_id"]]["name"])
            assert (ours[(theirs.annToMask(entry) > 0) & (covers == 1)] == label).all()


def test_the_frames_of_a_cvat_video_and_a_turned_box():
    shoot("images/{}.PNG", [f"frame_{n:06d}" for n in range(6)])
    boxes = (
        f'<box frame="{n}" outside="{int(n == 5)}" xtl="30" ytl="12" xbr="40" ybr="42" rotation="90"/>'
        for n in range(6)
    )
    put("annotations.xml", f'<annotations><track id="0" label="crab">{"".join(boxes)}</track></annotations>')
    assert list(Read("boxes").boxes.values()) == [[("crab", [20, 22, 50, 32])]] * 5 + [[]]


def test_an_outline_of_background_cuts_a_hole():
    shoot()
    hole = {"label": "background", "shape_type": "circle", "points": [INSIDE, [40, 27]]}
    each("{}.json", lambda stem: labelme(stem, {"shape_type": "rectangle", "points": [BOX[:2], BOX[2:]]}, hole))
    assert Read("masks").labels == ["background", "crab"] == Read("masks").labels_at(INSIDE, (22, 14))


def test_labelme_groups_are_one_object_and_points_are_none():
    parts = [{"points": [[x, 12], [x + 5, 12], [x + 5, 42]], "group_id": 1} for x in (20, 45)]
    shoot()
    each("{}.json", lambda stem: labelme(stem, *parts, {"shape_type": "point", "points": [[3, 3]]}))
    assert Read("boxes").has() and "Dropped 6" in Read("boxes").notes


SAVED = {
    "a BOM": lambda text: ("\ufeff" + text).encode(),
    "Windows line ends": lambda text: text.replace("\n", "\r\n").encode(),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "cut off": lambda text: text[: len(text) * 2 // 3].encode(),
}


@pytest.mark.parametrize("habit", SAVED)
@pytest.mark.parametrize("kind", ["coco", "voc", "yolo", "labelme"])
def test_a_file_as_people_save_it_is_read_right_or_named(kind, habit):
    name, text = {
        "coco": ("a.json", json.dumps(coco(name="crabé"), indent=1, ensure_ascii=False)),
        "voc": ("p2.xml", voc(name="crabé")),
        "yolo": ("p2.txt", f"0 {SHARES}\n" if habit != "cut off" else f"0 {SHARES[:20]}"),
        "labelme": ("p2.json", json.dumps(labelme("p2"), indent=1).replace("crab", "crabé")),
    }[kind]
    shoot()
    for stem in STEMS:
        put(
            name.replace("p2", stem),
            text.replace("p2", stem) if habit != "cut off" or kind != "yolo" else f"0 {SHARES}",
        )
    put("classes.txt", "crabé")
    put(name, SAVED[habit](text))
    try:
        assert Read("boxes").has(("crabé", BOX)) and habit != "cut off"
    except UserError as error:
        assert name in str(error) and habit in ("UTF-16", "cp1252", "cut off")


@pytest.mark.parametrize("line", ["0\t{}", "0.0 {}", '"0";{};;', "0,{},", "0, {}"])
@pytest.mark.parametrize("decimal", ".,")
def test_yolo_lines_from_a_spreadsheet(line, decimal):
    shoot("images/{}.png")
    yolo(
        line.format(
            SHARES.replace(".", decimal).replace(
                " ", line[line.index("0") + 1 : line.index("{")].removeprefix(".0").strip('"')
            )
        )
    )
    assert "line 1" in refused("boxes") if (line, decimal) == ("0,{},", ",") else Read("boxes").has()


def test_numbers_as_other_programs_write_them():
    shoot()
    document = coco(bbox=["20", 12.0, "3e1", "30,0"], iscrowd=0.0)
    document["annotations"][0] |= {"iscrowd": 1.0, "image_id": 0.0, "category_id": "4"}
    put("a.json", document)
    found = Read("boxes")
    assert found.has() and [entry["boxes"][0].get("ignored") for entry in found.images] == [True] + [None] * 5
    put("a.json", coco(bbox=[20, 12, "1,030", 30]))
    assert "annotation 1" in refused("boxes") and "thousands" in refused("boxes")
    put("a.json", coco(bbox=[0.25, 0.2, 0.4, 0.5]))
    assert "in pixels" in refused("boxes")
    document["images"][1]["id"] = 0
    put("a.json", document)
    assert "another has the id" in refused("boxes")


@pytest.mark.parametrize(("used", "expected"), [("01", ["cod", "eel"]), ("03", ["cod", "ray"]), ("02", None)])
def test_a_blank_line_among_the_classes(used, expected):
    shoot()
    each("{}.txt", "".join(f"{label} {SHARES}\n" for label in used))
    put("classes.txt", "cod\n\neel\nray\n\n")
    assert Read("boxes").labels == expected if expected else "could be ray or eel" in refused("boxes")


def test_each_folder_has_its_own_list_of_classes_and_two_in_one_must_agree():
    for day, names in enumerate(["cod\neel", "eel\ncod"]):
        shoot(f"day{day}/{{}}.png", first=10 * day)
        each(f"day{day}/{{}}.txt", f"0 {SHARES}")
        put(f"day{day}/classes.txt", names)
    assert {file[:4]: own[0][0] for file, own in Read("boxes").boxes.items()} == {"day0": "cod", "day1": "eel"}
    put("day0/data.yaml", "names: [ray]")
    assert all(part in refused("boxes") for part in ("day0/data.yaml", "day0/classes.txt", "data.annotations="))
    assert Read("boxes", "data.annotations=[day0/data.yaml,day1/classes.txt]").labels == ["eel", "ray"]


def test_keypoints_without_their_shape_are_not_taken_for_a_polygon():
    shoot("images/{}.png")
    yolo(f"0 {SHARES} 0.4 0.4 0.5 0.5")
    assert "kpt_shape" in refused("boxes")


@pytest.mark.parametrize(("good", "stray"), [("labels", "labels_old"), ("labels", "backup/labels"), ("images", "zz")])
def test_stray_labels_lose_to_the_photos_own_even_where_those_have_no_file(good, stray):
    shoot("images/{}.png")
    each(good + "/{}.txt", f"0 {SHARES}", STEMS[1:])
    each(stray + "/{}.txt", "0 0.1 0.1 0.1 0.1")
    put(f"{stray}/p3.txt", "0 broken")
    found = Read("boxes")
    assert list(found.boxes.values()) == [[]] + [[("0", BOX)]] * 5
    assert all("data.annotations" in found.left_out[f"{stray}/{stem}.txt"] for stem in STEMS)
    assert f"{stray}/p3.txt, line 1" in refused("boxes", f"data.annotations={stray}")


def test_two_files_that_disagree_are_refused_until_one_or_both_are_chosen():
    shoot()
    put("crabs.json", coco())
    put("same.json", coco())
    assert Read("boxes").has() and "same objects" in Read("boxes").left_out["same.json"]
    put("my eels.json", coco(name="eel", bbox=[1, 2, 3, 4]))
    assert all(part in refused("boxes") for part in ("crabs.json", "my eels.json", "data.annotations="))
    assert Read("boxes", "data.annotations=crabs.json").has()
    ganzoo_command("prepare", "data=boxes", "data.root=set", "data.annotations=[crabs.json,my eels.json]", "out=both")
    assert [len(entry["boxes"]) for entry in json.loads(Path("both/manifest.json").read_text())["images"]] == [2] * 6
    assert "Did you mean crabs.json" in refused("boxes", "data.annotations=crab.json")


def test_two_formats_must_agree_or_be_chosen_between():
    shoot("images/{}.png")
    each("Annotations/{}.xml", voc())
    yolo()
    assert Read("boxes").has()
    put("labels/p4.txt", "0 0.5 0.5 0.1 0.1")
    assert all(part in refused("boxes") for part in ("Annotations/p4.xml", "labels/p4.txt", "data.format=voc"))
    assert Read("boxes", "data.format=voc").has() and not Read("boxes", "data.format=yolo").has()


def test_two_folders_of_photos_are_refused_until_one_is_chosen():
    shoot("raw/{}.png")
    shoot("small/{}.png", first=9)
    put("a.json", coco())
    assert all(part in refused("boxes") for part in ("raw/p0.png", "small/p0.png", "data.images"))
    assert list(Read("boxes", "data.images=small").boxes) == [f"small/{stem}.png" for stem in STEMS]


def test_the_name_inside_an_annotation_decides_unless_it_was_copied_about():
    shoot()
    for number in range(6):
        put(f"Annotations/{number}.xml", voc(f"C:\\old\\p{number}.png", [number, 0, 30, 30]))
    assert [own[0][1][0] for own in Read("boxes").boxes.values()] == [*range(6)]
    for number in range(6):
        Path(f"set/Annotations/{number}.xml").unlink()
        put(f"Annotations/p{number}.xml", voc("p0.png", [number, 0, 30, 30]))
    assert [own[0][1][0] for own in Read("boxes").boxes.values()] == [*range(6)]


@pytest.mark.parametrize(
    ("size", "box"),
    [((160, 120), [40, 24, 100, 84]), ((40.0, 30.0), [10, 6, 25, 21]), ((160, 60), [40, 12, 100, 42]), ((16, 12), BOX)],
)
def test_boxes_are_scaled_from_a_stated_size_that_they_fit(size, box):
    shoot()
    each("{}.xml", voc(box=box, size=size))
    assert Read("boxes").has() and ("Scaled" in Read("boxes").notes) == (box != BOX)


def test_a_photo_that_was_annotated_on_its_side_is_left_out():
    shoot()
    each("{}.xml", voc())
    put("p1.xml", voc(size=SIZE[::-1]))
    assert "60×80" in Read("boxes").left_out["p1.png"]


def test_letter_case_does_not_make_two_classes():
    shoot()
    for stem, name in zip(STEMS, ["crab", "Crab", "crab", "CRAB", "a", "A"], strict=True):
        put(f"{stem}.xml", voc(name=name))
    assert Read("boxes").labels == ["A", "a", "crab"]


OTHER_KINDS = {"package.json": "{oops", "deep.json": "[" * 10**5, "feed.xml": "<rss>", "logs/train.txt": b"epoch \xff"}
OTHER_KINDS |= {
    "config.yaml": "train: {a: [",
    "notes.csv": b"\xff\0",
    "labels/README.txt": "About these.",
    "x.bin": "?",
}
OTHER_KINDS |= {"captions.json": {"images": [], "annotations": [{"caption": "a crab"}]}, "images/p1.txt": "a crab"}


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo"])
def test_files_of_other_kinds_never_block_a_set(kind):
    shoot("images/{}.png")
    BOXES[kind]()
    for name, content in OTHER_KINDS.items():
        put(name, content)
    assert Read("boxes").has() and Read("boxes").left_out.keys() == OTHER_KINDS.keys()
    assert len(Read("folder").images) == 6


def test_an_unknown_format_is_called_that():
    shoot()
    each("label_2/{}.txt", "Car 0.00 0 -1.58 20 12 50 42")
    assert "label_2/p0.txt is in an unknown format" in refusal("prepare", "data=boxes", "data.root=set")


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)) + "names: *a40"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", LAUGHS),
        ("data.yaml", "names: &a [*a]"),
        ("data.yaml", "names: " + "[" * 10**5),
        ("a.json", '{"categories": ' + "[" * 10**5),
    ],
    ids=["aliases", "a loop", "deep YAML", "deep JSON"],
)
def test_a_vast_document_is_refused_in_a_line(name, text):
    shoot("images/{}.png")
    yolo()
    put(name, text)
    assert name in refusal("prepare", "data=boxes", "data.root=set")


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["size", "counts", "id"]), inner),
    max_leaves=8,
)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from(["coco", "labelme"]), st.sampled_from(["boxes", "masks"]))
def test_any_value_anywhere_in_a_document_is_read_or_refused(data, kind, labels):
    shutil.rmtree("set", ignore_errors=True)
    shoot(stems=["p0"])
    document = json.loads(
        json.dumps(coco(["p0.png"], segmentation=[CORNERS], bbox=BOX, iscrowd=0) if kind == "coco" else labelme("p0"))
    )
    parent, key = (whole := [document]), 0
    while isinstance(parent[key], list | dict) and parent[key] and data.draw(st.integers(0, 5)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    parent[key] = data.draw(JUNK)
    put("p0.json", json.dumps(whole[0]))
    try:
        source = LabelledPhotos(files := FolderSource(Path("set")), read_set(files, labels, Options()))
    except UserError:
        return
    assert source.read_map(0, 32).size and (source.boxes()[0][:, :4] <= 1).all()


@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_frames_with_one_name_find_their_own_labels_in_linear_time(kind, monkeypatch):
    noise_image(0, SIZE).save(file := io.BytesIO(), "PNG")
    names = [f"clip{number}/images/frame.png" for number in range(300)]
    for number, name in enumerate(names):
        put(name, file.getvalue())
        if kind == "yolo":
            put(f"clip{number}/labels/frame.txt", f"{number} {SHARES}")
    document = coco([f"/another/machine/{name}" for name in names])
    document["categories"] = [{"id": number, "name": number} for number in range(300)]
    for number, entry in enumerate(document["annotations"]):
        entry["category_id"] = number
    put("a.json", document if kind == "coco" else {})
    looks, place = [], finder.Layout.of
    monkeypatch.setattr(finder.Layout, "of", lambda *arguments: looks.append(1) or place(*arguments))
    photos = read_set(FolderSource(Path("set")), "boxes", Options()).photos
    assert {photo.file: photo.boxes[0].label for photo in photos} == {name: str(n) for n, name in enumerate(names)}
    assert len(looks) < 20 * 300


def test_prepare_shows_boxes_as_the_detector_sees_them():
    shoot()
    each("{}.xml", voc(box=[0, 10, 6, 50]))
    assert "crab    5" in ganzoo_command("prepare", "data=boxes", "data.root=set", "out=seen")


@pytest.mark.parametrize(
    ("photo", "label"),
    [
        ("images/IMG_{}.jpg", "masks/IMG_{}_mask.png"),
        ("{}.jpg", "{}.png"),
        ("{}.tif", "{}.png"),
        ("train/{}_jpg.rf.1a.jpg", "train/{}_jpg.rf.1a_mask.png"),
        ("train_img/{}.jpg", "train_label/{}.png"),
        ("train/{}.jpg", "trainannot/{}.png"),
        ("images/{}.jpg", "annotations/trimaps/{}.png"),
        ("masks/{}_sat.jpg", "masks/{}_mask.png"),
    ],
)
def test_masks_are_found_and_are_never_taken_for_photos(photo, label):
    shoot(photo)
    each(label, mask())
    assert Read("masks").has(("foreground", BOX)) and not Read("masks").left_out
    assert [entry["file"] for entry in Read("folder").images] == [photo.format(stem) for stem in STEMS]


def test_a_class_called_mask_is_a_class():
    shoot("mask/{}.png")
    shoot("bare/{}.png", first=6)
    assert Read("folder", "data.classes=true").labels == ["bare", "mask"] and len(Read("folder").images) == 12


def test_two_folders_of_masks():
    shoot("images/{}.png")
    each("masks/{}.png", mask())
    each("masks_old/{}.png", mask(0, 255))
    assert Read("masks").has(("foreground", BOX))
    assert Read("masks", "data.masks=masks_old").labels_at(INSIDE) == ["background"]
    each("gt/{}.png", mask())
    assert all(part in refused("masks") for part in ("gt/p0.png", "masks/p0.png", "data.masks="))


def test_cityscapes():
    for split, stems in {"train": STEMS[:4], "val": STEMS[4:]}.items():
        shoot(f"leftImg8bit/{split}/ulm/{{}}_leftImg8bit.png", stems, len(split) * 10)
        labels = mask(26, 7)
        labels.paste(1, (0, 55, 80, 60))  # the car that took the photo
        for kind, picture in {"labelIds": labels, "instanceIds": mask(26001, 7, np.uint16), "color": mask(9)}.items():
            each(f"gtFine/{split}/ulm/{{}}_gtFine_{kind}.png", picture, stems)
        each(f"gtFine/{split}/ulm/{{}}_gtFine_polygons.json", {"objects": []}, stems)
    found = Read("masks")
    assert found.labels_at(INSIDE, OUTSIDE, (9, 58)) == ["car", "road", "void"] and found.has(("car", BOX))
    assert (len(found.data.train), len(found.data.val)) == (4, 2)
    assert Read("masks", "data.instances=true").has(("object", BOX))


def test_mvtec_keeps_its_test_split_until_it_is_split_again():
    shoot("nut/train/good/{}.png")
    for first, kind in enumerate(["crack", "hole"], 1):
        shoot(f"nut/test/{kind}/{{}}.png", first=10 * first)
        each(f"nut/ground_truth/{kind}/{{}}_mask.png", mask())
    found = Read("masks")
    assert sorted(found.boxes.values()) == [[]] * 6 + [[("crack", BOX)]] * 6 + [[("hole", BOX)]] * 6
    assert all((entry["split"] == "test") == bool(entry["mask"]) for entry in found.images)
    train = [*UNSCORED, "model=unet", "data=masks", "data.root=set", "steps=1"]
    assert "data.resplit=true" in refusal("train", *train)
    assert "testing" not in ganzoo_command("train", *train, "data.resplit=true")


@pytest.mark.parametrize(
    ("name", "text", "inside"),
    [
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nbackground:0,0,0::\neel:0,9,0::\ncrab:128,0,0::\n",
            (128, 0, 0),
        ),
        ("labelmap.txt", "background:0,0,0::\neel:0,9,0::\ncrab:128,0,0::\n", 2),
        ("class_dict.csv", "name,r,g,b\nbackground,0,0,0\neel,0,9,0\ncrab,128,0,0\nVoid,9,9,9\n", (128, 0, 0)),
        ("masks/_classes.csv", "Pixel Value, Class\n0, background\n1, eel\n2, crab\n", 2),
        ("class_names.txt", "_background_\neel\ncrab\n", 2),
    ],
)
def test_a_set_names_its_own_labels(name, text, inside):
    picture = Image.new("L" if inside == 2 else "RGB", SIZE)
    picture.paste(inside, BOX)
    shoot("images/{}.png")
    each("masks/{}.png", picture)
    put(name, text)
    assert Read("masks").labels == ["background", "eel", "crab"] and Read("masks").has()


@pytest.mark.parametrize(
    "overrides",
    [
        ["data.labels={ground:0,crab:[1,2,3]}"],
        ["data.labels={ground:[0,7],crab:[1,2,3,4]}"],
        ["data.labels=[ground,crab,crab,crab]"],
        ["data.labels={ground:0,crab:[1,2]}", "data.void=3"],
    ],
)
def test_several_values_share_a_label_and_255_stays_void(overrides):
    shoot("images/{}.png")
    for number, stem in enumerate(STEMS):
        picture = mask(1 + number % 3)
        picture.paste(255, (0, 55, 80, 60))
        put(f"masks/{stem}.png", picture)
    found = Read("masks", *overrides)
    assert found.labels == ["ground", "crab"] and found.labels_at(OUTSIDE, (9, 58)) == ["ground", "void"]
    assert found.labels_at(INSIDE) == ["crab+void" if len(overrides) > 1 else "crab"]


@pytest.mark.parametrize(
    ("values", "overrides", "labels"),
    [
        ((0, 26), [], "0 26"),
        ((1, 220), [], "1 220"),
        ((0, 1, 11), ["data.void=11"], "0 1"),
        ((0, 128), [], "0 128 255"),
    ],
)
def test_255_is_void_among_indices_and_a_label_among_greys(values, overrides, labels):
    shoot("images/{}.png")
    each("masks/{}.png", Image.fromarray(np.resize(np.repeat([*values, 255], 1200).astype(np.uint8), SIZE[::-1])))
    assert Read("masks", *overrides).labels == labels.split()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_masks_that_number_their_objects(dtype):
    shoot("images/{}.png")
    for count, stem in enumerate(STEMS, 1):
        values = np.zeros(SIZE[::-1], dtype)
        values[10:30, : 10 * count] = 1 + np.arange(10 * count) // 10 * (1 if dtype == np.uint8 else 300)
        values[50:] = 255
        put(f"masks/{stem}.png", Image.fromarray(values))
    assert all(key in refused("masks") for key in ("data.instances=true", "labels"))
    found = Read("masks", "data.instances=true", "data.labels=[cell]")
    assert list(found.boxes.values()) == [
        [("cell", [10 * n, 10, 10 * n + 10, 30]) for n in range(k)] for k in range(1, 7)
    ]
    assert found.labels_at((5, 20), (5, 40), (5, 55)) == ["cell", "background", "void"]


def test_a_small_lone_defect_has_a_box_and_a_speck_beside_an_object_has_none():
    shoot("images/{}.png")
    values = np.zeros((600, 800), np.uint8)
    values[120:420, 200:500], values[10:14, 10:14], values[500:510, 700:710] = 1, 1, 2
    each("masks/{}.png", Image.fromarray(values))
    assert Read("masks").has(("1", BOX), ("2", [70, 50, 71, 51]))


def classes(*overrides):
    return {entry["file"]: entry["class"] for entry in Read("folder", *overrides).images}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dataset.json", {"labels": [[f"00000/p{n}.png", n % 2] for n in range(5)]}),
        ("metadata.csv", "\ufeffFile_Name;Label\r\n" + "".join(f"00000/p{n}.png;{n % 2},0\r\n" for n in range(5))),
        (
            "metadata.jsonl",
            "".join(json.dumps({"file_name": f"00000/p{n}.png", "label": n % 2}) + "\n" for n in range(5)),
        ),
        ("00000/_classes.csv", "filename, 0, 1\n" + "".join(f"p{n}.png, {1 - n % 2}, {n % 2}\n" for n in range(5))),
    ],
)
def test_a_description_gives_the_classes(name, content):
    shoot("00000/{}.png")
    put(name, content)
    assert classes("data.classes=true") == {f"00000/p{n}.png": str(n % 2) for n in range(5)} and len(classes()) == 6
    assert list(classes("data.keep=[1]")) == ["00000/p1.png", "00000/p3.png"]


def test_classes_from_folders():
    files = ["all/train/fruit/apple/red", "all/train/fruit/pear", "all/train/Milk/images", "all/Test/milk", "all/Test"]
    for seed, folder in enumerate(files):
        put(f"{folder}/a.png", noise_image(seed))
    assert list(classes("data.classes=true").values()) == [None, "Milk", "Milk", "fruit", "fruit"]
    assert list(classes("data.classes=leaf").values()) == [None, "Milk", "Milk", "red", "pear"]
    assert list(classes("data.keep=[APPLE,pear]").values()) == ["apple", "pear"]
    assert "Did you mean pear" in refused("folder", "data.keep=[paer]")
    put("all/train/loose.png", noise_image(9))
    assert "loose.png" in refused("folder", "data.classes=true")
    assert "two or more classes" in refused("folder", "data.classes=true", "data.images=all/train/fruit/pear")


@pytest.mark.parametrize("names", ["bus car train", "invalid valid", "bullet_train test_tube", "contest oval"])
def test_classes_that_sound_like_splits(names):
    for seed, name in enumerate(names.split()):
        put(f"{name}/a.png", noise_image(seed))
    assert Read("folder", "data.classes=true").labels == names.split()


def test_a_train_among_the_classes_of_each_split():
    for seed, folder in enumerate(["train/train", "train/car", "test/train", "test/car"]):
        put(f"{folder}/a.png", noise_image(seed))
    found = Read("folder", "data.classes=true")
    assert [f"{entry['split']}/{entry['class']}/a.png" for entry in found.images] == list(found.boxes)


@pytest.mark.slow
def test_the_real_groceries(real_data):
    leaves = Read("folder", "data.classes=leaf", root=real_data("grocery"))
    assert len(leaves.labels) == 10 and all(entry["file"].startswith(entry["split"]) for entry in leaves.images)
    assert np.bincount(
        Read("folder", "data.keep=[Banana,Apple]", root=real_data("grocery")).data.train.classes
    ).tolist() == [183, 45]
