"""Writes new pictures and their labels to a folder or a zip, in place of any that ganzoo wrote there before."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import BOXES_FILE, CLASSES_FILE, YOLO_FILE
from ganzoo.files.signatures import is_ours, proven_role, signed


def earlier_samples(out: Path, planned: Iterable[str] = ()) -> Iterator[Path]:
    """The files that `write_samples` wrote in a folder, as far as they are unchanged.

    It looks in the folders of the `planned` names, and in those of the classes that were last written there.
    """
    lists = [path for name in ("labels.json", BOXES_FILE, YOLO_FILE, CLASSES_FILE) if is_ours(path := out / name)]
    lines = (out / CLASSES_FILE).read_bytes().splitlines() if out / CLASSES_FILE in lists else []
    names = chain(planned, (json.loads(line)["file_name"] for line in lines))
    folders = {"", "images", "masks", *map(os.path.dirname, names)}
    inside = (out / folder for folder in sorted(folders) if folder == os.path.basename(folder) != "..")
    pictures = (path for folder in inside for path in sorted(folder.glob("[0-9]*.png")))
    yield from (path for path in pictures if path.stem.isdecimal() and proven_role(path) == "sample")
    yield from filter(is_ours, sorted(out.glob("labels/[0-9]*.txt")))
    yield from lists


def write_samples(drawn: Iterator[tuple[str, bytes]], names: list[str], outputs: Outputs) -> None:
    """`drawn` gives each file's relative path and content, and `names` are those paths."""
    out = outputs.path
    drawn = chain([next(drawn)], drawn)  # a wrong label fails here, before anything is replaced
    files = (
        (name, signed(own, os.path.basename(name), "sample") if name.endswith(".png") else own) for name, own in drawn
    )
    if out.suffix.lower() == ".zip":
        with outputs.open(out) as file, ZipFile(file, "w") as archive:
            for name, content in files:
                archive.writestr(name, content)
        return
    earlier = set(earlier_samples(out, names))
    outputs.check(path for name in names if (path := out / name) not in earlier)
    outputs.remove(list(earlier))
    for folder in {path.parent for path in earlier} - {out}:
        with suppress(OSError):  # it holds other files too
            folder.rmdir()
    outputs.write_all((out / name, content) for name, content in files)
