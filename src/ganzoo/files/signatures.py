"""Proof that ganzoo wrote a file, and that nobody has changed it since.

A PNG holds its own checksum and its role in a private chunk, so a folder of pictures needs nothing beside them. The
checksums of other files are listed in a hidden file in their folder.
"""

import json
import struct
import zlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Literal

from ganzoo.core import UserError
from ganzoo.files.atomic import encoded, write_text
from ganzoo.files.parsing import load_json

Role = Literal["sample", "prediction", "mask", "photo", "preview", "sheet"]
"""A photo is a crop or a copy, a preview is a photo as a model sees it, and a sheet is a grid of several pictures."""

CHUNK = b"gaNZ"  # the last capital tells editors not to keep it
HEADER_END = 33  # of a PNG's magic number and IHDR chunk
CHECKSUM_BYTES = 16
HEAD_BYTES = 128  # enough of a file to hold its role
CHECKSUMS_FILE = ".ganzoo-checksums"


def signed(png: bytes, name: str, role: str) -> bytes:
    """The checksum covers the file's name, so that a copy which a user keeps under another name is theirs."""
    data = sha256(encoded(name) + png).digest()[:CHECKSUM_BYTES] + role.encode()
    chunk = struct.pack(">I", len(data)) + CHUNK + data + struct.pack(">I", zlib.crc32(CHUNK + data))
    return png[:HEADER_END] + chunk + png[HEADER_END:]


def role_in(head: bytes) -> str | None:
    """The role that a file's first bytes claim."""
    chunk = head[HEADER_END:HEAD_BYTES]
    if chunk[4:8] != CHUNK:
        return None
    return chunk[8 + CHECKSUM_BYTES : 8 + int.from_bytes(chunk[:4])].decode("ascii", "replace")


def proven_role(path: Path) -> str | None:
    """The role of a PNG that is exactly as ganzoo wrote it."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        if (role := role_in(head := file.read(HEAD_BYTES))) is None:
            return None
        content = head + file.read()
    unsigned = content[:HEADER_END] + content[HEADER_END + 12 + CHECKSUM_BYTES + len(role) :]
    return role if signed(unsigned, path.name, role) == content else None


@lru_cache(maxsize=2)
def _parsed(content: bytes) -> dict[str, str]:
    """A folder of labels has a checksum for each of its files, and each of them is looked up."""
    return dict(load_json(content)["ganzoo"])


def checksums_in(folder: Path) -> Mapping[str, str]:
    path = folder / CHECKSUMS_FILE
    try:
        return _parsed(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{path} is damaged, or is not ganzoo's. Remove it, or choose another out=.") from None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def record_checksums(folder: Path, names: Iterable[str]) -> None:
    known = {name: own for name, own in checksums_in(folder).items() if (folder / name).exists()}
    known |= {name: _checksum(folder / name) for name in names}
    write_text(folder / CHECKSUMS_FILE, json.dumps({"ganzoo": known}))


def is_ours(path: Path) -> bool:
    if path.suffix.lower() == ".png":
        return proven_role(path) is not None
    wanted = checksums_in(path.parent).get(path.name)
    return wanted is not None and path.is_file() and not path.is_symlink() and wanted == _checksum(path)
