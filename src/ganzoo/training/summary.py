"""Reads a run's summary.json. Quick to import."""

from pathlib import Path
from typing import Any

from ganzoo.files.parsing import load_json


def read_summary(folder: Path) -> dict[str, Any]:
    """Nothing if it is missing or damaged. Resuming the run writes it again."""
    try:
        summary = load_json((folder / "summary.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    parts = ("scores", "protocol", "errors", "folds")
    return summary if isinstance(summary, dict) and all(isinstance(summary.get(key, {}), dict) for key in parts) else {}
