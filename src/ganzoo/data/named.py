"""The data sets that `data=` names."""

import inspect
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ganzoo.core import UserError
from ganzoo.core.registry import imported
from ganzoo.core.settings import Config, construct
from ganzoo.data.domains import one_root, two_folders
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats import read_set
from ganzoo.data.formats.classes import with_classes
from ganzoo.data.formats.listing import Options
from ganzoo.data.formats.names import Layout
from ganzoo.data.labelled import LabelledPhotos
from ganzoo.data.orchard import Orchard
from ganzoo.data.readers import Needs, reader_of
from ganzoo.data.source import ArraySource, Source
from ganzoo.files.paths import cache_home, data_home, user_path


def _torchvision_set(name: str, root: Path, advice: str) -> Any:
    """A set that torchvision reads from `root`, where it downloads it first if need be."""
    from torchvision import datasets

    if root.is_file():
        raise UserError(f"data.root={root} is a file. For a zip of images, use data=folder.")
    cache_home().mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(cache_home() / f"{name}.lock"):
            return getattr(datasets, name)(str(root), download=True)
    except (OSError, RuntimeError) as error:
        reason = str(error).strip().splitlines()[0].rstrip(":")
        raise UserError(f"{name} is not in {root}, and downloading it there failed ({reason}). {advice}") from None


def benchmark(options: Options, root: Path | None, reader: str) -> Source:
    advice = "Set GANZOO_DATA or data.root to a folder that has torchvision's copy of it."
    dataset = _torchvision_set(reader.upper(), root or data_home() / reader, advice)
    labels = [dataset.classes[int(target)].split(" - ")[0] for target in dataset.targets]  # MNIST has "7 - seven"
    return _with_named_classes(ArraySource(reader, np.asarray(dataset.data), labels), options)


def _motorbike(root: Path | None) -> FolderSource:
    own = root or data_home() / "motorbike"
    if root is not None or own.exists():
        source = FolderSource(own, title="motorbike")
        if root is not None or source.names:
            return source
    downloads = cache_home() / "downloads"
    photos = downloads / "caltech101" / "101_ObjectCategories" / "Motorbikes"
    _torchvision_set("Caltech101", downloads, f"Put motorbike photos in {own}, or give data.root=PATH.")
    return FolderSource(photos, title="Caltech-101 motorbikes")


def _fruit(root: Path | None) -> FolderSource:
    own = root or data_home() / "fruit"
    if root is None and not own.exists():
        raise UserError(
            f"data=fruit reads your own photos, and {own} does not exist. Put images/ and masks/ there, with masks of "
            "background, fruit and defect, or give data.root=PATH. To try without any, use data=orchard."
        )
    return FolderSource(own, title="fruit")


def _with_named_classes(source: Source, options: Options) -> Source:
    """For a source whose names are like those of files in class folders."""
    source.manifest = with_classes(source.manifest, Layout(source.names), options, source.title)
    return source


def orchard(options: Options, needs: Needs, count: int, seed: int) -> Source:
    source = Orchard(count, seed, held_out=0 if needs == "images" else min(max(count // 4, 2), 200))
    _with_named_classes(source, options)
    return source.domains() if needs == "domains" else source


def folder(options: Options, root: Path | None, reader: str) -> Source:
    files = _motorbike(root) if reader == "motorbike" or root is None else FolderSource(root)
    return files.photos(read_set(files, "photos", options))


def labelled(options: Options, root: Path | None, reader: str) -> Source:
    files = _fruit(root) if reader == "fruit" or root is None else FolderSource(root)
    return LabelledPhotos(files, read_set(files, "boxes" if reader == "boxes" else "masks", options))


def domains(options: Options, root: Path | None, a: str = "", b: str = "") -> Source:
    options = replace(options, classes=False)
    return two_folders(a, b, options) if root is None else one_root(FolderSource(root), options)


def open_source(data: Config, needs: Needs, options: Options) -> Source:
    """The reader's function or class is called with `data.options`, and with those of the other facts that it names."""
    reader, settings = reader_of(data).source, {key: own for key, own in data["options"].items() if key != "hints"}
    root = None if data["root"] is None else user_path(data["root"])
    if isinstance(reader, str):
        facts = data | {"options": options, "needs": needs, "root": root}
        return construct("data.options", imported(reader), settings, facts)
    source = construct("data.options", reader, settings, {"root": root})
    # The cache must not outlive a change of the class's code or settings, even if its author forgets the version.
    code = file.read_bytes() if (file := Path(inspect.getfile(reader))).is_file() else False
    facts_of_code = [reader.__qualname__, settings, root, source.names, source.version, code]
    source.version = sha256(ascii(facts_of_code).encode()).hexdigest()
    return _with_named_classes(source, options)
