"""What reading a set yields, whatever its format: each photo with its labels, and each other file with its reason."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from ganzoo.core.console import counted, listed
from ganzoo.data.legend import Legend

BROKEN = "broken"
OTHER_KIND, OWN_OUTPUT = "not part of the set's format", "written by a ganzoo command"
PAST_LIMIT = "past data.limit"
HELD_OUT_COPY = "near-copies of held-out photos"
UNLISTED = "unlisted"  # the split of a photo that a set's own splits leave out


class Box(NamedTuple):
    label: str
    corners: list[float]  # x1, y1, x2, y2
    ignored: bool = False  # a crowd, or a difficult object
    outline: Any = None  # polygons as flat lists of x and y, or COCO's run-length encoding


class Photo(NamedTuple):
    """Its boxes and outlines are in the upright photo's pixels."""

    file: str
    page: int | None = None  # in a stack of several
    split: str | None = None
    class_name: str | None = None  # with a mask, the one label that the mask marks
    mask: str | None = None
    frame: tuple[int, int, int] = (1, 1, 1)  # upright width and height, and EXIF orientation; known for labelled photos
    boxes: tuple[Box, ...] = ()
    group: int = 0


@dataclass
class Manifest:
    """A reason in `left_out` is a phrase that many files share, and after a colon what is particular to the file."""

    photos: list[Photo]
    labels: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was changed in reading
    ranges: dict[str, list[float]] = field(default_factory=dict)  # see `depth`
    legend: Legend | None = None
    maps_from: str | None = None  # masks, instances, marks (of `Photo.class_name`), outlines or boxes

    def without(self, reasons: dict[int, str]) -> "Manifest":
        """With the photos at these places left out."""
        left_out = dict(self.left_out)
        for index, reason in reasons.items():
            photo = self.photos[index]
            left_out |= {photo.file: reason} | ({photo.mask: "masks of photos that are left out"} if photo.mask else {})
        photos = [photo for index, photo in enumerate(self.photos) if index not in reasons]
        return replace(self, photos=photos, left_out=left_out)

    @property
    def broken(self) -> dict[str, str]:
        reasons = ((file, reason.partition(": ")) for file, reason in self.left_out.items())
        return {file: detail for file, (kind, _, detail) in reasons if kind == BROKEN}

    def left_out_notes(self, passed_over: Iterable[str] = ()) -> list[str]:
        """One note for each kind of reason, but for those `passed_over`."""
        kinds = defaultdict(list)
        for file, reason in sorted(self.left_out.items()):
            kind, colon, detail = reason.partition(": ")
            kinds[kind].append(file + colon + detail)
        kept = (kind for kind in kinds if kind not in passed_over)
        return [f"Left out {counted(len(kinds[kind]), 'file')} ({kind}):{listed(kinds[kind], None)}" for kind in kept]

    def as_plain(self) -> dict[str, Any]:
        return vars(self) | {"legend": self.legend and asdict(self.legend)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Manifest":
        photos = [Photo._make((*row[:6], tuple(map(Box._make, row[6])), row[7])) for row in plain["photos"]]
        return replace(cls(**plain), photos=photos, legend=plain["legend"] and Legend(**plain["legend"]))

    def as_json(self) -> str:
        """manifest.json, with a line for each file."""
        left_out = ({"file": file, "reason": reason} for file, reason in sorted(self.left_out.items()))
        lists = {"images": map(_entry, self.photos), "left_out": left_out}
        parts = (f'"{key}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for key, rows in lists.items())
        return f'{{"labels": {json.dumps(self.labels)},\n' + ",\n".join(parts) + "}\n"


def _entry(photo: Photo) -> dict[str, Any]:
    boxes = [
        {"label": box.label, "box": box.corners} | ({"ignored": True} if box.ignored else {}) for box in photo.boxes
    ]
    page = {} if photo.page is None else {"page": photo.page + 1}
    facts = {"split": photo.split, "group": photo.group, "class": photo.class_name, "mask": photo.mask}
    return {"file": photo.file, **page, **facts, "boxes": boxes}
