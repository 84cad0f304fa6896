"""python -m ganzoo.sample: draw images from a run."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zipfile import ZipFile

from ganzoo.cli.launch import command, given_keys, load_libraries
from ganzoo.config.keys import words
from ganzoo.core import Config, Count, Device, NotNegative, Seed, UserError, number
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import CLASSES_FILE, checkpoint_of, output_path
from ganzoo.files.signatures import is_ours, proven_role, signed

if TYPE_CHECKING:
    from ganzoo.models.checkpoint import Checkpoint
    from ganzoo.tasks.task import Task

MOST_GRID_PIXELS = 100_000_000


def _earlier_samples(out: Path, planned: Iterable[str] = ()) -> Iterator[Path]:
    """The files that `sample` wrote in a folder, as far as they are unchanged.

    It looks in the folders of the `planned` names, and in those of the classes that were last written there.
    """
    lists = [path for name in ("labels.json", "boxes.json", CLASSES_FILE) if is_ours(path := out / name)]
    lines = (out / CLASSES_FILE).read_bytes().splitlines() if out / CLASSES_FILE in lists else []
    names = chain(planned, (json.loads(line)["file_name"] for line in lines))
    folders = {"", "images", "masks", *map(os.path.dirname, names)}
    inside = (out / folder for folder in sorted(folders) if folder == os.path.basename(folder) != "..")
    pictures = (path for folder in inside for path in sorted(folder.glob("[0-9]*.png")))
    yield from (path for path in pictures if path.stem.isdecimal() and proven_role(path) == "sample")
    yield from lists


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
    earlier = set(_earlier_samples(out, names := task.sample_names(config)))
    outputs.check(path for name in names if (path := out / name) not in earlier)
    outputs.remove(list(earlier))
    for folder in {path.parent for path in earlier} - {out}:
        with suppress(OSError):  # it holds other files too
            folder.rmdir()
    for name, content in files:
        outputs.write(out / name, content)


def _check_not_training_data(file: Path, saved: "Checkpoint") -> None:
    from ganzoo.data.provenance import fingerprint_of

    data = saved.get("run", {}).get("config", {}).get("data", {})
    sets = [os.path.realpath(data[key]) for key in ("root", "a", "b", "extra") if data.get(key)]
    if os.path.realpath(file) in sets or fingerprint_of(file) in saved["seen"]:
        raise UserError(f"The run was trained on {file}, so it is never replaced. Choose another out=.")


def _write(path: Path, kind: str, config: Config, outputs: Outputs) -> int:
    """Returns how many samples it drew."""
    from ganzoo.files.pictures import GIF_COMMENT, png
    from ganzoo.tasks import task_of
    from ganzoo.training.opening import data_of_run, open_model

    model, saved = open_model(path, config)
    task, out = task_of(model), outputs.path
    task.check_keys(config, ("label", "truncation", "mix", "per_class", "keep"), task.sample_keys)
    if (config["keep"] or 1) < 1:
        if "run" not in saved:
            raise UserError(
                "keep= compares samples with the training photos, which this file does not name. Give its run."
            )
        settings = saved["run"]["config"]["data"] | {"extra": None}
        task.photos = data_of_run(saved, settings, words(config["trust"])).train
        if task.photos.names != model.classes:
            raise UserError(
                "keep= compares samples with the training photos, whose classes have changed. Put them back."
            )
    n = task.sample_count(config)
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
    return n


@command(
    "sample",
    "run",
    n=Count,
    per_class=Count | None,
    keep=Annotated[float, number(lambda share: 0.01 <= share <= 1, "a share from 0.01 to 1, such as 0.5")] | None,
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
    if config["per_class"] is not None and "n" in given_keys():
        raise UserError("n= and per_class= both say how many to draw. Leave one out.")
    for key in ("per_class", "keep"):
        if config[key] is not None and (config["mix"] or kind == "walk"):
            raise UserError(f"{key}= does not go with mix=true or with a .gif. Leave one out.")
    with Outputs(out, config["overwrite"], [path]) as outputs:
        outputs.check(islice(_earlier_samples(out), 1) if kind == "folder" else [out])
        load_libraries()
        count = _write(path, kind, config, outputs)

    from ganzoo.core.console import counted, say

    say(f"Wrote {counted(count, 'image')} to {out}")


if __name__ == "__main__":
    main()
