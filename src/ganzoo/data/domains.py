"""Two sets of photos as one source, in which each photo's class is its domain."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from PIL import Image

from ganzoo.core import UserError
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats import read_set
from ganzoo.data.formats.listing import Options
from ganzoo.data.formats.names import split_word
from ganzoo.data.manifest import Manifest
from ganzoo.data.provenance import Identity
from ganzoo.data.source import Source

DOMAIN_FOLDER = re.compile(r"(?:^|/)(?:(train|test|val|valid|validation)[ _/-]?)?([ab])/", re.IGNORECASE)


class Domains(Source):
    """Names start with a/ or b/. A test folder is what scores are reported on, unless there is a validation one."""

    def __init__(self, title: str, labels: list[str], parts: Sequence[tuple[Source, Sequence[int]]]) -> None:
        """`parts` has, for each domain, a source and its items that belong."""
        self.title, self.sources, self.origin = title, [source for source, _ in parts], parts[0][0].origin
        self.places = [(domain, index) for domain, (_, items) in enumerate(parts) for index in items]
        self.names = [f"{'ab'[domain]}/{self.sources[domain].names[index]}" for domain, index in self.places]
        self.version = sha256(f"{[source.version for source in self.sources]} {self.places}".encode()).hexdigest()
        self.manifest = Manifest([], labels, ranges=self.sources[0].manifest.ranges)
        for label, (source, items) in zip(labels, parts, strict=True):
            own, prefix = source.manifest, "" if self.sources[0] is self.sources[1] else f"{label}/"
            splits = {} if any(own.photos[index].split == "val" for index in items) else {"test": "val"}
            for photo in (own.photos[index] for index in items):
                split = splits.get(photo.split or "", photo.split)
                self.manifest.photos.append(photo._replace(file=prefix + photo.file, split=split, class_name=label))
            self.manifest.left_out |= {prefix + file: reason for file, reason in own.left_out.items()}
            self.manifest.notes += [note for note in own.notes if note not in self.manifest.notes]

    def read(self, index: int, resolution: int | None) -> Image.Image:
        domain, place = self.places[index]
        return self.sources[domain].read(place, resolution)

    def read_for_each(self, index: int, resolutions: Sequence[int | None]) -> tuple[list[Image.Image], Identity]:
        domain, place = self.places[index]
        return self.sources[domain].read_for_each(place, resolutions)

    def identity(self, index: int) -> Identity:
        domain, place = self.places[index]
        return self.sources[domain].identity(place)

    def close(self) -> None:
        for source in self.sources:
            source.close()


def two_folders(a: str, b: str, options: Options) -> Domains:
    folders = [FolderSource(Path(path), key) for key, path in (("data.a", a), ("data.b", b))]
    sources = [files.photos(read_set(files, "photos", options)) for files in folders]
    labels = [source.title for source in sources]
    parts = [(source, range(len(source.names))) for source in sources]
    return Domains(" and ".join(labels), labels if labels[0] != labels[1] else ["a", "b"], parts)


def one_root(files: FolderSource, options: Options) -> Domains:
    """trainA, train_a or train/A, and likewise for B and for the other splits."""
    source = files.photos(manifest := read_set(files, "photos", options))
    members: list[list[int]] = [[], []]
    for index, photo in enumerate(manifest.photos):
        if match := DOMAIN_FOLDER.search(photo.file):
            members["ab".index(match[2].lower())].append(index)
            manifest.photos[index] = photo._replace(split=split_word(match[1]) if match[1] else photo.split)
        else:
            manifest.left_out[photo.file] = "outside the folders of both domains"
    if not all(members):
        raise UserError(f"{files.root} has no trainA/ and trainB/. Name your two folders as data.a= and data.b=.")
    return Domains(files.title, ["a", "b"], [(source, own) for own in members])
