"""What a report knows of one run, all of it from the run's folder."""

import csv
import os
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from pathlib import Path

from ganzoo.config.keys import flattened
from ganzoo.config.presets import unused_sections
from ganzoo.core import Config, UserError
from ganzoo.core.console import budget_in_words, counted
from ganzoo.files.parsing import load_json, load_yaml
from ganzoo.files.paths import BEST_FOLDER, FAILURE_FILE, TUNING_FILE, checkpoint_of
from ganzoo.metrics.result import Result
from ganzoo.report.origins import pretrained_parts

JOBS = {"gan": "Noise to image", "paint": "Label map to image", "translate": "Translation"}
JOBS |= {"segment": "Segmentation", "detect": "Detection", "inpaint": "Adding defects"}
FLAGS = {
    "memorized": "Its samples are copies or near copies of real images.",
    "collapsed": "Its samples are far more alike than the real images.",
    "diverged": "Its updates became NaN or infinite.",
    "kin judge": "It trained on ImageNet features and is scored on such, which flatters it. Use metrics=dinov2.",
}
# These change neither what is learnt nor how it is scored.
INCIDENTAL = {"seed", "out", "resume", "trust", "stages", "seeds", "study", "contrast", "report", "add", "drop"}
INCIDENTAL |= {"logger", "checkpoint", "log_every", "grid_every", "score_every", "metrics", "model.recipe"}
INCIDENTAL |= {"callbacks", "model.kind", "tuning", "data.holdout"}
INCIDENTAL |= {"data.root", "data.a", "data.b", "trainer.strategy"}
# These only choose the training set, which is known by its digest.
INCIDENTAL |= {
    f"data.{key}" for key in ("format", "images", "annotations", "masks", "keep", "instances", "resplit", "near_copies")
}


@dataclass
class Record:
    folder: Path
    name: str
    config: Config = field(default_factory=dict)
    summary: Config = field(default_factory=dict)
    result: Result = field(default_factory=Result)
    problem: str = ""  # why it is not ranked

    @property
    def job(self) -> str:
        return JOBS.get(self.config["model"]["family"], "Other")

    @property
    def flags(self) -> list[str]:
        borrows = "model" in self.config and bool(pretrained_parts(self.config))
        kin = borrows and self.result.protocol.get("metrics") in ("inception", "fid2015", "fast")
        return self.result.flags + ["diverged"] * (self.summary.get("status") == "diverged") + ["kin judge"] * kin

    @property
    def settings(self) -> dict[str, str]:
        """All that makes it another experiment than a run with another seed."""
        unused = (f"model.{place}{name}" for name in unused_sections(self.config) for place in ("", "lr."))
        estimated = ["schedule_steps"] * (self.config["minutes"] is not None)
        idle = ["cores"] * (self.config["minutes"] is None or self.config.get("cores") is None)
        idle += ["compile"] * (self.config["minutes"] is None or not self.config.get("compile"))
        data = self.config["data"]
        idle += ["data.crop"] * (not data.get("crop"))
        idle += ["data.balance"] * (not data.get("balance") or not (data.get("classes") or data.get("keep")))
        ignored = tuple(f"{key}." for key in (*INCIDENTAL, *unused, *estimated, *idle))
        used = {"accumulate": self.summary.get("accumulate", 1)} if self.config.get("accumulate") == "auto" else {}
        found = {key: value for key, value in flattened(self.config | used) if not f"{key}.".startswith(ignored)}
        return {key: "null" if value is None else str(value).replace("'", "") for key, value in found.items()}

    @cached_property
    def training_set(self) -> str:
        """Equal for runs that learnt from the same images and labels. A run of format 1 has that in its checkpoint."""
        if "training_digest" in self.summary:
            return str(self.summary["training_digest"])
        from ganzoo.models import checkpoint

        try:
            saved = checkpoint.read(checkpoint_of("runs", self.folder))
            return ascii(
                [
                    saved["run"]["record"]["format_1_digest"],
                    *map(saved["ganzoo"]["spec"].get, ("classes", "class_sizes")),
                ]
            )
        except (UserError, LookupError):
            return ascii([self.config["data"].get(key) for key in ("root", "a", "b")])

    @property
    def budget(self) -> str:
        return budget_in_words(self.config)

    @property
    def tuning(self) -> str:
        search = self.config.get("tuning") or {}
        return f"{counted(search['trials'], 'trial')}, {search['minutes']:.1f} min" if search.get("trials") else "none"

    def fact(self, name: str) -> float:
        if name == "images":
            return self.summary["images_per_second"] * self.summary["train_seconds"]
        return self.summary.get(name, 0)

    def curve(self, score: str) -> list[tuple[float, float, float]]:
        """Minutes, images seen and the score, at each step that was scored during training."""
        keys = f"{self.config['metrics']['name']}/{score}", f"val/{score}"
        if not (path := self.folder / "metrics.csv").is_file():
            return []
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = (
                (row.get("train_seconds"), row.get("images"), row.get(keys[0]) or row.get(keys[1]))
                for row in csv.DictReader(file)
            )
            try:
                points = [
                    (float(seconds) / 60, float(images), float(value))
                    for seconds, images, value in rows
                    if seconds and images and value
                ]
            except (ValueError, csv.Error):
                return []
        return [point for point in points if isfinite(point[2])]


def _read(folder: Path, name: str) -> Record:
    record = Record(folder, name)
    if (folder / FAILURE_FILE).is_file() and not (folder / "summary.json").is_file():
        record.problem = f"failed: {(folder / FAILURE_FILE).read_text('utf-8', 'replace').strip()[:500]}"
        return record
    try:
        config = load_yaml((folder / "config.yaml").read_bytes())
        summary = load_json((folder / "summary.json").read_bytes())
        whole = Record(folder, name, config, summary, Result.from_dict(summary))
        whole.job, whole.flags, whole.settings, whole.budget, whole.tuning, config["size"]
        whole.fact("images") + 0  # each must be readable, and this must be a number
        status = f"{'unfinished' if summary['status'] == 'running' else summary['status']} at step {summary['steps']:,}"
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        record.problem = "its config.yaml or summary.json is missing or damaged"
        return record
    whole.problem = status if summary["status"] != "finished" else ""
    return whole


def find_runs(root: Path) -> list[Record]:
    """Each is named by its path below `root`. Links to runs are followed, and a run that is met twice counts once."""
    records, seen = [], set()
    for place, folders, files in os.walk(root, followlinks=True):
        folder, fresh = Path(place), os.path.realpath(place) not in seen
        seen.add(os.path.realpath(place))
        is_run = (
            FAILURE_FILE in files
            or {"summary.json", "config.yaml"} <= set(files)
            or (folder / "checkpoints/last.ckpt").is_file()
        )
        copy = BEST_FOLDER if TUNING_FILE in files else None  # of one of the runs beside it
        folders[:] = sorted(own for own in folders if own[0] != "." and own != copy) if fresh and not is_run else []
        if fresh and is_run:
            records.append(
                _read(folder, root.resolve().name if folder == root else folder.relative_to(root).as_posix())
            )
    return records
