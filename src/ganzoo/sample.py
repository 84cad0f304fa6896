"""python -m ganzoo.sample: draw images from a run."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from ganzoo.cli.launch import command, given_keys, load_libraries
from ganzoo.config.keys import words
from ganzoo.core import Config, Count, Device, NotNegative, Seed, Share, UserError, number
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, checkpoint_of, existing, output_path
from ganzoo.files.samples import earlier_samples, write_samples

if TYPE_CHECKING:
    from ganzoo.models.checkpoint import Checkpoint

MOST_GRID_PIXELS = 100_000_000


def _check_not_training_data(file: Path, saved: "Checkpoint") -> None:
    from ganzoo.data.provenance import fingerprint_of

    data = saved.get("run", {}).get("config", {}).get("data", {})
    sets = [os.path.realpath(data[key]) for key in ("root", "a", "b", "extra") if data.get(key)]
    if os.path.realpath(file) in sets or fingerprint_of(file) in saved["seen"]:
        raise UserError(f"The run was trained on {file}, so it is never replaced. Choose another out=.")


def _write(path: Path, kind: str, config: Config, outputs: Outputs) -> int:
    """Returns how many samples it drew."""
    from ganzoo.files.pictures import png
    from ganzoo.files.signatures import GIF_COMMENT
    from ganzoo.tasks import task_of
    from ganzoo.training.opening import data_of_run, open_model

    model, saved = open_model(path, config)
    task, out = task_of(model), outputs.path
    if config["onto"] is not None and "onto" not in task.sample_keys:
        raise UserError(
            "onto= needs a model that paints defects into their surroundings. Train with experiment=defects."
        )
    task.check_keys(config, ("label", "truncation", "mix", "per_class", "keep", "paste", "format"), task.sample_keys)
    if task.samples_need_data or (config["keep"] or 1) < 1:
        use = "New defects are shaped like those of" if task.samples_need_data else "keep= compares samples with"
        if "run" not in saved:
            raise UserError(f"{use} the training photos, which this file does not name. Give its run.")
        settings = saved["run"]["config"]["data"] | {"extra": None}
        task.data = data_of_run(saved, settings, words(config["trust"]))
        if task.data.names != model.classes:
            raise UserError(f"{use} the training photos, whose classes have changed. Put them back.")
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
        write_samples(task.sample_files(config), task.sample_names(config), outputs)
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
    paste=Share | None,
    format=Literal["masks", "coco", "yolo"] | None,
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
    if config["format"] is not None and kind in ("grid", "walk"):
        raise UserError("format= is that of a labelled set. Give out= a folder or a .zip.")
    if config["onto"] is not None:
        check_apart(out, existing("onto", config["onto"]))
    with Outputs(out, config["overwrite"], [path, config["onto"]]) as outputs:
        outputs.check(islice(earlier_samples(out), 1) if kind == "folder" else [out])
        load_libraries()
        count = _write(path, kind, config, outputs)

    from ganzoo.core.console import counted, say

    say(f"Wrote {counted(count, 'image')} to {out}")


if __name__ == "__main__":
    main()
