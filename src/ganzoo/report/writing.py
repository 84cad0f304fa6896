"""From a folder of runs to the page, the CSV and the Markdown."""

from collections import Counter
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ganzoo.config import Config
from ganzoo.console import say
from ganzoo.errors import UserError
from ganzoo.files import write_text
from ganzoo.paths import check_unused, shell_word
from ganzoo.report import tables
from ganzoo.report.boards import Board, make_boards
from ganzoo.report.charts import charts, color
from ganzoo.report.records import Record, find_runs
from ganzoo.report.thumbnails import pictures_of

MOST_RUNS = 5000
OUR_HEADS = ("<!doctype html>\n<!-- ganzoo -->", tables.MARKDOWN_HEAD, "\ufeff" + ",".join(tables.CSV_COLUMNS))


def _offer(boards: list[Board], folder: Path) -> str:
    """What to do about runs of one job that could not be ranked together."""
    if max(Counter(board.job for board in boards).values(), default=0) < 2:
        return ""
    return (
        "Runs whose data or protocols differ are ranked apart. To score them under one protocol: "
        f"python -m ganzoo.compare {shell_word('runs', folder)} rescore=true. To use one run's data too: rescore=RUN."
    )


def _page(title: str, boards: list[Board], unranked: list[Record], offer: str) -> str:
    environment = Environment(loader=PackageLoader("ganzoo.report", ""), autoescape=True, undefined=StrictUndefined)
    count = sum(len(board.runs) for board in boards) + len(unranked)
    parts = {name: (files("ganzoo.report") / f"page.{name}").read_text("utf-8") for name in ("css", "js")}
    tools = {"tables": tables, "charts": charts, "color": color, "pictures_of": lambda run: pictures_of(run, count)}
    facts = {"title": title, "boards": boards, "unranked": unranked, "offer": offer, "count": count}
    return environment.get_template("page.html").render(parts | tools | facts)


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1000).decode(errors="replace").startswith(OUR_HEADS)


def write_report(folder: Path, out: Path, config: Config) -> None:
    page = out if out.suffix.lower() in (".html", ".htm") else out.with_suffix(".html")
    paths = page, out.with_suffix(".csv"), out.with_suffix(".md")
    check_unused((path for path in paths if not _is_ours(path)), config["overwrite"])
    if not 0 < len(records := find_runs(folder)) <= MOST_RUNS:
        raise UserError(f"runs={folder} holds {len(records):,} runs. Give a folder that has from 1 to {MOST_RUNS:,}.")
    if str(config["rescore"]).lower() not in ("none", "false"):
        from ganzoo.report.rescoring import rescore

        rescore(records, config)
    elif config.get("metrics"):
        raise UserError("metrics= chooses the network to rescore with. Add rescore=true.")
    boards = make_boards(records, config["by"])
    unranked, offer = [record for record in records if record.problem], _offer(boards, folder)
    texts = (
        _page(folder.resolve().name, boards, unranked, offer),
        tables.spreadsheet(boards, unranked),
        tables.markdown(boards, unranked),
    )
    for path, text in zip(paths, texts, strict=True):
        write_text(path, text)
    tables.print_boards(boards, unranked)
    say(f"\n{offer}\n" if offer else "")
    say(f"Open {page}. Beside it are {paths[1].name} and {paths[2].name}.", "bold")
