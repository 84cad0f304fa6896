"""A sweep, or a study, from its jobs to its ranking."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ganzoo.command import quoted
from ganzoo.config import Config
from ganzoo.console import say, table
from ganzoo.errors import UserError
from ganzoo.metrics.display import protocol_line
from ganzoo.metrics.result import MAIN_SCORES, Result
from ganzoo.paths import shell_word
from ganzoo.runs.runner import Job, Runner, visible_gpus

COLUMNS = ("kid", "fid", "precision", "recall", "spread", "miou", "miou_real", "edit_kid", "edit_miou", "map", "map_50")


def gpus_wanted(trainer: Config) -> int:
    if trainer["accelerator"] in ("cpu", "mps"):
        return 0
    devices = trainer["devices"]
    return devices if isinstance(devices, int) and devices > 0 else sys.maxsize


def run_jobs(jobs: Sequence[Job], folder: Path) -> None:
    """Run them all, whichever fail."""
    arguments = sys.argv[1:]
    pairs = ((flag, arguments[index + 1]) for index, flag in enumerate(arguments) if flag in ("-cd", "--config-dir"))
    flags = [f"{flag}={value}" for flag, value in pairs] + [a for a in arguments if a.startswith("--config-dir=")]
    try:
        Runner(jobs, visible_gpus() if any(job.gpus for job in jobs) else [], flags).run()
    except KeyboardInterrupt:
        say(f"Stopped. To go on, give the same command with {shell_word('out', folder)}")
        raise


def failure(jobs: Sequence[Job]) -> UserError | None:
    failed = [job for job in jobs if job.state != "done"]
    reasons = "".join(f"\n  {job.name}: {job.reason}" for job in failed)
    return UserError(f"{len(failed)} of {len(jobs)} jobs did not finish:{reasons}") if failed else None


def print_ranking(jobs: Sequence[Job], folder: Path) -> None:
    """One table per protocol: scores from different data, networks or counts are never ranked together."""
    groups: dict[str, list[tuple[Job, Result]]] = defaultdict(list)
    for job in jobs:
        if job.state == "done" and job.command == "train":
            result, title = job.result(), "Without scores, and so not ranked:"
            if result.main:
                title = f"Ranked by {MAIN_SCORES[result.main][0]}, on {protocol_line(result.protocol)}:"
            groups[title].append((job, result))
    for title, members in groups.items():
        members.sort(key=lambda member: member[1].standing)
        say(f"\n{title}", "bold")
        shown = [name for name in COLUMNS if all(name in result.scores for _, result in members)]
        rows = (
            [
                place if shown else "",
                job.name,
                *(f"{result.scores[name]:.4g}" for name in shown),
                *(f"{job.summary()[key]:,.0f}" for key in ("steps", "train_seconds")),
                ", ".join(result.flags),
            ]
            for place, (job, result) in enumerate(members, 1)
        )
        table(["", "run", *shown, "steps", "seconds", "flags"], rows)
    if groups:
        say(f"The runs are in {folder}")


def run_study(stages: Config, folder: Path, shared: Sequence[str], trainer: Config) -> list[Job]:
    """Each stage is a list of overrides, in which {NAME} stands for the folder of the stage of that name.

    A list may start with another command than train. Such a stage gets none of the `shared` overrides.
    """
    jobs = []
    for name, overrides in stages.items():
        if not isinstance(overrides, list) or not name.replace("-", "_").isidentifier():
            raise UserError(f"stages.{name} must have a plain name, and be a list of overrides such as [model=dcgan].")
        overrides = [str(word) for item in overrides for word in (item if isinstance(item, list) else [item])]
        after = [other for other in stages if any(f"{{{other}}}" in override for override in overrides)]
        for other in after:
            overrides = [override.replace(f"{{{other}}}", str(folder / other)) for override in overrides]
        command = overrides[0] if overrides and overrides[0] in ("sample", "predict", "prepare") else "train"
        overrides = overrides[command != "train" :]
        overrides = [quoted(override, sweeping=False) for override in overrides]
        own = {override.partition("=")[0].lstrip("+") for override in overrides}
        rest = [
            override for override in shared if override.partition("=")[0].lstrip("+") not in own and command == "train"
        ]
        jobs.append(Job(name, [*rest, *overrides], folder / name, after, gpus_wanted(trainer), command))
    run_jobs(jobs, folder)
    print_ranking(jobs, folder)
    return jobs
