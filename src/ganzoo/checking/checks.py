"""Runs each check on each model, and says what passed. One failure does not keep the rest from running."""

import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from ganzoo.checking import agreement, runs
from ganzoo.core import Config, UserError
from ganzoo.core.console import counted, listed, say, table, warn
from ganzoo.core.errors import first_line
from ganzoo.models.compiling import check_compiler
from ganzoo.runtime import allocator, hardware

LIMITS = {"32-true": agreement.Errors(0.002, 0.05), "bf16-mixed": agreement.Errors(0.1, 0.75)}
REPLAY_LIMIT = 0.01
RESUME_LIMIT = 0.25  # a GPU's sums have no fixed order, and Adam's first steps go by the gradient's sign alone


class _Checks:
    def __init__(self, config: Config) -> None:
        self.config, self.device = config, hardware.pick_device(config["device"])
        on_cuda = self.device.type == "cuda"
        self.size = config["size"] if config["size"] != "auto" else "medium" if on_cuda else "small"
        self.precisions = list(dict.fromkeys(["32-true", hardware.best_precision(self.device)]))
        self.two_ranks = on_cuda and torch.cuda.device_count() > 1 if config["ranks"] == "auto" else config["ranks"]
        self.faults: list[str] = []

    @contextmanager
    def _attempt(self, name: str, what: str, cells: list[str], count: int = 1) -> Iterator[None]:
        """The block adds `count` cells. Any error of a driver or a kernel is a finding, whatever its type."""
        length = len(cells) + count
        try:
            yield
        except Exception as error:
            self.faults.append(f"{name}, {what}: {first_line(error, 300)}")
            cells += ["failed"] * (length - len(cells))

    def correctness(self, name: str, scratch: Path) -> list[str]:
        cells = [name]
        with self._attempt(name, "against the CPU", cells, len(self.precisions)):
            found = agreement.errors([f"model={name}", f"size={self.size}"], self.device, self.precisions)
            for precision, own in zip(self.precisions, found, strict=True):
                cells.append(f"{own.losses:.1e}, {own.gradients:.1e}")
                if not all(error <= limit for error, limit in zip(own, LIMITS[precision], strict=True)):
                    self.faults.append(f"{name}: in {precision}, its losses or gradients are not the CPU's")
        with self._attempt(name, "resuming", cells):
            if not (error := runs.resume_error(name, self.device, scratch)) <= RESUME_LIMIT:
                raise RuntimeError(f"a resumed step differs by {error:.0%} from an unbroken one")
            cells.append("passed")
        with self._attempt(name, "with cuda_graphs=true", cells):
            replay = runs.replay_error(name, self.device) if self.device.type == "cuda" else None
            if replay is not None and not replay <= REPLAY_LIMIT:
                raise RuntimeError(f"replayed steps differ by {replay:.1%} from launched ones")
            cells.append("not run" if replay is None else f"{replay:.1e}")
        with self._attempt(name, "on two ranks", cells):
            if self.two_ranks:
                runs.train_on_two_ranks(name, self.device, scratch / "ranks")
            cells.append("passed" if self.two_ranks else "not run")
        return cells

    def speed(self, name: str) -> list[str]:
        cells, options = [name], (self.device, self.config["seconds"], self.config["compile"])
        gc.collect()  # so that no earlier model's memory counts
        with self._attempt(name, "training", cells, 6):
            own = runs.speed([f"model={name}", f"size={self.size}"], *options)
            cells += [*map(str, own[:3]), f"{own.start_seconds:.1f}", f"{own.images_per_second:,.0f}"]
            cells.append(f"{own.peak_bytes / 1e6:,.0f}")
        return cells


def run_checks(models: list[str], config: Config) -> None:
    allocator.keep_freed_memory()
    checks, correct, timed = _Checks(config), [], []
    if config["device"] == "auto" and (fault := hardware.unsupported_card()):
        warn(fault)
    if config["compile"]:
        check_compiler(checks.device)
    where = torch.cuda.get_device_name(0) if checks.device.type == "cuda" else platform.machine()
    say(f"Checking size={checks.size} on {checks.device.type} ({where}), with torch {torch.__version__}")
    for name in models:
        with TemporaryDirectory(prefix="ganzoo-") as scratch:
            correct.append(checks.correctness(name, Path(scratch)))
        timed.append(checks.speed(name))
        say(f"{name}: {timed[-1][-2]} images/s")
    say("\nThe relative errors of losses and of gradients, against the CPU in float32:")
    table(["model", *checks.precisions, "save and resume", "CUDA graphs", "two ranks"], correct)
    say(f"\nTraining in {checks.precisions[-1]}{', compiled' * config['compile']}:")
    table(["model", "px", "batch", "accumulate", f"first {runs.WARM_UP} steps, s", "images/s", "MB"], timed)
    if checks.faults:
        fix = "Try the newest torch for this device. Until then, trainer.accelerator=cpu avoids it."
        raise UserError(f"{counted(len(checks.faults), 'check')} failed. {fix}{listed(checks.faults, None)}")
    say("\nAll checks passed.", "bold")
