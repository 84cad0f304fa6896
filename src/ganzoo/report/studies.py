"""What does_it_help and tune leave beside their runs, as tables for the page."""

from pathlib import Path
from typing import NamedTuple

from ganzoo.core import Config
from ganzoo.files.parsing import load_json
from ganzoo.files.paths import TUNING_FILE, VERDICT_FILE
from ganzoo.files.signatures import is_ours
from ganzoo.report.tables import Cell, Grid


class Advice(NamedTuple):
    sentence: str
    header: list[str]
    rows: list[list[Cell]]


def _saved(path: Path) -> Config:
    return load_json(path.read_bytes()) if is_ours(path) else {}


def advice_in(folder: Path) -> Advice | None:
    if "advice" not in (saved := _saved(folder / VERDICT_FILE)):
        return None
    rows = []
    for arm, own in saved["arms"].items():
        change = Cell(f"{own['change']:+.3f} ± {own['margin']:.3f}", own["change"]) if "change" in own else Cell("")
        rows.append([Cell(own.get("title", arm)), Cell(f"{own['mean']:.3f}", own["mean"]), change])
    return Advice(saved["advice"], ["trained with", saved.get("title") or saved["score"], "change ± 95%"], rows)


def longer_training(folder: Path) -> str | None:
    """The command that trains a tuning's winner for longer."""
    return _saved(folder / TUNING_FILE).get("final", {}).get("command")


def search_in(folder: Path) -> Grid | None:
    if not (trials := _saved(folder / TUNING_FILE).get("trials")):
        return None
    rounds, rows = range(max(len(own["scores"]) for own in trials)), []
    for own in trials:
        scores = [Cell(f"{score:.4g}", score) for score in own["scores"]] + [Cell("")] * len(rounds)
        settings = " ".join(f"{key.removeprefix('model.')}={value}" for key, value in own["settings"].items())
        note = own["failure"] or "collapsed or memorised" * any(flagged for flagged, _ in own["standings"][-1:])
        rows.append([Cell(own["name"]), *scores[: len(rounds)], Cell(settings or "the defaults"), Cell(note)])
    return ["run", *(f"round {index + 1}" for index in rounds), "settings", "flags"], rows
