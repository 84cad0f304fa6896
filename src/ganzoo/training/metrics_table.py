"""metrics.csv: one row per logged step, and a column for every key that has appeared."""

import csv
from io import StringIO
from pathlib import Path

from ganzoo.files.atomic import write_text


class MetricsTable:
    """Opening it drops the rows after `last_step`, which a killed run wrote past its checkpoint."""

    def __init__(self, path: Path, last_step: int) -> None:
        self.path = path
        self.columns, rows = self._read()
        kept = [row for row in rows if int(row["step"]) <= last_step]
        self.last_step = int(kept[-1]["step"]) if kept else -1
        if path.exists():
            self._write(kept)

    def _read(self) -> tuple[list[str], list[dict[str, str]]]:
        text = self.path.read_text("utf-8-sig") if self.path.exists() else ""
        reader = csv.DictReader(StringIO(text[: text.rfind("\n") + 1]))  # a kill may have cut the last line short
        return list(reader.fieldnames or ["step"]), [row for row in reader if (row.get("step") or "").isdigit()]

    def _write(self, rows: list[dict[str, str]]) -> None:
        text = StringIO()
        writer = csv.DictWriter(text, self.columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.path, text.getvalue())

    def add(self, step: int, values: dict[str, float]) -> None:
        """Values for the step that was added last join its row."""
        row = {"step": str(step)} | {key: f"{v:.7g}" if isinstance(v, float) else str(v) for key, v in values.items()}
        new = [key for key in row if key not in self.columns]
        if new or step == self.last_step:
            rows = self._read()[1]
            self.columns += new
            self._write([*rows[:-1], rows[-1] | row] if step == self.last_step else [*rows, row])
        else:
            with self.path.open("a", encoding="utf-8", newline="") as file:
                csv.DictWriter(file, self.columns, lineterminator="\n").writerow(row)
        self.last_step = step
