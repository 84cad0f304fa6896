"""metrics.csv: one row per logged step, and a column for every key that has appeared."""

import csv
from io import StringIO
from pathlib import Path

from ganzoo.core.console import warn
from ganzoo.files.atomic import write_text


class MetricsTable:
    """Opening it drops the rows after `last_step`, which a killed run wrote past its checkpoint.

    On Windows, a spreadsheet that has the file open locks it. Rows then wait in memory until it is free again.
    """

    def __init__(self, path: Path, last_step: int) -> None:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        reader = csv.DictReader(StringIO(text[: text.rfind("\n") + 1]))  # a kill may have cut the last line short
        self.path, self.columns = path, dict.fromkeys(reader.fieldnames or ["step"])
        self.rows = [row for row in reader if (row.get("step") or "").isdigit() and int(row["step"]) <= last_step]
        self.behind = self._warned = False  # whether the file differs from the rows
        if path.exists():
            self._save(append=False)

    def _text(self, header: bool, rows: list[dict[str, str]]) -> str:
        text = StringIO()
        writer = csv.DictWriter(text, list(self.columns), lineterminator="\n")
        writer.writerows([{key: key for key in self.columns}] * header + rows)
        return text.getvalue()

    def _save(self, append: bool) -> None:
        try:
            if self.path.exists():
                with self.path.open("a", encoding="utf-8", newline="") as file:  # a lock shows here at once
                    if append and not self.behind:
                        file.write(self._text(False, self.rows[-1:]))
                        return
            write_text(self.path, self._text(True, self.rows))
            self.behind = False
        except PermissionError:
            if not self._warned:
                warn(f"{self.path} cannot be written, perhaps because it is open. Close it, and it will catch up.")
            self.behind = self._warned = True

    def add(self, step: int, values: dict[str, float]) -> None:
        """Values for the step that was added last join its row."""
        row = {"step": str(step)} | {key: f"{v:.7g}" if isinstance(v, float) else str(v) for key, v in values.items()}
        earlier = self.rows.pop() if self.rows and self.rows[-1]["step"] == row["step"] else {}
        append = not earlier and row.keys() <= self.columns.keys()
        self.rows.append(earlier | row)
        self.columns |= dict.fromkeys(row)
        self._save(append)

    def close(self) -> None:
        """If the file is still locked, the whole table goes beside it."""
        if self.behind:
            self._save(append=False)
        if self.behind:
            write_text(copy := self.path.with_stem(f"metrics_{len(self.rows)}_rows"), self._text(True, self.rows))
            warn(f"{self.path} lacks its last rows. All of them are in {copy}: put that in its place.")
