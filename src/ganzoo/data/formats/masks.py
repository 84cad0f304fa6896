"""Photos with mask files: in one folder or two, and as VOC, Cityscapes, pix2pixHD and MVTec lay them out."""

import re

from ganzoo.core import VOID, UserError
from ganzoo.data.formats.legends import legend_of, with_defects
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.mask_labels import described_labels
from ganzoo.data.formats.names import folder_of, name_of, stem_of
from ganzoo.data.formats.pairing import CITYSCAPES, one_mask_each, pair_up
from ganzoo.data.formats.splits import annotated_splits, with_splits
from ganzoo.data.legend import Legend
from ganzoo.data.manifest import Manifest, Photo

MVTEC_MASK = re.compile(r"(.*/|)ground_truth/([^/]+)/([^/]+)_mask\.\w+", re.IGNORECASE)
MVTEC_PHOTO = re.compile(r"(.*/|)(train|validation|test)/([^/]+)/[^/]+", re.IGNORECASE)


def _mvtec(listing: Listing, names: list[str], masks: list[str]) -> list[Photo]:
    """A mask marks the defect that its folder names. Photos in good/ have none, and need no mask."""
    found = {(own[1], own[2], own[3].casefold()): own[0] for own in map(MVTEC_MASK.fullmatch, masks) if own}
    photos = []
    for own in filter(None, map(MVTEC_PHOTO.fullmatch, names if found else [])):
        if own[3].casefold() == "good":
            photos.append(Photo(own[0]))
        elif own[2].casefold() == "test" and (mask := found.get((own[1], own[3], stem_of(own[0])))):
            photos.append(Photo(own[0], class_name=own[3], mask=mask))
    return photos if any(photo.mask for photo in photos) else []


def _label_masks(listing: Listing, masks: list[str]) -> list[str]:
    """Without the other pictures that Cityscapes, pix2pixHD and VOC keep of each photo."""
    if listing.options.masks is not None:
        return masks
    kinds = {name: own[2] if (own := CITYSCAPES.search(stem_of(name))) else None for name in masks}
    numbered = listing.options.instances
    wanted = next(
        (kind for kind in (["instanceids"] if numbered else ["labelids", "labeltrainids"]) if kind in kinds.values()),
        None,
    )
    kept = [name for name in masks if kinds[name] == wanted and "_gtcoarse_" not in name_of(name)] if wanted else masks
    kept = [name for name in kept if (listing.layout.of(name).role == "instance") == numbered] or kept
    listing.leave_out(set(masks) - set(kept), "other pictures of the labels, which data.masks chooses")
    return kept


def _numbered_legend(listing: Listing) -> Legend:
    names = listing.options.labels or ["object"]
    if not isinstance(names, list) or len(names) > 2:
        raise UserError("data.instances=true gives all objects one class. Name it as in data.labels=[cell].")
    return Legend(list(map(str, ["background", *names][-2:])), [0, 1, VOID])


def read_masks(listing: Listing, names: list[str], masks: list[str], legend: Legend | None) -> Manifest | None:
    """None if no photo has a mask. `legend` is that of another set, which this one's masks share."""
    options, masks = listing.options, _label_masks(listing, masks)
    if photos := _mvtec(listing, names, masks):
        kinds = sorted({photo.class_name for photo in photos if photo.class_name})
        legend = Legend(["background", *kinds], [*range(len(kinds) + 1), VOID], defects=[*range(1, len(kinds) + 1)])
        legend, maps_from = with_defects(legend, options.defects), "marks"
    else:
        pairs = one_mask_each(pair_up(listing.layout, names, masks))
        photos, maps_from = [Photo(name, mask=pairs[name]) for name in names if name in pairs], "masks"
        if not photos:
            return None
        if options.instances:
            legend, maps_from = with_defects(_numbered_legend(listing), options.defects), "instances"
        elif legend is None:
            own = [pairs[photo.file] for photo in photos]
            files = listing.files.only([listing.index[mask] for mask in own])
            legend = legend_of(files, options, lambda values: described_labels(listing, own, values))
    paired = {name for photo in photos for name in (photo.file, photo.mask)}
    listing.leave_out((name for name in names if name not in paired), "photos that have no mask")
    used = {folder_of(photo.mask) for photo in photos if photo.mask}
    listing.leave_out((m for m in masks if m not in paired and folder_of(m) in used), "masks that have no photo")
    listing.leave_out(
        (m for m in masks if m not in paired), "masks in a folder that was not used, and data.masks chooses"
    )
    photos = [photo._replace(frame=listing.headers[photo.file].frame) for photo in photos]
    photos = with_splits(listing, annotated_splits(listing, photos), masks=True)
    return listing.manifest(photos, labels=legend.names, legend=legend, maps_from=maps_from)
