"""Tells masks from photos, and pairs them."""

import re
from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np
from PIL import Image

from ganzoo.core import UserError
from ganzoo.data.folder import suffix_of
from ganzoo.data.formats.finder import Finder, Match
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.names import LABEL_ROLES, MASK_WORDS, PHOTO_WORDS, Layout, folder_of, stem_of, without_word

CITYSCAPES = re.compile(r"_gt(fine|coarse)_(\w+)$")
SAMPLED = 7  # files, to tell whether those of a kind are masks


def _look_like_masks(listing: Listing, names: list[str]) -> bool:
    """Masks are a few colours in flat regions."""
    votes = []
    for name in names[:: max(len(names) // SAMPLED, 1)][:SAMPLED]:
        with suppress(Exception):  # a broken file is named when all are read
            image = listing.files.read_raw(listing.index[name])
            image.thumbnail((256, 256), Image.Resampling.NEAREST, reducing_gap=None)
            values = np.asarray(image).reshape(image.height, image.width, -1)
            counts = np.sort(np.unique(values.reshape(-1, values.shape[2]), axis=0, return_counts=True)[1])
            flat = (values[:, 1:] == values[:, :-1]).all(2).mean()
            votes.append(flat > 0.7 and counts[-40:].sum() > 0.9 * counts.sum())
    return 2 * sum(votes) > len(votes)


def _by_suffix(listing: Listing, names: list[str]) -> list[str]:
    """Among files such as a.jpg and a.png, those with the one suffix whose files look like masks."""
    uses = Counter((folder_of(name), stem_of(name)) for name in names)
    twins = defaultdict(list)
    for name in (name for name in names if uses[folder_of(name), stem_of(name)] > 1):
        twins[suffix_of(name)].append(name)
    suffixes = [suffix for suffix, own in twins.items() if _look_like_masks(listing, own)]
    return twins[suffixes[0]] if len(suffixes) == 1 < len(twins) else []


def masks_among(listing: Listing, expected: bool) -> list[str]:
    """By data.masks, or else by their folders, a word in their names, or their suffix.

    Where masks are not `expected`, they must also look like masks, since mask/ may as well be a class.
    """
    pictures, layout = listing.pictures, listing.layout
    named = {name: stem_of(name) for name in pictures}
    labelled = [name for name, stem in named.items() if layout.of(name).role in LABEL_ROLES or CITYSCAPES.search(stem)]
    if chosen := listing.chosen("masks"):
        photos = listing.chosen("images")
        others = [name for name in labelled if name not in photos] if len(labelled) < len(pictures) else []
        listing.leave_out((name for name in others if name not in chosen), "outside data.masks")
        return [name for name in pictures if name in chosen]
    if 0 < len(labelled) < len(pictures) and (expected or _look_like_masks(listing, labelled)):
        stems = {without_word(PHOTO_WORDS, stem) for stem in map(stem_of, set(pictures) - set(labelled))}
        shorter = (without_word(PHOTO_WORDS, without_word(MASK_WORDS, stem_of(name))) for name in labelled)
        return labelled if expected or any(stem in stems for stem in shorter) else []
    stems = set(named.values())
    worded = [(name, own) for name, stem in named.items() if (own := without_word(MASK_WORDS, stem)) != stem]
    stems |= {without_word(PHOTO_WORDS, stem) for stem in stems} if worded else set()
    if any(own in stems for _, own in worded) and (expected or _look_like_masks(listing, [name for name, _ in worded])):
        return [name for name, own in worded if expected or own in stems]
    return _by_suffix(listing, pictures) if len(stems) < len(pictures) or worded else []


def pair_up(layout: Layout, photos: list[str], masks: list[str]) -> dict[str, list[str]]:
    """Each photo's masks: those of its stem, with or without a word such as _mask, in the nearest folder."""
    plain = Finder(layout, photos)
    loose = Finder(layout, photos, lambda name: without_word(PHOTO_WORDS, stem_of(name)))
    matches: dict[str, Match] = {}
    best: dict[str, int] = {}
    for mask in masks:
        stems = stem_of(mask), without_word(MASK_WORDS, stem_of(mask))
        for match in filter(None, (finder.beside(mask, stem) for finder in (plain, loose) for stem in stems)):
            if mask not in matches or match.distance < matches[mask].distance:
                matches[mask] = match
            if not match.distance:
                break
        if mask in matches:
            folder = folder_of(matches[mask].photos[0])
            best[folder] = min(best.get(folder, 1), matches[mask].distance)
    pairs = defaultdict(list)
    for mask, match in matches.items():
        if match.distance == best[folder_of(match.photos[0])]:
            pairs[match.single(mask)].append(mask)
    return pairs


def one_mask_each(pairs: dict[str, list[str]]) -> dict[str, str]:
    for photo, (first, *others) in pairs.items():
        if others:
            apart = folder_of(first) != folder_of(others[0])
            choice = folder_of(first) if apart else "*" + first.rpartition("/")[2][len(stem_of(photo)) :]
            raise UserError(
                f"The mask of {photo} is ambiguous: it could be {first} or {others[0]}. "
                f"Choose with 'data.masks={choice}', or remove one."
            )
    return {photo: own[0] for photo, own in pairs.items()}
