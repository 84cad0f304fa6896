"""Small sets in the formats that people download and save, and what ganzoo reads from them."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from support import noise_image

from ganzoo.config.compose import composed, plain
from ganzoo.data.opening import open_data

SIZE, BOX = (80, 60), [20, 12, 50, 42]
SHARES = "0.4375 0.45 0.375 0.5"  # BOX as YOLO writes it
CORNERS = [20, 12, 50, 12, 50, 42, 20, 42]
STEMS = [f"p{number}" for number in range(6)]


def put(path, content, **options):
    path = Path("set", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    else:
        path.write_bytes(
            content
            if isinstance(content, bytes)
            else content.encode()
            if isinstance(content, str)
            else json.dumps(content).encode()
        )
    return path


def shoot(pattern="{}.png", stems=STEMS, first=0):
    """A different photo for each stem."""
    for seed, stem in enumerate(stems, first):
        put(pattern.format(stem), noise_image(seed, SIZE))


def each(pattern, content, stems=STEMS):
    for stem in stems:
        put(pattern.format(stem), content(stem) if callable(content) else content)


def mask(inside=255, outside=0, dtype=np.uint8):
    values = np.full(SIZE[::-1], outside, dtype)
    values[BOX[1] : BOX[3], BOX[0] : BOX[2]] = inside
    return Image.fromarray(values)


def voc(file="", box=BOX, size=SIZE, name="crab"):
    corners = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    head = f"<filename>{file}</filename>\n<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n{head}\n<object><name>{name}</name><bndbox>{corners}</bndbox></object>\n</annotation>\n"


def coco(files=None, name="crab", **entry):
    files = files or [f"{stem}.png" for stem in STEMS]
    return {
        "images": [{"id": n, "file_name": file, "width": SIZE[0], "height": SIZE[1]} for n, file in enumerate(files)],
        "annotations": [
            {"image_id": n, "category_id": 4, **(entry or {"bbox": [20, 12, 30, 30]})} for n in range(len(files))
        ],
        "categories": [{"id": 0, "name": "unused"}, {"id": 4, "name": name}],
    }


def labelme(stem, *shapes):
    shapes = shapes or [{"shape_type": "rectangle", "points": [BOX[2:], BOX[:2]]}]
    listed = [{"label": "crab", "group_id": None, **shape} for shape in shapes]
    return {"shapes": listed, "imagePath": f"..\\old\\{stem}.png", "imageWidth": SIZE[0], "imageHeight": SIZE[1]}


def cvat(shape='<box label="crab" xtl="20" ytl="12" xbr="50" ybr="42"/>'):
    return (
        "<annotations>"
        + "".join(f'<image name="{s}.png" width="80" height="60">{shape}</image>' for s in STEMS)
        + "</annotations>"
    )


def opened(reader, *overrides, root="set", complete=True):
    needs = {"masks": "maps", "boxes": "boxes", "domains": "domains"}.get(reader, "images")
    settings = [f"data={reader}", f"data.root={root}", "data.fit=stretch", "data.resolution=32", *overrides]
    return open_data(plain(composed("train", ["model=dcgan", *settings]))["data"], needs, complete)


class Read:
    """A set's manifest.json. Making one checks that it accounts for every file."""

    def __init__(self, reader, *overrides, root="set"):
        self.data = opened(reader, *overrides, root=root)
        document = json.loads(self.data.manifest.as_json())
        self.labels, self.images, self.notes = (
            document["labels"],
            document["images"],
            "\n".join(self.data.manifest.notes),
        )
        self.left_out = {entry["file"]: entry["reason"] for entry in document["left_out"]}
        used = {entry[key] for entry in self.images for key in ("file", "mask")}
        pictures = {
            path.relative_to(root).as_posix() for suffix in ("png", "jpg") for path in Path(root).rglob(f"*.{suffix}")
        }
        assert not used & self.left_out.keys() and (reader == "domains" or pictures <= used | self.left_out.keys())

    @property
    def boxes(self):
        return {entry["file"]: [(box["label"], box["box"]) for box in entry["boxes"]] for entry in self.images}

    def has(self, *boxes, count=6):
        """Whether each of `count` photos has just these boxes, by default one crab at BOX."""
        return list(self.boxes.values()) == [list(boxes) or [("crab", BOX)]] * count

    @property
    def splits(self):
        found = defaultdict(list)
        for entry in self.images:
            found[entry["split"]].append(Path(entry["file"]).stem)
        return {split: " ".join(sorted(stems)) for split, stems in found.items()}

    @property
    def maps(self):
        return np.concatenate([split.stored(range(len(split))).maps for split in (self.data.train, self.data.val)])

    def labels_at(self, *points):
        """The labels that all maps have at these points of the photo."""
        found = [set(self.maps[:, y * 64 // SIZE[1], x * 64 // SIZE[0]].tolist()) for x, y in points]
        return ["+".join(self.labels[label] if label < 255 else "void" for label in own) for own in found]


def plates(root="plates", count=30, size=(150, 110), pit=8):
    """Grey plates of various sizes. A third have a small dark pit, a third a large light stain, and a third nothing."""
    root = Path(root).resolve()
    for index in range(count):
        chance, (width, height) = np.random.default_rng(index), (size[0] + index % 4 * 7, size[1] + index % 3 * 5)
        photo = np.array(noise_image(index, (width, height)).convert("L")) // 6 + 90
        photo, labels = photo + chance.integers(0, 8, photo.shape, np.uint8), np.zeros_like(photo)
        if label := index % 3:
            side = (pit, 56)[label - 1]
            x, y = chance.integers(8, [width - side - 8, height - side - 8])
            photo[y : y + side, x : x + side], labels[y : y + side, x : x + side] = (20, 210)[label - 1], label
        split = "val" if index % 5 == 4 else "train"
        put(f"{root}/{split}/images/{index}.png", Image.fromarray(photo))
        put(f"{root}/{split}/masks/{index}.png", Image.fromarray(labels))
    put(f"{root}/classes.txt", "background\npit\nstain\n")
    return root
