"""Decodes a source once into a memory-mapped uint8 array, which ranks and jobs share."""

import json
import os
import shutil
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn import functional as F

from ganzoo.console import tracked
from ganzoo.data.decode import quiet_pillow
from ganzoo.data.source import NotAnImage, Source
from ganzoo.errors import UserError
from ganzoo.files import atomic, write_text
from ganzoo.paths import cache_home

DECODING_VERSION = 2  # raise it when the same files would give another entry
ITEMS_PER_JOB = 16

T = TypeVar("T")


@dataclass(frozen=True)
class Read(Generic[T]):
    index: int
    value: T | None = None  # None for an item that was passed over or is broken
    problem: str | None = None


def read_all(count: int, read: Callable[[int], T], per_job: int = ITEMS_PER_JOB) -> Iterator[Read[T]]:
    """Every item in order, read on several threads, with only a few in memory at a time."""

    def attempt(index: int) -> Read[T]:
        try:
            return Read(index, read(index))
        except NotAnImage:
            return Read(index)
        except (MemoryError, UserError):
            raise
        except Exception as error:  # Pillow's decoders raise nearly every type on a broken file
            return Read(index, problem=str(error) or type(error).__name__)

    def read_from(first: int) -> list[Read[T]]:
        return [attempt(index) for index in range(first, min(first + per_job, count))]

    threads = min(8, os.cpu_count() or 1)
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        quiet_pillow()
        jobs: deque[Future[list[Read[T]]]] = deque()
        for first in range(0, count, per_job):
            jobs.append(pool.submit(read_from, first))
            if len(jobs) > 2 * threads:
                yield from jobs.popleft().result()
        for job in jobs:
            yield from job.result()


@dataclass(frozen=True)
class ImageSet:
    """A cached set, or some rows of one. `digest` depends on the pixels alone, so it tells equal sets."""

    title: str
    path: Path
    stored: tuple[int, int, int, int]  # the file's (N, H, W, C)
    rows: np.ndarray  # this set's places in the file
    digest: str
    names: list[str]
    prints: list[str]  # of each image's file: see `provenance`
    records: dict[str, str]  # the records that generated images name; empty where no image holds the record
    broken: dict[str, str]  # name: reason
    ignored: list[str]
    duplicates: list[list[str]]  # groups of names with equal pixels
    enlarged: int  # images smaller than they are stored
    shrink: int = 1  # images are stored this many times larger than `resolution`, to leave room for zooming in

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def resolution(self) -> int:
        return self.stored[1] // self.shrink

    def take_stored(self, indices: np.ndarray | range) -> Tensor:
        """uint8 (N, C, H, W), channels-last."""
        pixels = np.memmap(self.path, np.uint8, "r", shape=self.stored)
        return torch.from_numpy(np.asarray(pixels[self.rows[np.asarray(indices, int)]])).permute(0, 3, 1, 2)

    def take(self, indices: np.ndarray | range) -> Tensor:
        """The same at `resolution`."""
        images = self.take_stored(indices)
        return images if self.shrink == 1 else F.avg_pool2d(images.float(), self.shrink).round_().byte()

    def only(self, indices: Sequence[int], title: str | None = None) -> "ImageSet":
        whole = list(indices) == list(range(len(self)))
        return replace(
            self,
            title=title or self.title,
            rows=self.rows[np.asarray(indices, int)],
            digest=self.digest if whole else sha256(f"{self.digest} {list(indices)}".encode()).hexdigest()[:24],
            names=[self.names[index] for index in indices],
            prints=[self.prints[index] for index in indices],
        )


def _place(folder: str, key: str, suffix: str) -> Path:
    path = cache_home() / folder / (sha256(f"{DECODING_VERSION} {key}".encode()).hexdigest()[:24] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def remembered(key: str, make: Callable[[], Any]) -> Any:
    """Plain values that are slow to make. One process makes them while any others wait."""
    path = _place("labels", key, ".json")
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_text(path, json.dumps(make()))
        return json.loads(path.read_bytes())


def cached(source: Source, resolution: int, fit: str = "crop", channels: int = 3) -> ImageSet:
    """The source's images from the cache. One process builds a missing entry while any others wait."""
    pixels = _place("images", f"{source.version} {resolution} {fit} {channels}", ".u8")
    index = pixels.with_suffix(".json")
    with FileLock(pixels.with_suffix(".lock")):
        facts = json.loads(index.read_bytes()) if index.exists() and pixels.exists() else None
        if facts is None or pixels.stat().st_size != len(facts["names"]) * resolution**2 * channels:
            write_text(index, json.dumps(facts := _build(source, pixels, resolution, fit, channels)))
    count = len(facts["names"])
    return ImageSet(source.title, pixels, (count, resolution, resolution, channels), np.arange(count), **facts)


def _build(source: Source, path: Path, resolution: int, fit: str, channels: int) -> dict[str, Any]:
    needed, free = len(source.names) * resolution**2 * channels, shutil.disk_usage(path.parent).free
    if needed > free:
        raise UserError(
            f"Caching {source.title} at {resolution} px needs {needed / 1e9:.1f} GB, and {path.parent} has "
            f"{free / 1e9:.1f} GB free. Set GANZOO_CACHE to a larger disk, or lower data.resolution."
        )

    def decode(index: int) -> tuple[np.ndarray, int, bytes, list[bytes]]:
        image = source.read(index, resolution)
        return source.square(image, resolution, fit, channels), max(image.size), *source.identity(index)

    names, prints, ignored, broken, enlarged = [], [], [], {}, 0
    records: dict[str, str] = {}
    first_with: dict[bytes, str] = {}
    copies: dict[str, list[str]] = {}
    digest = sha256(f"{resolution} {channels}".encode())
    with atomic(path) as file:
        for item in tracked(read_all(len(source.names), decode), len(source.names), "Reading images"):
            name = source.names[item.index]
            if item.problem is not None:
                broken[name] = item.problem
            elif item.value is None:
                ignored.append(name)
            else:
                pixels, side, fingerprint, chunks = item.value
                names.append(name)
                prints.append(fingerprint.hex())
                for chunk in chunks:
                    records[chunk[:8].hex()] = records.get(chunk[:8].hex()) or chunk[8 : len(chunk) // 8 * 8].hex()
                enlarged += side < resolution
                file.write(data := pixels.tobytes())
                digest.update(own := sha256(data).digest())
                if (first := first_with.setdefault(own, name)) is not name:
                    copies.setdefault(first, [first]).append(name)
        if not names:
            reasons = "".join(f" {name}: {reason}." for name, reason in list(broken.items())[:3])
            raise UserError(f"{source.title} has no readable image among its {len(source.names)} files.{reasons}")
    return {
        "digest": digest.hexdigest()[:24],
        "names": names,
        "prints": prints,
        "records": records,
        "broken": broken,
        "ignored": ignored,
        "duplicates": list(copies.values()),
        "enlarged": enlarged,
    }
