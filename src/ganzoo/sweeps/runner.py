"""Runs training jobs, each in a process of its own: a sweep's, or a study's, whose stages wait for one another."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

from ganzoo.config.overrides import quoted
from ganzoo.core import UserError
from ganzoo.core.console import say, warn
from ganzoo.files.outputs import write_own
from ganzoo.files.paths import FAILURE_FILE
from ganzoo.metrics.result import Result
from ganzoo.runtime.cores import thread_limits
from ganzoo.training.summary import read_summary


@dataclass
class Job:
    name: str
    overrides: list[str]
    folder: Path
    after: list[str] = field(default_factory=list)  # names of the jobs whose outputs it uses
    gpus: int = 1  # how many it wants, where there are any; 0 for a job on the CPU
    command: str = "train"
    cores: int | None = None  # how many of the CPU's it may use; by default all
    state: str = "waiting"  # then running, and then done, failed or skipped
    reason: str = ""
    seconds: float = 0.0  # from its start to its end

    def summary(self) -> dict[str, Any]:
        return read_summary(self.folder)

    def result(self) -> Result:
        return Result.from_dict(self.summary())


More = Callable[[int], Job | None]


def visible_gpus() -> list[str]:
    """The names by which CUDA_VISIBLE_DEVICES can pick out each GPU."""
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for part in named.split(",") if (name := part.strip()) not in ("", "-1")]
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]


class Runner:
    """Jobs start in order as GPUs or cores come free. No two share either, so that their minutes are equal.

    `more` is told how many jobs are running, and may give another. With `quiet`, what the jobs print is not passed on.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        gpus: list[str],
        cores: int = 1,
        flags: Sequence[str] = (),
        more: More | None = None,
        quiet: bool = False,
    ) -> None:
        self.jobs, self.gpus, self.cores, self.flags = {job.name: job for job in jobs}, gpus, cores, flags
        self.more, self.quiet = more, quiet
        self.running: dict[str, tuple[subprocess.Popen[str], list[str]]] = {}
        self.ended: SimpleQueue[tuple[Job, int, str]] = SimpleQueue()
        self.stop_signal: int | None = None

    def run(self) -> None:
        """A job that has finished before is not run again, and one that was cut short is resumed."""
        handlers = {number: signal.signal(number, self._stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            while self._start_ready() or self.running:
                if self.running:
                    job, code, last_line = self.ended.get()
                    del self.running[job.name]
                    job.state, job.reason = ("done", "") if code == 0 else ("failed", last_line or f"exit code {code}")
                    if code and self.stop_signal is None:
                        warn(f"{job.name} failed: {job.reason}")
                        if job.command == "train":
                            _note(job.folder / FAILURE_FILE, job.reason)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        if self.stop_signal is not None:
            raise KeyboardInterrupt
        for job in self.jobs.values():
            if job.state == "waiting":
                job.state, job.reason = "skipped", f"needs {', '.join(job.after)}"

    def _stop(self, number: int, _frame: object) -> None:
        self.stop_signal = number
        for process, _ in self.running.values() if os.name != "nt" else []:  # there, only their own Ctrl-C is gentle
            process.terminate()  # it saves its checkpoint, and then ends

    def _start_ready(self) -> bool:
        """Returns whether any job moved on."""
        moved = self._start_waiting()
        while self.more and not self.stop_signal and (job := self.more(len(self.running))):
            self.jobs[job.name] = job
            moved |= self._start_waiting()
        return moved

    def _start_waiting(self) -> bool:
        moved = False
        for job in self.jobs.values():
            if self.stop_signal or job.state != "waiting" or any(self.jobs[name].state != "done" for name in job.after):
                continue
            if _finished_before(job):
                say(f"{job.name} has finished before.")
                job.state, moved = "done", True
            elif (gpus := self._room_for(job)) is not None:
                self._start(job, gpus)
                moved = True
        return moved

    def _room_for(self, job: Job) -> list[str] | None:
        if not job.gpus or not self.gpus:
            wants = (self.jobs[name].cores or self.cores for name in (*self.running, job.name))
            return None if self.running and sum(wants) > self.cores else []
        busy = {gpu for _, gpus in self.running.values() for gpu in gpus}
        free, wanted = [gpu for gpu in self.gpus if gpu not in busy], min(job.gpus, len(self.gpus))
        return free[:wanted] if len(free) >= wanted else None

    def _start(self, job: Job, gpus: list[str]) -> None:
        if self.more is None:
            say(f"Starting {job.name}" + f" on GPU {','.join(gpus)}" * bool(gpus), "bold")
        environment = os.environ | {"GANZOO_SWEEP_JOB": job.name, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        if job.cores:
            environment |= thread_limits(job.cores)
        out = quoted(f"out={job.folder}", sweeping=False)
        command = [sys.executable, "-m", f"ganzoo.{job.command}", *self.flags, *job.overrides, out]
        command.append("hydra.mode=RUN")  # its config may declare a sweep
        process = subprocess.Popen(
            command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, env=environment, encoding="utf-8", errors="replace"
        )
        job.state, self.running[job.name] = "running", (process, gpus)
        threading.Thread(target=self._relay, args=(job, process), daemon=True).start()

    def _relay(self, job: Job, process: "subprocess.Popen[str]") -> None:
        assert process.stdout is not None
        last_line, started = "", time.monotonic()
        try:
            for line in process.stdout:
                if line.strip():
                    last_line = line.strip()
                    if not self.quiet:
                        say(f"[{job.name}] {line.rstrip()}")
        finally:
            process.stdout.close()
            if (code := process.wait()) == 0:
                _note(_receipt(job), json.dumps(job.overrides))
            job.seconds = time.monotonic() - started
            self.ended.put((job, code, last_line.removeprefix("Error: ")))


def _note(path: Path, text: str) -> None:
    """A sweep can do without these notes, so it goes on if another's file has the name."""
    with suppress(UserError):
        write_own(path, text)


def _receipt(job: Job) -> Path:
    return job.folder / ".job.json"


def _finished_before(job: Job) -> bool:
    """With these very overrides. With others it is started, and then either extends the run or says why it cannot."""
    same = _receipt(job).exists() and _receipt(job).read_bytes() == json.dumps(job.overrides).encode()
    return same and (job.command != "train" or job.summary().get("status") == "finished")
