"""data.extra: a second set that is mixed into training, and that must know nothing of the validation photos."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from ganzoo.core import VOID, Config, UserError, suggestion
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.folder import FolderSource, suffix_of
from ganzoo.data.formats import read_set
from ganzoo.data.formats.annotations import SUFFIXES
from ganzoo.data.formats.listing import Listing, Options
from ganzoo.data.formats.mask_labels import LEGEND_FILE
from ganzoo.data.formats.pairing import masks_among
from ganzoo.data.labelled import LabelledPhotos
from ganzoo.data.loading import loaded
from ganzoo.data.manifest import HELD_OUT_COPY
from ganzoo.data.near_copies import NearCopies, thumbnails
from ganzoo.data.readers import Needs, reader_of
from ganzoo.data.source import Source
from ganzoo.files.paths import CLASSES_FILE


def labelled_source(files: FolderSource, dataset: Dataset, needs: Needs, main: Options) -> LabelledPhotos | None:
    """A second set, if it has labels. Masks without a legend of their own are read by the main set's."""
    options = Options(generated=True)
    has_masks = bool(masks_among(Listing(files, options), expected=True))
    has_boxes = any(suffix_of(name) in SUFFIXES and name != LEGEND_FILE for name in files.names)
    if not has_masks and not has_boxes:
        return None
    if has_boxes and (needs == "boxes" or not has_masks):
        outlines = needs == "maps" and dataset.manifest.maps_from == "outlines"
        return LabelledPhotos(files, read_set(files, "masks" if outlines else "boxes", options))
    if LEGEND_FILE in files.names:
        return LabelledPhotos(files, read_set(files, "masks", options))
    options = replace(options, instances=main.instances, labels=main.labels)
    return LabelledPhotos(files, read_set(files, "masks", options, dataset.legend))


def _source(files: FolderSource, dataset: Dataset, needs: Needs, main: Options) -> Source:
    if needs == "images":
        classes = bool(main.classes) if CLASSES_FILE in files.names else main.classes  # samples list theirs
        options = Options(classes=classes, keep=main.keep if dataset.names else [], generated=True)
        return files.photos(read_set(files, "photos", options))
    if (source := labelled_source(files, dataset, needs, main)) is None:
        raise UserError(
            f"data.extra={files.root} has no masks or boxes. Have a detector label it first: "
            "python -m ganzoo.prepare data=folder data.root=IMAGES detector=RUN label=true out=DIR."
        )
    return source


def _check_no_leak(extra: Split, dataset: Dataset, root: Path) -> None:
    if dataset.val is not None and not all(extra.images.records.values()):
        raise UserError(
            f"data.extra={root} is generated, but the pictures that record what its generator was trained "
            "on (the first eight) are missing. Put one back, or sample again."
        )
    for name, held_out in {"validation": dataset.val, "test": dataset.test}.items():
        if held_out and (leaked := int(np.isin(held_out.seen, extra.seen).sum())):
            raise UserError(
                f"data.extra={root} holds, or was made by a model that saw, {leaked:,} of the {name} photos, so "
                "scores would be flattered. Train its generator with the same data= as this run, and sample again."
            )


def _copies(extra: Split, source: Source, dataset: Dataset, main: Source) -> dict[int, str]:
    """The rows of `extra` that are near-copies of held-out photos, each with its reason."""
    if not (splits := [split for split in (dataset.val, dataset.test) if split]):
        return {}
    held_out = thumbnails(main, np.concatenate([split.images.items for split in splits]))
    search, count = NearCopies(thumbnails(source, extra.images.items), held_out), len(extra)
    links = search.links(np.arange(count), count + np.arange(len(held_out)))
    return {
        link.first: f"{HELD_OUT_COPY}: like {held_out.names[link.second - count]}" for link in links if link.certain
    }


def with_extra(dataset: Dataset, main: Source, data: Config, needs: Needs, options: Options) -> Dataset:
    """`main` is the source of the `dataset`."""
    with closing(FolderSource(Path(data["extra"]), "data.extra")) as files:
        extra = loaded(source := _source(files, dataset, needs, options), data, needs)
        splits = [source.manifest.photos[item].split for item in extra.images.items]
        extra = extra.only([row for row, split in enumerate(splits) if split != "test"])
        _check_no_leak(extra, dataset, files.root)
        compared = data["near_copies"] and len(extra) and not reader_of(data).built_in
        copies = _copies(extra, source, dataset, main) if compared else {}
    manifest = source.manifest.without({extra.images.items[row]: reason for row, reason in copies.items()})
    if not len(extra := extra.only([row for row in range(len(extra)) if row not in copies])):
        raise UserError(f"data.extra={files.root} has only test photos, or copies of held-out ones. Give another set.")
    places = {name: place for place, name in enumerate(dataset.names)}
    if stranger := next((name for name in extra.names if name not in places), None):
        raise UserError(f"data.extra has the label {stranger}, and data has not. {suggestion(stranger, dataset.names)}")
    table = np.array([places[name] for name in extra.names], np.int64)
    for boxes in extra.boxes if extra.boxes and not extra.maps else []:
        boxes[:, 4] = table[boxes[:, 4].astype(int)]
    relabel = np.concatenate([table, np.full(256 - len(table), VOID)]).astype(np.uint8) if extra.maps else None
    extra = replace(extra, classes=None if extra.classes is None else table[extra.classes], relabel=relabel)
    extra = replace(extra, names=extra.names if extra.maps else dataset.names)
    return replace(dataset, extra=extra, extra_manifest=manifest)
