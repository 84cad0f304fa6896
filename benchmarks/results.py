"""Keeps the figures of a study in docs/results/, and makes the tables of docs/results.md from those files.

python benchmarks/results.py NAME outputs/STUDY/report.csv    # keeps that study's runs as NAME, and renews the tables
python benchmarks/results.py                                  # only renews the tables
"""

import csv
import re
import sys
from itertools import groupby
from pathlib import Path
from statistics import fmean

DOCS = Path(__file__).parents[1] / "docs"
KEPT = ["row", "seed", "steps", "train_seconds", "tuning", "flags", "kid", "kid_train", "kid_floor", "spread"]
KEPT += ["row_mean", "row_margin", "change", "change_margin", "miou", "edit_kid", "edit_miou"]


def runs_in(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [run for run in csv.DictReader(file) if run["row"]]


def keep(name: str, report: Path) -> None:
    with (DOCS / "results" / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, KEPT, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(run for run in runs_in(report) if run["kid"])  # which leaves out a painters' judge


def _cells(runs: list[dict[str, str]]) -> dict[str, str]:
    def mean(key: str) -> float:
        return fmean(float(run[key]) for run in runs)

    def if_given(key: str, digits: int) -> str:
        return f"{mean(key):.{digits}f}" if first.get(key) else ""

    first = runs[0]
    return {
        "Run": f"`{first['row']}`",
        "Held-out KID ± 95%": f"{mean('row_mean'):.1f} ± {mean('row_margin'):.1f}",
        "Change ± 95%": f"{mean('change'):+.1f} ± {mean('change_margin'):.1f}" if first["change"] else "",
        "Each seed": ", ".join(f"{float(run['kid']):.0f}" for run in runs),
        "Spread": if_given("spread", 2),
        "mIoU": if_given("miou", 3),
        "Edit KID": if_given("edit_kid", 1),
        "Edit mIoU": if_given("edit_miou", 3),
        "Steps": f"{mean('steps'):,.0f}",
        "Tuning": first["tuning"].replace("none", ""),
        "Flags": ", ".join(sorted({run["flags"] for run in runs} - {""})),
    }


def table(name: str) -> str:
    rows = [
        _cells(list(runs)) for _, runs in groupby(runs_in(DOCS / "results" / f"{name}.csv"), lambda own: own["row"])
    ]
    header = [title for title in rows[0] if any(row[title] for row in rows)]
    first, *rest = ("| " + " | ".join(own) + " |" for own in [header, *([row[key] for key in header] for row in rows)])
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def renewed(page: str) -> str:
    """Each table follows a comment that names its file."""
    return re.sub(r"(<!-- results/(\w+)\.csv -->\n\n)(\|.*\n)*", lambda found: f"{found[1]}{table(found[2])}\n", page)


if __name__ == "__main__":
    if sys.argv[1:]:
        keep(sys.argv[1], Path(sys.argv[2]))
    (DOCS / "results.md").write_text(renewed((DOCS / "results.md").read_text("utf-8")), "utf-8")
