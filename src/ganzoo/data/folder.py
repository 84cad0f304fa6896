"""Images in a folder tree, a zip or a single file."""

import os
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image, UnidentifiedImageError

from ganzoo.data.decode import as_rgb, frame_of, open_image, upright
from ganzoo.data.provenance import Identity, identity_of
from ganzoo.data.source import NotAnImage, Source
from ganzoo.errors import UserError
from ganzoo.paths import existing, is_own_output

MAX_ZIP_BYTES = 500 * 10**9
MAX_MEMBER_BYTES = 2 * 10**9

SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information", "@eadir"}
SYSTEM_NAMES |= {"lost+found", "__pycache__", "ehthumbs.db", "icon\r"}
# Most raw files are TIFFs, of which Pillow would read the thumbnail and not the photo.
RAW_SUFFIXES = {".dng", ".nef", ".arw", ".cr2", ".cr3", ".raf", ".orf", ".rw2", ".pef"}
UNSUPPORTED_SUFFIXES = {".heic", ".heif", ".jxl", ".tga", ".qoi", ".psd"} | RAW_SUFFIXES
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif"}
IMAGE_SUFFIXES |= {".ppm", ".pgm", ".pbm", ".jp2"} | UNSUPPORTED_SUFFIXES


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.casefold()


def _hidden(part: str) -> bool:
    return (part.startswith(".") and part != ".") or part.casefold() in SYSTEM_NAMES


def _walk(root: Path) -> Iterator[tuple[str, str]]:
    """(relative name, path) of the visible files. Links are followed, but no folder is entered twice."""
    seen = {root.resolve()}
    pending = [("", str(root))]
    while pending:
        prefix, folder = pending.pop()
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        for entry in entries:
            if _hidden(entry.name):
                continue
            if entry.is_dir():
                # Sample grids must not become training data when outputs/ lies among the photos.
                real = Path(entry.path).resolve()
                if real not in seen and not is_own_output(real):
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
    """Every visible file is tried, whatever its suffix. Items are in order of name, on any system."""

    def __init__(self, root: Path, key: str = "data.root", title: str | None = None) -> None:
        self.root = root = existing(key, root)
        self.title = title or root.resolve().name
        self._zip: zipfile.ZipFile | None = None
        if root.is_dir():
            found = [(name, path, _stamp(path)) for name, path in _walk(root)]
        elif root.suffix.casefold() == ".zip" or zipfile.is_zipfile(root):
            found = self._members()
        else:
            found = [(root.name, str(root), _stamp(str(root)))]
        found = sorted((unicodedata.normalize("NFC", name), place, stamp) for name, place, stamp in found)
        self.names, self._places = [item[0] for item in found], [item[1] for item in found]
        self.version = sha256(ascii([str(root.resolve()), *(item[::2] for item in found)]).encode()).hexdigest()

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

    def only(self, indices: Iterable[int]) -> "FolderSource":
        """These items alone, in this order."""
        kept, part = [int(index) for index in indices], copy(self)
        part.names, part._places = [self.names[i] for i in kept], [self._places[i] for i in kept]
        part.version = sha256(f"{self.version} {kept}".encode()).hexdigest()
        return part

    def _open(self, index: int) -> IO[bytes]:
        place = self._places[index]
        return open(place, "rb") if self._zip is None else self._zip.open(place)

    def content(self, index: int) -> bytes:
        with self._open(index) as file:
            return file.read()

    @contextmanager
    def _image(self, index: int) -> Iterator[Image.Image]:
        suffix = suffix_of(self.names[index])
        with self._open(index) as file:
            try:
                if suffix in RAW_SUFFIXES:
                    raise UnidentifiedImageError
                yield open_image(file)
            except UnidentifiedImageError:
                if suffix not in IMAGE_SUFFIXES:
                    raise NotAnImage from None
                unsupported = suffix in UNSUPPORTED_SUFFIXES
                raise ValueError("convert it to JPEG or PNG" if unsupported else "empty, or not an image") from None

    def frame(self, index: int) -> tuple[int, int, int]:
        """The upright width and height, and the EXIF orientation."""
        with self._image(index) as image:
            return frame_of(image)

    def read_raw(self, index: int, at_least: int | None = None) -> Image.Image:
        """Upright, in the file's own mode."""
        with self._image(index) as image:
            return upright(image, at_least)

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return as_rgb(self.read_raw(index, None if resolution is None else 4 * resolution))

    def identity(self, index: int) -> Identity:
        return identity_of(self.content(index))

    def close(self) -> None:
        if self._zip is not None:
            self._zip.close()


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without setting the flag that says so."""
    try:
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename
