"""Prints scores, always with their protocol."""

from ganzoo.console import say, table, warn
from ganzoo.metrics.scores import Result

MEANINGS = {
    "fid": "lower is better",
    "kid": "lower is better; the one to trust on small sets",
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
    "reconstruction": "mean pixel error against the photo itself, 0 to 1",
    "reconstruction_other": "the same against other photos",
}
ADVICE = {
    "collapsed": "the samples have collapsed: they are far more alike than the real images. Early in a run this may "
    "pass. If it does not, try add=diffaug or add=r1, a lower model.lr.generator, or more images.",
    "memorized": "the samples look memorized: they are copies or near copies of real images. "
    "Try more images, add=diffaug, or a shorter run.",
}


def show(result: Result) -> None:
    scores, protocol = result.scores, result.protocol
    table(
        ["score", "value", ""], ([name, f"{scores[name]:.4g}", MEANINGS[name]] for name in MEANINGS if name in scores)
    )
    counts = protocol["fake_count"], protocol["real_count"]
    part = f" of the {protocol['real_available']:,}" * (counts[1] < protocol["real_available"])
    say(
        f"Protocol: {protocol['network']}, {protocol['resize']}; {counts[0]:,} samples against {counts[1]:,}{part} "
        f"images of {protocol['reference']}, at {protocol['resolution']} px."
    )
    if protocol["comparable_with_published"]:
        say("This is the network of published FID, which usually has 50,000 samples.")
    else:
        say("Not comparable with published FID: only metrics=fid2015 is.")
    if min(counts) < 10_000:
        say(f"With {min(counts):,} images FID is biased upward. Compare it only at equal counts, or go by KID.")
    for flag in result.flags:
        warn(ADVICE[flag])
