"""Reads images once for the commands, and tells the user what was found among them."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ganzoo.core import UserError
from ganzoo.core.console import counted, listed, say, tracked, warn
from ganzoo.core.geometry import in_words
from ganzoo.data.dataset import Dataset
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats import read_pictures
from ganzoo.data.formats.listing import Options
from ganzoo.data.manifest import BROKEN, OTHER_KIND, OWN_OUTPUT, PAST_LIMIT, Manifest
from ganzoo.data.reading import ITEMS_PER_JOB, Form, read_all
from ganzoo.data.source import Source

UNREMARKABLE = (OTHER_KIND, OWN_OUTPUT, PAST_LIMIT)


def readable[T](
    source: Source, read: Callable[[int], T | None], doing: str, per_job: int = 1
) -> Iterator[tuple[int, T]]:
    """What `read` gives for each item that it can read. Then names the broken ones."""
    broken, count = {}, 0
    for item in tracked(read_all(len(source.names), read, per_job), len(source.names), doing):
        if item.problem is not None:
            broken[source.names[item.index]] = item.problem
        elif item.value is not None:
            count += 1
            yield item.index, item.value
    report_broken(broken)
    if not count:
        raise UserError(f"{source.title} has no readable image.")


def readable_batches(
    source: Source, form: Form, doing: str, crop: int | None = None
) -> Iterator[tuple[list[int], Tensor]]:
    """Indices and uint8 pixels, by the batch. With `crop`, they are the middle square of that side."""

    def read(index: int) -> np.ndarray:
        pixels = form.fitted(source, source.read(index, form.longer_side))
        top, left = ((length - (crop or length)) // 2 for length in pixels.shape[:2])
        return pixels[top : top + crop, left : left + crop].copy() if crop else pixels

    items = readable(source, read, doing, ITEMS_PER_JOB)
    while batch := dict(pair for _, pair in zip(range(64), items, strict=False)):
        yield list(batch), torch.from_numpy(np.stack(list(batch.values()))).permute(0, 3, 1, 2)


def report_broken(broken: dict[str, str], most: int | None = 20) -> None:
    if broken:
        lines = (f"{name}: {reason}" for name, reason in broken.items())
        warn(f"skipped {counted(len(broken), 'broken file')}:{listed(lines, most)}")


def report_notes(notes: list[str], most: int | None = 20) -> None:
    for note in notes:
        first, *files = note.split("\n  ")
        say(first + listed(files, most))


def report_manifest(manifest: Manifest, most: int | None = 20) -> None:
    """What was changed and what was left out. Unremarkable files show only if `most` is None."""
    report_broken(manifest.broken, most)
    report_notes(manifest.notes + manifest.left_out_notes([BROKEN, *UNREMARKABLE]), most)
    if most is None:
        report_notes(
            manifest.left_out_notes(
                {reason.partition(": ")[0] for reason in manifest.left_out.values()} - {*UNREMARKABLE}
            ),
            5,
        )


def untrained_labels(data: Dataset) -> str | None:
    """What to say of a set that was made for finding anomalies, and so has its defects only among its test photos."""
    if data.manifest.maps_from != "marks" or (data.train.maps is None and data.train.boxes is None):
        return None
    marked = {photo.file for photo in data.manifest.photos if photo.mask}
    if marked & set(data.train.images.names):
        return None
    return (
        f"All the defects of {data.train.images.title} are in its test split, which is never trained on. "
        "To learn from some and validate on the rest, give data.resplit=true."
    )


def report(data: Dataset, most: int | None = 20, batch_size: int = 0, crop: int | None = None) -> None:
    """Each list of files is cut to `most` lines."""
    images = data.train.images
    kinds = "" if data.train.classes is None else f" in {len(data.names):,} classes"
    others = {"for validation": data.val, "to pick checkpoints on": data.pick, "extra": data.extra}
    rest = "".join(f", {len(split):,} {what}" for what, split in others.items() if split)
    rest += f", {len(data.test):,} for testing, which are not used" if data.test else ""
    say(f"Data: {images.title}, {len(images):,} images{kinds} at {in_words(images.resolution, crop)}{rest}")
    if data.train.maps or data.train.boxes:
        say(f"Labels: {data.legend if data.train.maps else ', '.join(data.names)}")
    for manifest in filter(None, (data.manifest, data.extra_manifest)):
        report_manifest(manifest, most and 5)
    report_broken(data.extra.images.broken if data.extra else {}, most)
    if duplicates := images.duplicates:
        lines = (" = ".join(group[:5]) + " = …" * (len(group) > 5) for group in duplicates)
        say(f"Exact duplicates: {sum(len(group) - 1 for group in duplicates):,}{listed(lines, most and 3)}")
    if batch_size > len(images):
        say(f"A batch of {batch_size:,} is larger than the {len(images):,} training images, so it repeats some.")


def open_pictures(path: Path, key: str, ranges: Mapping[str, list[float]] | None = None) -> FolderSource:
    """The pictures that a command is given as `key`. `ranges` are those of a model's training set.

    Samples that lie among the real photos are not real, and masks are not scored.
    """
    files, options = FolderSource(path, key), Options(generated=key != "real", ranges=dict(ranges or {}))
    pictures = files.photos(manifest := read_pictures(files, options, masks=key not in ("real", "fake")))
    report_manifest(manifest)
    return pictures
