"""From a folder of runs to the page, and to its tables as CSV, Markdown and LaTeX."""

import shlex
from collections import Counter
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ganzoo.config.keys import words
from ganzoo.core import Config, UserError, suggestion
from ganzoo.core.console import say, warn
from ganzoo.core.registry import target_modules
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import shell_word
from ganzoo.report import tables
from ganzoo.report.boards import Board, make_boards
from ganzoo.report.charts import charts, color
from ganzoo.report.glossary import explained
from ganzoo.report.records import Record, find_runs
from ganzoo.report.studies import advice_in, longer_training, search_in
from ganzoo.report.thumbnails import about_pictures, pictures_of
from ganzoo.report.verdicts import verdict

MOST_RUNS = 5000
USES = dict.fromkeys(("gan", "paint", "inpaint"), ("sample", "n=100 out=samples"))


def _offer(boards: list[Board], folder: Path) -> str:
    """What to do about runs of one job that could not be ranked together."""
    if max(Counter(board.job for board in boards).values(), default=0) < 2:
        return ""
    return (
        "Runs whose data or protocols differ are ranked apart. To score them under one protocol: "
        f"python -m ganzoo.compare {shell_word('runs', folder)} rescore=true. To use one run's data too: rescore=RUN."
    )


def _next_steps(board: Board, longer: str | None) -> dict[str, str]:
    """The folder of the first row's best run, and commands for it."""
    if not (row := board.rows[0]).sound:
        return {}
    folder, modules = row.best.folder, sorted(set(target_modules(row.best.config["model"])))
    run = " ".join([shell_word("run", folder), *[shlex.quote(f"trust={'+'.join(modules)}")] * bool(modules)])
    name, keys = USES.get(row.best.config["model"]["family"], ("predict", "input=PHOTOS out=predicted"))
    steps = {"Its folder": str(folder), "To use it": f"python -m ganzoo.{name} {run} {keys}"}
    return steps | ({"To train it for longer": longer} if longer else {})


def _page(folder: Path, boards: list[Board], unranked: list[Record], offer: str) -> str:
    environment = Environment(loader=PackageLoader("ganzoo.report", ""), autoescape=True, undefined=StrictUndefined)
    count = sum(len(board.runs) for board in boards) + len(unranked)
    parts = {name: (files("ganzoo.report") / f"page.{name}").read_text("utf-8") for name in ("css", "js")}
    tools = {"tables": tables, "charts": charts, "color": color, "pictures_of": lambda run: pictures_of(run, count)}
    tools |= {"verdict": verdict, "explained": explained, "about_pictures": about_pictures}
    tools |= {"next_steps": lambda board: _next_steps(board, longer_training(folder))}
    facts = {
        "title": folder.resolve().name,
        "advice": advice_in(folder, (run.folder for board in boards for run in board.runs)),
        "search": search_in(folder),
        "boards": boards,
        "unranked": unranked,
        "offer": offer,
        "count": count,
    }
    return environment.get_template("page.html").render(parts | tools | facts)


def write_report(folder: Path, out: Path, config: Config, shown: bool = True) -> None:
    """Unless they are `shown`, the boards are not printed."""
    page = out if out.suffix.lower() in (".html", ".htm") else out.with_suffix(".html")
    paths = [
        page,
        *(out if out.suffix.lower() == suffix else out.with_suffix(suffix) for suffix in (".csv", ".md", ".tex")),
    ]
    with Outputs(out, config["overwrite"], renew=True) as outputs:
        _write(folder, paths, outputs, config, shown)


def _write(folder: Path, paths: list[Path], outputs: Outputs, config: Config, shown: bool) -> None:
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
    boards = make_boards(records, config["by"], baselines := words(config["baseline"]))
    names = [row.name for board in boards for row in board.rows]
    if baselines and not set(baselines) & set(names):
        warn(f"baseline={baselines[0]} is not a ranked row, so no changes are shown. {suggestion(baselines[0], names)}")
    unranked, offer = [record for record in records if record.problem], _offer(boards, folder)
    texts = (
        _page(folder, boards, unranked, offer),
        tables.spreadsheet(boards, unranked),
        tables.markdown(boards, unranked),
        tables.latex(boards),
    )
    for path, text in zip(paths, texts, strict=True):
        outputs.write(path, text)
    if shown:
        tables.print_boards(boards, unranked)
        say(f"\n{offer}\n" if offer else "")
    say(f"Open {paths[0]}. Beside it are {paths[1].name}, {paths[2].name} and {paths[3].name}.", "bold")
