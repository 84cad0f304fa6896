"""Two sets of photos as one source, in which each item knows its domain and its split."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from PIL import Image

from ganzoo.data.folder import FolderSource
from ganzoo.data.labelled import split_in, split_word
from ganzoo.data.provenance import Identity
from ganzoo.data.source import Source
from ganzoo.errors import UserError


class Domains(Source):
    """Names start with a/ or b/. A test folder is what scores are reported on, unless there is a validation one."""

    def __init__(
        self, title: str, labels: list[str], parts: Sequence[tuple[Source, Sequence[int], list[str | None]]]
    ) -> None:
        """`parts` has, for each domain, a source, its items that belong, and their splits."""
        self.title, self.labels, self.sources = title, labels, [source for source, _, _ in parts]
        self.places = [(domain, index) for domain, (_, items, _) in enumerate(parts) for index in items]
        self.names = [f"{'ab'[domain]}/{self.sources[domain].names[index]}" for domain, index in self.places]
        self.splits = ["val" if split == "test" and "val" not in own else split for _, _, own in parts for split in own]
        self.version = sha256(f"{[source.version for source in self.sources]} {self.places}".encode()).hexdigest()

    def read(self, index: int, resolution: int | None) -> Image.Image:
        domain, place = self.places[index]
        return self.sources[domain].read(place, resolution)

    def identity(self, index: int) -> Identity:
        domain, place = self.places[index]
        return self.sources[domain].identity(place)

    def close(self) -> None:
        for source in self.sources:
            source.close()


def two_folders(a: str, b: str) -> Domains:
    folders = [FolderSource(Path(path), key) for key, path in (("data.a", a), ("data.b", b))]
    labels = [folder.title for folder in folders]
    parts = [(folder, range(len(folder.names)), list(map(split_in, folder.names))) for folder in folders]
    return Domains(" and ".join(labels), labels if labels[0] != labels[1] else ["a", "b"], parts)


def one_root(files: FolderSource) -> Domains:
    """trainA, train_a or train/A, and likewise for B and for the other splits."""
    found: list[dict[int, str | None]] = [{}, {}]
    for index, name in enumerate(files.names):
        if match := re.search(r"(?:^|/)(?:(train|test|val|valid|validation)[ _/-]?)?([ab])/", name, re.IGNORECASE):
            found["ab".index(match[2].lower())][index] = split_word(match[1]) if match[1] else split_in(name)
    if not all(found):
        raise UserError(f"{files.root} has no trainA/ and trainB/. Name your two folders as data.a= and data.b=.")
    return Domains(files.title, ["a", "b"], [(files, list(own), list(own.values())) for own in found])
