"""Divides a set's photos: by its own splits where it has them, and never through a group of near-copies."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import PurePosixPath

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ganzoo.core import UserError, stream
from ganzoo.core.console import counted
from ganzoo.data.cache import ImageSet
from ganzoo.data.manifest import HELD_OUT_COPY, UNLISTED
from ganzoo.data.near_copies import Link, NearCopies, equal_links

VALIDATION_SHARE, LEEWAY = 0.2, 0.02  # of a set that has no split of its own
PICK_FROM, PICK_AT_MOST = 500, 500  # a tenth of a training set this large is held out; fewer would pick by chance


@dataclass
class Division:
    """Rows of the whole set. Those that are in no split have a reason in `left_out`."""

    train: list[int]
    val: list[int] = field(default_factory=list)
    test: list[int] = field(default_factory=list)
    pick: list[int] = field(default_factory=list)
    left_out: list[tuple[int, str]] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)  # of each row, if they were looked for
    notes: list[str] = field(default_factory=list)


def original_stem(name: str) -> str:
    """Roboflow's copies of one photo share what comes before their .rf."""
    return PurePosixPath(name).stem.casefold().partition(".rf.")[0]


def lot(key: str, purpose: str) -> float:
    """A number in [0, 1), which stays as it is when other files come and go."""
    return int.from_bytes(sha256(f"{purpose} {key!a}".encode()).digest()[:4]) / 2**32


def as_stated(splits: list[str | None], title: str) -> Division:
    train, val, test, unlisted = (
        [row for row, own in enumerate(splits) if (own or "train") == split]
        for split in ("train", "val", "test", UNLISTED)
    )
    found = Division(train, val, test, left_out=[(row, "in none of the set's splits") for row in unlisted])
    if not train and not val:
        raise UserError(
            f"All of {title} is a test split, which is never trained on. To use it anyway: data.resplit=true."
        )
    if not train:
        found.train, found.val = val, []
        found.notes.append("The set has no training split, so its validation photos take that place.")
    return found


def _groups(rows: list[int], links: Iterable[Link]) -> list[list[int]]:
    """The frames of a video form one chain. It is broken at its weakest link, or no split would be left."""
    sets, most = DisjointSet(rows), {True: 0.8 * len(rows), False: min(max(20, len(rows) / 20), len(rows) / 2)}
    for first, second, certain in links:
        if sets.subset_size(first) + sets.subset_size(second) <= max(most[certain], 2 * (len(rows) > 2)):
            sets.merge(first, second)
    return sorted(map(sorted, sets.subsets()))


def _named_alike(rows: list[int], names: list[str]) -> Iterable[Link]:
    firsts: dict[str, int] = {}
    copies = ((firsts.setdefault(original_stem(names[row]), row), row) for row in rows if ".rf." in names[row])
    return [Link(first, row, False) for first, row in copies if first != row]


def _lots(groups: list[list[int]], images: ImageSet, purpose: str) -> list[tuple[float, list[int]]]:
    """In order. A lone photo's lot is its stem's, so that editing it does not move it. Any other goes by content."""
    stems = {group[0]: original_stem(images.names[group[0]]) for group in groups if len(group) == 1}
    uses = Counter(stems.values())
    keys = (
        stems[group[0]] if uses[stems.get(group[0], "")] == 1 else min(images.prints[row] for row in group)
        for group in groups
    )
    return sorted((lot(key, purpose), group) for key, group in zip(keys, groups, strict=True))


def _taken(ordered: list[tuple[float, list[int]]], least: float, most: float) -> list[int]:
    """The first groups that give `least` rows, passing over any that would make them more than `most`."""
    rows: list[int] = []
    for _, group in ordered:
        if len(rows) < least and len(rows) + len(group) <= most:
            rows += group
    return sorted(rows)


def _validation(groups: list[list[int]], images: ImageSet) -> list[int]:
    """Those whose lot is below a fifth. Groups of several make that share stray, and then the cut is moved."""
    ordered, total = _lots(groups, images, "val"), sum(map(len, groups))
    count = sum(len(group) for own, group in ordered if own < VALIDATION_SHARE)
    least, most = (
        (1, total - 1) if len(groups) == total else (total * (VALIDATION_SHARE + way * LEEWAY) for way in (-1, 1))
    )
    return _taken(ordered, min(max(count, least), most), most) or min((group for _, group in ordered), key=len)


def divide(found: Division, images: ImageSet, search: NearCopies | None, validate: bool, grouped: bool) -> Division:
    """Makes a validation split if one is needed to `validate`, and takes copies of held-out photos out of training.

    Groups are looked for if they are needed for that, or if the set is to be `grouped` anyway.
    """
    names = images.names

    def links(firsts: list[int], seconds: list[int]) -> list[Link]:
        rows = np.array(firsts, int), np.array(seconds, int)
        return search.links(*rows) if search and firsts and seconds else equal_links(images.keys, *rows)

    makes = validate and not found.val and len(found.train) > 1
    splits = (found.train, found.val, found.test) if grouped else (found.train,) if makes else ()
    groups = [_groups(rows, [*links(rows, rows), *_named_alike(rows, names)]) for rows in splits]
    if makes:
        found.val = _validation(groups[0], images)
        found.train = sorted(set(found.train) - set(found.val))
        found.notes.append(f"The set has no validation split, so one is made, of {counted(len(found.val), 'image')}.")
    copies = {link.first: link.second for link in reversed(links(found.train, found.val + found.test)) if link.certain}
    found.train = [row for row in found.train if row not in copies]
    found.left_out += [(row, f"{HELD_OUT_COPY}: like {names[other]}") for row, other in copies.items()]
    found.groups = list(range(len(names))) if splits else []
    for group in (group for own in groups for group in own):
        for row in group:
            found.groups[row] = group[0]
    return found


def _by_group(rows: list[int], group_of: Callable[[int], int]) -> list[list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[group_of(row)].append(row)
    return list(groups.values())


def folded(found: Division, images: ImageSet, classes: np.ndarray | None, fold: int, count: int) -> Division:
    """With part `fold` of `count`, from 1, taken out of training to validate on. Classes are shared out evenly."""
    groups = _by_group(found.train, found.groups.__getitem__ if found.groups else int)
    if len(groups) < count:
        raise UserError(f"data.fold asks for {count} parts, and the set has {counted(len(groups), 'different image')}.")
    ordered = [group for _, group in _lots(groups, images, "fold")]
    ordered = ordered if classes is None else sorted(ordered, key=lambda group: classes[group[0]])
    val = sorted(row for group in ordered[fold - 1 :: count] for row in group)
    return replace(found, train=sorted(set(found.train) - set(val)), val=val)


def limited(rows: list[int], most: int | None) -> list[int]:
    return rows if most is None else sorted(stream(0, 0, "limit").permutation(rows)[:most].tolist())


def picked(rows: list[int], group_of: Callable[[int], int], images: ImageSet) -> list[int]:
    """The training rows to hold out for picking checkpoints."""
    if len(rows) < PICK_FROM:
        return []
    count = min(len(rows) // 10, PICK_AT_MOST)
    return _taken(_lots(_by_group(rows, group_of), images, "pick"), count, count)
