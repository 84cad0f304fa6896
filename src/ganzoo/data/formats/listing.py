"""The files of a set while it is being read: which are pictures, which the user chose, and which have been left out."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from io import StringIO
from typing import Any

from ganzoo.core.console import counted, listed, tracked
from ganzoo.core.errors import UserError, nearest
from ganzoo.core.settings import listed_or_one
from ganzoo.data.decode import Header
from ganzoo.data.depth import SIXTEEN_BITS, extremes, range_for
from ganzoo.data.folder import JPEG_SUFFIXES, FolderSource, suffix_of
from ganzoo.data.formats.names import LABEL_ROLES, MASK_WORDS, Layout, clean_path, stem_of, title_of, without_word
from ganzoo.data.manifest import BROKEN, OTHER_KIND, Manifest, Photo
from ganzoo.data.reading import read_all

TEXT_SUFFIXES = {".txt", ".xml", ".json", ".jsonl", ".csv", ".tsv", ".yaml", ".yml", ".names", ".labels", ".md"}
GENERATED = "made by ganzoo, and not photos"


@dataclass(frozen=True)
class Options:
    """The keys below `data.` that bear on reading. A mask's value is a number, [r, g, b], "#rrggbb" or a colour."""

    format: str | None = None
    images: str | list[str] | None = None
    annotations: str | list[str] | None = None
    masks: str | list[str] | None = None
    classes: bool | str = False
    keep: list[str] = field(default_factory=list)
    instances: bool = False
    labels: list[Any] | dict[Any, Any] | None = None  # names in order of value, or each name's values
    void: Any = None
    defects: list[str] | None = None
    hints: dict[str, Any] | None = None  # names for values that a survey of the masks may find
    generated: bool = False  # whether generated pictures count, even among photos
    ranges: dict[str, list[float]] = field(default_factory=dict)  # of deep images, where they are not to be measured
    literal: bool = False  # as runs of checkpoint format 1 read a set: see `migration`


class Listing:
    """A reader takes what it needs, and says which files it `used` and which it `left_out`."""

    def __init__(self, files: FolderSource, options: Options, sizes: bool = False) -> None:
        """With `sizes`, every picture's header is read. Without, a JPEG's is not, since it has nothing else to say."""
        self.files, self.options = files, options
        self.index = {name: index for index, name in enumerate(files.names)}
        self.used: set[str] = set()
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []
        self.headers: dict[str, Header] = {}
        self._chosen: dict[str, list[set[str]]] = {}
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        for name in self.index:
            self._by_suffix[suffix_of(name)].append(name)
        pictures = self._probe(sizes)
        self.layout = Layout(pictures, options.keep)
        self.pictures = self._without_generated(pictures)

    def _probe(self, sizes: bool) -> list[str]:
        trusted = set() if sizes else set(self.with_suffix(*JPEG_SUFFIXES))
        tried = self.with_suffix(*self._by_suffix.keys() - TEXT_SUFFIXES - (set() if sizes else JPEG_SUFFIXES))
        headers = read_all(len(tried), lambda place: self.files.header(self.index[tried[place]]), 256)
        for name, item in zip(tried, tracked(headers, len(tried), "Looking at files"), strict=True):
            if item.value is not None:
                self.headers[name] = item.value
            elif item.problem is not None:
                self.left_out[name] = f"{BROKEN}: {item.problem}"
        return [name for name in self.index if name in trusted or name in self.headers]

    def _without_generated(self, pictures: list[str]) -> list[str]:
        """Samples are a set of their own, but never part of one that has photos. Grids are part of none."""
        if self.options.literal or len(self.index) == 1:
            return pictures
        roles = {name: header.role for name, header in self.headers.items() if header.role}
        others = (name for name in pictures if roles.get(name, "photo") == "photo")
        unwanted = {"sheet"}
        if not self.options.generated and not all(map(self._named_like_a_mask, others)):
            unwanted |= {"sample", "prediction", "preview"}
        elif not self.options.generated and "preview" in roles.values():
            unwanted |= {"sample", "prediction"}
        self.leave_out((name for name, role in roles.items() if role in unwanted), GENERATED)
        return [name for name in pictures if name not in self.left_out]

    def _named_like_a_mask(self, name: str) -> bool:
        return self.layout.of(name).role in LABEL_ROLES or without_word(MASK_WORDS, stem_of(name)) != stem_of(name)

    def with_suffix(self, *suffixes: str) -> list[str]:
        return sorted(name for suffix in suffixes for name in self._by_suffix.get(suffix, []))

    def leave_out(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            self.left_out.setdefault(name, reason)

    def chosen(self, key: str) -> set[str]:
        """All the files that data.KEY means."""
        return set[str]().union(*self.chosen_by_entry(key))

    def chosen_by_entry(self, key: str) -> list[set[str]]:
        """For each path or pattern that data.KEY gives, the files that it means."""
        if key not in self._chosen:
            self._chosen[key] = self._matching(key)
        return self._chosen[key]

    def _matching(self, key: str) -> list[set[str]]:
        given, found = getattr(self.options, key), []
        for entry in [] if given is None else listed_or_one(given):
            path = clean_path(entry).removeprefix(f"{self.files.root.absolute().as_posix()}/").removeprefix("./")
            path = path.rstrip("/").casefold()
            folded = ((name, name.casefold()) for name in self.index)
            found.append({name for name, own in folded if f"{own}/".startswith(f"{path}/") or fnmatchcase(own, path)})
            if not found[-1]:
                near = nearest(path, [*self.layout.filled, *self.files.names[:1000]])
                hint = f"Did you mean {near}?" if near else "Give a path below data.root."
                raise UserError(f"data.{key}={entry} is not in {self.files.root}. {hint}")
        return found

    def preferred(self, names: list[str]) -> list[str]:
        """Of files that describe the set, those that data.annotations names, or all if it names none of them."""
        chosen = self.chosen("annotations") if len(names) > 1 else set()
        return [name for name in names if name in chosen] or names

    def photos_among(self, pictures: Iterable[str]) -> list[str]:
        """Those that data.images allows, and that are not masks which a U-Net wrote."""
        pictures, chosen = list(pictures), self.chosen("images")
        self.leave_out((name for name in pictures if chosen and name not in chosen), "outside data.images")
        masks = (name for name in pictures if name in self.headers and self.headers[name].role == "mask")
        self.leave_out([] if self.options.literal else masks, "masks that ganzoo predicted")
        return [name for name in pictures if name not in self.left_out]

    def content(self, name: str) -> bytes:
        return self.files.content(self.index[name])

    def glimpse(self, name: str) -> str:
        """Enough of a file to tell its kind, even if `text` will have to refuse it."""
        return self.files.content(self.index[name], 1 << 16).decode("utf-8-sig", "ignore").replace("\0", "")

    def text(self, name: str) -> str:
        try:
            text = self.content(name).decode("utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.")
        return text

    def table(self, name: str) -> list[tuple[int, list[str]]]:
        """The rows that are not empty, with their numbers. Spreadsheets part cells by commas, semicolons or tabs."""
        text = self.text(name)
        lines = [line for line in text[:4096].splitlines() if line.strip() and not line.startswith("sep=")][:10]
        delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in lines))
        try:
            rows = list(enumerate(csv.reader(StringIO(text, None), delimiter=delimiter, skipinitialspace=True), 1))
        except csv.Error as error:
            raise UserError(f"{name} is not a valid table: {error}. Mend or remove it.") from None
        return [(number, cells) for number, row in rows if any(cells := [cell.strip() for cell in row])]

    def records(self, name: str, *columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
        """The rows below the first that has one of the titles for each of `columns`. See `title_of`."""
        rows = iter(self.table(name))
        for _, cells in rows:
            titles = list(map(title_of, cells))
            if all(set(titles) & set(column) for column in columns):
                break
        else:
            return []
        found = [(number, own) for number, own in rows if own != cells]
        if long := next((number for number, own in found if any(own[len(titles) :])), None):
            raise UserError(
                f"{name}, row {long}: it has more cells than the header. Put quotes round any with a comma."
            )
        return [(number, dict(zip(titles, [*own, *[""] * len(titles)], strict=False))) for number, own in found]

    def manifest(self, photos: list[Photo], **facts: Any) -> Manifest:
        """Accounts for every file, and chooses the scale of deep images."""
        self.used.update(name for photo in photos for name in (photo.file, photo.mask) if name)
        self.leave_out((name for name in self.index if name not in self.used), OTHER_KIND)
        left_out = {name: reason for name, reason in self.left_out.items() if name not in self.used}
        self._note_frames(photos)
        ranges = {} if self.options.literal else self._ranges(photos)
        return Manifest(photos, left_out=left_out, notes=self.notes, ranges=ranges, **facts)

    def _note_frames(self, photos: list[Photo]) -> None:
        unread = {name: header.frames for name, header in self.headers.items() if header.frames > 1}
        unread = {photo.file: unread[photo.file] for photo in photos if photo.file in unread}
        for photo in (photo for photo in photos if photo.file in unread):
            unread[photo.file] -= 1
        if pages := [photo.file for photo in photos if photo.page is not None]:
            self.notes.append(
                f"Read each of the {len(pages):,} pages of {counted(len(set(pages)), 'TIFF stack')} as an image."
            )
        if names := [name for name, count in unread.items() if count]:
            self.notes.append(f"Left out {sum(unread.values()):,} further pages or frames, in:{listed(names, None)}")

    def _ranges(self, photos: list[Photo]) -> dict[str, list[float]]:
        ranges = {}
        for depth in ("integer", "float"):
            deep = [photo for photo in photos if photo.file in self.headers and self.headers[photo.file].depth == depth]
            if not deep:
                continue
            files = self.files.only([self.index[photo.file] for photo in deep], [photo.page for photo in deep])
            found = read_all(len(deep), lambda index, files=files: extremes(files.deep_values(index)))  # type: ignore[misc]
            values = (value for item in tracked(found, len(deep), "Finding the range") for value in item.value or [])
            low, high = ranges[depth] = self.options.ranges.get(depth) or range_for(depth, values)
            kind = "16-bit" if ranges[depth] == SIXTEEN_BITS else depth
            self.notes.append(
                f"Scaled {counted(len(deep), f'{kind} image')} alike: {low:g} is black, and {high:g} white."
            )
        return ranges
