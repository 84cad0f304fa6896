"""Decodes a source once into a memory-mapped uint8 array, which ranks and jobs share."""

import json
import os
import shutil
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from ganzoo.console import tracked
from ganzoo.data.decode import quiet_pillow, square
from ganzoo.data.source import NotAnImage, Source
from ganzoo.errors import UserError
from ganzoo.files import atomic, write_text
from ganzoo.paths import cache_home

DECODING_VERSION = 1  # raise it when the same file would give other pixels
ITEMS_PER_JOB = 16


@dataclass(frozen=True)
class Decoded:
    index: int
    pixels: np.ndarray | None = None  # (H, W, C); None for an item that was passed over or is broken
    side: int = 0  # the longer side before resizing, where that is no more than the resolution needs
    problem: str | None = None


def decode_all(source: Source, resolution: int, fit: str, channels: int) -> Iterator[Decoded]:
    """Every item in order, decoded on several threads, with only a few in memory at a time."""

    def decode(index: int) -> Decoded:
        try:
            image = source.read(index, resolution)
            return Decoded(index, square(image, resolution, fit, channels), max(image.size))
        except NotAnImage:
            return Decoded(index)
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise nearly every type on a broken file
            return Decoded(index, problem=str(error) or type(error).__name__)

    def decode_from(first: int) -> list[Decoded]:
        return [decode(index) for index in range(first, min(first + ITEMS_PER_JOB, len(source.names)))]

    threads = min(8, os.cpu_count() or 1)
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        quiet_pillow()
        jobs: deque[Future[list[Decoded]]] = deque()
        for first in range(0, len(source.names), ITEMS_PER_JOB):
            jobs.append(pool.submit(decode_from, first))
            if len(jobs) > 2 * threads:
                yield from jobs.popleft().result()
        for job in jobs:
            yield from job.result()


@dataclass(frozen=True)
class ImageSet:
    """A cached set. `digest` depends on the pixels alone, so it tells whether two sets are the same."""

    title: str
    path: Path
    shape: tuple[int, int, int, int]  # (N, H, W, C)
    digest: str
    names: list[str]
    broken: dict[str, str]  # name: reason
    ignored: list[str]
    duplicates: list[list[str]]  # groups of names with equal pixels
    enlarged: int  # images smaller than the resolution

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, indices: np.ndarray | range) -> Tensor:
        """uint8 (N, C, H, W), channels-last."""
        pixels = np.memmap(self.path, np.uint8, "r", shape=self.shape)
        return torch.from_numpy(np.asarray(pixels[np.asarray(indices)])).permute(0, 3, 1, 2)


def cached(source: Source, resolution: int, fit: str = "crop", channels: int = 3) -> ImageSet:
    """The source's images from the cache. One process builds a missing entry while any others wait."""
    key = sha256(f"{DECODING_VERSION} {source.version} {resolution} {fit} {channels}".encode()).hexdigest()[:24]
    pixels = cache_home() / "images" / f"{key}.u8"
    index = pixels.with_suffix(".json")
    pixels.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(pixels.with_suffix(".lock")):
        facts = json.loads(index.read_bytes()) if index.exists() and pixels.exists() else None
        if facts is None or pixels.stat().st_size != len(facts["names"]) * resolution**2 * channels:
            write_text(index, json.dumps(facts := _build(source, pixels, resolution, fit, channels)))
    source.close()
    return ImageSet(source.title, pixels, (len(facts["names"]), resolution, resolution, channels), **facts)


def _build(source: Source, path: Path, resolution: int, fit: str, channels: int) -> dict[str, Any]:
    needed, free = len(source.names) * resolution**2 * channels, shutil.disk_usage(path.parent).free
    if needed > free:
        raise UserError(
            f"Caching {source.title} at {resolution} px needs {needed / 1e9:.1f} GB, and {path.parent} has "
            f"{free / 1e9:.1f} GB free. Set GANZOO_CACHE to a larger disk, or lower data.resolution."
        )
    names, ignored, broken, enlarged = [], [], {}, 0
    first_with: dict[bytes, str] = {}
    copies: dict[str, list[str]] = {}
    digest = sha256(f"{resolution} {channels}".encode())
    with atomic(path) as file:
        for item in tracked(decode_all(source, resolution, fit, channels), len(source.names), "Reading images"):
            name = source.names[item.index]
            if item.problem is not None:
                broken[name] = item.problem
            elif item.pixels is None:
                ignored.append(name)
            else:
                names.append(name)
                enlarged += item.side < resolution
                file.write(data := item.pixels.tobytes())
                digest.update(own := sha256(data).digest())
                if (first := first_with.setdefault(own, name)) is not name:
                    copies.setdefault(first, [first]).append(name)
        if not names:
            reasons = "".join(f" {name}: {reason}." for name, reason in list(broken.items())[:3])
            raise UserError(f"{source.title} has no readable image among its {len(source.names)} files.{reasons}")
    return {
        "digest": digest.hexdigest()[:24],
        "names": names,
        "broken": broken,
        "ignored": ignored,
        "duplicates": list(copies.values()),
        "enlarged": enlarged,
    }
