"""A reader for each format. All give a `Manifest`, and none guesses between two candidates."""

from dataclasses import replace

from ganzoo.data.cache import remembered
from ganzoo.data.folder import FolderSource
from ganzoo.data.formats.classes import described, lone_train_class, with_classes
from ganzoo.data.formats.listing import Listing, Options
from ganzoo.data.formats.masks import read_masks
from ganzoo.data.formats.names import Layout
from ganzoo.data.formats.objects import read_objects
from ganzoo.data.formats.pairing import masks_among
from ganzoo.data.formats.splits import annotated_splits, with_splits
from ganzoo.data.legend import Legend
from ganzoo.data.manifest import OWN_OUTPUT, UNLISTED, Manifest, Photo
from ganzoo.runtime.collector import collector_paused


def _pages(listing: Listing, names: list[str]) -> list[Photo]:
    stacks = {name: own.pages for name, own in listing.headers.items() if own.pages}
    return [Photo(name, page) for name in names for page in stacks.get(name, [None])]


def _read_photos(listing: Listing, names: list[str]) -> Manifest:
    """Where folders are the splits, a folder beside them belongs to none."""
    if listing.options.literal:
        return listing.manifest([Photo(name, split=listing.layout.of(name).split) for name in names])
    photos = with_splits(listing, described(listing, annotated_splits(listing, _pages(listing, names))))
    splits = {listing.layout.place(folder).split for folder in listing.layout.filled}
    if "train" in splits and (splits & {"val", "test"} or listing.options.classes):
        photos = [photo if photo.split else photo._replace(split=UNLISTED) for photo in photos]
    return listing.manifest(photos)


def _read(files: FolderSource, labels: str, options: Options, legend: Legend | None) -> Manifest:
    listing = Listing(files, options, sizes=labels in ("masks", "boxes"))
    if options.classes and (lone := lone_train_class(listing.pictures)):
        listing.layout = Layout(listing.pictures, [*options.keep, *lone])
    masks = [] if options.literal and labels == "photos" else masks_among(listing, expected=labels == "masks")
    taken = set(masks)
    names = listing.photos_among(name for name in listing.pictures if name not in taken)
    manifest = None
    outlines = any(name.casefold().endswith((".json", ".xml")) for name in listing.chosen("annotations"))
    if labels == "masks" and (options.format == "masks" or (options.format is None and not outlines)):
        manifest = read_masks(listing, names, masks, legend)
    if manifest is None:
        listing.leave_out(masks, "masks, which data=masks reads" if labels != "masks" else "masks that are not used")
        manifest = (
            _read_photos(listing, names) if labels == "photos" else read_objects(listing, names, labels == "masks")
        )
    return with_classes(manifest, listing.layout, options, files.title)


@collector_paused()
def read_set(files: FolderSource, labels: str, options: Options, legend: Legend | None = None) -> Manifest:
    """`labels` is masks or boxes, or photos for a set that has only splits and classes."""
    settings = ascii([labels, options, legend])
    plain = remembered(files, f"manifest {settings}", lambda: _read(files, labels, options, legend).as_plain())
    manifest = Manifest.from_plain(plain)
    return replace(manifest, left_out=manifest.left_out | dict.fromkeys(files.own_outputs, OWN_OUTPUT))


def read_pictures(files: FolderSource, options: Options, masks: bool) -> Manifest:
    """Every picture, whatever its split, and with or without those that are `masks` of others."""
    listing = Listing(files, options)
    listing.leave_out([] if masks else masks_among(listing, expected=False), "masks")
    return listing.manifest(_pages(listing, [name for name in listing.pictures if name not in listing.left_out]))
