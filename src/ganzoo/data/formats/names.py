"""What the names of folders and files say: a split, a role, or nothing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from ganzoo.core.console import listed
from ganzoo.data.folder import IMAGE_SUFFIXES

SPLIT_WORDS = {"trainval": "train", "training": "train", "train": "train"}
SPLIT_WORDS |= dict.fromkeys(("testing", "test", "holdout", "heldout"), "test")
SPLIT_WORDS |= dict.fromkeys(("validation", "valid", "val", "eval", "dev"), "val")
FILLERS = {"", "set", "data", "dataset", "split", "autosplit", "list", "files", "objdata"}  # beside a split's word

ROLES = dict.fromkeys(("images", "image", "imgs", "img", "photos", "jpegimages", "leftimg8bit", "imgdir"), "photo")
ROLES |= dict.fromkeys(("masks", "mask", "labels", "label", "maps", "annotations", "annotation", "annot"), "label")
ROLES |= dict.fromkeys(("segmentationclass", "segmentationclasspng", "gt", "gtfine", "groundtruth", "anndir"), "label")
ROLES |= dict.fromkeys(("seg", "segs", "segmentation", "segmentations", "ann", "anns"), "label")
ROLES |= dict.fromkeys(("segmentationobject", "inst", "instances"), "instance")
LABEL_ROLES = ("label", "instance")

MASK_WORDS = "masks?|labels?|labelids|seg|segmentation|gt|anno|annotation|map|m|l|gtfine_(label|labeltrain|instance)ids"
PHOTO_WORDS = "img|image|photo|rgb|sat|leftimg8bit"


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    """The last part of a path, in one letter case."""
    return path.rpartition("/")[2].casefold()


def stem_of(path: str) -> str:
    """The same without any image suffixes: a.jpg.png is the mask of a.jpg."""
    stem = name_of(path)
    while (dot := stem.rfind(".")) > 0 and stem[dot:] in IMAGE_SUFFIXES:
        stem = stem[:dot]
    return stem


@cache
def _at_the_ends(words: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(rf"[ _.-]({words})$"), re.compile(rf"^({words})[ _.-]")


def without_word(words: str, stem: str) -> str:
    last, first = _at_the_ends(words)
    return shorter if (shorter := last.sub("", stem)) != stem else first.sub("", stem)


def clean_path(text: object) -> str:
    """A path as another system or a person wrote it, in the form of a set's own names."""
    return unicodedata.normalize("NFC", str(text)).strip().replace("\\", "/")


def title_of(cell: str) -> str:
    """One spelling of a column's title."""
    return re.sub(r"[\s-]+", "_", cell.casefold())


def split_in_column(value: object) -> str | None:
    """A word that is not known might mean a held-out split, so it is never taken for training."""
    if (text := "" if value is None else str(value).strip()) and not split_word(text):
        raise ValueError(f"its split, {text}, is not train, val or test")
    return split_word(text)


def class_name(value: object) -> str:
    """One spelling, whichever system or editor typed its accents and spaces."""
    text = str(value) if isinstance(value, str | int | float) else ""
    if not (name := " ".join(unicodedata.normalize("NFC", text).split())):
        raise ValueError("a class has no name")
    return name


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Each name's commonest spelling among those that differ only in letter case. A and a stay two classes."""
    counts, usual = Counter(names), dict[str, str]()
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        usual.setdefault(name.casefold(), name)
    return {name: usual[name.casefold()] if sum(map(str.isalpha, name)) > 1 else name for name in counts}


def spelling_notes(usual: dict[str, str]) -> list[str]:
    """What to tell the user of `usual_spellings`. Nothing, if no name was changed."""
    changed = [f"{name} as {own}" for name, own in usual.items() if name != own]
    return [f"Read classes that differ only in letter case as one:{listed(changed, None)}"] if changed else []


def _squashed(name: str) -> str:
    return re.sub(r"[ _.-]", "", name.casefold())


@lru_cache(maxsize=4096)
def _parsed(name: str) -> tuple[str | None, str]:
    """The split that a word in a name could mean, and the rest of the name, without separators."""
    words, text = "|".join(SPLIT_WORDS), re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    if found := re.search(rf"(?<![a-z])({words})(?![a-z])", text) or re.search(
        words, text
    ):  # medieval_test, trainannot
        return SPLIT_WORDS[found[0]], _squashed(text[: found.start()] + text[found.end() :])
    return None, _squashed(text)


def split_word(name: str) -> str | None:
    """train, val or test for a name that says little else, such as Train, val2017, test_set or train_img."""
    split, rest = _parsed(name)
    rest = rest.strip("0123456789")
    return split if rest in FILLERS or rest in ROLES else None


def split_in_name(file: str) -> str | None:
    """The split of an annotation file such as instances_val2017.json."""
    return next(filter(None, map(split_word, re.split(r"[ _.-]", name_of(file))[:-1])), None)


def role_of(name: str) -> str | None:
    """photo, label or instance, for a folder such as JPEGImages or train_label."""
    rest = _parsed(name)[1]
    return ROLES.get(rest.strip("0123456789") if split_word(name) else _squashed(name))


class Place(NamedTuple):
    split: str | None
    role: str | None  # of the deepest folder that has one
    key: tuple[str, ...]  # equal for a photo's folder and for that of its labels
    folders: tuple[str, ...]  # those that name no split, as they are spelt


class Layout:
    """The meaning of each folder of a set. `classes` are names that never mean a split."""

    def __init__(self, paths: Iterable[str], classes: Collection[str] = ()) -> None:
        self._classes = {name.casefold() for name in classes}
        self._children: dict[str, set[str]] = defaultdict(set)
        self.filled = set(map(folder_of, paths))
        for folder in self.filled:
            while folder and folder.rpartition("/")[2] not in self._children[folder_of(folder)]:
                self._children[folder_of(folder)].add(folder.rpartition("/")[2])
                folder = folder_of(folder)
        self._splits_by_rest: dict[tuple[str, str], set[str]] = defaultdict(set)
        for parent, names in self._children.items():
            for split, rest in map(_parsed, names):
                if split:
                    self._splits_by_rest[parent, rest].add(split)
        self._places = {"": Place(None, None, (), ())}
        self._wrappers, folder = set[str](), ""
        while len(self._children.get(folder, ())) == 1 and folder not in self.filled:
            self._wrappers.add(folder := f"{folder}/{min(self._children[folder])}".lstrip("/"))

    def _split_of(self, parent: str, name: str) -> str | None:
        """A name such as seg_test counts beside seg_train. The classes valid and invalid are not splits."""
        split, rest = _parsed(name)
        is_class = name.casefold() in self._classes or (
            split == "val" and "invalid" in map(str.casefold, self._children.get(parent, ()))
        )
        if not split or is_class:
            return None
        above, rivals = self.place(parent).split, len(self._splits_by_rest.get((parent, rest), ())) > 1
        if above == split and name.casefold() == name_of(parent) and len(self._children.get(parent, ())) <= 1:
            return split  # an archive that was unpacked into a folder of its own name
        if split == "train" and above and parent not in self._wrappers:
            return split if rivals and above == "train" else None  # within a split, a train is a vehicle
        return split if split_word(name) or rivals else None

    def place(self, folder: str) -> Place:
        if folder in self._places:
            return self._places[folder]
        parent, _, name = folder.rpartition("/")
        above, role = self.place(parent), role_of(name)
        split = self._split_of(parent, name)
        if split is None:
            key = above.key if role else (*above.key, name.casefold())
            place = Place(above.split, role or above.role, key, (*above.folders, name))
        else:  # a held-out folder holds out all below it, unless it wraps the whole set
            held_out = above.split in ("val", "test") and parent not in self._wrappers
            rest = _parsed(name)[1]
            key = above.key if split_word(name) else (*above.key, rest)
            place = Place(above.split if held_out else split, role or above.role, key, above.folders)
        self._places[folder] = place
        return place

    def of(self, path: str) -> Place:
        return self.place(folder_of(path))
