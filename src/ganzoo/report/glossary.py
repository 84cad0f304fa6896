"""What each column of a board means, for a reader who has not seen the manual."""

COLUMNS = {
    "rank": "One more than the number of rows that are clearly better. Rows that share a rank are tied.",
    "run": "One configuration. Its scores are the means over its seeds.",
    "KID": "Kernel Inception Distance: how unlike the real photos the pictures are, as a set. Lower is better.",
    "FID": "Fréchet Inception Distance. It measures the same as KID, but is too high on small sets. Lower is better.",
    "MiFID": "FID, or far more if the pictures copy the training photos. Lower is better.",
    "mAP": "Mean average precision of the boxes, from 0 to 1. Higher is better.",
    "mAP@0.5": "The same, where a box counts if it overlaps the true one by half.",
    "mIoU": "The overlap of predicted and true regions, from 0 to 1, as a mean over the labels. Higher is better.",
    "± 95%": "The mean of very many seeds lies this close 19 times in 20. Rows whose intervals overlap can still "
    "differ, since they share the luck of the photos.",
    "beats": "How many other rows it is clearly better than, allowing for all the pairs that are compared.",
    "change": "Its difference from the baseline, with a 95% interval. One that spans zero shows no effect.",
    "flags": "Reasons not to trust its score. Each is explained below the table.",
    "unequal": "What differs between the rows besides the model.",
    "seeds": "How many runs it has, and their seeds.",
    "training KID": "KID against the training photos. If it is far below the held-out KID, the model overfits.",
    "precision": "The share of pictures that lie among the real photos. It measures quality.",
    "recall": "The share of real photos that lie among the pictures. It measures variety.",
    "coverage": "The share of real photos that have a picture near them.",
    "spread": "How much the pictures differ from each other. 1 is as much as the real photos do.",
    "class accuracy": "The share of pictures in which a classifier of the real photos sees the intended class.",
    "reconstruction": "The mean error of a pixel, from 0 to 1, when a photo is encoded and drawn again.",
    "real mIoU": "What the U-Net that reads the paintings scores on the real photos.",
    "edit KID": "KID of real photos in which the model has moved the defects.",
    "edit mIoU": "mIoU within those edits.",
    "KID before": "KID of the photos as they were, which a translation has to beat.",
    "steps": "Updates of the model.",
    "images": "Training images that it was shown, counting repeats.",
    "seconds": "Of training, without scoring and saving.",
    "images/s": "The speed of training.",
    "parameters": "Those that are trained.",
    "peak MB": "The most memory that it used.",
    "pretrained": "Networks that were trained on other photos before, which is a head start.",
    "tuning": "The search for its settings on these photos. With none, they are the defaults or were set by hand.",
    "departures": "How the model differs from ganzoo's version of its paper, size=paper.",
}


def explained(header: list[str]) -> dict[str, str]:
    """The entries for these columns."""
    names = [own for title in header for own in (title.removesuffix(" ± 95%"), *["± 95%"] * title.endswith("95%"))]
    return {name: COLUMNS[name] for name in names if name in COLUMNS}
