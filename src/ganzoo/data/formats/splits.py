"""The splits that a set states itself: in a data.yaml, in lists, in its annotation files, or by its folders."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ganzoo.core import UserError
from ganzoo.data.formats.annotations import read_document
from ganzoo.data.formats.class_lists import yolo_descriptions
from ganzoo.data.formats.finder import FARTHEST, Finder
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.names import clean_path, folder_of, name_of, role_of, split_in_name, split_word, stem_of
from ganzoo.data.manifest import UNLISTED, Photo

Stated = dict[str, tuple[str, str]]  # for each photo, its split and the file that says so


def most_held_out(splits: Iterable[str | None]) -> str | None:
    """A photo that is in two splits stays out of training."""
    found = set(splits)
    return next((split for split in ("val", "test", "train") if split in found), None)


def is_split_list(file: str) -> bool:
    stem, _, suffix = name_of(file).rpartition(".")
    return suffix == "txt" and bool(split_word(stem)) and role_of(stem) in (None, "photo")


def _in_lines(finder: Finder, file: str, text: str, split: str) -> Iterator[str]:
    """A line is a path or a stem, after which there may be other columns."""
    for line in filter(None, map(clean_path, text.splitlines())):
        paths = line, re.split(r"[,;\t]", line)[0].strip('" '), line.split()[0], line.rsplit(None, 1)[0]
        match = next(filter(None, (finder.named(file, path, split) for path in paths)), None)
        if match and match.distance < FARTHEST:
            yield match.single(f"{file}, {line},")


def _listed(listing: Listing, finder: Finder, file: str, split: str) -> set[str]:
    if not any(_in_lines(finder, file, listing.glimpse(file), split)):
        return set()  # such as a log that is called train.txt
    listing.used.add(file)
    return set(_in_lines(finder, file, listing.text(file), split))


class _Paths:
    """Finds what an entry of a data.yaml means, though it may start with another machine's folders."""

    def __init__(self, listing: Listing, photos: Iterable[str]) -> None:
        self.lists = {file.casefold(): file for file in listing.with_suffix(".txt")}
        self.below: dict[str, list[str]] = defaultdict(list)
        for photo in photos:
            folder = photo.casefold()
            while folder := folder_of(folder):
                self.below[folder].append(photo)

    def find(self, file: str, entry: str) -> str | None:
        parts = [part for part in clean_path(entry).casefold().split("/") if part not in ("", ".", "..")]
        last = max((index for index, part in enumerate(parts) if split_word(part)), default=len(parts) - 1)
        tails = ["/".join(parts[start:]) for start in range(last + 1)]  # none may lose the name of its split
        near = (f"{base}/{tail}".lstrip("/") for tail in tails for base in (folder_of(file).casefold(), ""))
        if found := next((path for path in near if path in self.below or path in self.lists), None):
            return found
        far = ([path for path in (*self.below, *self.lists) if path.endswith(f"/{tail}")] for tail in tails)
        return next((paths[0] for paths in far if len(paths) == 1), None)


def _joined(members: dict[str, set[str]], files: dict[str, str]) -> Stated:
    """A set that validates or tests on just its training photos has no such split."""
    splits = ["train", *(split for split in ("test", "val") if members.get(split) != members.get("train"))]
    return {photo: (split, files[split]) for split in splits for photo in members.get(split, ())}


def _described(listing: Listing, finder: Finder) -> Iterator[Stated]:
    descriptions = yolo_descriptions(listing)
    paths = _Paths(listing, finder.photos if descriptions else [])
    for file, description in descriptions.items():
        members: dict[str, set[str]] = defaultdict(set)
        for key in description.keys() & {"train", "val", "valid", "validation", "test"}:
            split, entries = str(split_word(key)), description[key]
            for entry in entries if isinstance(entries, list) else [entries]:
                if isinstance(entry, str) and (path := paths.find(file, entry)):
                    own = paths.lists.get(path)
                    members[split] |= _listed(listing, finder, own, split) if own else set(paths.below[path])
                    listing.used.add(file)
        yield _joined(members, dict.fromkeys(members, file))


def _lists(listing: Listing, finder: Finder, masks: bool) -> Iterator[Stated]:
    """Pascal VOC has lists for each of its tasks."""
    tables = (file for file in listing.with_suffix(".csv") if is_split_list(f"{file[:-4]}.txt"))
    files = [*filter(is_split_list, listing.with_suffix(".txt")), *tables]
    by_folder = defaultdict(list)
    for file in listing.preferred([file for file in files if stem_of(file[:-4]) not in finder.by_stem]):
        by_folder[folder_of(file)].append(file)
    tasks = [task for task in ("main", "segmentation")[:: -1 if masks else 1] if task in map(name_of, by_folder)]
    for folder, own in by_folder.items():
        if name_of(folder) not in ("layout", "action", *tasks[1:]):
            members, sources = defaultdict[str, set[str]](set), {}
            for file in own:
                sources[split := str(split_word(name_of(file)[:-4]))] = file
                members[split] |= _listed(listing, finder, file, split)
            yield _joined(members, sources)


def _agreed(statements: Iterable[Stated]) -> Stated:
    found: Stated = {}
    for stated in statements:
        for photo, (split, file) in stated.items():
            first, source = found.setdefault(photo, (split, file))
            if (first == "train") != (split == "train"):
                choice = source if name_of(source).endswith(("yaml", "yml")) else folder_of(source) or source
                raise UserError(
                    f"{source} puts {photo} in {first}, and {file} puts it in {split}. "
                    f"Choose one, as in data.annotations={choice}."
                )
    return found


def annotated_splits(listing: Listing, photos: list[Photo]) -> list[Photo]:
    """For a set that is read without its annotations: files such as instances_val.json still hold their photos out."""
    named = [file for file in listing.with_suffix(".json") if split_in_name(file) in ("val", "test")]
    files = [*named, *(file for file in listing.with_suffix(".xml") if name_of(file) == "annotations.xml")]
    finder, held_out = Finder(listing.layout, (photo.file for photo in photos if files)), {}
    for file in listing.preferred(files):
        with suppress(UserError):
            for sheet in (sheet for sheet in read_document(listing, file)[1] if sheet.split in ("val", "test")):
                if (match := finder.named(file, sheet.image, sheet.split)) and len(match.photos) == 1:
                    held_out[match.photos[0]] = sheet.split
                    listing.used.add(file)
    return [photo._replace(split=held_out[photo.file]) if photo.file in held_out else photo for photo in photos]


def with_splits(listing: Listing, photos: list[Photo], masks: bool = False) -> list[Photo]:
    """A data.yaml or lists decide, then the split that a photo comes with, and then its folders."""
    finder = Finder(listing.layout, (photo.file for photo in photos))
    described, listed = _agreed(_described(listing, finder)), Stated()
    if not {"train", "val"} <= {split for split, _ in described.values()}:
        listed = _agreed(_lists(listing, finder, masks))
    stated = described | {photo: own for photo, own in listed.items() if own[0] != "train" or not described}
    splits = {split for split, _ in stated.values()}

    def split_of(photo: Photo) -> str | None:
        own = photo.split or listing.layout.of(photo.file).split
        held_out = own in ("val", "test")
        if photo.file in stated and not (held_out and splits == {"train"}):  # a mere list of all photos frees none
            return stated[photo.file][0]
        return UNLISTED if "train" in splits and not held_out else own

    return [photo._replace(split=split_of(photo)) for photo in photos]
