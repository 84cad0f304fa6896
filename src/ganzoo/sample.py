"""python -m ganzoo.sample: draw images from a run."""

import re
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

from omegaconf import DictConfig

from ganzoo.command import checked, launch, load_libraries
from ganzoo.errors import UserError
from ganzoo.files import atomic
from ganzoo.paths import check_unused, checkpoint_of, output_path

MOST_GRID_PIXELS = 100_000_000


def _earlier_samples(out: Path) -> list[Path]:
    """The files in a folder that have the names which sample writes."""
    pictures = (path for folder in ("", "images", "masks") for path in sorted((out / folder).glob("*.png")))
    lists = [path for name in ("labels.json", "boxes.json") if (path := out / name).exists()]
    return [path for path in pictures if re.fullmatch(r"\d{6,}", path.stem)] + lists


def sample(composed: DictConfig) -> None:
    config = checked(composed, "run")
    path, n = checkpoint_of("run", config["run"]), config["n"]
    out = output_path(config["out"], "samples")
    kind = {".zip": "zip", ".png": "grid", ".gif": "walk"}.get(out.suffix.lower(), "folder")
    if kind == "folder" and re.fullmatch(r"\.(jpe?g|webp|tiff?|bmp|tar|gz)", out.suffix.lower()):
        raise UserError(f"out={out} is not a kind that sample writes. Give a folder, a .zip, a .png or a .gif.")
    if config["mix"] and kind != "grid":
        raise UserError("mix=true draws one grid. Give out= a name that ends in .png.")
    earlier = [out] if kind != "folder" else _earlier_samples(out)
    check_unused(earlier, config["overwrite"])

    load_libraries()
    from ganzoo.console import counted, say
    from ganzoo.pictures import write_png
    from ganzoo.runs.opening import open_model
    from ganzoo.tasks import task_of

    model, _ = open_model(path, config)
    task = task_of(model)
    task.check_keys(config, ("label", "truncation", "mix"), task.sample_keys)
    if kind == "grid":
        if n > (most := MOST_GRID_PIXELS // model.resolution**2):
            raise UserError(f"A grid holds at most {most:,} of these. Use a folder or a .zip.")
        write_png(task.sample_sheet(config), out)
    elif kind == "walk":
        if n * config["frames"] > (most := 5 * MOST_GRID_PIXELS // model.resolution**2):
            raise UserError(f"A .gif holds at most {most:,} of these in all its frames. Lower n= or frames=.")
        frames = (frame.convert("RGB").quantize() for frame in task.sample_frames(config))
        with atomic(out) as file:
            next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=60, loop=0)
    else:
        files = task.sample_files(config)
        files = chain([next(files)], files)  # a wrong label fails here, before anything is replaced
        if kind == "zip":
            with atomic(out) as file, ZipFile(file, "w") as archive:
                for name, content in files:
                    archive.writestr(name, content)
        else:
            for stale in earlier:
                stale.unlink()
            for name, content in files:
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (out / name).write_bytes(content)
    say(f"Wrote {counted(n, 'image')} to {out}")


def main(arguments: list[str] | None = None) -> None:
    launch("sample", sample, arguments)


if __name__ == "__main__":
    main()
