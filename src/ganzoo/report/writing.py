"""From a folder of runs to the page, the CSV and the Markdown."""

from collections import Counter
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ganzoo.core import Config, UserError
from ganzoo.core.console import say
from ganzoo.files.outputs import Outputs
from ganzoo.files.parsing import load_json
from ganzoo.files.paths import VERDICT_FILE, shell_word
from ganzoo.files.signatures import is_ours
from ganzoo.report import tables
from ganzoo.report.boards import Board, make_boards
from ganzoo.report.charts import charts, color
from ganzoo.report.records import Record, find_runs
from ganzoo.report.thumbnails import pictures_of

MOST_RUNS = 5000


def _offer(boards: list[Board], folder: Path) -> str:
    """What to do about runs of one job that could not be ranked together."""
    if max(Counter(board.job for board in boards).values(), default=0) < 2:
        return ""
    return (
        "Runs whose data or protocols differ are ranked apart. To score them under one protocol: "
        f"python -m ganzoo.compare {shell_word('runs', folder)} rescore=true. To use one run's data too: rescore=RUN."
    )


def _advice(folder: Path) -> str:
    """The verdict, if the folder is that of experiment=does_it_help."""
    path = folder / VERDICT_FILE
    return load_json(path.read_bytes()).get("advice", "") if is_ours(path) else ""


def _page(folder: Path, boards: list[Board], unranked: list[Record], offer: str) -> str:
    environment = Environment(loader=PackageLoader("ganzoo.report", ""), autoescape=True, undefined=StrictUndefined)
    count = sum(len(board.runs) for board in boards) + len(unranked)
    parts = {name: (files("ganzoo.report") / f"page.{name}").read_text("utf-8") for name in ("css", "js")}
    tools = {"tables": tables, "charts": charts, "color": color, "pictures_of": lambda run: pictures_of(run, count)}
    facts = {
        "title": folder.resolve().name,
        "advice": _advice(folder),
        "boards": boards,
        "unranked": unranked,
        "offer": offer,
        "count": count,
    }
    return environment.get_template("page.html").render(parts | tools | facts)


def write_report(folder: Path, out: Path, config: Config) -> None:
    page = out if out.suffix.lower() in (".html", ".htm") else out.with_suffix(".html")
    paths = [page, *(out if out.suffix.lower() == suffix else out.with_suffix(suffix) for suffix in (".csv", ".md"))]
    with Outputs(out, config["overwrite"], renew=True) as outputs:
        _write(folder, paths, outputs, config)


def _write(folder: Path, paths: list[Path], outputs: Outputs, config: Config) -> None:
    records = find_runs(folder)
    outputs.protect(record.folder / "metrics.csv" for record in records)
    outputs.check(paths)
    if not 0 < len(records) <= MOST_RUNS:
        raise UserError(f"runs={folder} holds {len(records):,} runs. Give a folder that has from 1 to {MOST_RUNS:,}.")
    if str(config["rescore"]).lower() not in ("none", "false"):
        from ganzoo.report.rescoring import rescore

        rescore(records, config)
    elif config.get("metrics"):
        raise UserError("metrics= chooses the network to rescore with. Add rescore=true.")
    boards = make_boards(records, config["by"])
    unranked, offer = [record for record in records if record.problem], _offer(boards, folder)
    texts = (
        _page(folder, boards, unranked, offer),
        tables.spreadsheet(boards, unranked),
        tables.markdown(boards, unranked),
    )
    for path, text in zip(paths, texts, strict=True):
        outputs.write(path, text)
    tables.print_boards(boards, unranked)
    say(f"\n{offer}\n" if offer else "")
    say(f"Open {paths[0]}. Beside it are {paths[1].name} and {paths[2].name}.", "bold")
