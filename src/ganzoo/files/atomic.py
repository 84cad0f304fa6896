"""Writing files so that a kill, a full disk or a second writer never leaves half of one."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL_FILES = ".ganzoo-*.partial"  # only a kill leaves one behind


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while any program has the file open, as a virus scanner or `compare` does for a moment."""
    for wait in (0.05, 0.2, 1, 4, 10):
        try:
            partial.replace(path)
            return
        except PermissionError as error:
            if not hasattr(error, "winerror"):
                raise
            time.sleep(wait)
    partial.replace(path)


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is whole and, if `durable`, on disk. A link is never written through."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL_FILES.replace("*", secrets.token_hex(8)))
    try:
        with partial.open("xb", 1 << 20) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _replace(partial, path)
    except BaseException as error:
        if isinstance(error, OSError) and error.filename in (None, str(partial)):
            error.filename = str(path)  # a failed write does not say what it was writing
        partial.unlink(missing_ok=True)
        raise


def create(path: Path, content: bytes) -> bool:
    """Write a new file in one go. False, with nothing done, if its name is taken or its folder is missing."""
    try:
        file = open(path, "xb")  # noqa: SIM115
    except (FileExistsError, FileNotFoundError):
        return False
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()
        raise
    return True


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(encoded(text))
