"""A sweep, or a study, from its jobs to its ranking."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ganzoo.command import quoted
from ganzoo.config import Config
from ganzoo.console import say, table
from ganzoo.errors import UserError
from ganzoo.paths import shell_word
from ganzoo.runs.runner import Job, Runner, visible_gpus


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
    groups: dict[str, list[tuple[Job, Config]]] = defaultdict(list)
    for job in jobs:
        if job.state == "done":
            protocol = (summary := job.summary()).get("protocol")
            title = "Without scores, and so not ranked:"
            if protocol:
                title = (
                    f"Ranked by KID in {protocol['network']} ({protocol['resize']}), "
                    f"{protocol['fake_count']:,} samples against {protocol['real_count']:,} images of "
                    f"{protocol['reference']} ({protocol['reference_digest'][:6]}) at {protocol['resolution']} px:"
                )
            groups[title].append((job, summary))
    for title, members in groups.items():
        members.sort(key=lambda member: (bool(member[1]["flags"]), member[1]["scores"].get("kid", 0)))
        say(f"\n{title}", "bold")
        shown = [name for name in ("kid", "fid", "precision", "recall", "spread") if name in members[0][1]["scores"]]
        rows = (
            [
                place if shown else "",
                job.name,
                *(f"{summary['scores'][name]:.4g}" for name in shown),
                f"{summary['steps']:,}",
                f"{summary['train_seconds']:,.0f}",
                ", ".join(summary["flags"]),
            ]
            for place, (job, summary) in enumerate(members, 1)
        )
        table(["", "run", *shown, "steps", "seconds", "flags"], rows)
    if groups:
        say(f"The runs are in {folder}")


def run_study(stages: Config, folder: Path, shared: Sequence[str], trainer: Config) -> list[Job]:
    """Each stage is a list of overrides, in which {NAME} stands for the run folder of the stage of that name."""
    jobs = []
    for name, overrides in stages.items():
        if not isinstance(overrides, list) or not name.replace("-", "_").isidentifier():
            raise UserError(f"stages.{name} must have a plain name, and be a list of overrides such as [model=dcgan].")
        after = [other for other in stages if any(f"{{{other}}}" in override for override in overrides)]
        for other in after:
            overrides = [override.replace(f"{{{other}}}", str(folder / other)) for override in overrides]
        overrides = [quoted(override, sweeping=False) for override in overrides]
        own = {override.partition("=")[0].lstrip("+") for override in overrides}
        rest = [override for override in shared if override.partition("=")[0].lstrip("+") not in own]
        jobs.append(Job(name, [*rest, *overrides], folder / name, after, gpus_wanted(trainer)))
    run_jobs(jobs, folder)
    print_ranking(jobs, folder)
    return jobs
