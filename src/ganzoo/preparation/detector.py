"""Makes a new set from an old one with a detector: crops of its objects, a filtered copy, or model-labelled boxes."""

import os
from collections.abc import Callable
from contextlib import closing
from math import ceil, floor
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from ganzoo.config.keys import words
from ganzoo.core import Config, UserError, check_choice
from ganzoo.core.batch import OBJECT
from ganzoo.core.console import counted, say
from ganzoo.data.described import readable, report_manifest
from ganzoo.data.formats.coco import coco_text
from ganzoo.data.formats.names import Layout
from ganzoo.data.opening import open_data, source_of
from ganzoo.data.provenance import Stamp
from ganzoo.data.source import Source
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, checkpoint_of, picture_paths
from ganzoo.files.pictures import as_pixels, png
from ganzoo.models.ssd import SSD
from ganzoo.networks.pretrained import fetching
from ganzoo.runtime import hardware
from ganzoo.tasks.detect import entries
from ganzoo.training.opening import open_model

COCO_DETECTOR = "facebook/detr-resnet-50"


class Finder(NamedTuple):
    classes: list[str]
    find: Callable[[Image.Image], list[dict[str, Any]]]  # as in detections.json, best first
    seen: np.ndarray  # fingerprints of the photos that it was trained on
    confidence: float  # the score from which it is usually right


def _coco(device: torch.device) -> Finder:
    try:
        import transformers
    except ModuleNotFoundError:
        raise UserError("detector=coco needs its package: pip install transformers.") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with fetching(
        "detector=coco", f"It comes from huggingface.co/{COCO_DETECTOR}. Or train model=ssd, and give its run."
    ):
        pipeline = transformers.pipeline("object-detection", COCO_DETECTOR, device=device)

    def find(photo: Image.Image) -> list[dict[str, Any]]:
        # It would enlarge every photo to 800 px, at six times the cost of 320.
        pipeline.image_processor.size["shortest_edge"] = min(max(min(photo.size), 320), 800)
        found = sorted(pipeline(photo, threshold=0.05), key=lambda entry: -entry["score"])
        return [entry | {"box": [entry["box"][key] for key in ("xmin", "ymin", "xmax", "ymax")]} for entry in found]

    classes = [name for name in pipeline.model.config.id2label.values() if name != "N/A"]
    return Finder(classes, find, np.empty(0, np.int64), 0.9)


def _finder(config: Config) -> Finder:
    if config["detector"] == "coco":
        return _coco(hardware.pick_device(config["device"]))
    model, _ = open_model(checkpoint_of("detector", config["detector"]), config)
    if not isinstance(model, SSD):
        raise UserError(f"detector={config['detector']} is a {model.spec['name']}. Give a run of model=ssd, or coco.")
    return Finder(
        model.classes,
        lambda photo: entries(model.detect(as_pixels(photo)[None])[0], model.classes),
        model.seen.numpy(),
        0.4,
    )


def _classes(key: str, config: Config, known: list[str]) -> set[str]:
    folded = {name.casefold(): name for name in known}
    names = [
        folded.get(word.casefold(), folded.get(word.casefold().replace("_", " "), word)) for word in words(config[key])
    ]
    if names == ["all"] and "all" not in known:
        return set(known)
    for name in names:
        check_choice(key, name, known)
    return set(names)


def _with_margin(box: list[float], margin: float, photo: Image.Image) -> tuple[int, int, int, int]:
    dx, dy = margin * (box[2] - box[0]), margin * (box[3] - box[1])
    left, top = (
        min(max(floor(value), 0), side - 1) for value, side in zip((box[0] - dx, box[1] - dy), photo.size, strict=True)
    )
    return (
        left,
        top,
        max(min(ceil(box[2] + dx), photo.width), left + 1),
        max(min(ceil(box[3] + dy), photo.height), top + 1),
    )


def _names_with_splits(source: Source, data: Config) -> list[str]:
    """The new set has no lists or annotations that hold photos out, so its folders must."""
    layout, photos = Layout(source.names), zip(source.names, source.manifest.photos, strict=True)
    made = set(val.images.names if data["holdout"] and (val := open_data(data).val) else [])
    splits = ((name, "val" if name in made else photo.split) for name, photo in photos)
    held_out = ((name, split if split in ("val", "test") else None) for name, split in splits)
    return [f"{split}/{name}" if split and not layout.of(name).split else name for name, split in held_out]


def derive_set(config: Config, outputs: Outputs) -> None:
    out = outputs.path
    if config["crop"] and config["label"]:
        raise UserError("crop= and label=true make different sets. Run them one after the other.")
    earlier = [*(out / "images").rglob("*.png"), *out.glob("boxes.json")]
    if earlier:  # what is written depends on what is found, so old files would mix with the new
        raise UserError(f"{earlier[0]} already exists. Choose another out=.")
    finder, data = _finder(config), config["data"]
    crop, drop = (_classes(key, config, finder.classes) for key in ("crop", "drop"))
    least = finder.confidence if config["confidence"] is None else config["confidence"]
    stamp, listing, dropped, empty = Stamp(finder.seen if config["label"] else np.empty(0)), [], 0, 0
    with closing(source_of(data)) as source:
        report_manifest(source.manifest)
        if config["out"] is not None and os.path.isabs(source.origin):
            check_apart(out / "images", Path(source.origin))
        targets = picture_paths(_names_with_splits(source, data), out / "images")
        for index, photo in readable(source, lambda index: source.read(index, None), "Detecting"):
            found = [entry for entry in finder.find(photo) if entry["score"] >= least]
            if any(entry["label"] in drop for entry in found):
                dropped += 1
                continue
            pictures = {targets[index]: photo}
            if crop:
                boxes = [
                    _with_margin(entry["box"], config["margin"], photo) for entry in found if entry["label"] in crop
                ]
                pictures = {
                    targets[index].with_name(f"{targets[index].stem}_{n}.png"): photo.crop(box)
                    for n, box in enumerate(boxes, 1)
                }
                empty += not boxes
            for target, picture in pictures.items():
                outputs.write_png(target, png(picture, stamp.next([source.identity(index)])), "photo")
            rows = [
                [*np.divide(e["box"], photo.size * 2).clip(0, 1), finder.classes.index(e["label"]), OBJECT]
                for e in found
            ]
            listing.append((str(PurePosixPath(targets[index].relative_to(out))), *photo.size, rows))
    if config["label"]:
        outputs.write(
            out / "boxes.json", coco_text(finder.classes, listing, "Model-labelled: a detector drew these boxes")
        )
        say(f"Model-labelled {counted(sum(len(item[3]) for item in listing), 'object')} in {out / 'boxes.json'}")
    if drop:
        say(f"Dropped {counted(dropped, 'photo')} with {' or '.join(sorted(drop))}")
    if empty:
        say(f"Found nothing to crop in {counted(empty, 'photo')}. A lower confidence= than {least} finds more.")
    say(f"Wrote {counted(stamp.count, 'image')} to {out / 'images'}")
