"""A sweep, or a study, from its jobs to its ranking."""

import os
import sys
from collections.abc import Sequence
from math import ceil, inf
from pathlib import Path
from typing import NamedTuple

from omegaconf import DictConfig

from ganzoo.config.overrides import config_folders, key_of, quoted
from ganzoo.core import Config, UserError
from ganzoo.core.console import say
from ganzoo.files.paths import shell_word
from ganzoo.metrics.result import SIGNS, Result
from ganzoo.report.boards import make_boards
from ganzoo.report.records import find_runs
from ganzoo.report.tables import print_boards
from ganzoo.runtime.cores import cores_in_use
from ganzoo.sweeps.runner import Job, More, Runner, visible_gpus

OF_ONE_SET = ("data.options", "data.format", "data.images", "data.annotations", "data.masks")


def gpus_wanted(trainer: Config) -> int:
    if trainer["accelerator"] in ("cpu", "mps"):
        return 0
    devices = trainer["devices"]
    return devices if isinstance(devices, int) and devices > 0 else sys.maxsize


class Workers(NamedTuple):
    """How jobs that are all alike share a machine."""

    runs: int  # at a time
    gpus: int  # of each run
    cores: int | None


def workers_for(config: Config) -> Workers:
    from ganzoo.runtime.hardware import pick_device  # a sweep on a CPU does without torch

    device = pick_device(config["trainer"]["accelerator"]).type
    if device == "cuda":
        each = min(gpus_wanted(config["trainer"]), len(visible_gpus()))
        return Workers(len(visible_gpus()) // each, each, None)
    cores = config["cores"] or ceil(cores_in_use() / 4)
    return Workers(max(1, cores_in_use() // cores), 0, cores) if device == "cpu" else Workers(1, 0, None)


def run_jobs(
    jobs: Sequence[Job], folder: Path, quiet: bool = False, more: More | None = None, workers: Workers | None = None
) -> None:
    """Run them all, whichever fail. The jobs that `more` gives want the GPUs and cores of the `workers`."""
    flags, _ = config_folders(sys.argv[1:])
    wants: Sequence[Job | Workers] = [workers] if workers else jobs
    gpus = visible_gpus() if any(own.gpus for own in wants) else []
    try:
        Runner(jobs, gpus, cores_in_use() if any(own.cores for own in wants) else 1, flags, more, quiet).run()
    except KeyboardInterrupt:
        say(f"Stopped. To go on, give the same command with {shell_word('out', folder)}")
        raise


def failure(jobs: Sequence[Job]) -> UserError | None:
    failed = [job for job in jobs if job.state != "done"]
    reasons = "".join(f"\n  {job.name}: {job.reason}" for job in failed)
    return UserError(f"{len(failed)} of {len(jobs)} jobs did not finish:{reasons}") if failed else None


def objective(result: Result | None, sweeper: DictConfig) -> float | None:
    """The main score, negated if the sweeper would otherwise seek its worst. No `result` counts as the worst."""
    if "direction" not in sweeper:
        return None if result is None else result.main_value
    way = -1 if "maximize" in str(sweeper.direction) else 1
    if result is None:
        return way * inf
    if result.main is None:
        raise UserError("A search needs a score to go by, and metrics=none gives this model none. Choose metrics=fast.")
    return way * SIGNS[result.main] * result.scores[result.main]


def check_sweep_folder(folder: Path) -> None:
    """Hydra and its plug-ins write these files without looking. A sweep's own start as given here."""
    for name, start in {"multirun.yaml": b"hydra:", "optimization_results.yaml": b"name: optuna"}.items():
        path, earlier = folder / name, folder / "multirun.yaml"
        if os.path.lexists(path) and not (
            not path.is_symlink()
            and path.read_bytes().startswith(start)
            and earlier.exists()
            and b"ganzoo.conf" in earlier.read_bytes()
        ):
            raise UserError(f"{path} already exists, and a sweep would write over it. Choose another out=.")


def print_ranking(jobs: Sequence[Job], folder: Path) -> None:
    names = {job.name for job in jobs if job.state == "done"}
    if records := [record for record in find_runs(folder) if record.name in names]:
        print_boards(make_boards(records, None), [record for record in records if record.problem])
        say(f"For a page with charts and pictures: python -m ganzoo.compare {shell_word('runs', folder)}")


def _filled(overrides: object, folders: dict[str, Path]) -> tuple[list[str], list[str]]:
    """The overrides, flattened and with each {NAME} as its folder, and the names that they used."""
    if not isinstance(overrides, list):
        raise UserError(f"{overrides} is not a list of overrides, such as [model=dcgan].")
    words = [str(word) for item in overrides for word in (item if isinstance(item, list) else [item])]
    used = [name for name in folders if any(f"{{{name}}}" in word for word in words)]
    for name in used:
        words = [word.replace(f"{{{name}}}", str(folders[name])) for word in words]
    return [quoted(word, sweeping=False) for word in words], used


def _command(overrides: object) -> str:
    first = overrides[0] if isinstance(overrides, list) and overrides else None
    return first if first in ("sample", "predict", "prepare") else "train"


def _repeats(overrides: object) -> bool:
    seeded = isinstance(overrides, list) and any(key_of(str(word)) == "seed" for word in overrides)
    return _command(overrides) != "prepare" and not seeded


def study_jobs(config: Config, folder: Path, shared: Sequence[str]) -> tuple[list[Job], list[str]]:
    """A study's jobs, and the overrides of its report. {NAME} in a stage stands for the folder of that stage.

    A stage may start with another command than train. It then gets none of the `shared` overrides, but for prepare,
    which gets those of the data. With `seeds`, a stage is run once for each, unless it is prepare or sets a seed.
    """
    stages = {name: overrides for name, overrides in config["stages"].items() if overrides is not None}
    if odd := next((name for name in stages if not name.replace("-", "_").isidentifier()), None):
        raise UserError(f"stages.{odd} needs a plain name, of letters, digits and underscores.")
    jobs: dict[str, Job] = {}
    for seed in reversed(config["seeds"] or [None]):  # so that the report's {NAME} is the first seed's
        own = {name: seed is not None and _repeats(overrides) for name, overrides in stages.items()}
        folders = {name: folder / (name + f"_seed-{seed}" * seeded) for name, seeded in own.items()}
        batch = {}
        for name, overrides in stages.items():
            (words, used), command = _filled(overrides, folders), _command(overrides)
            words = words[command != "train" :] + [f"seed={seed}"] * own[name]
            if any(key_of(word) == "cores" for word in words):
                raise UserError(f"stages.{name} sets cores=, which is the same for all stages. Give it to the study.")
            takes = {"train": "", "prepare": "data"}.get(command)
            taken = {*map(key_of, words)}
            rest = [o for o in shared if takes is not None and o.startswith(takes) and key_of(o) not in taken]
            if "data.root" in taken:  # it reads another set than the shared keys describe
                rest = [o for o in rest if not key_of(o).startswith(OF_ONE_SET)]
            after, gpus = [folders[other].name for other in used], gpus_wanted(config["trainer"])
            job = Job(folders[name].name, [*rest, *words], folders[name], after, gpus, command, config["cores"])
            batch[job.name] = job
        jobs = batch | jobs
    return list(jobs.values()), _filled(config["report"] or [], folders)[0]
