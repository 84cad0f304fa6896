"""Where ganzoo keeps things, and checks on the paths that users give. Quick to import."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath
from shlex import join
from subprocess import list2cmdline

from platformdirs import user_cache_path, user_data_path

from ganzoo.core.errors import UserError, nearest
from ganzoo.files.hub import HUB, downloaded

EXPORTED = "model.safetensors"
VERDICT_FILE = "contrast.json"  # of experiment=does_it_help
TUNING_FILE, BEST_FOLDER = "tuning.json", "best"  # of tune
BOXES_FILE, YOLO_FILE = "boxes.json", "data.yaml"  # of a labelled set that ganzoo writes
CLASSES_FILE = "metadata.jsonl"  # the class of each sample, as Hugging Face's image folders give it
FAILURE_FILE = ".failure.txt"  # why a sweep's job failed
RUN_ENTRIES = ("checkpoints", "config.yaml", "metrics.csv", "summary.json", "tensorboard", "wandb")
RUN_PICTURE = re.compile(r"(samples|reconstructions|mixing|nearest|heat_maps)(_\d{7,})?\.png")


def user_path(value: str | os.PathLike[str]) -> Path:
    """As a shell reads it: ~ is a home folder, and ~name is just a name unless there is such a user."""
    return Path(os.path.expanduser(value))


def data_home() -> Path:
    return user_path(os.environ.get("GANZOO_DATA") or user_data_path("ganzoo"))


def cache_home() -> Path:
    return user_path(os.environ.get("GANZOO_CACHE") or user_cache_path("ganzoo"))


def existing(key: str, value: str | os.PathLike[str]) -> Path:
    """The path, or an error that offers the nearest name in the last folder on it that does exist."""
    path = user_path(value)
    if path.exists():
        return path
    missing = next((part for part in reversed([path, *path.parents]) if not part.exists()), path)
    listable = missing.parent.is_dir() and os.access(missing.parent, os.R_OK)
    near = nearest(missing.name, os.listdir(missing.parent)) if listable else None
    hint = f"Did you mean {missing.parent / near / path.relative_to(missing)}?" if near else "Check the path."
    raise UserError(f"{key}={path} does not exist. {hint}")


@cache
def _stamp() -> str:
    return datetime.now().strftime("%Y-%m-%d_%H-%M-%S")


def output_path(given: str | None, name: str) -> Path:
    """The `out=` that was given, or else a folder under outputs/ that is named for when this command started."""
    return Path("outputs", f"{_stamp()}_{name}") if given is None else user_path(str(given))


def own_outputs_in(folder: str, names: list[str]) -> list[str]:
    """The relative paths below a folder, whose entries are `names`, that a run or a command made for itself."""
    if "checkpoints" in names and Path(folder, "checkpoints", "last.ckpt").exists():
        pictures = (path.name for path in Path(folder, "samples").glob("*.png"))
        return [*RUN_ENTRIES, *(f"samples/{name}" for name in pictures if RUN_PICTURE.fullmatch(name))]
    stamped = (name for name in names if re.match(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_", name))
    return list(stamped) if os.path.basename(os.path.abspath(folder)) == "outputs" else []


def checkpoint_of(key: str, run: str | os.PathLike[str], names: tuple[str, ...] = ("best", "last")) -> Path:
    """`run` if it is a file, or else the first of the named checkpoints that the run folder has, or an export."""
    if str(run).casefold().startswith(HUB):
        return downloaded(key, str(run), EXPORTED)
    path = existing(key, run)
    if path.is_file():
        return path
    for name in names:
        if (found := path / "checkpoints" / f"{name}.ckpt").is_file():
            return found
    if "best" in names and (path / EXPORTED).is_file():
        return path / EXPORTED
    below = sorted(found.parents[1] for found in path.glob("*/checkpoints/last.ckpt"))
    hint = f"Pick one of the runs in it, such as {below[-1]}." if below else "Give a folder that training wrote."
    if not below and (theirs := sorted(own for own in path.iterdir() if own.suffix.lower() in (".pkl", ".pt", ".pth"))):
        generator = next((own for own in reversed(theirs) if "G" in own.stem and "optim" not in own.stem), theirs[-1])
        hint = f"For a published model, give the generator's own file, such as {generator}."
    raise UserError(f"{key}={path} has no checkpoints/{names[-1]}.ckpt. {hint}")


def folder_names(names: Sequence[str]) -> list[str]:
    """For each name, one that every system allows for a folder, and that differs from the others in more than case."""
    found: dict[str, str] = {}
    for name in names:
        plain = re.sub(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]|^[. ]|[. ]$', "_", name[:60]) or "_"
        plain = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d|metadata)(?=\.|$)", r"\1_", plain)
        own = next(own for n in count(1) if (own := plain if n == 1 else f"{plain}_{n}").casefold() not in found)
        found[own.casefold()] = own
    return list(found.values())


def picture_paths(names: list[str], folder: Path) -> list[Path]:
    """Each relative name below `folder`, as a PNG. Names that would then clash keep their own suffix before .png."""
    stems = [str(PurePosixPath(name).with_suffix("")) for name in names]
    uses = Counter(stem.casefold() for stem in stems)
    paths, taken = [], set()
    for name, stem in zip(names, stems, strict=True):
        chosen = stem if uses[stem.casefold()] == 1 or name.casefold().endswith(".png") else name
        while chosen.casefold() in taken:
            chosen += "_"
        taken.add(chosen.casefold())
        paths.append(folder / f"{chosen}.png")
    return paths


def check_apart(out: Path, source: Path) -> None:
    """Results written among their inputs could replace them, and would be read as inputs next time."""
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"Writing {out} would change {source}, which is being read. Choose an out= apart from it.")


def check_no_run(folder: Path) -> None:
    if (folder / "checkpoints" / "last.ckpt").exists():
        raise UserError(
            f"{folder} already holds a run. Continue it with {shell_word('resume', folder)}, or change out=."
        )
    for pattern in ("config.yaml", "metrics.csv", "summary.json", "checkpoints/*.ckpt", "samples/*.png", ".lock"):
        if used := next((own for own in folder.glob(pattern) if own.name != ".lock" or own.lstat().st_size), None):
            raise UserError(f"{used} already exists, and a run would write over it. Choose another out=.")


def shell_line(*words: str) -> str:
    """The words, quoted so that they can be pasted into this system's shell."""
    return list2cmdline(words) if os.name == "nt" else join(words)


def shell_word(key: str, path: Path) -> str:
    return f"{key}={shell_line(str(path))}"
