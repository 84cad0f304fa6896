"""A run's pictures, cut down and inlined, so that a page stays small however many runs it shows."""

from base64 import b64encode
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ganzoo.config.presets import geometry_of
from ganzoo.report.records import Record

PAGE_BYTES = 15_000_000  # for all pictures, before they are inlined
WIDEST, FRAMES = 1060, 10
EXTRAS = {
    "nearest": "Each sample, then its three nearest training photos.",
    "reconstructions": "Each photo, then its reconstruction.",
    "mixing": "Style mixing: a row shares coarse styles, and a column fine ones.",
    "heat_maps": "Each photo, then where the generator looked.",
}
_PAINTED = ("map", "photo", "drawn", "drawn")
# The headings of a sheet's columns, which repeat. The main sheet's go by the model's family.
MARKS: dict[str, tuple[str, ...]] = {"paint": _PAINTED, "inpaint": _PAINTED, "translate": ("photo", "there", "back")}
MARKS |= {"segment": ("photo", "true", "found"), "nearest": ("drawn", "photo", "photo", "photo")}
MARKS |= {"reconstructions": ("photo", "drawn"), "heat_maps": ("photo", "heat")}
GROUPS = {"paint": 3, "inpaint": 3, "translate": 4, "segment": 3, "nearest": 2, "heat_maps": 6}  # of those, in a row
ABOUT = {
    "gan": "The samples are generated, and within a run each keeps its latent through training.",
    "paint": "Each held-out map comes with its real photo and two paintings of it.",
    "inpaint": "Each held-out defect comes with its map, its real photo and two paintings of it.",
    "translate": "Each held-out photo comes with its translation, and that translated back.",
    "segment": "Each held-out photo comes with its true map and the one that the model found.",
    "detect": "These are held-out photos, with the boxes that the model found.",
}


class Sheet(NamedTuple):
    caption: str
    url: str
    marks: tuple[str, ...]  # a heading for each column, if they differ


class Pictures(NamedTuple):
    frames: list[Sheet]  # they end with the checkpoint that was scored
    extras: list[Sheet]


def about_pictures(record: Record) -> str:
    return ABOUT.get(record.config["model"]["family"], "")


def _copying(record: Record) -> str:
    scores = record.result.scores
    if "copies" not in scores:
        return ""
    share = max(scores["copies"], scores.get("pixel_copies", 0))
    found = "It copies them" if "memorized" in record.flags else "No sign of copying"
    return f" {found}: {share:.0%} of its samples are very like one."


def _inlined(path: Path, cell: int | None, rows: int, most_bytes: int) -> str | None:
    """A grid's first `rows`, if the height of a `cell` is known. None for a file that is missing or broken."""
    with (
        suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
        Image.open(path, formats=["PNG"]) as whole,
    ):
        image = whole.crop((0, 0, whole.width, min(whole.height, rows * ((cell or whole.height) + 2) + 2))).convert(
            "RGB"
        )
        image.thumbnail((WIDEST, WIDEST))
        while True:
            image.save(file := BytesIO(), "JPEG", quality=88, subsampling=0)
            if file.tell() <= most_bytes or min(image.size) < 16:
                return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"
            image = image.resize([round(side * 0.95 * (most_bytes / file.tell()) ** 0.5) or 1 for side in image.size])
    return None


def pictures_of(record: Record, runs: int) -> Pictures:
    """With many `runs` on the page, each gets fewer frames and smaller files."""
    family, folder, count = record.config["model"]["family"], record.folder / "samples", FRAMES if runs <= 40 else 4
    picture = geometry_of(record.config).picture
    cell = None if family in ("segment", "detect") and record.config["data"].get("crop") else picture[0]
    steps = sorted((int(path.stem[8:]), path) for path in folder.glob("samples_*.png") if path.stem[8:].isdecimal())
    chosen = sorted({steps[round(index * (len(steps) - 1) / (count - 1))] for index in range(count)} if steps else [])
    step, last = record.summary.get("best_step") or record.summary["steps"], record.summary["steps"]
    scored = f"Step {step:,}, which is scored" + (f": the best of {last:,}" if step != last else ": the last")
    frames = {f"Step {own:,}": (family, path) for own, path in chosen if own != step}
    frames[scored] = family, folder / "samples.png"
    extras = {
        caption + _copying(record) * (name == "nearest"): (name, path)
        for name, caption in EXTRAS.items()
        if (path := folder / f"{name}.png").is_file()
    }
    share, groups = (
        PAGE_BYTES // runs // (len(frames) + len(extras)),
        GROUPS | {"reconstructions": 4 if max(picture) <= 256 else 2},
    )
    lists = (
        [
            Sheet(caption, url, MARKS.get(kind, ()) * groups.get(kind, 0))
            for caption, (kind, path) in own.items()
            if (url := _inlined(path, cell, 2 if runs > 12 else 3, share))
        ]
        for own in (frames, extras)
    )
    return Pictures(*lists)
