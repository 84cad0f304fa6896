"""Leaderboards: runs that may be compared, pooled over their seeds, with intervals and ties."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from statistics import fmean

import numpy as np

from ganzoo.core import UserError, suggestion
from ganzoo.core.geometry import in_words
from ganzoo.data.readers import is_conditional
from ganzoo.metrics.display import protocol_line
from ganzoo.metrics.intervals import Change
from ganzoo.metrics.result import MAIN_SCORES, SIGNS
from ganzoo.report.ranking import Ranking
from ganzoo.report.records import Record

TITLES = MAIN_SCORES | {"fid": "FID", "mifid": "MiFID", "map_50": "mAP@0.5", "kid_train": "training KID"}
TITLES |= {name: name for name in ("precision", "recall", "coverage", "spread", "reconstruction")}
TITLES |= {"probe_accuracy": "class accuracy"}
TITLES |= {"miou_real": "real mIoU", "edit_kid": "edit KID", "edit_miou": "edit mIoU", "kid_untranslated": "KID before"}
OF_ALL_MODELS = ("model.name", "model.attached", "model.loss", "model.lr.")
UNSOUND = {"memorized", "collapsed"}
ASIDES = (
    "reference",
    "picked_on",
    "reconstruction_count",
    "searched",
)  # of a protocol: they do not bear on the ranking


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
    seeds_matter: bool = True  # whether more seeds would do more than more photos to tell it from the next row
    beats: list[str] = field(default_factory=list)  # the names of the rows that are clearly worse
    change: tuple[Change, str] | None = None  # from a baseline, with its name
    notes: list[str] = field(default_factory=list)  # what makes its comparison unequal
    best: Record = field(init=False)  # of its runs

    @property
    def sound(self) -> bool:
        return not UNSOUND & set(self.flags)

    @property
    def place(self) -> str:
        return f"{self.rank}{' (tie)' * self.tied}{'*' * (not self.seeds_count)}"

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

    def has(self, name: str) -> bool:
        return all(name in run.result.scores for run in self.runs)

    def score(self, name: str) -> float:
        return fmean(run.result.scores[name] for run in self.distinct)

    def fact(self, name: str) -> float:
        return fmean(run.fact(name) for run in self.distinct)


@dataclass
class Board:
    job: str
    protocol: dict
    score: str
    rows: list[Row]
    title: str = ""  # no other board of its report has it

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

    def differences(self) -> dict[str, list[str]]:
        """Each setting in which the rows differ. Most below `model.` count only among rows of one model."""
        settings = [row.runs[0].settings for row in self.rows]
        by_model = defaultdict(list)
        for own in settings:
            by_model[own["model.name"]].append(own)

        def differs(key: str) -> bool:
            inner = key.startswith("model.") and not key.startswith(OF_ALL_MODELS)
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


def _rank(board: Board, baselines: Sequence[str]) -> None:
    """A row's rank is one more than the number of rows that clearly beat it. Unsound rows come last."""
    sign, rows = SIGNS[board.score], board.rows
    rows.sort(key=lambda row: (not row.sound, sign * row.score(board.score)))
    ranking = Ranking([[run.result for run in row.distinct] for row in rows], board.score, [row.sound for row in rows])
    beaten = np.array([ranking.beaten_by(index) for index in range(len(rows))])
    ranks, names = np.maximum.accumulate(1 + beaten.sum(0)).tolist(), np.array([row.name for row in rows], object)
    bases = sorted(
        (place for place, row in enumerate(rows) if row.name in baselines), key=lambda at: baselines.index(names[at])
    )
    sharing = Counter(ranks)
    for index, row in enumerate(rows):
        row.mean, row.margin, row.seeds_count = (
            row.score(board.score),
            ranking.margin(index),
            ranking.seeds_count[index],
        )
        row.rank, row.tied, row.beats = ranks[index], sharing[ranks[index]] > 1, names[beaten[index]].tolist()
        row.best = min(row.runs, key=lambda run: sign * run.result.scores[board.score])
        row.seeds_matter = ranking.seeds_matter(index, min(index + 1, len(rows) - 1))
        if bases and index not in bases:
            model = row.best.config["model"]["name"]
            base = next((own for own in bases if rows[own].runs[0].config["model"]["name"] == model), bases[0])
            row.change = ranking.change(index, base), rows[base].name


def _give_titles(boards: list[Board]) -> None:
    """Each is made longer until it is unlike the others."""
    for board in boards:
        board.title = f"{board.job}: {board.protocol['reference']}"
    for detail in (
        lambda own: f"at {in_words(own['resolution'], own.get('crop'))}",
        lambda own: f"by {own.get('metrics', 'its labels')}",
        lambda own: f"{own.get('fake_count', 0):,} samples",
        lambda own: f"set {own['reference_digest'][:6]}",
    ):
        kinds = defaultdict(set)
        for board in boards:
            kinds[board.title].add(detail(board.protocol))
        for board in boards:
            board.title += f", {detail(board.protocol)}" * (len(kinds[board.title]) > 1)
    uses = Counter(board.title for board in boards)
    for number, board in enumerate(boards, 1):
        board.title += f" (board {number})" * (uses[board.title] > 1)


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
        ["tuned" * (row.runs[0].tuning != "none") for row in board.rows],
        ["fine-tuned" * bool(row.runs[0].config["init"]) for row in board.rows],
        ["extra data" * bool(row.runs[0].config["data"]["extra"]) for row in board.rows],
        [f"{row.runs[0].summary['world_size']} × {row.runs[0].summary['device']}" for row in board.rows],
    ]
    differing = [own for own in aspects if len(set(own)) > 1]
    for index, row in enumerate(board.rows):
        row.notes = [own[index] for own in differing if own[index]]


def protocol_key(record: Record) -> tuple:
    """Equal for runs that may be ranked together. A set is known by its pixels, and not by its name."""
    protocol = {key: value for key, value in record.result.protocol.items() if key not in ASIDES}
    return record.job, *sorted((key, str(value)) for key, value in protocol.items())


def make_boards(records: list[Record], by: str | None, baselines: Sequence[str] = ()) -> list[Board]:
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
        _rank(board, baselines)
        _note_inequalities(board)
    boards.sort(key=lambda board: -len(board.runs))
    _give_titles(boards)
    return boards
