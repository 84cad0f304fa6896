"""Opens images for the commands, and tells the user what was found among them."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from ganzoo.config import Config
from ganzoo.console import say, tracked, warn
from ganzoo.data.cache import ImageSet, cached, decode_all
from ganzoo.data.classes import Classes, classes_of
from ganzoo.data.named import open_source
from ganzoo.data.source import Source


def open_data(data: Config) -> tuple[ImageSet, Classes | None]:
    source = open_source(data["reader"], data["root"], **data["options"])
    images = cached(source, data["resolution"], data["fit"], data["channels"])
    return images, classes_of(images.names, images.title) if data["classes"] else None


def readable_batches(
    source: Source, resolution: int, fit: str, channels: int, doing: str
) -> Iterator[tuple[list[int], Tensor]]:
    """For images that are read just once: their indices and uint8 pixels, by the batch. Then names the broken ones."""
    batch: dict[int, np.ndarray] = {}
    broken = {}
    for item in tracked(decode_all(source, resolution, fit, channels), len(source.names), doing):
        if item.problem is not None:
            broken[source.names[item.index]] = item.problem
        elif item.pixels is not None:
            batch[item.index] = item.pixels
        if batch and (len(batch) == 64 or item.index == len(source.names) - 1):
            yield list(batch), torch.from_numpy(np.stack(list(batch.values()))).permute(0, 3, 1, 2)
            batch = {}
    report_broken(broken)


def listed(lines: Iterable[str], most: int | None) -> str:
    every = list(lines)
    rest = [f"… and {len(every) - most:,} more"] if most is not None and len(every) > most else []
    return "".join(f"\n  {line}" for line in every[:most] + rest)


def report_broken(broken: dict[str, str], most: int | None = 20) -> None:
    if broken:
        lines = (f"{name}: {reason}" for name, reason in broken.items())
        warn(f"skipped {len(broken):,} broken file{'s' * (len(broken) > 1)}:{listed(lines, most)}")


def report(images: ImageSet, classes: Classes | None, most: int | None = 20) -> None:
    """Each list of files is cut to `most` lines."""
    kinds = "" if classes is None else f" in {len(classes.names):,} classes"
    say(f"Data: {images.title}, {len(images):,} images{kinds} at {images.shape[1]} px")
    report_broken(images.broken, most)
    if images.duplicates:
        count = sum(len(group) - 1 for group in images.duplicates)
        lines = (" = ".join(group[:5]) + " = …" * (len(group) > 5) for group in images.duplicates)
        say(f"Exact duplicates, which are kept: {count:,}{listed(lines, most and 3)}")
