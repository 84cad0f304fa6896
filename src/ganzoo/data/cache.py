"""Decodes a source once into a memory-mapped uint8 array, which ranks and jobs share."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core.console import tracked
from ganzoo.core.errors import UserError
from ganzoo.core.geometry import NATIVE, Shape, in_words, resolution_of, shape_of
from ganzoo.data.cache_folder import entry_path, read_entry
from ganzoo.data.pixels import Pixels
from ganzoo.data.reading import Form, decode_all
from ganzoo.data.source import Source, no_readable_image
from ganzoo.files.atomic import atomic, write_text


class Cut(NamedTuple):
    """A square of each of some images, as `Pixels.squares` takes it."""

    side: int  # in stored pixels
    places: np.ndarray


@dataclass(frozen=True)
class ImageSet:
    """A cached set, or some rows of one."""

    title: str
    pixels: Pixels
    rows: np.ndarray  # this set's places in those
    items: np.ndarray  # and in its source
    hashes: np.ndarray  # (N, 32) of each image's pixels
    names: list[str]
    prints: list[str]  # of each image's file: see `provenance`
    records: dict[str, str]  # the records that generated images name; empty where no image holds the record
    broken: dict[str, str]  # name: reason
    enlarged: int  # images smaller than they are stored
    shrink: int = 1  # images are stored this many times larger than `resolution`, to leave room for zooming in
    parents: dict[int, list[str]] = field(
        default_factory=dict
    )  # by row: those records that are the photos it was made of
    crop: int | None = None  # if it is given, each image stands for one square of this side, always the same

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def resolution(self) -> int | str:
        """That of its whole images, as data.resolution gives it."""
        shape = self.pixels.shape
        return resolution_of(shape and (shape[0] // self.shrink, shape[1] // self.shrink))

    @cached_property
    def digest(self) -> str:
        """It depends on these images' pixels alone, so it tells equal sets."""
        form = f"{(self.pixels.shape or (0, 0))[1]} {self.pixels.channels}" + (f" {self.crop}" if self.crop else "")
        return sha256(form.encode() + self.hashes.tobytes()).hexdigest()[:24]

    @property
    def keys(self) -> np.ndarray:
        """(N,) equal for equal pixels."""
        return self.hashes[:, :8].copy().view(np.int64)[:, 0]

    @property
    def duplicates(self) -> list[list[str]]:
        """Groups of names with equal pixels."""
        _, kinds, counts = np.unique(self.keys, return_inverse=True, return_counts=True)
        groups = defaultdict(list)
        for row in np.flatnonzero(counts[kinds] > 1):
            groups[kinds[row]].append(self.names[row])
        return list(groups.values())

    @property
    def derived_from(self) -> list[str]:
        """The `records`, without the photos that only the source's other rows were made of."""
        others = {name for own in self.parents.values() for name in own}
        others -= {name for row in self.rows.tolist() for name in self.parents.get(row, [])}
        return [record for name, record in self.records.items() if name not in others]

    def cut_of(self, indices: np.ndarray | range) -> Cut | None:
        """The squares that these images stand for."""
        return Cut(self.crop * self.shrink, self.hashes[np.asarray(indices, int), 8:10] / 256) if self.crop else None

    def take_stored(self, indices: np.ndarray | range, cut: Cut | None = None) -> Tensor:
        """uint8 (N, C, H, W), channels-last."""
        rows, cut = self.rows[np.asarray(indices, int)], cut or self.cut_of(indices)
        return torch.from_numpy(self.pixels[rows] if cut is None else self.pixels.squares(rows, *cut)).permute(
            0, 3, 1, 2
        )

    def take(self, indices: np.ndarray | range, cut: Cut | None = None) -> Tensor:
        """The same at `resolution`."""
        images = self.take_stored(indices, cut)
        return images if self.shrink == 1 else F.avg_pool2d(images.float(), self.shrink).round_().byte()

    def only(self, indices: Sequence[int], title: str | None = None) -> "ImageSet":
        places = np.asarray(indices, int)
        return replace(
            self,
            title=title or self.title,
            rows=self.rows[places],
            items=self.items[places],
            hashes=self.hashes[places],
            names=[self.names[index] for index in indices],
            prints=[self.prints[index] for index in indices],
        )


def remembered(source: Source, what: str, make: Callable[[], Any], key: str = "") -> Any:
    """Plain values that are slow to make, kept until the source or `key` changes. One process makes them for all."""
    path, version = entry_path("labels", f"{source.origin} {what}", ".json"), source.version + key
    with FileLock(path.with_suffix(".lock")):
        entry = read_entry(path)
        if entry.get("version") != version or "value" not in entry:
            write_text(path, text := json.dumps({"origin": source.origin, "version": version, "value": make()}))
            entry = json.loads(text)
    return entry["value"]


def _path(source: Source, form: Form) -> Path:
    fit = form.least if form.resolution == NATIVE else form.fit
    return entry_path("images", f"{source.version} {form.resolution} {fit} {form.channels}", ".u8")


def _sizes(facts: dict[str, Any], form: Form) -> np.ndarray:
    shape = shape_of(form.resolution)
    return np.array(facts["sizes"]) if shape is None else np.tile(shape, (len(facts["items"]), 1))


def _facts(path: Path, form: Form) -> dict[str, Any] | None:
    """Of an entry that is whole."""
    facts = read_entry(path.with_suffix(".json"))
    listed = "items" in facts and path.exists()
    return facts if listed and path.stat().st_size == _sizes(facts, form).prod(1).sum() * form.channels else None


def cached(source: Source, form: Form, also: Form | None = None) -> ImageSet:
    """The source's images from the cache. One process builds a missing entry while any others wait.

    A form that will `also` be needed is built in the same pass over the files.
    """
    path = _path(source, form)
    with FileLock(path.with_suffix(".lock")), ExitStack() as locks:
        if (facts := _facts(path, form)) is None:
            wanted = {path: form}
            if also is not None and (other := _path(source, also)) != path:
                locks.enter_context(FileLock(other.with_suffix(".lock")))
                wanted |= {} if _facts(other, also) else {other: also}
            facts = _build(source, wanted)[0]
        pixels = Pixels(path, source.origin, _sizes(facts, form), form.channels)
    return ImageSet(
        source.title,
        pixels,
        np.arange(len(facts["items"])),
        np.array(facts["items"]),
        np.frombuffer(bytes.fromhex(facts["hashes"]), np.uint8).reshape(-1, 32),
        [source.names[item] for item in facts["items"]],
        **{key: facts[key] for key in ("prints", "records", "broken", "enlarged")},
        parents={int(row): own for row, own in facts.get("parents", {}).items()},
    )


def _check_room(source: Source, forms: list[Form], folder: Path) -> None:
    """Photos at their own size count as far as their sizes are known before they are read."""
    photos = source.manifest.photos if forms[0].resolution == NATIVE else []
    native = sum(photo.frame[0] * photo.frame[1] for photo in photos)
    shapes = [(shape_of(form.resolution), form.channels) for form in forms]
    needed = sum((len(source.names) * prod(shape) if shape else native) * channels for shape, channels in shapes)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise UserError(
            f"Caching {source.title} at {in_words(forms[0].resolution)} needs {needed / 1e9:.1f} GB, and {folder} has "
            f"{free / 1e9:.1f} GB free. Run `ganzoo cache`, set GANZOO_CACHE to a larger disk, "
            "or lower data.resolution."
        )


def _build(source: Source, entries: dict[Path, Form]) -> list[dict[str, Any]]:
    """Writes each entry, and returns its facts."""
    forms = list(entries.values())
    _check_room(source, forms, next(iter(entries)).parent)

    items, prints, sides, broken = [], [], [], {}
    records: dict[str, str] = {}
    parents: dict[int, list[str]] = {}
    hashes: list[list[str]] = []
    sizes: list[Shape] = []
    with ExitStack() as opened:
        files = [opened.enter_context(atomic(path)) for path in entries]
        for item in tracked(decode_all(source, forms), len(source.names), "Reading images"):
            if item.value is None:
                broken[source.names[item.index]] = item.problem or "not an image"
                continue
            fitted, digests, side, fingerprint, chunks = item.value
            items.append(item.index)
            sides.append(side)
            prints.append(fingerprint.hex())
            for chunk in chunks:
                records[chunk[:8].hex()] = records.get(chunk[:8].hex()) or chunk[8 : len(chunk) // 8 * 8].hex()
            if own_photos := [chunk[:8].hex() for chunk in chunks if chunk[8:] == chunk[:8]]:
                parents[len(items) - 1] = own_photos
            hashes.append(digests)
            sizes.append(fitted[0].shape[:2])
            for pixels, file in zip(fitted, files, strict=True):
                file.write(pixels.data)
        if not items:
            raise no_readable_image(source, broken)
    built = []
    for (path, form), own in zip(entries.items(), zip(*hashes, strict=True), strict=True):
        holds = f"{form.kind} at {in_words(form.resolution)}, {form.fit}{', grey' * (form.channels == 1)}"
        facts: dict[str, Any] = {"origin": source.origin, "holds": holds, "items": items, "prints": prints}
        facts |= {"records": records, "parents": parents, "broken": broken, "hashes": "".join(own)}
        facts["enlarged"] = int((np.array(sides) < (form.longer_side or form.least)).sum())
        facts |= {"sizes": sizes} if form.resolution == NATIVE else {}  # which only the first form may be
        write_text(path.with_suffix(".json"), json.dumps(facts))
        built.append(facts)
    return built
