"""A board as rows of text: for the terminal, the page, Markdown and CSV."""

import csv
import re
from io import StringIO
from typing import NamedTuple

from ganzoo.core.console import as_markdown, printable, say, table
from ganzoo.data.readers import is_conditional
from ganzoo.report.boards import TITLES, Board, Row
from ganzoo.report.records import FLAGS, Record

FACTS = {"steps": "steps", "train_seconds": "seconds", "images_per_second": "images/s", "parameters": "parameters"}
FACTS |= {"peak_memory_mb": "peak MB"}
CSV_COLUMNS = ["job", "data", "protocol", "rank", "tie", "run", "model", "seed", "status", "flags", "budget"]
CSV_COLUMNS += ["class_labels", "ranked_by", "row", "row_mean", "row_margin", *FACTS]
MARKDOWN_HEAD = "# Comparison of ganzoo runs\n"


class Cell(NamedTuple):
    text: str
    number: float | None = None  # to sort by


def cells(board: Board, row: Row) -> dict[str, Cell]:
    """By the columns' titles."""
    found = {
        "rank": Cell(row.place, row.rank),
        "run": Cell(row.name),
        f"{TITLES[board.score]} ± 95%": Cell(
            f"{row.mean:.4g} ± {row.margin:.2g}{'*' * (not row.seeds_count)}", row.mean
        ),
        "flags": Cell(", ".join(row.flags)),
        "unequal": Cell(row.notes),
        "seeds": Cell(row.seeds),
    }
    found |= {TITLES[name]: Cell(f"{row.score(name):.4g}", row.score(name)) for name in board.columns}
    return found | {title: Cell(f"{row.fact(name):,.0f}", row.fact(name)) for name, title in FACTS.items()}


def grid(board: Board) -> tuple[list[str], list[list[Cell]]]:
    """The header and the rows, without the columns that are empty."""
    rows = [cells(board, row) for row in board.rows]
    header = [title for title in rows[0] if any(row[title].text for row in rows)]
    return header, [[row[title] for title in header] for row in rows]


def footnotes(board: Board) -> list[str]:
    notes = [f"{flag}: {FLAGS[flag]}" for flag in FLAGS if any(flag in row.flags for row in board.rows)]
    return notes + ["* One seed: the interval covers the sampling of images alone."] * (not board.rows[0].seeds_count)


def standing_of(record: Record) -> str:
    return record.problem + "".join(f" ({flag})" for flag in record.flags if flag not in record.problem)


def print_boards(boards: list[Board], unranked: list[Record]) -> None:
    for board in boards:
        say(f"\nRanked by {TITLES[board.score]}, on {board.protocol_line}:", "bold")
        header, rows = grid(board)
        wide = ("MiFID", "coverage", "reconstruction", "images/s", "parameters", "peak MB")
        kept = [index for index, title in enumerate(header) if title not in wide]
        table([header[index] for index in kept], ([row[index].text for index in kept] for row in rows))
        for line in [*footnotes(board), board.verdict]:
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
            f"{as_markdown(line)}\n" for line in (board.verdict, *footnotes(board), f"Protocol: {board.protocol_line}.")
        ]
    if unranked:
        text += ["## Not ranked\n", *lines(["run", "why"], [[record.name, standing_of(record)] for record in unranked])]
    return "\n".join(text)


def _inert(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    return re.sub(r"^(?=\s*[=+@-])", "'", printable(value)) if isinstance(value, str) else value


def spreadsheet(boards: list[Board], unranked: list[Record]) -> str:
    """One line for each run."""

    def line(run: Record) -> dict[str, object]:
        known = {"run": run.name, "status": run.problem or "finished", "flags": ", ".join(run.flags)}
        if not run.config:
            return {**known}
        facts = {key: run.summary.get(key) for key in ("model", "seed", *FACTS)}
        data = {"job": run.job, "data": run.summary.get("dataset"), "class_labels": is_conditional(run.config["data"])}
        return {**facts, **known, **data, "budget": run.budget}

    lines = [
        line(run)
        | {"protocol": board.protocol_line, "rank": row.rank, "tie": row.tied, "ranked_by": board.score}
        | {"row": row.name, "row_mean": row.mean, "row_margin": row.margin, **run.result.scores}
        for board in boards
        for row in board.rows
        for run in row.runs
    ] + list(map(line, unranked))
    header = list(dict.fromkeys([*CSV_COLUMNS, *(key for own in lines for key in own)]))
    writer = csv.writer(text := StringIO())
    writer.writerow(map(_inert, header))
    writer.writerows([_inert(own.get(key)) for key in header] for own in lines)
    return "\ufeff" + text.getvalue()  # without the mark, Excel misreads accents
