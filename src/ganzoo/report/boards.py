"""Leaderboards: runs that may be compared, pooled over their seeds, with intervals and ties."""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import inf, isfinite
from statistics import fmean, variance

from ganzoo.core import UserError, suggestion
from ganzoo.data.readers import is_conditional
from ganzoo.metrics.display import protocol_line
from ganzoo.metrics.intervals import margin, moderated
from ganzoo.metrics.result import MAIN_SCORES, SIGNS
from ganzoo.report.records import Record

TITLES = MAIN_SCORES | {"fid": "FID", "mifid": "MiFID", "map_50": "mAP@0.5"}
TITLES |= {name: name for name in ("precision", "recall", "coverage", "spread", "reconstruction")}
TITLES |= {"miou_real": "real mIoU", "edit_kid": "edit KID", "edit_miou": "edit mIoU", "kid_untranslated": "KID before"}
UNSOUND = {"memorized", "collapsed"}
ASIDES = ("reference", "picked_on", "reconstruction_count")  # of a protocol: they do not bear on the ranking
VARIED = 0.6  # of spread


@dataclass
class Row:
    """The runs of one config on one training set."""

    runs: list[Record]
    name: str
    mean: float = 0.0
    margin: float = 0.0  # half of the 95% interval
    rank: int = 0
    tied: bool = False
    seeds_count: bool = True  # whether the interval covers the variation between seeds
    notes: str = ""  # what makes its comparison unequal

    @property
    def place(self) -> str:
        return f"{self.rank}{' (tie)' * self.tied}"

    @property
    def flags(self) -> list[str]:
        return list(dict.fromkeys(flag for run in self.runs for flag in run.flags))

    @property
    def seeds(self) -> str:
        return f"{len(self.distinct)} ({', '.join(str(run.config['seed']) for run in self.distinct)})"

    @property
    def distinct(self) -> list[Record]:
        """A copy of a run, or its exact repeat, is no further evidence."""
        return list({(run.config["seed"], run.result.main_value): run for run in self.runs}.values())

    def score(self, name: str) -> float:
        return fmean(run.result.scores[name] for run in self.distinct)

    def fact(self, name: str) -> float:
        return fmean(run.summary.get(name, 0) for run in self.distinct)


@dataclass
class Board:
    job: str
    protocol: dict
    score: str
    rows: list[Row]

    @property
    def title(self) -> str:
        return f"{self.job}: {self.protocol['reference']}"

    @property
    def protocol_line(self) -> str:
        return protocol_line(self.protocol)

    @property
    def runs(self) -> list[Record]:
        return [run for row in self.rows for run in row.runs]

    @property
    def columns(self) -> list[str]:
        """The other scores that all its runs have."""
        return [name for name in TITLES if name != self.score and all(name in run.result.scores for run in self.runs)]

    @property
    def verdict(self) -> str:
        first = [row for row in self.rows if row.rank == 1]
        if len(self.rows) == 1:
            return "There is nothing to compare it with."
        if UNSOUND & set(first[0].flags):
            return "Every row has collapsed or memorised, so none can be recommended."
        if len(first) > 1:
            return f"A tie for first: {', '.join(row.name for row in first)}. More seeds may tell them apart."
        alone = "" if first[0].seeds_count else " That leaves out the luck of the seed: train a second one."
        alike = "spread" in self.columns and first[0].score("spread") < VARIED
        return f"{first[0].name} is best, beyond the intervals.{alone}{' But its samples vary little.' * alike}"

    def differences(self) -> dict[str, list[str]]:
        """Each setting in which the rows differ. Those below `model.` count only among rows of one model."""
        settings = [row.runs[0].settings for row in self.rows]
        by_model = defaultdict(list)
        for own in settings:
            by_model[own["model.name"]].append(own)

        def differs(key: str) -> bool:
            inner = key.startswith("model.") and key not in ("model.name", "model.attached", "model.loss")
            return any(
                len({own.get(key) for own in group}) > 1 for group in (by_model.values() if inner else [settings])
            )

        keys = dict.fromkeys(key for own in settings for key in own)
        return {key: [own.get(key, "") for own in settings] for key in keys if differs(key)}


def _row(runs: list[Record]) -> Row:
    """It is named after its folders, less their seeds, where that leaves one name."""
    names = {re.sub(rf"[_ -]seed[-_=]?\d+|_{run.config['seed']:d}$", "", run.name) for run in runs}
    return Row(
        sorted(runs, key=lambda run: run.config["seed"]),
        names.pop() if len(names) == 1 else f"{runs[0].name} and {len(runs) - 1} more",
    )


def _rank(board: Board) -> None:
    """Rows whose intervals overlap that of a group's leader share its rank. Unsound rows come last."""
    values = [[run.result.scores[board.score] for run in row.distinct] for row in board.rows]
    spreads = [(variance(own) if len(own) > 1 else 0.0, len(own) - 1.0) for own in values]
    sound = [not UNSOUND & set(row.flags) for row in board.rows]
    for index, (row, own) in enumerate(zip(board.rows, values, strict=True)):
        seeds = moderated(spreads[index], [part for i, part in enumerate(spreads) if i != index and sound[i]])
        sampling = fmean(run.result.errors.get(board.score, 0.0) ** 2 for run in row.distinct)
        # Every seed is scored on the same validation images, so more seeds do not shrink their error.
        folds = row.runs[0].result.folds.get(board.score)
        parts = [(sampling, len(folds) - 1.0) if folds else (sampling / len(own), inf)]
        row.mean, row.seeds_count = fmean(own), seeds is not None
        row.margin = margin(parts + ([] if seeds is None else [(seeds[0] / len(own), seeds[1])]))
    board.rows.sort(key=lambda row: (bool(UNSOUND & set(row.flags)), SIGNS[board.score] * row.mean))
    leader = board.rows[0]
    for place, row in enumerate(board.rows, 1):
        alike = bool(UNSOUND & set(row.flags)) == bool(UNSOUND & set(leader.flags))
        if row is not leader and alike and abs(row.mean - leader.mean) <= row.margin + leader.margin:
            row.rank, row.tied, leader.tied = leader.rank, True, True
        else:
            row.rank, leader = place, row


def _training_set(run: Record) -> str:
    """Empty where digests differ anyway: a conditional run's covers its classes, and an older run's is another kind."""
    comparable = "training_digest" in run.summary and not is_conditional(run.config["data"])
    return run.training_set.split()[0] if comparable else ""


def _note_inequalities(board: Board) -> None:
    learnt_from = [_training_set(row.runs[0]) for row in board.rows]
    sets = list(dict.fromkeys(filter(None, learnt_from)))
    learnt_from = learnt_from if len(sets) > 1 else [""] * len(board.rows)
    aspects = [
        [row.runs[0].budget for row in board.rows],
        ["uses class labels" * is_conditional(row.runs[0].config["data"]) for row in board.rows],
        [f"training set {1 + sets.index(own)}" if own else "" for own in learnt_from],
        ["fine-tuned" * bool(row.runs[0].config["init"]) for row in board.rows],
        ["extra data" * bool(row.runs[0].config["data"]["extra"]) for row in board.rows],
        [f"{row.runs[0].summary['world_size']} × {row.runs[0].summary['device']}" for row in board.rows],
    ]
    for index, row in enumerate(board.rows):
        row.notes = ", ".join(own[index] for own in aspects if len(set(own)) > 1 and own[index])


def protocol_key(record: Record) -> tuple:
    """Equal for runs that may be ranked together. A set is known by its pixels, and not by its name."""
    protocol = {key: value for key, value in record.result.protocol.items() if key not in ASIDES}
    return record.job, *sorted((key, str(value)) for key, value in protocol.items())


def make_boards(records: list[Record], by: str | None) -> list[Board]:
    """Records that cannot be ranked are given their `problem`."""
    if by is not None and by not in SIGNS:
        raise UserError(f"by={by} is not a score to rank by. {suggestion(by, SIGNS)}")
    groups: dict[tuple, dict[tuple, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in (record for record in records if not record.problem):
        if record.result.main_value is None:
            record.problem = "finished without scores; rescore=true gives it some"
        elif not all(map(isfinite, record.result.scores.values())):
            record.problem = "its scores are not finite"
        else:
            groups[protocol_key(record)][record.training_set, *sorted(record.settings.items())].append(record)
    boards = []
    for configs in groups.values():
        first = next(iter(configs.values()))[0]
        score = by if by is not None and by in first.result.scores else str(first.result.main)
        boards.append(board := Board(first.job, first.result.protocol, score, list(map(_row, configs.values()))))
        _rank(board)
        _note_inequalities(board)
    return sorted(boards, key=lambda board: -len(board.runs))
