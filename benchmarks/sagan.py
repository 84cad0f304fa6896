"""SAGAN training at 32 px beside torch-mimicry: ten classes, batch 32, and a fresh generator pass for each update.

Each contender is a process of its own, since allocator settings last as long as a process does. They take turns, a few
steps at a time, so that a machine whose speed drifts treats all alike. Ours goes through Lightning and the data module.
"""

import argparse
import importlib.machinery
import logging
import multiprocessing
import platform
import statistics
import sys
import time
import types
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection

import torch

from ganzoo import hardware

BATCH, CLASSES = 32, 10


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


def mimicry(pipe: Connection, device: torch.device, allocator: bool) -> None:
    # The package's own __init__ imports TensorFlow, which its networks do not need.
    package = sys.modules["torch_mimicry"] = types.ModuleType("torch_mimicry")
    package.__path__ = list(importlib.machinery.PathFinder.find_spec("torch_mimicry").submodule_search_locations)
    from torch_mimicry.nets.sagan import SAGANDiscriminator32, SAGANGenerator32

    if allocator:
        hardware.keep_freed_memory()
    g, d = SAGANGenerator32(CLASSES).to(device), SAGANDiscriminator32(CLASSES).to(device)
    g_adam, d_adam = (torch.optim.Adam(net.parameters(), 2e-4, (0.0, 0.9)) for net in (g, d))
    batch = torch.rand(BATCH, 3, 32, 32, device=device) * 2 - 1, torch.randint(CLASSES, (BATCH,), device=device)
    log = types.SimpleNamespace(add_metric=lambda *_, **__: None)
    turns = Turns(pipe, sum(p.numel() for net in (g, d) for p in net.parameters()), device)
    while True:
        d.train_step(batch, g, d_adam, log, device)
        g.train_step(batch, d, g_adam, log, device)
        turns()


def ours(pipe: Connection, device: torch.device, precision: str) -> None:
    import numpy as np
    import pytorch_lightning as pl

    import ganzoo
    from ganzoo.data.augment import Augmentation
    from ganzoo.data.cache import cached
    from ganzoo.data.dataset import Dataset, Split
    from ganzoo.data.module import ImageData
    from ganzoo.data.orchard import Orchard

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    hardware.keep_freed_memory()
    model = ganzoo.create("sagan", size="paper", resolution=32, classes=CLASSES, d_steps=1)
    assert not model.shared_pass
    images = Split(cached(Orchard(320, 0), 32), np.arange(320) % CLASSES)
    data = ImageData(Dataset(images), Augmentation(), batch_size=BATCH)
    turns = Turns(pipe, model.trained_parameters(), device)
    callback = pl.callbacks.LambdaCallback(on_train_batch_end=lambda *_: turns())
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    options = {"accelerator": device.type, "devices": 1, "precision": precision, "enable_model_summary": False}
    pl.Trainer(**options, **quiet, max_epochs=1, callbacks=[callback]).fit(model, data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=2, help="per turn; on a GPU give 100 or more")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    device = hardware.pick_device(arguments.device)

    contenders: dict[str, tuple[Callable[..., None], object]] = {
        "torch-mimicry": (mimicry, False),
        "torch-mimicry, our allocator settings": (mimicry, True),
    }
    for precision in dict.fromkeys(["32-true", hardware.best_precision(device)]):
        contenders[f"ganzoo, {precision}"] = (ours, precision)

    context, pipes, parameters = multiprocessing.get_context("spawn"), {}, {}
    for name, (target, option) in contenders.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=target, args=(theirs, device, option), daemon=True).start()
        theirs.close()
        parameters[name] = pipes[name].recv()
    speeds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(arguments.rounds):
        for name, pipe in pipes.items():
            pipe.send(arguments.steps)
            speeds[name].append(BATCH * arguments.steps / pipe.recv())
    for process in multiprocessing.active_children():
        process.kill()

    print(f"{device.type}, {platform.machine()}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print(f"{'':38}{'parameters':>11}{'images/s':>10}{'× peer (range)':>22}{'× peer with allocator':>24}")
    for name, own in speeds.items():
        cells = []
        for peer in list(speeds.values())[:2]:
            ratios = [mine / theirs for mine, theirs in zip(own, peer, strict=True)]
            cells.append(f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})")
        print(f"{name:38}{parameters[name]:11,}{statistics.median(own):10.1f}{cells[0]:>22}{cells[1]:>24}")


if __name__ == "__main__":
    main()
