"""Reads many items at once, in order. It imports no torch, so that the processes which help with it start quickly."""

import os
import signal
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from PIL import Image

from ganzoo.core.errors import UserError, out_of_memory
from ganzoo.core.geometry import at_least, shape_of
from ganzoo.data.decode import quiet_pillow
from ganzoo.data.source import NotAnImage, Source

ITEMS_PER_JOB = 16
WORKERS = min(8, os.cpu_count() or 1)
# Threads take turns at Pillow's Python, which is most of the work on a small photo. Processes repay their start here.
PROCESSES_FROM, BYTES_PER_JOB = 4000, 2**21
# Without these, glibc hands each job's buffers back to the kernel, and the next job faults their pages in again.
KEEP_FREED_MEMORY = dict.fromkeys(["MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"], str(8 * BYTES_PER_JOB))


@dataclass(frozen=True)
class Read[T]:
    index: int
    value: T | None = None  # None for an item that was passed over or is broken
    problem: str | None = None


class Form(NamedTuple):
    """How an entry holds a source's images."""

    resolution: int | str
    fit: str = "crop"
    channels: int = 3
    kind: str = "images"
    least: int = 0  # at their native size, images with a shorter side are enlarged to this one

    @property
    def longer_side(self) -> int | None:
        return max(shape) if (shape := shape_of(self.resolution)) else None

    def fitted(self, source: Source, image: Image.Image) -> np.ndarray:
        """uint8 (H, W, C), from an image that `source` has read."""
        if (shape := shape_of(self.resolution)) is None:
            try:
                shape = at_least((image.height, image.width), self.least)
            except UserError as error:  # which would end the command, and not just name the file
                raise ValueError(str(error)) from None
            return source.fitted(image, shape, "stretch", self.channels)
        return source.fitted(image, shape, self.fit, self.channels)


class Decoded(NamedTuple):
    pixels: list[np.ndarray]  # in each form
    digests: list[str]
    longer_side: int
    fingerprint: bytes  # this and the chunks are as in `provenance`
    chunks: list[bytes]


def _attempts[T](read: Callable[[int], T], rows: range) -> list[Read[T]]:
    def attempt(index: int) -> Read[T]:
        try:
            return Read(index, read(index))
        except NotAnImage:
            return Read(index)
        except Exception as error:  # Pillow's decoders raise nearly every type on a broken file
            if isinstance(error, UserError) or out_of_memory(error):
                raise
            return Read(index, problem=str(error) or type(error).__name__)

    return list(map(attempt, rows))


def _batches(count: int, length: int) -> Iterator[range]:
    return (range(first, min(first + length, count)) for first in range(0, count, length))


def _in_order[T](pool: Executor, jobs: Iterable[Callable[[], list[T]]]) -> Iterator[T]:
    """Only a few jobs' results are in memory at a time."""
    with warnings.catch_warnings(), pool:
        quiet_pillow()
        running: deque[Future[list[T]]] = deque()
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) > 2 * WORKERS:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def read_all[T](count: int, read: Callable[[int], T], per_job: int = ITEMS_PER_JOB) -> Iterator[Read[T]]:
    """Every item in order, read on several threads."""
    return _in_order(ThreadPoolExecutor(WORKERS), (partial(_attempts, read, rows) for rows in _batches(count, per_job)))


def _decoded(source: Source, forms: list[Form], first: int, index: int) -> Decoded:
    """`source` holds the items from `first` on."""
    images, identity = source.read_for_each(index - first, [form.longer_side for form in forms])
    pixels = [np.ascontiguousarray(form.fitted(source, image)) for image, form in zip(images, forms, strict=True)]
    digests = [sha256(own.data).hexdigest() for own in pixels]
    return Decoded(pixels, digests, max(images[0].size), *identity)


def _decoded_part(part: Source, forms: list[Form], rows: range) -> list[Read[Decoded]]:
    part.read_ahead()
    return _attempts(partial(_decoded, part, forms, rows.start), rows)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's to answer
    quiet_pillow()


def decode_all(source: Source, forms: list[Form]) -> Iterator[Read[Decoded]]:
    """Every item in order, in each of the `forms`. Many small pictures are shared out among processes."""
    count, sides = len(source.names), [form.longer_side for form in forms]
    per_job = 0 if None in sides else BYTES_PER_JOB // sum(3 * (side or 0) ** 2 for side in sides)
    if WORKERS == 1 or count < PROCESSES_FROM or per_job < 8 or not source.portable:
        return read_all(count, partial(_decoded, source, forms, 0))
    from loky import ProcessPoolExecutor  # unlike the standard one, it does not run the user's script again

    jobs = (partial(_decoded_part, source.part(rows), forms, rows) for rows in _batches(count, per_job))
    # The timeout ends the workers of a command that was killed.
    return _in_order(ProcessPoolExecutor(WORKERS, timeout=10, initializer=_start_worker, env=KEEP_FREED_MEMORY), jobs)
