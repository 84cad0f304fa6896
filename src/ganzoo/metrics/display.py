"""Prints scores, always with their protocol."""

from typing import Any

from ganzoo.core.console import say, table, warn
from ganzoo.core.geometry import in_words
from ganzoo.metrics.result import Result

MEANINGS = {
    "fid": "lower is better",
    "kid": "lower is better; the one to trust on small sets",
    "kid_floor": "that of real training photos: about the lowest there is",
    "kid_train": "against the training photos",
    "kid_gap": "held-out less training; it grows as a model overfits",
    "kid_untranslated": "that of the photos as they were: the one to beat",
    "precision": "share of samples that lie among the real images",
    "recall": "share of real images that lie among the samples",
    "density": "like precision; 1 is as dense as the real images",
    "coverage": "share of real images that have a sample nearby",
    "spread": "variety of the samples; 1 is that of the real images",
    "inception_score": "higher is better; meant for sets like ImageNet",
    "mifid": "FID, or far more if the samples are copies",
    "memorization_distance": "from samples to their nearest real images",
    "memorization_threshold": "a distance below this counts as memorised",
    "copies": "share of samples that nearly copy a real image",
    "pixel_copies": "the same by pixels, even if mirrored, shifted or blurred",
    "probe_accuracy": "share of samples in which a classifier sees their class",
    "probe_accuracy_real": "the same for held-out photos, for comparison",
    "reconstruction": "mean pixel error against the photo itself, 0 to 1",
    "reconstruction_other": "the same against other photos",
    "miou": "mean intersection over union of the labels; higher is better",
    "miou_foreground": "the same without the background",
    "iou": "",
    "pixel_accuracy": "share of pixels that get the right label",
    "miou_real": "the judge's mIoU on the real photos, for comparison",
    "pixel_accuracy_real": "the judge's accuracy on the real photos",
    "edit_kid": "KID of photos whose defects were moved",
    "edit_miou": "mIoU within the edited pixels",
    "edit_accuracy": "share of edited pixels that read as their new label",
    "map": "COCO's mean average precision; higher is better",
    "map_50": "the same at an overlap of 0.5",
    "map_small": "mAP of objects under 32×32 px",
    "map_medium": "mAP of objects from there to 96×96 px",
    "map_large": "mAP of larger objects",
    "found_small": "share of regions under 32×32 px that are half found or more",
    "found_medium": "the same from there to 96×96 px",
    "found_large": "the same of larger regions",
    "false_alarms": "objects reported for each photo that has none",
}
MOST_ROWS = 60
ADVICE = {
    "collapsed": "the samples have collapsed: they are far more alike than the real images. Early in a run this may "
    "pass. If it does not, try add=diffaug or add=r1, a lower model.lr.generator, or more images.",
    "memorized": "the samples look memorized: they are copies or near copies of real images. "
    "Try more images, add=diffaug, or a shorter run.",
}


def protocol_line(protocol: dict[str, Any]) -> str:
    """All that must be equal for two scores to be compared."""
    real = "the statistics in"
    if "real_count" in protocol:
        part = f" of the {protocol['real_available']:,}" * (protocol["real_count"] < protocol["real_available"])
        real = f"{protocol['real_count']:,}{part} images of"
    line = f"{real} {protocol['reference']} ({protocol['reference_digest'][:6]})"
    if "network" in protocol:
        line = f"{protocol['network']}, {protocol['resize']}; {protocol['fake_count']:,} samples against {line}"
    judge = f"; read by the U-Net {protocol['judge']}" if "judge" in protocol else ""
    if protocol.get("whole_photos"):
        return f"{line}, whole and at their own size"
    return f"{line}, at {in_words(protocol['resolution'], protocol.get('crop'))}{judge}"


def show(result: Result) -> None:
    scores, protocol = result.scores, result.protocol
    names = [name for kind in MEANINGS for name in scores if name.partition("/")[0] == kind]
    if many := len(names) > MOST_ROWS:
        names = [name for name in names if "/" not in name]
    errors = {name: f" ± {1.96 * error:.2g}" for name, error in result.errors.items()}
    rows = ([name, f"{scores[name]:.4g}{errors.get(name, '')}", MEANINGS.get(name, "")] for name in names)
    table(["score", "value ± 95%", ""], rows)
    if many:
        say("The scores of each class are in the run's summary.json, or in the file that out= names.")
    say(f"Protocol: {protocol_line(protocol)}.")
    if "network" in protocol:
        if protocol["comparable_with_published"]:
            say("This is the network of published FID, which usually has 50,000 samples.")
        else:
            say("Not comparable with published FID: only metrics=fid2015 is.")
        if (count := min(protocol["fake_count"], protocol.get("real_count", 10_000))) < 10_000:
            say(f"With {count:,} images FID is biased upward. Compare it only at equal counts, or go by KID.")
    for flag in result.flags:
        warn(ADVICE[flag])
