"""python -m ganzoo.sample: draw images from a run."""

import re
from itertools import chain
from zipfile import ZipFile

from omegaconf import DictConfig

from ganzoo.command import checked, launch
from ganzoo.errors import UserError
from ganzoo.files import atomic
from ganzoo.paths import check_unused, checkpoint_of, output_path

MOST_GRID_PIXELS = 100_000_000


def sample(composed: DictConfig) -> None:
    config = checked(composed, "run")
    path, n = checkpoint_of("run", config["run"]), config["n"]
    out = output_path(config["out"], "samples")
    kind = {".zip": "zip", ".png": "grid"}.get(out.suffix.lower(), "folder")
    if kind == "folder" and re.fullmatch(r"\.(jpe?g|gif|webp|tiff?|bmp|tar|gz)", out.suffix.lower()):
        raise UserError(f"out={out} is not a kind that sample writes. Give a folder, a .zip, or a .png for one grid.")
    earlier = [out] if kind != "folder" else sorted(p for p in out.glob("*.png") if re.fullmatch(r"\d{6,}", p.stem))
    check_unused(earlier, config["overwrite"])

    import torch

    from ganzoo.console import say, tracked
    from ganzoo.pictures import as_image, grid, png, write_png
    from ganzoo.runs.opening import open_model
    from ganzoo.tasks import task_of

    model, _ = open_model(path, config)
    if kind == "grid" and n * model.resolution**2 > MOST_GRID_PIXELS:
        raise UserError(
            f"A grid holds at most {MOST_GRID_PIXELS // model.resolution**2:,} of these. Use a folder or a .zip."
        )
    label = config["label"]
    label = int(label) if str(label).isdecimal() and str(label) not in model.classes else label
    chunks = task_of(model).samples(n, config["seed"], label, config["truncation"])
    chunks = chain([next(chunks)], chunks)  # a wrong label fails here, before anything is replaced
    images = tracked(chain.from_iterable(chunk.cpu() for chunk in chunks), n, "Sampling")
    if kind == "grid":
        write_png(grid(torch.stack(list(images))), out)
    elif kind == "zip":
        with atomic(out) as file, ZipFile(file, "w") as archive:
            for index, pixels in enumerate(images):
                archive.writestr(f"{index:06d}.png", png(as_image(pixels)))
    else:
        for stale in earlier:
            stale.unlink()
        for index, pixels in enumerate(images):
            write_png(as_image(pixels), out / f"{index:06d}.png")
    say(f"Wrote {n:,} image{'s' * (n > 1)} to {out}")


def main(arguments: list[str] | None = None) -> None:
    launch("sample", sample, arguments)


if __name__ == "__main__":
    main()
