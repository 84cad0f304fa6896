"""python -m ganzoo.sample: draw images from a run."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

from ganzoo.cli.launch import command, load_libraries
from ganzoo.core import Config, Count, Device, NotNegative, Seed, UserError
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import checkpoint_of, output_path
from ganzoo.files.signatures import is_ours, proven_role, signed

if TYPE_CHECKING:
    from ganzoo.models.checkpoint import Checkpoint
    from ganzoo.tasks.task import Task

MOST_GRID_PIXELS = 100_000_000


def _earlier_samples(out: Path) -> Iterator[Path]:
    """The files that `sample` wrote in a folder, as far as they are unchanged."""
    pictures = (path for folder in ("", "images", "masks") for path in sorted((out / folder).glob("[0-9]*.png")))
    yield from (path for path in pictures if path.stem.isdecimal() and proven_role(path) == "sample")
    yield from (path for name in ("labels.json", "boxes.json") if is_ours(path := out / name))


def _write_files(task: "Task", config: Config, outputs: Outputs, zipped: bool) -> None:
    out, drawn = outputs.path, task.sample_files(config)
    drawn = chain([next(drawn)], drawn)  # a wrong label fails here, before anything is replaced
    files = (
        (name, signed(own, os.path.basename(name), "sample") if name.endswith(".png") else own) for name, own in drawn
    )
    if zipped:
        with outputs.open(out) as file, ZipFile(file, "w") as archive:
            for name, content in files:
                archive.writestr(name, content)
        return
    earlier = set(_earlier_samples(out))
    outputs.check(path for name in task.sample_names(config["n"]) if (path := out / name) not in earlier)
    outputs.remove(list(earlier))
    for name, content in files:
        outputs.write(out / name, content)


def _check_not_training_data(file: Path, saved: "Checkpoint") -> None:
    from ganzoo.data.provenance import fingerprint_of

    data = saved.get("run", {}).get("config", {}).get("data", {})
    sets = [os.path.realpath(data[key]) for key in ("root", "a", "b", "extra") if data.get(key)]
    if os.path.realpath(file) in sets or fingerprint_of(file) in saved["seen"]:
        raise UserError(f"The run was trained on {file}, so it is never replaced. Choose another out=.")


def _write(path: Path, kind: str, config: Config, outputs: Outputs) -> None:
    from ganzoo.files.pictures import GIF_COMMENT, png
    from ganzoo.tasks import task_of
    from ganzoo.training.opening import open_model

    model, saved = open_model(path, config)
    task, out, n = task_of(model), outputs.path, config["n"]
    task.check_keys(config, ("label", "truncation", "mix"), task.sample_keys)
    if out.is_file():
        _check_not_training_data(out, saved)
    if kind == "grid":
        if n > (most := MOST_GRID_PIXELS // model.resolution**2):
            raise UserError(f"A grid holds at most {most:,} of these. Use a folder or a .zip.")
        outputs.write_png(out, png(task.sample_sheet(config)), "sheet")
    elif kind == "walk":
        if n * config["frames"] > (most := 5 * MOST_GRID_PIXELS // model.resolution**2):
            raise UserError(f"A .gif holds at most {most:,} of these in all its frames. Lower n= or frames=.")
        frames = (frame.convert("RGB").quantize() for frame in task.sample_frames(config))
        with outputs.open(out) as file:
            next(frames).save(
                file, "GIF", save_all=True, append_images=frames, duration=60, loop=0, comment=GIF_COMMENT
            )
    else:
        _write_files(task, config, outputs, kind == "zip")


@command(
    "sample",
    "run",
    n=Count,
    overwrite=bool,
    seed=Seed,
    truncation=NotNegative | None,
    mix=bool | None,
    frames=Count,
    device=Device,
)
def main(config: Config) -> None:
    path, out = checkpoint_of("run", config["run"]), output_path(config["out"], "samples")
    kind = {".zip": "zip", ".png": "grid", ".gif": "walk"}.get(out.suffix.lower(), "folder")
    if kind == "folder" and re.fullmatch(r"\.(jpe?g|webp|tiff?|bmp|tar|gz)", out.suffix.lower()):
        raise UserError(f"out={out} is not a kind that sample writes. Give a folder, a .zip, a .png or a .gif.")
    if config["mix"] and kind != "grid":
        raise UserError("mix=true draws one grid. Give out= a name that ends in .png.")
    with Outputs(out, config["overwrite"], [path]) as outputs:
        outputs.check(islice(_earlier_samples(out), 1) if kind == "folder" else [out])
        load_libraries()
        _write(path, kind, config, outputs)

    from ganzoo.core.console import counted, say

    say(f"Wrote {counted(config['n'], 'image')} to {out}")


if __name__ == "__main__":
    main()
