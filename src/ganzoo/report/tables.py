"""A board as rows of text: for the terminal, the page, Markdown, LaTeX and CSV."""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from io import StringIO
from math import isfinite
from operator import add
from typing import NamedTuple

from ganzoo.core.console import as_markdown, printable, say, table
from ganzoo.data.readers import is_conditional
from ganzoo.report.boards import TITLES, Board, Row
from ganzoo.report.origins import departures, pretrained_parts
from ganzoo.report.records import FLAGS, JOBS, Record
from ganzoo.report.verdicts import verdict

FACTS = {"steps": "steps", "images": "images", "train_seconds": "seconds", "images_per_second": "images/s"}
FACTS |= {"parameters": "parameters", "peak_memory_mb": "peak MB"}
CSV_COLUMNS = ["job", "data", "protocol", "rank", "tie", "run", "model", "seed", "status", "flags", "budget"]
CSV_COLUMNS += ["class_labels", "ranked_by", "row", "row_mean", "row_margin", *FACTS]
WIDE = {"MiFID", "coverage", "reconstruction", "images/s", "parameters", "peak MB", "departures", "images", "beats"}
WIDE |= {"recall", "precision"}
LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"±": r"$\pm$", "×": r"$\times$", "\\": r"\textbackslash{}"}
LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$", "|": r"\textbar{}"}
MARKDOWN_HEAD = "# Comparison of ganzoo runs\n"


class Cell(NamedTuple):
    text: str
    number: float | None = None  # to sort by


Grid = tuple[list[str], list[list[Cell]]]
"""A header, and rows."""


def _change(row: Row) -> Cell:
    if row.change is None:
        return Cell("")
    (change, margin), base = row.change
    return Cell(f"{change:+.3g} ± {margin:.2g} from {base}", change)


def cells(board: Board, row: Row, columns: list[str]) -> dict[str, Cell]:
    """By the columns' titles."""
    config, alone = row.runs[0].config, "*" * (not row.seeds_count)
    found = {
        "rank": Cell(row.place, next(place for place, own in enumerate(board.rows) if own is row)),
        "run": Cell(row.name),
        f"{TITLES[board.score]} ± 95%": Cell(f"{row.mean:.4g} ± {row.margin:.2g}{alone}", row.mean),
        "change ± 95%": _change(row),
        "beats": Cell(f"{len(row.beats)}", len(row.beats)) if row.seeds_count and board.rows[1:] else Cell(""),
        "flags": Cell(", ".join(row.flags)),
        "unequal": Cell(", ".join(row.notes)),
        "seeds": Cell(row.seeds),
    }
    found |= {TITLES[name]: Cell(f"{row.score(name):.4g}", row.score(name)) for name in columns}
    found |= {title: Cell(f"{row.fact(name):,.0f}", row.fact(name)) for name, title in FACTS.items()}
    return found | {
        "pretrained": Cell(", ".join(dict.fromkeys(pretrained_parts(config).values())) or "none"),
        "tuning": Cell(row.runs[0].tuning),
        "departures": Cell(", ".join(departures(config))),
    }


def grid(board: Board, left_out: Collection[str] = ()) -> Grid:
    """Without the columns that are empty."""
    columns = board.columns
    rows = [cells(board, row, columns) for row in board.rows]
    header = [title for title in rows[0] if title not in left_out and any(row[title].text for row in rows)]
    return header, [[row[title] for title in header] for row in rows]


def _setting(text: str) -> Cell:
    with suppress(ValueError):
        return Cell(text, float(text) if isfinite(float(text)) else None)
    return Cell(text)


def appendices(board: Board) -> dict[str, Grid]:
    """By their headings."""
    found, names, runs = {}, [[Cell(row.name)] for row in board.rows], board.runs
    kinds = dict.fromkeys(name for run in runs for name in run.result.scores if name.startswith("kid/"))
    if kinds and board.job == JOBS["gan"]:
        scores = [
            [Cell(f"{row.score(name):.4g}", row.score(name)) if row.has(name) else Cell("") for name in kinds]
            for row in board.rows
        ]
        found["KID by class"] = ["run", *(f"{name[4:]} " for name in kinds)], list(map(add, names, scores))
    if differences := board.differences():
        values = [list(map(_setting, own)) for own in zip(*differences.values(), strict=True)]
        found["Settings that differ"] = ["run", *differences], list(map(add, names, values))
    return found


def score_of(board: Board, run: Record) -> str:
    return f"{TITLES[board.score]} {run.result.scores[board.score]:.4g}"


def footnotes(board: Board) -> list[str]:
    notes, first = (
        [f"{flag}: {FLAGS[flag]}" for flag in FLAGS if any(flag in row.flags for row in board.rows)],
        board.rows[0],
    )
    if first.has("kid_floor"):
        notes.append(
            f"Scores are against held-out photos. Real training photos reach a KID of {first.score('kid_floor'):.3g}."
        )
    elif board.job == JOBS["gan"]:
        notes.append("Scores are against the training photos. data.holdout=true keeps some back to score on.")
    if first.has("probe_accuracy_real"):
        notes.append(f"The class accuracy of real held-out photos is {first.score('probe_accuracy_real'):.3g}.")
    return notes + ["* One seed: the rank and the interval leave out the luck of the seed."] * (not first.seeds_count)


def standing_of(record: Record) -> str:
    return record.problem + "".join(f" ({flag})" for flag in record.flags if flag not in record.problem)


def print_boards(boards: list[Board], unranked: list[Record]) -> None:
    for board in boards:
        say(f"\nRanked by {TITLES[board.score]}, on {board.protocol_line}:", "bold")
        header, rows = grid(board, WIDE)
        table(header, ([cell.text for cell in row] for row in rows))
        for line in [*footnotes(board), verdict(board)]:
            say(line)
    if unranked:
        say("\nNot ranked:", "bold")
        table(["run", "why"], ([record.name, standing_of(record)] for record in unranked))


def markdown(boards: list[Board], unranked: list[Record]) -> str:
    def lines(header: list[str], rows: list[list[str]]) -> list[str]:
        first, *rest = ("| " + " | ".join(map(as_markdown, row)) + " |" for row in [header, *rows])
        return [first, "|---" * len(header) + "|", *rest, ""]

    text = [MARKDOWN_HEAD]
    for board in boards:
        header, rows = grid(board)
        text += [f"## {as_markdown(board.title)}\n", *lines(header, [[cell.text for cell in row] for row in rows])]
        text += [
            f"{as_markdown(line)}\n"
            for line in (verdict(board), *footnotes(board), f"Protocol: {board.protocol_line}.")
        ]
    if unranked:
        text += ["## Not ranked\n", *lines(["run", "why"], [[record.name, standing_of(record)] for record in unranked])]
    return "\n".join(text)


def _as_latex(text: str) -> str:
    return "".join(LATEX.get(sign, sign) for sign in " ".join(printable(text).split()))


def latex(boards: list[Board]) -> str:
    """A table for each board, with the columns that fit a page."""
    text = ["% Comparison of ganzoo runs. It needs \\usepackage{booktabs}."]
    for board in boards:
        header, rows = grid(board, {*WIDE, "unequal", "pretrained", "FID", "steps", "training KID"})
        first, *rest = (
            " & ".join(map(_as_latex, row)) + r" \\" for row in [header, *([c.text for c in own] for own in rows)]
        )
        caption = _as_latex(" ".join([f"{board.title}.", verdict(board), *footnotes(board)]))
        text += ["", r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}", rf"\caption{{{caption}}}"]
        text += [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule", first, r"\midrule", *rest, r"\bottomrule"]
        text += [r"\end{tabular}", r"\end{table}"]
    return "\n".join(text) + "\n"


def _inert(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    return re.sub(r"^(?=\s*[=+@-])", "'", printable(value)) if isinstance(value, str) else value


def spreadsheet(boards: list[Board], unranked: list[Record]) -> str:
    """One line for each run."""

    def line(run: Record) -> dict[str, object]:
        known = {"run": run.name, "status": run.problem or "finished", "flags": ", ".join(run.flags)}
        if not run.config:
            return {**known}
        facts = {key: run.summary.get(key) for key in ("model", "seed", *FACTS)} | {"images": round(run.fact("images"))}
        data = {"job": run.job, "data": run.summary.get("dataset"), "class_labels": is_conditional(run.config["data"])}
        return {**facts, **known, **data, "budget": run.budget, "tuning": run.tuning}

    lines = [
        line(run)
        | {"protocol": board.protocol_line, "rank": row.rank, "tie": row.tied, "ranked_by": board.score}
        | {"row": row.name, "row_mean": row.mean, "row_margin": row.margin, "beats": len(row.beats)}
        | (
            {"baseline": row.change[1], "change": row.change[0].change, "change_margin": row.change[0].margin}
            if row.change
            else {}
        )
        | run.result.scores
        for board in boards
        for row in board.rows
        for run in row.runs
    ] + list(map(line, unranked))
    header = list(dict.fromkeys([*CSV_COLUMNS, *(key for own in lines for key in own)]))
    writer = csv.writer(text := StringIO())
    writer.writerow(map(_inert, header))
    writer.writerows([_inert(own.get(key)) for key in header] for own in lines)
    return "\ufeff" + text.getvalue()  # without the mark, Excel misreads accents
