"""Times contenders side by side, and prints a row of a Markdown table for each race. For Linux and macOS.

Each contender is a process of its own, since allocator settings and peak memory last as long as a process does. They
take turns, a few steps at a time, so that a machine whose speed drifts treats all alike.
"""

import argparse
import multiprocessing
import platform
import resource
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from math import ceil
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from ganzoo.runtime import hardware
from ganzoo.runtime.allocator import keep_freed_memory

PRELOADED = ["ganzoo.training.fit", "timm", "torch._dynamo"]  # by all contenders, so that memory starts equal


class Arithmetic(TorchDispatchMode):
    """Counts the floating-point operations of convolutions and matrix products."""

    count = 0

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, kind = operator(*args, **kwargs or {}), operator.overloadpacket
        if formula := flop_registry.get(torch.ops.aten.baddbmm if kind == torch.ops.aten.baddbmm_ else kind):
            self.count += formula(*args, **kwargs or {}, out_val=result)
        return result


class Turns:
    """A contender calls it when it is ready, and after each step. It waits for each turn, times it and reports."""

    def __init__(self, pipe: Connection, device: torch.device) -> None:
        self.pipe, self.device, self.left, self.started = pipe, device, 1, 0.0
        self.arithmetic = Arithmetic()

    def __call__(self) -> None:
        self.left -= 1
        if self.left:
            return
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak = torch.cuda.max_memory_allocated() if self.device.type == "cuda" else peak
        self.pipe.send((time.perf_counter() - self.started, peak, self.arithmetic.count))
        self.left, counting = self.pipe.recv()
        if counting:
            self.arithmetic.__enter__()
        self.started = time.perf_counter()

    def repeat(self, step: Callable[[], object]) -> None:
        while True:
            self()
            step()


Contender = Callable[[Turns], None]


def _enter(contender: Contender, allocator: bool, pipe: Connection, device: torch.device) -> None:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    if device.type == "cuda":  # for every contender, as the train command sets them
        hardware.allow_tf32(True)
        torch.backends.cudnn.benchmark = True
    if allocator:
        keep_freed_memory()
    contender(Turns(pipe, device))


@dataclass
class Record:
    seconds: list[float] = field(default_factory=list)  # of a step, in each round
    memory: int = 0
    arithmetic: int = 0  # of a step

    @property
    def typical(self) -> float:
        return statistics.median(self.seconds)

    def gain(self, peer: "Record") -> str:
        """The median and the range of the rounds' ratios."""
        ratios = [theirs / mine for mine, theirs in zip(self.seconds, peer.seconds, strict=True)]
        return f"{statistics.median(ratios):.2f} ({min(ratios):.1f}-{max(ratios):.1f})"


def race(
    peer: Contender, ours: list[Contender], options: argparse.Namespace, steps: int, warm_up: int, count: bool = False
) -> list[Record]:
    """The records of the peer as it is, of the peer with our allocator settings, and of each of `ours`.

    A turn is a multiple of `steps`. Long jobs, with no warm-up, get half the rounds. `count` counts our arithmetic.
    """
    context, pipes = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(PRELOADED)
    for index, contender in enumerate([peer, peer, *ours]):
        mine, theirs = context.Pipe()
        context.Process(target=_enter, args=(contender, index > 0, theirs, options.device), daemon=True).start()
        theirs.close()
        pipes.append(mine)
    for pipe in pipes:
        pipe.recv()

    def turn(pipe: Connection, length: int, counting: bool = False) -> tuple[float, int, int]:
        pipe.send((length, counting))
        return pipe.recv()

    records = [Record() for _ in pipes]
    for pipe in pipes if warm_up else []:
        turn(pipe, warm_up)
    if warm_up:
        steps *= ceil(options.seconds / turn(pipes[0], steps)[0])
    for _ in range(options.rounds if warm_up else ceil(options.rounds / 2)):
        for pipe, record in zip(pipes, records, strict=True):
            seconds, record.memory, _ = turn(pipe, steps)
            record.seconds.append(seconds / steps)
    for pipe, record in zip(pipes[2:], records[2:], strict=True) if count else []:
        record.arithmetic = turn(pipe, 1, counting=True)[2]
    for process in multiprocessing.active_children():
        process.kill()
    return records


def precisions(device: torch.device) -> list[str]:
    """float32, and bfloat16 too where that is the default."""
    return list(dict.fromkeys(["32-true", hardware.best_precision(device)]))


@cache
def peak_arithmetic(device: torch.device, precision: str) -> float:
    """Operations a second in the best of some runs of a large convolution."""
    dtype, times = torch.float32 if precision == "32-true" else torch.bfloat16, []
    x, kernel = (
        torch.randn(shape, dtype=dtype, device=device).contiguous(memory_format=torch.channels_last)
        for shape in ((16 if device.type == "cpu" else 512, 256, 32, 32), (256, 256, 3, 3))
    )
    for _ in range(8):
        started = time.perf_counter()
        torch.conv2d(x, kernel, padding=1)[0, 0, 0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * x.numel() * kernel[0].numel() / min(times)


def row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def start(
    description: str | None, names: Iterable[str], columns: list[str], size: str | None = None
) -> argparse.Namespace:
    """Read the command line, and print the machine and the head of the table."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(names)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="the least length of the peer's turns")
    parser.add_argument("--device", type=hardware.pick_device, default="auto")
    if size:
        parser.add_argument("--size", default=size, help="of the cases that name none")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"{min(unknown)} is not one of: {', '.join(names)}")
    options.names = options.names or list(names)
    print(f"\n{options.device}, {platform.machine()}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    row(columns)
    print("|---" * len(columns) + "|", flush=True)
    return options
