"""A new set, each of whose pictures is a real photo with one more defect, which is pasted or painted."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ganzoo.core import VOID, UserError, stream
from ganzoo.core.batch import OBJECT
from ganzoo.core.console import tracked
from ganzoo.data.dataset import Dataset
from ganzoo.data.defects import Defect, Repaint, defect_labels, defects_in, with_defect
from ganzoo.data.described import open_pictures, readable
from ganzoo.data.extra import labelled_source
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats.listing import Options
from ganzoo.data.formats.objects import NoAnnotations
from ganzoo.data.legend import Legend
from ganzoo.data.originals import Original, Originals
from ganzoo.data.provenance import Stamp
from ganzoo.data.readers import Needs
from ganzoo.data.reading import read_all
from ganzoo.data.source import Source
from ganzoo.data.writing import Picture
from ganzoo.files.pictures import as_pixels

MOST_PHOTOS = 300  # from which the defects of each kind are cut
CLEAN_ENOUGH = 0.1  # if this share of the photos has no defect, only those are given new ones
TRIES = 50  # to find a photo with room for a defect


def _has(boxes: np.ndarray, legend: Legend, labels: list[int]) -> bool:
    return any(legend.objects[int(box[4])] in labels and box[5] == OBJECT for box in boxes)


def _library(originals: Originals, items: list[int]) -> list[list[Defect]]:
    """The defects of each kind."""
    legend, outlined, chosen = originals.source.legend, originals.source.manifest.maps_from != "boxes", set()
    for label in defect_labels(legend):
        own = [item for item in items if _has(originals.boxes[item], legend, [label])]
        chosen |= set(stream(0, label, "defects").permutation(own)[:MOST_PHOTOS].tolist())
    kinds, ordered = defaultdict(list), sorted(chosen)
    for found in read_all(len(ordered), lambda at: list(defects_in(originals[ordered[at]], legend, outlined))):
        for defect in found.value or []:
            kinds[defect.label].append(defect)
    if not kinds:
        raise UserError(f"The training photos of {originals.source.title} have no defects to copy. Label some.")
    return [kinds[label] for label in sorted(kinds)]


class _Hosts(NamedTuple):
    """The photos that defects are added to. Without `originals` they have no labels, and so are clean."""

    source: Source
    items: list[int]
    originals: Originals | None

    def read(self, item: int, legend: Legend) -> Original:
        if self.originals is None:
            photo = as_pixels(self.source.read(item, None))
            return Original(photo, torch.full_like(photo[0], legend.background), np.empty((0, 6), np.float32))
        (photo, labels, boxes), own = self.originals[item], self.originals.source.legend
        table = torch.full((256,), VOID, dtype=torch.uint8)
        table[own.objects] = torch.tensor([legend.names.index(own.names[label]) for label in own.objects]).byte()
        table[own.background], boxes = legend.background, boxes.copy()
        boxes[:, 4] = [
            legend.objects.index(legend.names.index(own.names[own.objects[int(index)]])) for index in boxes[:, 4]
        ]
        return Original(photo, table[labels.long()], boxes)


def _labelled_hosts(originals: Originals, items: list[int], legend: Legend) -> _Hosts:
    own = originals.source.legend
    if stranger := next((own.names[label] for label in own.objects if own.names[label] not in legend.names), None):
        raise UserError(
            f"onto= has the label {stranger}, and the training set has not. Rename it, or give other photos."
        )
    defects = [label for label in own.objects if legend.names.index(own.names[label]) in defect_labels(legend)]
    clean = [item for item in items if not _has(originals.boxes[item], own, defects)]
    return _Hosts(originals.source, clean if len(clean) >= CLEAN_ENOUGH * len(items) else items, originals)


def _given_hosts(path: Path, data: Dataset, legend: Legend, stack: ExitStack) -> _Hosts:
    """Any labels that they have are kept. Held-out photos of a labelled set are passed over."""
    files = stack.enter_context(closing(FolderSource(path, "onto")))
    needs: Needs = "boxes" if data.manifest.maps_from == "boxes" else "maps"
    source = None
    with suppress(NoAnnotations):  # its text files are notes, or the empty labels of clean photos
        source = labelled_source(files, data, needs, Options())
    if source:
        originals, photos = Originals(source), source.manifest.photos
        if not (items := [item for item in originals.boxes if photos[item].split in (None, "train")]):
            raise UserError(f"onto={path} has only held-out photos. Give training photos, or clean ones.")
        return _labelled_hosts(originals, items, legend)
    if things := [legend.names[label] for label in legend.objects if label not in defect_labels(legend)]:
        raise UserError(f"The photos of onto={path} need labels that say where the {things[0]} is. Add their masks.")
    pictures = stack.enter_context(closing(open_pictures(path, "onto", data.manifest.ranges)))
    return _Hosts(
        pictures, [item for item, _ in readable(pictures, lambda own: pictures.read(own, 32), "Reading")], None
    )


def with_new_defects(
    data: Dataset,
    count: int,
    seed: int,
    seen: np.ndarray,
    onto: Path | None = None,
    repaint: Repaint | None = None,
    pasted: float = 0.0,
) -> Iterator[Picture]:
    """The defects are those of the training photos, and so are the photos unless `onto` gives others.

    Each kind of defect is as common as any other. With `repaint`, all but a share that is `pasted` are painted anew, by
    a model that has `seen` the photos with these fingerprints.
    """
    assert data.originals and data.legend
    with ExitStack() as stack:
        originals, items = stack.enter_context(closing(data.originals())), data.train.images.items.tolist()
        legend, kinds, stamp = data.legend, _library(originals, items), Stamp(np.append(seen, data.train.seen))
        hosts = _labelled_hosts(originals, items, legend) if onto is None else _given_hosts(onto, data, legend, stack)
        order = stream(seed, 0, "hosts").permutation(hosts.items).tolist()
        for index in tracked(range(count), count, "Adding defects"):
            chance, kind = stream(seed, index, "defect"), kinds[index % len(kinds)]
            painter = None if chance.random() < pasted else repaint
            for turn in range(TRIES):
                item = order[int(chance.integers(len(order))) if turn else index % len(order)]
                defect = kind[chance.integers(len(kind))]
                if made := with_defect(hosts.read(item, legend), defect, legend, chance, painter, turn > TRIES // 2):
                    break
            else:
                name = legend.names[kind[0].label]
                raise UserError(f"The photos have no room for another {name}. Give photos with fewer objects.")
            used = [] if onto is None else [hosts.source.identity(item)]
            yield Picture(made.photo, made.labels.numpy(), made.boxes, stamp.next(used))
