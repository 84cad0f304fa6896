"""From the `data` section of a config to a `Dataset`, with the labels that a model needs and with no leak."""

from contextlib import closing
from dataclasses import fields, replace
from functools import partial
from hashlib import sha256

import numpy as np

from ganzoo.core import Config, UserError
from ganzoo.data import splits
from ganzoo.data.cache import remembered
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.domains import Domains
from ganzoo.data.extra import with_extra
from ganzoo.data.formats.listing import Options
from ganzoo.data.labelled import Labelled
from ganzoo.data.loading import loaded
from ganzoo.data.manifest import BROKEN, HELD_OUT_COPY, PAST_LIMIT, Box, Manifest
from ganzoo.data.named import open_source
from ganzoo.data.near_copies import THUMBNAILS, NearCopies, thumbnails
from ganzoo.data.originals import Originals
from ganzoo.data.readers import Needs, reader_of
from ganzoo.data.source import Source
from ganzoo.data.splits import Division


def options_of(data: Config, **changes: bool) -> Options:
    given: Config = {
        field.name: own for field in fields(Options) if (own := (data | data["options"]).get(field.name)) is not None
    }
    given["keep"] = list(map(str, data["keep"] or []))
    given["classes"] = data["classes"] != "one" and data["classes"]
    return Options(**{**given, **changes})


def source_of(data: Config, needs: Needs = "images", **changes: bool) -> Source:
    """`changes` are to its `Options`."""
    return open_source(data, needs, options_of(data, **changes))


def _holds_out(data: Config, needs: Needs) -> bool:
    return needs == "images" and bool(data.get("holdout"))


def _validates(source: Source, data: Config, needs: Needs, stated: list[str | None]) -> bool:
    labelled = isinstance(source, Labelled) or needs == "domains" or (isinstance(source, Domains) and any(stated))
    return (labelled and not reader_of(data).built_in) or _holds_out(data, needs)


def _will_search(source: Source, data: Config, needs: Needs, grouped: bool) -> bool:
    """Whether near-copies are to be looked for, as far as that is known before any photo has been read."""
    stated = [None if data["resplit"] else photo.split for photo in source.manifest.photos]
    asked = grouped or bool(data.get("fold"))
    divides = asked or _validates(source, data, needs, stated) or bool({"val", "test"} & set(stated))
    return divides and data["near_copies"] and not reader_of(data).built_in


def _divided(source: Source, whole: Split, data: Config, needs: Needs, grouped: bool) -> Division:
    """A labelled set is divided alike for every model, so no generator sees a detector's validation photos."""
    items, own = whole.images.items, not reader_of(data).built_in
    stated = [None if data["resplit"] else source.manifest.photos[item].split for item in items]
    found = splits.as_stated(stated, source.title)
    validate = _validates(source, data, needs, stated)
    fold, labelled = data.get("fold"), needs in ("maps", "boxes")
    picks = labelled and len(found.train) >= splits.PICK_FROM and not fold
    grouped |= needs != "images" or bool(fold) or _holds_out(data, needs)  # intervals are taken over the groups
    if fold:
        found.train, found.val, validate = sorted(found.train + found.val), [], False
    if validate or (own and (grouped or found.val or found.test)):

        def divide() -> Config:
            search = NearCopies(thumbnails(source, items)) if data["near_copies"] and own else None
            return vars(splits.divide(found, whole.images, search, validate, grouped))

        key = sha256(ascii([stated, items.tobytes()]).encode()).hexdigest()
        settings = f"splits {data['near_copies']} {validate} {grouped} {data['resplit']}{' pooled' * bool(fold)}"
        found = Division(**remembered(source, settings, divide, key))
    if fold:
        classes = None if isinstance(source, Labelled) else whole.classes  # or the parts would differ by model
        found = splits.folded(found, whole.images, classes, *fold)
    kept = splits.limited(found.train, data["limit"])
    found.left_out += [(row, PAST_LIMIT) for row in set(found.train) - set(kept)]
    found.pick = splits.picked(kept, found.groups.__getitem__ if found.groups else int, whole.images) if picks else []
    found.train = sorted(set(kept) - set(found.pick))
    return found


def _final_manifest(source: Source, whole: Split, found: Division, complete: bool) -> Manifest:
    """With each photo's split and group, and without those that are in no split."""
    items, photos = whole.images.items.tolist(), list(source.manifest.photos)
    broken = whole.images.broken
    reasons = {item: f"{BROKEN}: {broken[name]}" for item, name in enumerate(source.names) if name in broken}
    reasons |= {items[row]: reason for row, reason in found.left_out}
    members = {"train": found.train + found.pick, "val": found.val, "test": found.test} if complete else {}
    for split, rows in members.items():
        for row in rows:
            photos[items[row]] = photos[items[row]]._replace(
                split=split, group=found.groups[row] if found.groups else row
            )
    if complete and isinstance(source, Labelled) and source.manifest.maps_from not in ("boxes", "outlines"):
        names = [source.legend.names[label] for label in source.legend.objects]
        for item, boxes in source.boxes().items():
            sides = np.tile(photos[item].frame[:2], 2)
            own = (Box(names[int(box[4])], (box[:4] * sides).round(2).tolist()) for box in boxes)
            photos[item] = photos[item]._replace(boxes=tuple(own))
    return replace(source.manifest, photos=photos, notes=source.manifest.notes + found.notes).without(reasons)


def assembled(
    source: Source, whole: Split, found: Division, data: Config, needs: Needs, complete: bool = False
) -> Dataset:
    if not found.train or (needs != "images" and not found.val):
        copies = any(reason.startswith(HELD_OUT_COPY) for _, reason in found.left_out)
        fix = "Those for training are near-copies of held-out ones; if they are not, give data.near_copies=false."
        raise UserError(
            f"{source.title} needs different images to train on and to validate on. {fix if copies else 'Add more.'}"
        )
    if _holds_out(data, needs) and min(len(found.train), len(found.val)) < 2:
        raise UserError(
            f"{source.title} has too few different images to hold some out. Add more, or give data.holdout=false."
        )
    whole = replace(whole, groups=np.array(found.groups) if found.groups else None)
    held_out = {"validation": found.val, "held out of training": found.pick, "test": found.test}
    val, pick, test = (
        whole.only(rows, f"{source.title} ({name})") if rows else None for name, rows in held_out.items()
    )
    manifest = _final_manifest(source, whole, found, complete)
    dataset = Dataset(whole.only(found.train), manifest, val, pick, test, holdout=_holds_out(data, needs))
    if needs == "domains":
        assert val is not None
        counts = [len(own) for split in (dataset.train, val) for own in split.by_class(2)]
        if min(counts) < 2:
            raise UserError(
                "Each domain needs two or more images to train on and to validate on, and {}, {} train while {}, {} "
                "validate. Add more, or give each folder a train/ and a val/.".format(*counts)
            )
    return dataset if data["extra"] is None else with_extra(dataset, source, data, needs, options_of(data))


def open_data(data: Config, needs: Needs = "images", complete: bool = False) -> Dataset:
    """`needs` is images, maps, boxes or domains. Only a `complete` manifest has the final splits, groups and boxes."""
    with closing(source_of(data, needs)) as source:
        whole = loaded(source, data, needs, THUMBNAILS if _will_search(source, data, needs, complete) else None)
        dataset = assembled(source, whole, _divided(source, whole, data, needs, complete), data, needs, complete)
    if not isinstance(source, Labelled):
        return dataset
    return replace(dataset, originals=partial(_originals, dict(data), needs))


def _originals(data: Config, needs: Needs) -> Originals:
    source = source_of(data, needs)
    assert isinstance(source, Labelled)
    return Originals(source)
