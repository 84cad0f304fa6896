"""A run's pictures, cut down and inlined, so that a page stays small however many runs it shows."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from PIL import Image

from ganzoo.config.presets import geometry_of
from ganzoo.report.records import Record

PAGE_BYTES = 15_000_000  # for all pictures, before they are inlined
WIDEST, FRAMES = 1060, 10
EXTRAS = {
    "nearest": "Each sample, then its three nearest training photos",
    "reconstructions": "Each photo, then its reconstruction",
    "mixing": "Style mixing: a row shares coarse styles, and a column fine ones",
    "heat_maps": "Each photo, then where the generator looked",
}


@dataclass
class Pictures:
    frames: list[tuple[str, str]] = field(
        default_factory=list
    )  # captions and data URLs, ending with the best checkpoint
    extras: list[tuple[str, str]] = field(default_factory=list)


def _inlined(path: Path, cell: int, rows: int, most_bytes: int) -> str | None:
    """The first `rows` of a grid. None for a file that is missing or broken."""
    with (
        suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
        Image.open(path, formats=["PNG"]) as whole,
    ):
        image = whole.crop((0, 0, whole.width, min(whole.height, rows * (cell + 2) + 2))).convert("RGB")
        image.thumbnail((WIDEST, WIDEST))
        while True:
            image.save(file := BytesIO(), "JPEG", quality=88, subsampling=0)
            if file.tell() <= most_bytes or min(image.size) < 16:
                return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"
            image = image.resize([round(side * 0.95 * (most_bytes / file.tell()) ** 0.5) or 1 for side in image.size])
    return None


def pictures_of(record: Record, runs: int) -> Pictures:
    """With many `runs` on the page, each gets fewer frames and smaller files."""
    folder, cell, count = record.folder / "samples", geometry_of(record.config).picture[0], FRAMES if runs <= 40 else 4
    steps = sorted((int(path.stem[8:]), path) for path in folder.glob("samples_*.png") if path.stem[8:].isdecimal())
    chosen = sorted({steps[round(index * (len(steps) - 1) / (count - 1))] for index in range(count)} if steps else [])
    best = f"Best: step {record.summary.get('best_step') or record.summary['steps']:,}"
    frames = {f"Step {step:,}": path for step, path in chosen} | {best: folder / "samples.png"}
    extras = {caption: path for name, caption in EXTRAS.items() if (path := folder / f"{name}.png").is_file()}
    share = PAGE_BYTES // runs // (len(frames) + len(extras))
    lists = (
        [(caption, url) for caption, path in own.items() if (url := _inlined(path, cell, 2 if runs > 12 else 3, share))]
        for own in (frames, extras)
    )
    return Pictures(*lists)
