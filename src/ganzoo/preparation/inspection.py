"""Caches a data set, reports on it, and shows it as the models will see it."""

from collections import Counter

import numpy as np
import torch
from PIL import Image

from ganzoo.core import Config, fixed_subset
from ganzoo.core.console import counted, say, table, tracked, warn
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import report, untrained_labels
from ganzoo.data.legend import shown_color
from ganzoo.data.opening import open_data
from ganzoo.data.provenance import Stamp
from ganzoo.data.readers import reader_of
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import picture_paths
from ganzoo.files.pictures import as_image, as_pixels, grid, grid_count, png, side_by_side, with_boxes
from ganzoo.files.signatures import proven_role


def _sheet(data: Dataset) -> Image.Image:
    height, width = data.train.take(range(1)).images.shape[2:]
    count = grid_count(max(height, width)) // (2 if data.train.maps else 1)
    batch = data.train.take(fixed_subset(len(data.train), count))
    images = batch.images
    if data.legend and batch.maps is not None:
        return side_by_side(images, data.legend.shown(batch.maps), groups=4)
    if batch.boxes is not None:
        boxes = [
            [
                (
                    [side * x for side, x in zip([width, height] * 2, box, strict=False)],
                    shown_color(1 + int(box[4])),
                    "",
                )
                for box in own
                if box[5]
            ]
            for own in batch.boxes.tolist()
        ]
        images = torch.stack(
            [as_pixels(with_boxes(as_image(image), own)) for image, own in zip(images, boxes, strict=True)]
        )
    return grid(images)


def _report(data: Dataset) -> None:
    train, images = data.train, data.train.images
    report(data, most=None, crop=images.crop)
    if gap := untrained_labels(data):
        warn(gap)
    if images.enlarged:
        say(f"Smaller than {max(images.pixels.shape or [images.crop or 0])} px, and so enlarged: {images.enlarged:,}")
    if sizes := [size for size in Counter(photo.group for photo in data.manifest.photos).values() if size > 1]:
        say(f"Near-copies: {sum(sizes):,} images in {counted(len(sizes), 'group')}, which no split divides")
    if train.classes is not None:
        table(["class", "images"], zip(data.names, np.bincount(train.classes, minlength=len(data.names)), strict=True))
    if train.boxes:
        counts = np.bincount(np.concatenate(train.boxes)[:, 4].astype(int), minlength=len(data.names))
        table(["class", "training boxes"], zip(data.names, counts, strict=True))
    say(f"Cached in {images.pixels.path} ({images.pixels.nbytes / 1e6:,.1f} MB)")


def inspect(config: Config, outputs: Outputs) -> None:
    data = open_data(config["data"], reader_of(config["data"]).offers[0], complete=True)
    _report(data)
    out, splits = outputs.path, [own for own in (data.train, data.pick, data.val) if own and config["out"] is not None]
    places = [(split, row) for split in map(Split.whole, splits) for row in range(len(split))]
    targets = picture_paths([split.images.names[row] for split, row in places], out / "images")
    for folder in {target.parent for target in targets}:
        outputs.check_outside_inputs(folder)
    sheet, manifest = out / "contact_sheet.png", out / "manifest.json"
    outputs.check([sheet, manifest, *targets])
    outputs.remove([path for path in (out / "images").rglob("*.png") if proven_role(path) == "preview"])
    outputs.write_png(sheet, png(_sheet(data)), "sheet")
    outputs.write(manifest, data.manifest.as_json())
    say(f"Contact sheet: {sheet}\nEvery file, with its labels or why it is left out: {manifest}")
    stamp = Stamp(np.concatenate([split.seen for split in splits or [data.train]]))
    for (split, row), target in tracked(zip(places, targets, strict=True), len(targets), "Writing"):
        outputs.write_png(target, png(as_image(split.images.take(range(row, row + 1))[0]), stamp.next()), "preview")
    if targets:
        say(f"Wrote {len(targets):,} images to {out / 'images'}")
