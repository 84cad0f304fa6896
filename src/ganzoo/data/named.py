"""The data sets that `data=` names."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from ganzoo.core.errors import UserError, check_choice
from ganzoo.data.domains import one_root, two_folders
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats import read_set
from ganzoo.data.formats.classes import with_classes
from ganzoo.data.formats.listing import Options
from ganzoo.data.formats.names import Layout
from ganzoo.data.labelled import LabelledPhotos
from ganzoo.data.manifest import Manifest, Photo
from ganzoo.data.orchard import Orchard
from ganzoo.data.source import Source
from ganzoo.files.paths import cache_home, data_home, user_path


class ArraySource(Source):
    """Images that are already in memory, as uint8 (N, H, W) or (N, H, W, 3)."""

    def __init__(self, title: str, images: np.ndarray, labels: list[str]) -> None:
        self.title, self.origin, self.images = title, title, images
        self.names = [f"{label}/{index:06d}.png" for index, label in enumerate(labels)]
        self.manifest = Manifest([Photo(name) for name in self.names])
        self.version = sha256(np.ascontiguousarray(images).data).hexdigest() + sha256(str(labels).encode()).hexdigest()

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return Image.fromarray(self.images[index]).convert("RGB")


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


def _benchmark(name: str, title: str, root: Path | None) -> Source:
    advice = "Set GANZOO_DATA or data.root to a folder that has torchvision's copy of it."
    dataset = _torchvision_set(name, root or data_home() / title, advice)
    labels = [dataset.classes[int(target)].split(" - ")[0] for target in dataset.targets]  # MNIST has "7 - seven"
    return ArraySource(title, np.asarray(dataset.data), labels)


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


BUILT_IN = ("orchard", "mnist", "cifar10")  # these are not files, and need no search for copies
READERS = (*BUILT_IN, "folder", "motorbike", "masks", "fruit", "boxes", "domains")


def _built_in(source: Source, options: Options) -> Source:
    """Its names are those of files in class folders."""
    source.manifest = with_classes(source.manifest, Layout(source.names), options, source.title)
    return source


def open_source(reader: str, root: str | None, options: Options | None = None, **settings: Any) -> Source:
    check_choice("data.reader", reader, READERS)
    path, options = None if root is None else user_path(root), options or Options()
    if reader in BUILT_IN:
        return _built_in(
            Orchard(**settings) if reader == "orchard" else _benchmark(reader.upper(), reader, path), options
        )
    if reader == "domains":
        options = replace(options, classes=False)
        return (
            two_folders(settings["a"], settings["b"], options)
            if path is None
            else one_root(FolderSource(path), options)
        )
    files = (
        _motorbike(path)
        if reader == "motorbike"
        else _fruit(path)
        if reader == "fruit"
        else FolderSource(path or Path())
    )
    if reader in ("folder", "motorbike"):
        return files.photos(read_set(files, "photos", options))
    return LabelledPhotos(files, read_set(files, "boxes" if reader == "boxes" else "masks", options))
