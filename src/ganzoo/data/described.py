"""Reads images once for the commands, and tells the user what was found among them."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ganzoo.console import counted, listed, say, tracked, warn
from ganzoo.data.cache import ITEMS_PER_JOB, read_all
from ganzoo.data.dataset import Dataset
from ganzoo.data.source import Source
from ganzoo.errors import UserError

T = TypeVar("T")


def readable(source: Source, read: Callable[[int], T | None], doing: str, per_job: int = 1) -> Iterator[tuple[int, T]]:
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
    source: Source, resolution: int, fit: str, channels: int, doing: str
) -> Iterator[tuple[list[int], Tensor]]:
    """Indices and square uint8 pixels, by the batch."""

    def read(index: int) -> np.ndarray:
        return source.square(source.read(index, resolution), resolution, fit, channels)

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


def report(data: Dataset, most: int | None = 20) -> None:
    """Each list of files is cut to `most` lines."""
    images = data.train.images
    kinds = "" if data.train.classes is None else f" in {len(data.names):,} classes"
    others = {"for validation": data.val, "to pick checkpoints on": data.pick, "extra": data.extra}
    rest = "".join(f", {len(split):,} {what}" for what, split in others.items() if split)
    say(f"Data: {images.title}, {len(images):,} images{kinds} at {images.resolution} px{rest}")
    if data.train.maps or data.train.boxes:
        say(f"Labels: {data.legend if data.train.maps else ', '.join(data.names)}")
    report_broken(images.broken | (data.extra.images.broken if data.extra else {}), most)
    report_notes(data.notes, most)
    if images.duplicates:
        count = sum(len(group) - 1 for group in images.duplicates)
        lines = (" = ".join(group[:5]) + " = …" * (len(group) > 5) for group in images.duplicates)
        say(f"Exact duplicates: {count:,}{listed(lines, most and 3)}")
