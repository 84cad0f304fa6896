"""Caches a data set, reports on it, and shows it as the models will see it."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ganzoo.config import Config
from ganzoo.console import listed, say, table, tracked
from ganzoo.data.dataset import Dataset
from ganzoo.data.described import report
from ganzoo.data.legend import shown_color
from ganzoo.data.opening import open_data
from ganzoo.data.provenance import Stamp
from ganzoo.metrics.scorer import pick
from ganzoo.paths import check_unused, picture_paths
from ganzoo.pictures import as_image, as_pixels, grid, grid_count, side_by_side, with_boxes, write_png
from ganzoo.tasks.segment import shown

OWN_LABELS = {"masks": "maps", "fruit": "maps", "boxes": "boxes", "domains": "domains"}


def _sheet(data: Dataset) -> Image.Image:
    side = data.train.images.resolution
    images, labels, _ = data.train.take(pick(len(data.train), grid_count(side) // (2 if data.train.maps else 1)))
    if data.train.maps and data.legend and labels is not None:
        return side_by_side(images, shown(data.legend, labels), groups=4)
    if data.train.boxes and labels is not None:
        boxes = [
            [([side * x for x in box[:4]], shown_color(1 + int(box[4])), "") for box in own if box[5]]
            for own in labels.tolist()
        ]
        images = torch.stack(
            [as_pixels(with_boxes(as_image(image), own)) for image, own in zip(images, boxes, strict=True)]
        )
    return grid(images)


def inspect(config: Config, out: Path) -> None:
    data = open_data(config["data"], OWN_LABELS.get(config["data"]["reader"], "images"))
    train, images = data.train, data.train.images
    report(data, most=None)
    if images.ignored:
        say(f"Passed over {len(images.ignored):,} that are not images:{listed(images.ignored, 5)}")
    if images.enlarged:
        say(f"Smaller than {images.stored[1]} px, and so enlarged: {images.enlarged:,}")
    if train.classes is not None:
        table(["class", "images"], zip(data.names, np.bincount(train.classes), strict=False))
    if train.boxes:
        table(
            ["class", "training boxes"],
            zip(
                data.names,
                np.bincount(np.concatenate(train.boxes)[:, 4].astype(int), minlength=len(data.names)),
                strict=True,
            ),
        )
    say(f"Cached in {images.path} ({images.path.stat().st_size / 1e6:,.1f} MB)")

    splits = [split for split in (train, data.pick, data.val) if split and config["out"] is not None]
    places = [(split, row) for split in splits for row in range(len(split))]
    sheet, targets = (
        out / "contact_sheet.png",
        picture_paths([s.images.names[row] for s, row in places], out / "images"),
    )
    check_unused([sheet, *targets], config["overwrite"])
    write_png(_sheet(data), sheet)
    say(f"Contact sheet: {sheet}")
    stamp = Stamp(np.concatenate([split.seen for split in splits or [train]]))
    for (split, row), target in tracked(zip(places, targets, strict=True), len(targets), "Writing"):
        write_png(as_image(split.images.take(range(row, row + 1))[0]), target, stamp.next())
    if targets:
        say(f"Wrote {len(targets):,} images to {out / 'images'}")
