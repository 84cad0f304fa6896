"""The cache's entries on disk: where they lie, what they hold, and which are of no more use. Quick to import."""

import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ganzoo.files.atomic import PARTIAL_FILES
from ganzoo.files.parsing import load_json
from ganzoo.files.paths import cache_home

CACHE_VERSION = 3  # raise it when the same files would give another entry
FOLDERS = {"images": "images", "labels": "labels and splits", "features": "features of real images"}
DAY = 24 * 60 * 60


def entry_path(folder: str, key: str, suffix: str) -> Path:
    path = cache_home() / folder / (sha256(f"{CACHE_VERSION} {key!a}".encode()).hexdigest()[:24] + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def mark_used(path: Path) -> None:
    with suppress(OSError):  # it may be another user's
        os.utime(path)


def read_entry(path: Path, using: bool = True) -> dict[str, Any]:
    """Nothing for an entry that is missing or damaged, which is then made again."""
    try:
        entry = load_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    if using:
        mark_used(path)
    return entry if isinstance(entry, dict) else {}


@dataclass
class Entry:
    files: list[Path]
    size: int
    days_unused: float
    origin: str  # the set that it is of, where that is known
    holds: str
    outdated: str = ""  # why no run will want it again

    def remove(self) -> bool:
        """False if it is being written, or the system will not part with it."""
        with suppress(Timeout, OSError), FileLock(lock := self.files[0].with_suffix(".lock"), timeout=0):
            for path in self.files:
                path.unlink(missing_ok=True)
        if gone := not any(path.exists() for path in self.files):
            with suppress(OSError):
                lock.unlink()
        return gone


def _entry(folder: str, files: list[Path]) -> Entry:
    statuses = [path.stat() for path in files]
    about = {} if folder == "features" else read_entry(files[0].with_suffix(".json"), using=False)
    size, days = sum(own.st_size for own in statuses), (time.time() - max(own.st_mtime for own in statuses)) / DAY
    entry = Entry(files, size, days, str(about.get("origin", "")), str(about.get("holds", FOLDERS[folder])))
    if files[0].match(PARTIAL_FILES):
        entry.holds, entry.outdated = "half-written", "abandoned" * (days > 1)
    elif folder != "features" and not entry.origin:
        entry.outdated = "damaged, or of an older ganzoo"
    elif os.path.isabs(entry.origin) and not os.path.exists(entry.origin):
        entry.outdated = "its set is gone"
    return entry


def entries() -> list[Entry]:
    """The most recently used come first. Only files with the names that ganzoo gives are counted."""
    found = []
    for folder in FOLDERS:
        groups = defaultdict(list)
        for path in sorted((cache_home() / folder).glob("*")):
            if re.fullmatch(r"[0-9a-f]{24}\.(u8|json|npy)", path.name) or path.match(PARTIAL_FILES):
                groups[path.stem].append(path)
        for files in groups.values():
            with suppress(FileNotFoundError):  # another process has just renamed it
                found.append(_entry(folder, files))
    found.sort(key=lambda entry: entry.days_unused)
    newest: dict[tuple[str, str], Entry] = {}
    for entry in (entry for entry in found if os.path.isabs(entry.origin) and entry.files[0].parent.name == "images"):
        if newest.setdefault((entry.origin, entry.holds), entry) is not entry:
            entry.outdated = entry.outdated or "replaced by a newer one"
    return found
