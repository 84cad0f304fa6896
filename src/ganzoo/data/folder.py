"""Images in a folder tree, a zip or a single file."""

import os
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, UnidentifiedImageError

from ganzoo.core import UserError
from ganzoo.data.decode import Header, as_rgb, draft_factor, frame_of, header_of, open_image, upright
from ganzoo.data.depth import SIXTEEN_BITS, ask_for_low_bytes, depth_of, eight_bits, has_deep_color
from ganzoo.data.manifest import Manifest
from ganzoo.data.provenance import Identity, identity_of
from ganzoo.data.source import NotAnImage, Source, no_readable_image
from ganzoo.files.paths import existing, own_outputs_in

OVERSAMPLING = 4  # a JPEG is decoded at no less than this many times the resolution
READ_WHOLE_BYTES = 2**24  # a larger file must first show by its header that it is a picture
MAX_ZIP_BYTES = 500 * 10**9
MAX_MEMBER_BYTES = 2 * 10**9

SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information", "@eadir"}
SYSTEM_NAMES |= {"lost+found", "__pycache__", "ehthumbs.db", "icon\r"}
# Most raw files are TIFFs, of which Pillow would read the thumbnail and not the photo.
RAW_SUFFIXES = {".dng", ".nef", ".arw", ".cr2", ".cr3", ".raf", ".orf", ".rw2", ".pef"}
UNSUPPORTED_SUFFIXES = {".jxl", ".tga", ".qoi", ".psd"} | RAW_SUFFIXES
JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"}
IMAGE_SUFFIXES = JPEG_SUFFIXES | {".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif", ".hif"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm", ".jp2"} | UNSUPPORTED_SUFFIXES


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return dot and dot + suffix.casefold()


def _hidden(part: str) -> bool:
    return (part.startswith(".") and part != ".") or part.casefold() in SYSTEM_NAMES


def _walk(root: Path, own_outputs: list[str]) -> Iterator[tuple[str, str]]:
    """(relative name, path) of the visible files. Links are followed, but no folder is entered twice.

    What ganzoo's commands keep among them is not looked at, and is added to `own_outputs`.
    """
    seen, ours = {os.path.realpath(root)}, set[str]()
    pending = [("", str(root))]
    while pending:
        prefix, folder = pending.pop()
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        ours.update(prefix + name for name in own_outputs_in(folder, [entry.name for entry in entries]))
        for entry in entries:
            if _hidden(entry.name):
                continue
            if prefix + entry.name in ours:
                own_outputs.append(prefix + entry.name)
            elif entry.is_dir():
                if (real := os.path.realpath(entry.path)) not in seen:
                    seen.add(real)
                    pending.append((f"{prefix}{entry.name}/", entry.path))
            elif entry.is_file() or not os.path.exists(entry.path):  # a dangling link is reported as broken
                yield prefix + entry.name, entry.path


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:  # a dangling link
        status = os.lstat(path)
    # The change time catches an edit by a tool that puts the modification time back.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class FolderSource(Source):
    """At first its items are all visible files, in order of name on any system. `photos` narrows them to a set's."""

    def __init__(self, root: Path, key: str = "data.root", title: str | None = None) -> None:
        self.root = root = existing(key, root)
        self.title = title or root.resolve().name
        self.origin = str(root.resolve())
        self.own_outputs: list[str] = []
        self.ranges: dict[str, list[float]] = {}
        self._stacks: dict[str, list[int]] = {}
        self._zip: zipfile.ZipFile | None = None
        if root.is_dir():
            found = [(name, path, _stamp(path)) for name, path in _walk(root, self.own_outputs)]
        elif root.suffix.casefold() == ".zip" or zipfile.is_zipfile(root):
            found = self._members()
        else:
            found = [(root.name, str(root), _stamp(str(root)))]
        found = sorted((unicodedata.normalize("NFC", name), place, stamp) for name, place, stamp in found)
        self.names, self._places, self._stamps = ([item[part] for item in found] for part in range(3))
        self._pages: Sequence[int | None] = [None] * len(found)

    @property
    def version(self) -> str:  # type: ignore[override]
        """It depends on these items alone, so that other files in the folder do not renew their cache."""
        parts = self.origin, ascii(self.ranges), *self.names, *self._stamps
        return sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()

    @property
    def paths(self) -> list[str]:
        """The files that hold its items."""
        return self._places if self._zip is None else [str(self.root)]

    def _members(self) -> list[tuple[str, str, str]]:
        try:
            self._zip = zipfile.ZipFile(self.root)
        except zipfile.BadZipFile:
            raise UserError(f"{self.root} is damaged or is not a zip. Make or download it again.") from None
        members = self._zip.infolist()
        total, largest = sum(m.file_size for m in members), max((m.file_size for m in members), default=0)
        if total > MAX_ZIP_BYTES or largest > MAX_MEMBER_BYTES:
            raise UserError(
                f"{self.root} unpacks to {total / 1e9:,.1f} GB, with {largest / 1e9:,.1f} GB in one file. The limits "
                f"are {MAX_ZIP_BYTES / 1e9:.0f} GB and {MAX_MEMBER_BYTES / 1e9:.0f} GB. Unpack it and give the folder."
            )
        if any(member.flag_bits & 1 for member in members):
            raise UserError(f"{self.root} has a password. Unpack it and give the folder.")
        found = []
        for member in members:
            name = _member_name(member).replace("\\", "/")
            parts = [part for part in name.split("/") if part not in ("", ".", "..") and not part.endswith(":")]
            if parts and not name.endswith("/") and not any(map(_hidden, parts)):
                found.append(("/".join(parts), member.filename, f"{member.file_size} {member.CRC}"))
        return found

    def only(self, indices: Iterable[int], pages: Sequence[int | None] | None = None) -> "FolderSource":
        """These items alone, in this order, or these `pages` of them."""
        kept, part = [int(index) for index in indices], copy(self)
        part.names, part._places, part._stamps = (
            [own[i] for i in kept] for own in (self.names, self._places, self._stamps)
        )
        part._pages = pages or [self._pages[i] for i in kept]
        if pages:
            part.names = [
                name if page is None else f"{name} (page {page + 1})"
                for name, page in zip(part.names, pages, strict=True)
            ]
        return part

    @property
    def portable(self) -> bool:  # type: ignore[override]
        """A zip is open here, and each part would look through all of a stack's pages. A subclass may hold anything."""
        return type(self) is FolderSource and self._zip is None and not any(self._pages)

    def part(self, rows: range) -> "FolderSource":
        part = self.only(rows)
        part.manifest, part.own_outputs = Manifest([]), []
        return part

    def read_ahead(self) -> None:
        """The disk then fetches the later files while the first are decoded."""
        for place in self._places if hasattr(os, "posix_fadvise") else []:
            with suppress(OSError), open(place, "rb", 0) as file:  # reading it will give the error again
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)

    def named(self, names: Iterable[str], pages: Sequence[int | None] | None = None) -> "FolderSource":
        places = {name: index for index, name in enumerate(self.names)}
        return self.only((places[name] for name in names), pages)

    def photos(self, manifest: Manifest) -> "FolderSource":
        if not manifest.photos:
            raise no_readable_image(self, manifest.left_out)
        part = self.named((photo.file for photo in manifest.photos), [photo.page for photo in manifest.photos])
        part.manifest, part.ranges = manifest, manifest.ranges
        return part

    def _open(self, index: int, buffer: int = 1 << 16) -> IO[bytes]:
        """A stated buffer saves system calls, each of which makes the reading threads take turns."""
        place = self._places[index]
        return open(place, "rb", buffer) if self._zip is None else self._zip.open(place)

    def content(self, index: int, most: int = -1) -> bytes:
        with self._open(index, 0 if most < 0 else 1 << 16) as file:
            return file.read(most)

    def _page_starts(self, index: int, stack: Image.Image) -> list[int]:
        if (place := self._places[index]) not in self._stacks:
            stack.n_frames  # type: ignore[attr-defined]  # noqa: B018
            self._stacks[place] = getattr(stack, "_frame_pos", [])
        return self._stacks[place]

    @contextmanager
    def _image(self, index: int, content: bytes | None = None) -> Iterator[Image.Image]:
        suffix = suffix_of(self.names[index])
        with self._open(index) if content is None else BytesIO(content) as file:
            try:
                if suffix in RAW_SUFFIXES:
                    raise UnidentifiedImageError
                image = open_image(file)
                if page := self._pages[index]:
                    # Pillow would walk through all earlier pages again for each one.
                    image._frame_pos = self._page_starts(index, image)  # type: ignore[attr-defined]
                    image.seek(page)
                yield image
            except UnidentifiedImageError:
                if suffix not in IMAGE_SUFFIXES:
                    raise NotAnImage from None
                unsupported = suffix in UNSUPPORTED_SUFFIXES
                raise ValueError("convert it to JPEG or PNG" if unsupported else "empty, or not an image") from None

    def header(self, index: int) -> Header:
        with self._image(index) as image:
            return header_of(image)

    def frame(self, index: int) -> tuple[int, int, int]:
        """The upright width and height, and the EXIF orientation."""
        with self._image(index) as image:
            return frame_of(image)

    def read_raw(self, index: int, at_least: int | None = None) -> Image.Image:
        """Upright, in the file's own mode."""
        with self._image(index) as image:
            return upright(image, at_least)

    def deep_values(self, index: int) -> np.ndarray:
        """Of an image that has more than eight bits: upright, and without any alpha."""
        with self._image(index) as image:
            if not has_deep_color(image):
                return np.asarray(upright(image))
            ask_for_low_bytes(image)
            return (np.asarray(self.read_raw(index), np.uint16) << 8 | np.asarray(upright(image)))[..., :3]

    def _decoded(self, index: int, image: Image.Image, resolution: int | None) -> Image.Image:
        span = self.ranges.get(depth_of(image) or "") if self.ranges else None
        rescaled = span not in (None, SIXTEEN_BITS) and has_deep_color(image)
        upright(image, None if resolution is None else OVERSAMPLING * resolution)
        if rescaled:
            alpha = np.asarray(image)[..., 3:]
            image.frombytes(np.concatenate([eight_bits(self.deep_values(index), span), alpha], 2).tobytes())
        return as_rgb(image, span)

    def read(self, index: int, resolution: int | None) -> Image.Image:
        with self._image(index) as image:
            return self._decoded(index, image, resolution)

    def read_for_each(self, index: int, resolutions: Sequence[int | None]) -> tuple[list[Image.Image], Identity]:
        small = not self._pages[index] and int(self._stamps[index].partition(" ")[0]) <= READ_WHOLE_BYTES
        content = self.content(index) if small else None
        with self._image(index, content) as image:
            factors = {own: draft_factor(image, OVERSAMPLING * own) if own else 1 for own in resolutions}
            first = self._decoded(index, image, resolutions[0])
        images = [first if factors[own] == factors[resolutions[0]] else self.read(index, own) for own in resolutions]
        return images, self.identity(index) if content is None else identity_of(content)

    def identity(self, index: int) -> Identity:
        """A stack's first page is known by the file's bytes, and a later one by its own pixels."""
        return identity_of(self.read_raw(index).tobytes() if self._pages[index] else self.content(index))

    def close(self) -> None:
        if self._zip is not None:
            self._zip.close()


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without setting the flag that says so."""
    try:
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename
