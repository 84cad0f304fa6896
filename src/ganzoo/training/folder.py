"""The run folder. Only rank 0 has one."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from ganzoo.core import Config, UserError
from ganzoo.files.atomic import PARTIAL_FILES, write_text
from ganzoo.files.paths import check_no_run, output_path


class RunFolder:
    """Holds a lock while the run lasts, so that two runs never write to one folder."""

    def __init__(self, path: Path, resuming: bool) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path, self.samples, self.checkpoints = path, path / "samples", path / "checkpoints"
        self.last, self.best = self.checkpoints / "last.ckpt", self.checkpoints / "best.ckpt"
        self.lock = FileLock(path / ".lock")
        if not resuming:
            check_no_run(path)  # before the lock's file is opened, and again once no other run can start
        try:
            self.lock.acquire(timeout=0)
        except Timeout:
            raise UserError(f"Another process is training in {path}. Stop it first, or choose another out=.") from None
        if not resuming:
            check_no_run(path)
        for partial in self.checkpoints.glob(PARTIAL_FILES):
            partial.unlink()

    @classmethod
    def fresh(cls, name: str) -> "RunFolder":
        for number in count(1):
            path = output_path(None, name + f"_{number}" * (number > 1))
            try:
                path.mkdir(parents=True)
                break
            except FileExistsError:
                if not path.exists():
                    raise
        return cls(path, resuming=False)

    def write_config(self, config: Config) -> None:
        write_text(self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_text(self.path / "summary.json", json.dumps(summary, indent=2) + "\n")
