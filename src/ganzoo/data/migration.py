"""Finds the images that a run of checkpoint format 1 began with, so that it resumes and is scored on those.

Such a run read every picture literally, and split its set by file names. Its checkpoint has a digest of the result,
and the fingerprints of the files that it trained on. Where those rules no longer give that digest, because its labels
or splits are now read differently, the fingerprints decide.
"""

from contextlib import closing
from dataclasses import replace
from hashlib import sha256

import numpy as np

from ganzoo.core import Config, UserError
from ganzoo.core.batch import IGNORED
from ganzoo.data import splits
from ganzoo.data.cache import cached
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.domains import Domains
from ganzoo.data.labelled import Labelled, Maps
from ganzoo.data.loading import loaded
from ganzoo.data.opening import assembled, source_of
from ganzoo.data.provenance import fingerprints
from ganzoo.data.readers import Needs
from ganzoo.data.reading import Form
from ganzoo.data.regions import boxes_round
from ganzoo.data.source import Source
from ganzoo.data.splits import Division

SPLIT_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "testing"}


class OtherImages(UserError):
    """The set does not hold the images that the run began with."""


def _with_classes(whole: Split) -> Split:
    """The first folder that neither wraps the set nor is one of a level of splits."""
    folders = [name.split("/")[:-1] for name in whole.images.names]
    while all(folders):
        firsts = {parts[0] for parts in folders}
        if len(firsts) > 1 and not {first.casefold() for first in firsts} <= SPLIT_FOLDERS:
            break
        folders = [parts[1:] for parts in folders]
    names, classes = np.unique([parts[0] if parts else "" for parts in folders], return_inverse=True)
    return replace(whole, names=names.tolist(), classes=classes)


def _whole(source: Source, data: Config, needs: Needs) -> Split:
    """Boxes were drawn round maps of 256 px, and small regions had none."""
    by_folder = data["classes"] and not isinstance(source, Domains)
    whole = loaded(source, data | {"classes": False} if by_folder else data, needs)
    if needs == "boxes" and isinstance(source, Labelled) and source.manifest.maps_from != "boxes":
        maps = cached(Maps(source), Form(256, data["fit"], 1, "label maps"))
        labels = (
            maps.take(range(row, row + 1))[0, 0].numpy() for row in np.searchsorted(maps.items, whole.images.items)
        )
        whole = replace(whole, boxes=[boxes_round(own, source.legend, keep_small=False) for own in labels])
    return _with_classes(whole) if by_folder else whole


def _divided(
    whole: Split, stated: list[str | None] | None, trained: np.ndarray | None, data: Config, needs: Needs
) -> Division:
    """`stated` is None for a set that was not divided. `trained` says which rows the run is known to have seen."""
    names, found = whole.images.names, Division(list(range(len(whole))))
    if stated is not None:
        own = stated
        if trained is not None:
            own = ["train" if seen else split for split, seen in zip(stated, trained, strict=True)]
        found = splits.as_stated(own, whole.images.title)
        if trained is not None and not found.val:
            found.val = [
                row
                for row in range(len(whole))
                if not trained[row] and splits.lot(splits.original_stem(names[row]), "val") < splits.VALIDATION_SHARE
            ]
        if not found.val and len(found.train) > 1:
            lots = {row: splits.lot(splits.original_stem(names[row]), "val") for row in found.train}
            cut = min(max(splits.VALIDATION_SHARE, sorted(lots.values())[1]), max(lots.values()))
            found.val = [row for row in found.train if lots[row] < cut and (trained is None or not trained[row])]
        held_out = {whole.images.hashes[row].tobytes() for row in found.val + found.test}
        found.train = [row for row in found.train if whole.images.hashes[row].tobytes() not in held_out]
    train = splits.limited([row for row in found.train if trained is None or trained[row]], data["limit"])
    if needs in ("maps", "boxes") and len(train) >= splits.PICK_FROM:
        by_lot = sorted(train, key=lambda row: splits.lot(splits.original_stem(names[row]), "pick"))
        found.pick = sorted(by_lot[: min(len(train) // 10, splits.PICK_AT_MOST)])
    return Division(sorted(set(train) - set(found.pick)), found.val, pick=found.pick)


def _digest(whole: Split, rows: list[int]) -> str:
    def part(digest: str) -> str:
        return digest if len(rows) == len(whole) else sha256(f"{digest} {rows}".encode()).hexdigest()[:24]

    boxes = b"|".join(whole.boxes[row].tobytes() for row in rows) if whole.boxes else b""
    labels, images = part(whole.maps.digest).encode() if whole.maps else boxes, part(whole.images.digest)
    return sha256(images.encode() + labels).hexdigest()[:24] if labels else images


def _with_known_boxes(whole: Split, names: list[str]) -> Split:
    """Objects of a class that the run does not know are ignored."""
    table, boxes = np.array([names.index(name) if name in names else -1 for name in whole.names]), []
    for own in whole.boxes or []:
        labels: np.ndarray = table[own[:, 4].astype(int)]
        boxes.append(known := own.copy())
        known[:, 4] = labels.clip(0)
        known[labels < 0, 5] = IGNORED
    return replace(whole, names=names, boxes=boxes)


def open_as_begun(data: Config, needs: Needs, digest: str, seen: np.ndarray, names: list[str], others: bool) -> Dataset:
    """`names` are the run's classes, and `others` says whether it has also `seen` photos of other sets."""
    with closing(source_of(data | {"classes": False}, needs, literal=True)) as source:
        whole = _whole(source, data, needs)
        stated: list[str | None] | None = [source.manifest.photos[item].split for item in whole.images.items]
        domains = isinstance(source, Domains) and (needs == "domains" or any(stated or []))
        if not domains and not (isinstance(source, Labelled) and (needs != "images" or data["reader"] != "orchard")):
            stated = None
        found = _divided(whole, stated, None, data, needs)
        digests = [_digest(whole, rows) for rows in (found.train, found.val, found.pick) if rows]
        if digests != digest.split()[: len(digests)]:
            prints = fingerprints(whole.images.prints)
            if not np.isin(seen, prints).any() or not (others or np.isin(seen, prints).all()):
                raise OtherImages(
                    f"The images of {source.title} have changed since this run began. Put them back, or start a new "
                    "run from its weights with init= in place of resume=."
                )
            found = _divided(whole, stated, np.isin(prints, seen), data, needs)
            found.notes.append(
                "This run keeps the training photos that it began with. The set's other files, labels or splits have "
                "changed since, or are now read differently, so its scores may not continue the earlier ones."
            )
            whole = _with_known_boxes(whole, names) if needs == "boxes" else whole
        if stated is None and any(
            source.manifest.photos[whole.images.items[row]].split in ("val", "test") for row in found.train
        ):
            found.notes.append("This run began on the set's held-out photos too, and goes on so. A new run would not.")
        dataset = assembled(source, whole, found, data | {"near_copies": False}, needs)
    if dataset.extra and not np.isin(dataset.extra.seen, seen).all():
        raise OtherImages(f"The images of data.extra={data['extra']} have changed since this run began. Put them back.")
    return dataset
