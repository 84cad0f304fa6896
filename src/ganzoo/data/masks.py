"""Photos with masks, paired by their stems."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from PIL import Image

from ganzoo.console import listed
from ganzoo.data.folder import IMAGE_SUFFIXES, FolderSource, suffix_of
from ganzoo.data.labelled import Labelled, split_in
from ganzoo.data.legend import Legend
from ganzoo.data.provenance import Identity
from ganzoo.data.survey import Declared, legend_of
from ganzoo.errors import UserError

PHOTO_FOLDERS = {"images", "image", "imgs", "img", "photos", "jpegimages", "leftimg8bit"}
MASK_FOLDERS = {"masks", "mask", "labels", "label", "annotations", "segmentationclass", "gt", "maps"}
MASK_WORDS = "masks?|labels?|labelids|seg|segmentation|gt|anno|annotation|map|m|l"
PHOTO_WORDS = "img|image|photo|rgb"
LEGEND_FILE = "labels.json"

# How Pillow turns the stored pixels of a photo whose EXIF orientation swaps its sides.
SIDEWAYS = {5: "TRANSPOSE", 6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}


def stem_key(name: str) -> str:
    """A relative path without its suffixes, in one letter case. a.jpg.png is the mask of a.jpg."""
    path = PurePosixPath(name.casefold())
    while path.suffix in IMAGE_SUFFIXES:
        path = path.with_suffix("")
    return str(path)


def _without(words: str, key: str) -> str:
    return re.sub(rf"[ _.-]({words})$|(?<![^/])({words})[ _.-]", "", key, count=1)


def pair_up(photos: dict[int, str], masks: dict[int, str], names: list[str], mask_names: list[str]) -> dict[int, int]:
    """Each photo's mask, given their keys. Equal keys pair first, and then those that differ by a word like _mask."""
    pairs: dict[int, int] = {}
    for loosely in (False, True):
        groups: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (keys, taken, words) in enumerate(
            [(photos, pairs, PHOTO_WORDS), (masks, set(pairs.values()), MASK_WORDS)]
        ):
            for index, key in keys.items():
                if index not in taken:
                    groups[_without(words, key) if loosely else key][side].append(index)
        for own, theirs in groups.values():
            if own and theirs:
                if len(own) + len(theirs) > 2:
                    files = ", ".join([*(names[i] for i in own), *(mask_names[i] for i in theirs)])
                    raise UserError(f"These files share a stem, so their pairing is ambiguous: {files}. Rename one.")
                pairs[own[0]] = theirs[0]
    return pairs


def pictures_in(files: FolderSource) -> Iterable[tuple[int, str]]:
    return ((index, name) for index, name in enumerate(files.names) if suffix_of(name) in IMAGE_SUFFIXES)


def _sorted_by_role(files: FolderSource) -> tuple[dict[int, str], dict[int, str]]:
    """The keys of the photos and of the masks. Folders tell them apart, or else a word in the mask's name."""
    photos: dict[int, str] = {}
    masks: dict[int, str] = {}
    loose = {}
    for index, name in pictures_in(files):
        *folders, stem = stem_key(name).split("/")
        roles = [folder for folder in folders if folder in PHOTO_FOLDERS | MASK_FOLDERS]
        if roles:
            folders.reverse()
            folders.remove(roles[-1])
            (masks if roles[-1] in MASK_FOLDERS else photos)[index] = "/".join([*reversed(folders), stem])
        else:
            loose[index] = stem_key(name)
    if masks:
        return photos or loose, masks
    photos |= loose
    masks = {index: key for index, key in photos.items() if _without(MASK_WORDS, key) != key}
    return {index: key for index, key in photos.items() if index not in masks}, masks


def aligned(mask: Image.Image, frame: tuple[int, int, int], name: str, photo: str) -> Image.Image:
    """The mask in its photo's proportions. One that was drawn on a turned photo's stored pixels is turned too."""
    width, height, orientation = frame

    def fits(size: tuple[int, int]) -> bool:
        return abs(size[0] * height - size[1] * width) <= 0.01 * size[0] * height + max(width, height)

    if fits(mask.size):
        return mask
    if orientation in SIDEWAYS and fits(mask.size[::-1]):
        return mask.transpose(Image.Transpose[SIDEWAYS[orientation]])
    raise UserError(
        f"{name} is {mask.width}×{mask.height}, and its photo {photo} is {width}×{height}. Give both the same shape."
    )


def unpaired_notes(photos: Iterable[str], masks: Iterable[str], kind: str = "mask", of: str = "photos") -> list[str]:
    sides = {f"{of} that have no {kind}": list(photos), f"{kind}s that have no photo": list(masks)}
    return [f"Left out {len(names):,} {what}:{listed(names, None)}" for what, names in sides.items() if names]


class MaskFolder(Labelled):
    def __init__(self, files: FolderSource, declared: Declared, legend: Legend | None = None) -> None:
        photos, masks = _sorted_by_role(files)
        pairs = dict(sorted(pair_up(photos, masks, files.names, files.names).items()))
        if not pairs:
            raise UserError(
                f"{files.root} has {len(photos):,} photos and {len(masks):,} masks, and none pair up. It needs "
                "images/ and masks/ with equal stems, optionally under train/ and val/."
            )
        self.photos, self.masks = files.only(pairs), files.only(pairs.values())
        self.title, self.names, self.version = files.title, self.photos.names, self.photos.version
        self.splits = [split_in(name) for name in self.names]
        unused = set(masks) - set(pairs.values())
        self.notes = unpaired_notes(
            (files.names[i] for i in photos if i not in pairs), (files.names[i] for i in sorted(unused))
        )
        self.legend = legend or legend_of(self.masks, declared, _saved_legend(files))

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return self.photos.read(index, resolution)

    def identity(self, index: int) -> Identity:
        return self.photos.identity(index)

    def read_map(self, index: int, resolution: int) -> Image.Image:
        name = self.masks.names[index]
        labels = Image.fromarray(self.legend.read(self.masks.read_raw(index), name))
        return aligned(labels, self.photos.frame(index), name, self.names[index])

    def close(self) -> None:
        self.photos.close()


def _saved_legend(files: FolderSource) -> Legend | None:
    """The file that `sample` writes beside its pairs. Another program's file of that name is passed over."""
    try:
        return Legend(**json.loads(files.content(files.names.index(LEGEND_FILE)))["ganzoo"])
    except (ValueError, KeyError, TypeError):
        return None
