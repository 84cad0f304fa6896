"""What a board says, in sentences."""

from ganzoo.report.boards import TITLES, Board, Row

VARIED = 0.6  # of spread
UNEQUAL = 1.25  # a ratio of two rows' training from which it is remarked on


def _listed(rows: list[Row]) -> str:
    names = [row.name for row in rows[:5]] + [f"{len(rows) - 5} more"] * (len(rows) > 5)
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _advantages(first: Row, second: Row) -> str:
    """A model that is faster sees more images in equal time, and that is fair. So is the reverse."""
    ratios = {name: first.fact(name) / max(second.fact(name), 1e-9) for name in ("train_seconds", "images")}
    timed, counted = (1 / UNEQUAL < own < UNEQUAL for own in ratios.values())
    found = []
    if not timed and not counted:
        seconds, images = ratios.values()
        found.append(
            f"it trained for {seconds:.2g} times the seconds of {second.name}, on {images:.2g} times the images"
        )
    if first.notes != second.notes:
        own = ((row.name, ", ".join(row.notes)) for row in (first, second))
        found.append(" against ".join(name + f" ({notes})" * bool(notes) for name, notes in own))
    return f" The runs are unequal: {'; '.join(found)}." if found else ""


def verdict(board: Board) -> str:
    first, title = board.rows[0], TITLES[board.score]
    if not first.sound:
        return "Every row has collapsed or memorised, so none can be recommended."
    score, rivals = f"{title} {first.mean:.4g}", [row for row in board.rows[1:] if row.sound]
    if not rivals:
        others = "and every other row has collapsed or memorised" if board.rows[1:] else "with nothing to compare it to"
        text = f"{first.name} scores {score}, {others}."
    elif not first.seeds_count:
        text = (
            f"{first.name} has the best score, {score}, but with one seed each that may be luck. Train the leading "
            "rows on three seeds to find out."
        )
    elif close := [row for row in rivals if row.name not in first.beats]:
        text = f"{first.name} has the best score, {score}, but is not clearly better than {_listed(close)}."
        text += " More seeds may tell them apart." if first.seeds_matter else " That takes more held-out photos."
    else:
        text = f"{first.name} is best, at {score}, and clearly better than {_listed(rivals)}."
    alike = "spread" in board.columns and first.score("spread") < VARIED
    return text + (_advantages(first, rivals[0]) if rivals else "") + " Its samples vary little." * alike
