"""Finds the photo that an annotation or a mask means, in time that does not grow with the set."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from ganzoo.core import UserError
from ganzoo.data.formats.names import Layout, folder_of, name_of, role_of, split_word, stem_of

ANY_SPLIT = "any"
OTHER_FOLDER, OTHER_SPLIT, FARTHEST = 1, 2, 3  # what adds to a match's distance
_Key = tuple[str | None, tuple[str, ...], tuple[str, ...] | None]  # a split, and folders that start and end a path


class Match(NamedTuple):
    photos: list[str]  # several if nothing tells them apart
    distance: int  # 0 if the folders agree; the match with the least wins

    def single(self, source: str) -> str:
        if len(self.photos) > 1:
            raise UserError(
                f"{source} is ambiguous: it could mean {self.photos[0]} or {self.photos[1]}. "
                "Choose the photos with data.images=, or rename one."
            )
        return self.photos[0]


class Finder:
    """A path's folders may be another machine's, and its suffix may be wrong. `stem` gives a photo's stem."""

    def __init__(self, layout: Layout, photos: Iterable[str], stem: Callable[[str], str] = stem_of) -> None:
        self.layout, self.photos, self._stem = layout, dict.fromkeys(photos).keys(), stem
        self._indices: dict[str, dict[_Key, list[str]]] = {}

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for photo in self.photos:
            found[self._stem(photo)].append(photo)
        return found

    def _index(self, stem: str) -> dict[_Key, list[str]]:
        """The photos that share a stem, under their own folders, and under every start and end of those."""
        if stem not in self._indices:
            index = self._indices[stem] = defaultdict(list)
            for photo in self.by_stem[stem]:
                own, _, key, _ = self.layout.of(photo)
                for split in (own, ANY_SPLIT):
                    index[split, key, None].append(photo)
                    for start in range(len(key) + 1):
                        for end in range(start, len(key) + 1):
                            index[split, key[:start], key[end:]].append(photo)
        return self._indices[stem]

    def _nearest(self, stem: str, split: str | None, above: tuple[str, ...], below: tuple[str, ...]) -> list[str]:
        if len(photos := self.by_stem.get(stem, [])) < 2:
            return photos
        index = self._index(stem)
        ends = [below[cut:] for cut in range(len(below) + 1)]
        loose = [(above[:cut], end) for end in ends for cut in range(len(above), -1, -1)]
        splits = (split, None, ANY_SPLIT) if split else (ANY_SPLIT,)
        keys = ((own, *folders) for own in splits for folders in [(above + below, None), *loose])
        return next(index[key] for key in keys if key in index)

    def beside(self, file: str, stem: str, name: str = "") -> Match | None:
        """The photo of a file that belongs to one photo alone. `name` is the photo's, where the file gives it."""
        split, _, key, _ = self.layout.of(file)
        photos = _called(name, self._nearest(stem, split, key, ()))
        if not photos or (split and self.layout.of(photos[0]).split not in (split, None)):
            return None
        if len(photos) > 1 and not split:
            photos = [photo for photo in photos if not self.layout.of(photo).split] or photos
        return Match(photos, OTHER_FOLDER * (self.layout.of(photos[0]).key != key))

    def named(self, file: str, path: str, split: str | None = None) -> Match | None:
        """The photo that a file for many photos calls `path`. `split` is the file's own, and only breaks ties."""
        if (exact := posixpath.normpath(posixpath.join(folder_of(file), path))) in self.photos:
            return Match([exact], 0)
        place, parts = self.layout.of(file), [part for part in path.split("/")[:-1] if part not in ("", ".", "..")]
        split = next(filter(None, map(split_word, reversed(parts))), split or place.split)
        below = tuple(part.casefold() for part in parts if not role_of(part) and not split_word(part))
        if not (photos := _called(name_of(path), self._nearest(stem_of(path), split, place.key, below))):
            return None
        found = self.layout.of(photos[0])
        other_folder = bool(below) and found.key[-1:] != below[-1:]
        return Match(
            photos, OTHER_FOLDER * other_folder + OTHER_SPLIT * bool(split and found.split not in (split, None))
        )


def _called(name: str, photos: list[str]) -> list[str]:
    """Of a few photos that share a stem, those with this very name, if any has it."""
    return [photo for photo in photos if name_of(photo) == name] or photos if name and len(photos) < 10 else photos
