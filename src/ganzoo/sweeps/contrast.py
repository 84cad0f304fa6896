"""A study's verdict: how mAP changes between two sets of runs that are paired by seed, and how sure that is."""

import json
from pathlib import Path

import numpy as np

from ganzoo.core import Config, UserError
from ganzoo.core.console import say, table
from ganzoo.files.outputs import write_own
from ganzoo.metrics.intervals import Part, margin
from ganzoo.metrics.result import jackknife
from ganzoo.training.summary import read_summary


def interval(changes: np.ndarray, without_folds: np.ndarray) -> float:
    """Half of the 95% interval of the mean change, from each seed's change and its changes without each fold (S, F).

    The variance over seeds and the jackknife's over images are added, with Satterthwaite's degrees of freedom.
    """
    seeds, folds = without_folds.shape
    parts: list[Part] = [(changes.var(ddof=1) / seeds, seeds - 1)]
    parts += [(jackknife(without_folds.mean(0).tolist()) ** 2, folds - 1)] if folds > 1 else []
    return margin(parts)


def report_contrast(contrast: Config, folder: Path) -> None:
    """`contrast` lists the stages `without` and `with`. The verdict is printed, and written to contrast.json."""
    sides = [[read_summary(folder / name) for name in contrast[key]] for key in ("without", "with")]
    if (
        len(sides[0]) != len(sides[1])
        or len(sides[0]) < 2
        or any("map" not in run.get("scores", {}) for side in sides for run in side)
    ):
        raise UserError("contrast needs two or more detector stages in `without`, and as many in `with`.")
    verdict = {}
    for score in ("map", "map_50"):
        before, after = (
            np.array([[run["scores"][score], *run.get("folds", {}).get(score, [])] for run in side]) for side in sides
        )
        changes = after - before
        means = {"without": before[:, 0].mean(), "with": after[:, 0].mean(), "change": changes[:, 0].mean()}
        verdict[score] = means | {"margin": interval(changes[:, 0], changes[:, 1:])}
    protocol = sides[0][0]["protocol"]
    write_own(
        folder / "contrast.json", json.dumps({**verdict, "seeds": len(sides[0]), "protocol": protocol}, indent=2) + "\n"
    )
    say(f"\nMeans of {len(sides[0])} seeds, on {protocol['real_count']:,} real validation images:", "bold")
    rows = (
        [name, f"{v['without']:.3f}", f"{v['with']:.3f}", f"{v['change']:+.3f} ± {v['margin']:.3f}"]
        for name, v in verdict.items()
    )
    table(["score", "without", "with", "change (95%, over seeds and images)"], rows)
    change, doubt = verdict["map"]["change"], verdict["map"]["margin"]
    say(
        "The change in mAP is within its uncertainty."
        if abs(change) <= doubt
        else f"The extra data {'helped' if change > 0 else 'hurt'}."
    )
