"""A board's charts, as SVG. They hold none of the user's text: the page has the legend."""

from io import StringIO

from matplotlib import colormaps, rc_context
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ganzoo.report.boards import TITLES, Board
from ganzoo.report.records import JOBS

STYLE: dict = {"svg.fonttype": "none", "font.size": 10, "axes.spines.top": False, "axes.spines.right": False}
STYLE |= {"svg.hashsalt": "ganzoo", "axes.grid": True, "grid.alpha": 0.25, "font.family": "sans-serif"}


def color(row: int) -> str:
    return to_hex(colormaps["tab20"]((2 * row + row // 10) % 20))


def _chart(lines: list[tuple[int, list[float], list[float]]], across: str, up: str) -> str:
    """Each line is a row's number, and its points."""
    with rc_context(STYLE):
        figure = Figure((4.2, 3.1))
        axes = figure.add_axes((0.19, 0.17, 0.77, 0.79), xlabel=across, ylabel=up)
        for row, xs, ys in reversed(lines):
            axes.plot(xs, ys, color=color(row), marker="o", markersize=6 if len(xs) == 1 else 2, linewidth=1.2)
        if across == "images seen":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        figure.savefig(text := StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def charts(board: Board) -> dict[str, str]:
    """By caption. Curves come from training, so those of runs that were rescored with another network are left out."""
    runs = [(index, run) for index, row in enumerate(board.rows) for run in row.runs]
    title, found = TITLES[board.score], {}
    network = board.protocol.get("metrics")
    curves = [
        (index, run.curve(board.score)) for index, run in runs if network in (None, run.config["metrics"]["name"])
    ]
    held_out = board.rows[0].has("kid_floor") or board.job in (JOBS["paint"], JOBS["translate"])
    against = " against the training photos" * held_out
    for place, across in enumerate(("minutes of training", "images seen")):
        lines = [(index, [p[place] for p in own], [p[2] for p in own]) for index, own in curves if own]
        if any(len(own) > 1 for _, own in curves):
            found[f"{title} by {across}, as measured along the way{against}"] = _chart(lines, across, title)
    for across, up in (("spread", board.score), ("recall", "precision")):
        if across in board.columns:
            points = [(index, [run.result.scores[across]], [run.result.scores[up]]) for index, run in runs]
            found[f"Quality ({TITLES[up]}) against diversity ({across})"] = _chart(points, across, TITLES[up])
    return found
