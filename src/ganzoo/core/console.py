"""All that commands print. Users' text is never read as markup, and cannot steer the terminal."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], str(text))


def say(text: object = "", style: str | None = None) -> None:
    console.print(printable(text), style=style)


def warn(text: str) -> None:
    say(f"Warning: {text}", "yellow")


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"


def budget_in_words(config: Mapping[str, Any]) -> str:
    return " or ".join(
        counted(config[f"{unit}s"], unit) for unit in ("step", "minute") if config[f"{unit}s"] is not None
    )


def listed(lines: Iterable[str], most: int | None) -> str:
    """Indented lines to append to a sentence, cut to `most`."""
    every = list(lines)
    rest = [f"… and {len(every) - most:,} more"] if most is not None and len(every) > most else []
    return "".join(f"\n  {line}" for line in every[:most] + rest)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in header:
        grid.add_column(title, overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    (console if console.is_terminal else Console(markup=False, emoji=False, width=240)).print(grid, soft_wrap=False)


def tracked[T](items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """`items`, with a bar on a terminal."""
    yield from track(items, doing, total, console=console, transient=True) if console.is_terminal else items


def as_markdown(text: object) -> str:
    """On one line, with nothing that Markdown would take for markup."""
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(printable(text).split()))
