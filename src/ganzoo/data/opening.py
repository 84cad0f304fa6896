"""From the `data` section of a config to a `Dataset`, with the labels that a model needs and with no leak."""

from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from pathlib import Path, PurePosixPath

import numpy as np

from ganzoo.batch import VOID
from ganzoo.config import Config
from ganzoo.console import listed
from ganzoo.data.boxes import BoxFolder
from ganzoo.data.cache import cached
from ganzoo.data.classes import classes_of
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.domains import Domains
from ganzoo.data.folder import FolderSource, suffix_of
from ganzoo.data.labelled import Labelled, Maps
from ganzoo.data.masks import LEGEND_FILE, MASK_FOLDERS, MaskFolder, pictures_in
from ganzoo.data.named import open_source
from ganzoo.data.orchard import Orchard
from ganzoo.data.source import Source
from ganzoo.data.survey import Declared
from ganzoo.draws import stream
from ganzoo.errors import UserError, suggestion

VALIDATION_SHARE = 0.2  # of a set that has no split of its own
PICK_FROM, PICK_AT_MOST = 500, 500  # a tenth of a training set this large is held out; fewer would pick by chance


def _whole(source: Source, data: Config, needs: str) -> tuple[Split, list[str]]:
    """All the source's readable images with their labels, and the labels' names."""
    shrink = 2 if needs == "maps" and data["resolution"] <= 128 else 1
    side, fit = shrink * data["resolution"], data["fit"]
    images = replace(cached(source, side, fit, data["channels"]), shrink=shrink)
    if isinstance(source, Domains) and (needs == "domains" or data["classes"]):
        return Split(images, np.array(["ab".index(name[0]) for name in images.names])), source.labels
    if needs == "images":
        if not data["classes"]:
            return Split(images), []
        classes = classes_of(images.names, images.title)
        return Split(images, classes.labels), classes.names
    assert isinstance(source, Labelled)
    maps = cached(Maps(source), side, fit, 1) if needs == "maps" else None
    boxes = source.boxes(fit) if needs == "boxes" or source.has_boxes else None
    rows = {name: row for row, name in enumerate(maps.names if maps else boxes or [])}
    lost = {name: "its mask cannot be read" for name in images.names if name not in rows}
    images = replace(
        images.only([i for i, name in enumerate(images.names) if name in rows]), broken=images.broken | lost
    )
    own_maps = maps and maps.only([rows[name] for name in images.names])
    names = source.legend.names if maps else [source.legend.names[label] for label in source.legend.objects]
    return Split(images, None, own_maps, None if boxes is None else [boxes[name] for name in images.names]), names


def _lot(name: str, purpose: str) -> float:
    """A number in [0, 1) from a file's stem, which stays as it is when other files come and go."""
    stem = PurePosixPath(name).stem.casefold().partition(".rf.")[0]  # Roboflow's copies of one photo stay together
    return int.from_bytes(sha256(f"{purpose} {stem!a}".encode()).digest()[:4]) / 2**32


def _divided(source: Labelled | Domains, whole: Split) -> tuple[list[int], list[int], list[str]]:
    """The training rows, the validation rows, and notes on how they were chosen."""
    names, notes = whole.images.names, []
    stated = dict(zip(source.names, source.splits, strict=True))
    train, val, test = (
        [i for i, name in enumerate(names) if (stated[name] or "train") == s] for s in ("train", "val", "test")
    )
    if not train:
        if not val:
            raise UserError(f"All of {source.title} is a test split, which is never trained on. Add a train/ folder.")
        train, val = val, []
    if not val and len(train) > 1:
        lots = {row: _lot(names[row], "val") for row in train}
        ordered = sorted(lots.values())
        cut = min(max(VALIDATION_SHARE, ordered[1]), ordered[-1])  # neither side is left empty
        train, val = [row for row in train if lots[row] >= cut], [row for row in train if lots[row] < cut]
        notes.append(f"The set has no validation split, so {len(val):,} images, chosen by their stems, are one.")
    held = {names[row] for row in val + test}
    twins = {name for group in whole.images.duplicates if held & set(group) for name in group}
    if copies := [names[row] for row in train if names[row] in twins]:
        notes.append(f"Left out {len(copies):,} training images that are also held out:{listed(copies, None)}")
    return [row for row in train if names[row] not in twins], val, notes


def _declared(data: Config) -> Declared:
    return Declared(data.get("labels"), data.get("void"), data.get("defects"))


def source_of(data: Config, needs: str = "images") -> Source:
    options = data["options"] | {key: data[key] for key in ("a", "b") if key in data}
    if data["reader"] == "orchard" and needs != "images":
        options["held_out"] = min(max(options["count"] // 4, 2), 200)
    source = open_source(data["reader"], data["root"], _declared(data), **options)
    return source.domains() if isinstance(source, Orchard) and needs == "domains" else source


def open_data(data: Config, needs: str = "images") -> Dataset:
    """`needs` is images, maps, boxes or domains."""
    with closing(source_of(data, needs)) as source:
        whole, names = _whole(source, data, needs)
    train, legend = list(range(len(whole))), None
    val: list[int] = []
    notes: list[str] = []
    if isinstance(source, Labelled) and (needs != "images" or data["reader"] != "orchard"):
        train, val, notes = _divided(source, whole)
        notes, legend = source.notes + notes, source.legend
    elif isinstance(source, Domains) and (needs == "domains" or any(source.splits)):
        train, val, notes = _divided(source, whole)
    if not train or (needs != "images" and not val):
        raise UserError(f"{source.title} needs different images to train on and to validate on. Add more.")
    if data["limit"] is not None:
        train = sorted(stream(0, 0, "limit").permutation(train)[: data["limit"]].tolist())
    pick = []
    if needs in ("maps", "boxes") and len(train) >= PICK_FROM:
        by_lot = sorted(train, key=lambda row: _lot(whole.images.names[row], "pick"))
        pick = sorted(by_lot[: min(len(train) // 10, PICK_AT_MOST)])
        train = sorted(set(train) - set(pick))
    held = {"validation": val, "held out of training": pick}
    splits = [whole.only(rows, f"{source.title} ({name})") if rows else None for name, rows in held.items()]
    dataset = Dataset(whole.only(train), names, legend, splits[0], splits[1], None, notes)
    if needs == "domains":
        assert dataset.val is not None
        counts = [len(own) for split in (dataset.train, dataset.val) for own in split.by_class(2)]
        if min(counts) < 2:
            raise UserError(
                "Each domain needs two or more images to train on and to validate on, and {}, {} train while {}, {} "
                "validate. Add more, or give each folder a train/ and a val/.".format(*counts)
            )
    return dataset if data["extra"] is None else _with_extra(dataset, data, needs, _declared(data))


def _extra_source(files: FolderSource, dataset: Dataset, needs: str, declared: Declared) -> Source:
    has_masks = any(MASK_FOLDERS & set(name.casefold().split("/")[:-1]) for _, name in pictures_in(files))
    has_boxes = any(suffix_of(name) in (".xml", ".txt", ".json") and name != LEGEND_FILE for name in files.names)
    if has_masks and not (has_boxes and needs == "boxes"):
        if LEGEND_FILE in files.names or dataset.legend is None:
            return MaskFolder(files, Declared())
        return MaskFolder(files, declared, dataset.legend)
    if needs != "images" and not has_boxes:
        raise UserError(
            f"data.extra={files.root} has no masks or boxes. Have a detector label it first: "
            "python -m ganzoo.prepare data=folder data.root=IMAGES detector=RUN label=true out=DIR."
        )
    return files if needs == "images" else BoxFolder(files)


def _with_extra(dataset: Dataset, data: Config, needs: str, declared: Declared) -> Dataset:
    with closing(FolderSource(Path(data["extra"]), "data.extra")) as files:
        source = _extra_source(files, dataset, needs, declared)
        extra, names = _whole(source, data, needs)
    if isinstance(source, Labelled):
        stated = dict(zip(source.names, source.splits, strict=True))
        extra = extra.only([row for row, name in enumerate(extra.images.names) if stated[name] != "test"])
    if dataset.val is not None:
        if not all(extra.images.records.values()):
            raise UserError(
                f"data.extra={files.root} is generated, but the pictures that record what its generator was trained "
                "on (the first eight) are missing. Put one back, or sample again."
            )
        if leaked := int(np.isin(dataset.val.seen, extra.seen).sum()):
            raise UserError(
                f"data.extra={files.root} holds, or was made by a model that saw, {leaked:,} of the validation photos, "
                "so scores would be flattered. Train its generator with the same data= as this run, and sample again."
            )
    if stranger := next((name for name in names if name not in dataset.names), None):
        raise UserError(f"data.extra has the label {stranger}, and data has not. {suggestion(stranger, dataset.names)}")
    table = np.array([dataset.names.index(name) for name in names], np.int64)
    for boxes in extra.boxes if extra.boxes and not extra.maps else []:
        boxes[:, 4] = table[boxes[:, 4].astype(int)]
    relabel = np.concatenate([table, np.full(256 - len(table), VOID)]).astype(np.uint8) if extra.maps else None
    extra = replace(extra, classes=None if extra.classes is None else table[extra.classes], relabel=relabel)
    return replace(dataset, extra=extra, notes=dataset.notes + getattr(source, "notes", []))
