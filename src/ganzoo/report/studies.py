"""What does_it_help and tune leave beside their runs, as tables for the page."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ganzoo.core import Config
from ganzoo.files.paths import TUNING_FILE, VERDICT_FILE
from ganzoo.files.signatures import own_json
from ganzoo.report.tables import Cell, Grid


class Advice(NamedTuple):
    title: str
    sentence: str
    header: list[str]
    rows: list[list[Cell]]


def advice_in(root: Path, runs: Iterable[Path]) -> list[Advice]:
    """That of each does_it_help that any of these runs, which lie below `root`, are a part of."""
    folders = dict.fromkeys([root, *(run.parent for run in runs if run != root)])
    found = {folder: own_json(folder / VERDICT_FILE) for folder in folders}
    return [_advice(folder.relative_to(root).parts, saved) for folder, saved in found.items() if "advice" in saved]


def _advice(place: tuple[str, ...], saved: Config) -> Advice:
    title = "Does added data help" + f" in {'/'.join(place)}" * bool(place) + "?"
    rows = []
    for arm, own in saved["arms"].items():
        change = Cell(f"{own['change']:+.3f} ± {own['margin']:.3f}", own["change"]) if "change" in own else Cell("")
        rows.append([Cell(own.get("title", arm)), Cell(f"{own['mean']:.3f}", own["mean"]), change])
    return Advice(title, saved["advice"], ["trained with", saved.get("title") or saved["score"], "change ± 95%"], rows)


def longer_training(folder: Path) -> str | None:
    """The command that trains a tuning's winner for longer."""
    return own_json(folder / TUNING_FILE).get("final", {}).get("command")


def search_in(folder: Path) -> Grid | None:
    if not (trials := own_json(folder / TUNING_FILE).get("trials")):
        return None
    rounds, rows = range(max(len(own["scores"]) for own in trials)), []
    for own in trials:
        scores = [Cell(f"{score:.4g}", score) for score in own["scores"]] + [Cell("")] * len(rounds)
        settings = " ".join(f"{key.removeprefix('model.')}={value}" for key, value in own["settings"].items())
        note = own["failure"] or "collapsed or memorised" * any(flagged for flagged, _ in own["standings"][-1:])
        rows.append([Cell(own["name"]), *scores[: len(rounds)], Cell(settings or "the defaults"), Cell(note)])
    return ["run", *(f"round {index + 1}" for index in rounds), "settings", "flags"], rows
