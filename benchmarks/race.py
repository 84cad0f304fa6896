"""Times training side by side.

Each contender is a process of its own, since allocator settings last as long as a process does. They take turns, a few
steps at a time, so that a machine whose speed drifts treats all alike. Ours goes through Lightning and the data module.
"""

import argparse
import logging
import multiprocessing
import platform
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import torch

from ganzoo import hardware

Peer = Callable[[torch.device], tuple[Callable[[], None], int]]
"""Sets a peer up. Returns what makes one step, and its count of parameters."""


class Turns:
    """Call it after each step. It waits for its turn, times that many steps, and reports."""

    def __init__(self, pipe: Connection, parameters: int, device: torch.device) -> None:
        self.pipe, self.device, self.left, self.result = pipe, device, 2, parameters  # two steps to warm up

    def __call__(self) -> None:
        self.left -= 1
        if not self.left:
            if self.device.type != "cpu":
                torch.accelerator.synchronize()
            self.pipe.send(self.result or time.perf_counter() - self.started)
            self.result, self.left = None, self.pipe.recv()
            self.started = time.perf_counter()


def _peer(make: Peer, allocator: bool, pipe: Connection, device: torch.device) -> None:
    if allocator:
        hardware.keep_freed_memory()
    step, parameters = make(device)
    turns = Turns(pipe, parameters, device)
    while True:
        step()
        turns()


def _ours(make: Callable[[], tuple[Any, Any]], precision: str, pipe: Connection, device: torch.device) -> None:
    import pytorch_lightning as pl

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    hardware.keep_freed_memory()
    model, data = make()
    turns = Turns(pipe, model.trained_parameters(), device)
    callback = pl.callbacks.LambdaCallback(on_train_batch_end=lambda *_: turns())
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    options = {"accelerator": device.type, "devices": 1, "precision": precision, "enable_model_summary": False}
    pl.Trainer(**options, **quiet, max_epochs=1, callbacks=[callback]).fit(model, data)


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument("--rounds", type=int, default=5)
    found.add_argument("--steps", type=int, default=2, help="per turn; on a GPU give 100 or more")
    found.add_argument("--device", default="auto")
    return found


def machine(device: torch.device) -> str:
    return f"{device.type}, {platform.machine()}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def ratio(faster: list[float], slower: list[float]) -> str:
    """The median and the range of the rounds' ratios of seconds."""
    ratios = [theirs / mine for mine, theirs in zip(faster, slower, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def race(name: str, peer: Peer, ours: Callable[[], tuple[Any, Any]], batch: int, options: argparse.Namespace) -> None:
    """`ours` gives a model and its data module. It runs in float32, and in bfloat16 too where that is the default."""
    device = hardware.pick_device(options.device)
    contenders = {name: partial(_peer, peer, False), f"{name}, our allocator settings": partial(_peer, peer, True)}
    for precision in dict.fromkeys(["32-true", hardware.best_precision(device)]):
        contenders[f"ganzoo, {precision}"] = partial(_ours, ours, precision)
    context, pipes, parameters = multiprocessing.get_context("spawn"), {}, {}
    for title, target in contenders.items():
        pipes[title], theirs = context.Pipe()
        context.Process(target=target, args=(theirs, device), daemon=True).start()
        theirs.close()
        parameters[title] = pipes[title].recv()
    seconds: dict[str, list[float]] = {title: [] for title in contenders}
    for _ in range(options.rounds):
        for title, pipe in pipes.items():
            pipe.send(options.steps)
            seconds[title].append(pipe.recv())
    for process in multiprocessing.active_children():
        process.kill()

    print(f"{machine(device):45}{'parameters':>11}{'images/s':>10}{'× peer (range)':>22}{'× peer with allocator':>24}")
    for title, own in seconds.items():
        plain, tuned = (ratio(own, theirs) for theirs in list(seconds.values())[:2])
        speed = batch * options.steps / statistics.median(own)
        print(f"{title:45}{parameters[title]:11,}{speed:10.1f}{plain:>22}{tuned:>24}", flush=True)
