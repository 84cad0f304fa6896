"""A set whose objects are in annotation files: gives each photo its own, and refuses where two files disagree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ganzoo.core import VOID, UserError
from ganzoo.core.console import counted, listed
from ganzoo.data.formats.annotations import SUFFIXES, read_sheets
from ganzoo.data.formats.class_lists import is_class_list
from ganzoo.data.formats.finder import Finder, Match
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.names import folder_of, name_of, spelling_notes, stem_of, usual_spellings
from ganzoo.data.formats.placing import Placed, agree, place
from ganzoo.data.formats.sheet import Sheet
from ganzoo.data.formats.splits import is_split_list, most_held_out, with_splits
from ganzoo.data.legend import Legend
from ganzoo.data.manifest import Manifest, Photo
from ganzoo.data.readers import OBJECT_FORMATS

KNOWN = "COCO, Pascal VOC, YOLO, LabelMe, CVAT, Create ML or CSV"
FREELY_TYPED = ("voc", "labelme", "csv", "createml")  # these have no list of classes that keeps spellings alike


class _Claim(NamedTuple):
    format: str
    sheet: Sheet
    match: Match


def _matches(listing: Listing, finder: Finder, sheets: list[Sheet]) -> Iterator[tuple[Sheet, Match | None]]:
    """The name inside a file decides, unless it is no photo's, or was copied from file to file."""
    inside, renamed = Counter((folder_of(sheet.file), stem_of(sheet.image)) for sheet in sheets if sheet.alone), []
    for sheet in sheets:
        if not sheet.alone:
            yield sheet, finder.named(sheet.file, sheet.image, sheet.split)
            continue
        stem, stated = stem_of(sheet.file.rpartition(".")[0]), stem_of(sheet.image)
        own = finder.beside(sheet.file, stem, name_of(sheet.image if stated == stem else sheet.file.rpartition(".")[0]))
        named = finder.beside(sheet.file, stated, name_of(sheet.image)) if stated and stated != stem else None
        if named and own and inside[folder_of(sheet.file), stated] == 1 and named.distance <= own.distance:
            renamed.append(f"{sheet.file}: {named.photos[0]}")
            own = None
        yield sheet, own or named
    if renamed:
        listing.notes.append(
            f"{len(renamed):,} annotations name another photo than their own, and go with it:{listed(renamed, None)}"
        )


def _claims(listing: Listing, finder: Finder, files: list[str], outlines: bool) -> dict[str, list[_Claim]]:
    """Each photo's nearest sheets. A folder such as labels_old/ loses to one that mirrors the photos' own."""
    claims, lost = [], defaultdict(list)
    found = read_sheets(listing, files, finder.by_stem, outlines)
    for kind in (kind for kind in OBJECT_FORMATS if kind in found):
        for sheet, match in _matches(listing, finder, found[kind]):
            if match:
                claims.append(_Claim(kind, sheet, match))
            else:
                lost[sheet.file].append(sheet.image)

    def contest(claim: _Claim) -> tuple[str, str]:
        return claim.format, folder_of(claim.match.photos[0]) if claim.sheet.alone else claim.match.photos[0]

    best: dict[tuple[str, str], _Claim] = {}
    for claim in claims:
        if claim.match.distance < best.setdefault(contest(claim), claim).match.distance:
            best[contest(claim)] = claim
    kept = defaultdict(list)
    for claim in claims:
        if claim.match.distance == (winner := best[contest(claim)]).match.distance:
            if claim.sheet.problem:
                raise UserError(claim.sheet.problem)
            kept[claim.match.single(claim.sheet.file)].append(claim)
        elif claim.sheet.alone:
            reason = f"the photos' own annotations lie elsewhere, and data.annotations chooses: see {winner.sheet.file}"
            listing.leave_out([claim.sheet.file], reason)
        else:
            lost[claim.sheet.file].append(claim.sheet.image)
    listing.leave_out(lost, "annotations that have no photo")
    partly = {claim.sheet.file for own in kept.values() for claim in own} & lost.keys()
    if missing := [f"{file}: {image}" for file in sorted(partly) for image in lost[file]]:
        listing.notes.append(f"{len(missing):,} annotated photos are missing:{listed(missing, None)}")
    return kept


def _agreed(listing: Listing, photo: str, claims: list[_Claim], outlines: bool) -> Placed:
    if listing.options.literal:
        claims = [claim for claim in claims if claim.format == claims[0].format][-1:]
    frame, (first, *others) = listing.headers[photo].frame, claims
    placed = place(first.sheet, frame, outlines)
    for other in others:
        if not agree(placed.boxes, place(other.sheet, frame, False).boxes):
            a, b = (
                folder_of(own.sheet.file) or own.sheet.file if own.sheet.alone else own.sheet.file
                for own in (first, other)
            )
            if first.format != other.format:
                fix = f"Choose one with data.format={first.format} or data.format={other.format}."
            elif a == b:
                fix = "Remove one of the two."
            else:
                fix = f"Choose one with data.annotations={a}, or take both with 'data.annotations=[{a},{b}]'."
            raise UserError(f"{first.sheet.file} and {other.sheet.file} give {photo} different objects. {fix}")
        listing.leave_out([other.sheet.file], f"the same objects as in another file: {first.sheet.file}")
    listing.used.add(first.sheet.file)
    return placed


def _file_groups(listing: Listing) -> list[list[str]]:
    """The candidates, for each entry of data.annotations. The objects of several entries are joined."""
    files, groups = listing.with_suffix(*SUFFIXES), []
    for chosen in listing.chosen_by_entry("annotations"):
        groups.append(
            [file for file in files if file in chosen and not is_class_list(file) and not is_split_list(file)]
        )
    if groups := [group for group in groups if group]:
        taken = {file for group in groups for file in group}
        listing.leave_out((file for file in files if file not in taken), "outside data.annotations")
    return groups or [files]


class NoAnnotations(UserError):
    """A set has no file that looks like an annotation, though it may have notes."""


def _nothing_found(listing: Listing, count: int, outlines: bool) -> UserError:
    needs = "masks or polygons" if outlines else "boxes"
    start = f"{listing.files.root} has {counted(count, 'photo')} and no {needs} for them."
    if orphan := next((file for file, reason in listing.left_out.items() if "no photo" in reason), None):
        return UserError(f"{start} Its annotations, such as {orphan}, name other photos. Check data.root.")
    if outlines:
        return NoAnnotations(
            f"{start} It needs images/ and masks/ with equal stems, or COCO, YOLO, LabelMe or CVAT polygons. Say where "
            "they are with data.images= and data.masks=. For boxes, use data=boxes."
        )
    unread = [file for file in listing.index if file not in listing.headers and file not in listing.left_out]
    if listing.options.format:
        return NoAnnotations(f"{start} None of its files is in data.format={listing.options.format}.")
    if unread:
        commonest = Counter(file.rpartition(".")[2] for file in unread).most_common(1)[0][0]
        example = next(file for file in unread if file.endswith(commonest))
        return (NoAnnotations if commonest == "txt" else UserError)(
            f"{start} {example} is in an unknown format. Convert it to {KNOWN}. For masks, use data=masks."
        )
    return NoAnnotations(f"{start} It needs {KNOWN} files. For masks, use data=masks.")


def _annotated(
    listing: Listing, claims: list[dict[str, list[_Claim]]], names: list[str], outlines: bool
) -> list[Photo]:
    photos, dropped, scaled = [], Counter[str](), []
    yolo_folders = {folder_of(name) for own in claims for name, found in own.items() if found[0].format == "yolo"}
    for name in names:
        found = [own[name] for own in claims if name in own]
        parts = [_agreed(listing, name, own, outlines) for own in found]
        if not found and folder_of(name) not in yolo_folders:  # in YOLO, a photo without a file has no objects
            listing.leave_out([name], "photos that have no annotation")
        elif doubt := next((part.doubt for part in parts if part.doubt), None):
            listing.leave_out([name], f"annotated lying on its side, and nothing says which way: {doubt}")
        else:
            boxes = parts[0].boxes if parts else ()
            for part in parts[1:]:
                boxes += tuple(box for box in part.boxes if box not in boxes)
            split = most_held_out(claim.sheet.split for own in found for claim in own)
            photos.append(Photo(name, split=split, frame=listing.headers[name].frame, boxes=boxes))
            for (claim, *_), part in zip(found, parts, strict=True):
                source = claim.sheet.file if claim.sheet.alone else f"{claim.sheet.file}: {name}"
                dropped[source] += part.dropped
                scaled += [source] * part.scaled
    if dropped := +dropped:
        listing.notes.append(
            f"Dropped {dropped.total():,} empty or reversed boxes, points or lines, in:{listed(dropped, None)}"
        )
    if scaled:
        listing.notes.append(
            f"Scaled the objects of {counted(len(scaled), 'photo')} from their stated size:{listed(scaled, None)}"
        )
    return photos


def _spelt_alike(listing: Listing, photos: list[Photo]) -> list[Photo]:
    usual = usual_spellings(box.label for photo in photos for box in photo.boxes)
    if not (notes := spelling_notes(usual)):
        return photos
    listing.notes += notes
    return [own._replace(boxes=tuple(box._replace(label=usual[box.label]) for box in own.boxes)) for own in photos]


def read_objects(listing: Listing, names: list[str], outlines: bool) -> Manifest:
    """Classes are those that occur, in order of name, and photos are in order of stem, so formats do not differ."""
    finder = Finder(listing.layout, names)
    claims = [_claims(listing, finder, files, outlines) for files in _file_groups(listing)]
    if not any(claims):
        raise _nothing_found(listing, len(names), outlines)
    names = sorted(names, key=lambda name: [stem_of(name), *name.casefold().split("/")[-2::-1]])
    photos = _annotated(listing, claims, names, outlines)
    if not listing.options.literal and any(c[0].format in FREELY_TYPED for own in claims for c in own.values()):
        photos = _spelt_alike(listing, photos)
    boxes = [box for photo in photos for box in photo.boxes]
    if not boxes:
        doubts = [f" {file} is {reason}." for file, reason in listing.left_out.items() if "its side" in reason]
        raise UserError(f"The annotations in {listing.files.root} hold no box that has an area.{''.join(doubts[:1])}")
    if max(max(box.corners) for box in boxes) <= 1.01:
        raise UserError(f"No box in {listing.files.root} is over a pixel wide. Give them in pixels, and not as shares.")
    no_objects = {"__ignore__", *["background"] * outlines}  # an outline of background cuts a hole
    labels = sorted({box.label for box in boxes} - no_objects) or ["object"]
    if any(box.label == "__ignore__" for box in boxes):  # LabelMe's region of no class
        photos = [
            p._replace(boxes=tuple(b._replace(label=labels[0]) if b.label == "__ignore__" else b for b in p.boxes))
            for p in photos
        ]
    legend = Legend(["background", *labels], [*range(len(labels) + 1), VOID])
    photos = with_splits(listing, photos, masks=outlines)
    maps_from = "outlines" if outlines else "boxes"
    return listing.manifest(photos, labels=legend.names[not outlines :], legend=legend, maps_from=maps_from)
