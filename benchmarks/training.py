"""Training beside each model's textbook form, or beside a library's, with the same update rule.

Ours goes through Lightning and the data module. Peers run in float32, as they are shipped.
"""

import logging
from functools import partial
from typing import Any

import peers
import pytorch_lightning as pl
import textbook
from cases import CASES, LAZY, MIMICRY, SSD
from race import Turns, peak_arithmetic, precisions, race, row, start

from ganzoo.checking import subjects
from ganzoo.data.batches import TrainingBatches
from ganzoo.data.module import ImageDataModule


def made(overrides: str) -> tuple[Any, ImageDataModule]:
    config = subjects.config_of("size=small", "data.options.count=200", *overrides.split())
    return subjects.made(config, peers.CLASSES if overrides == MIMICRY else 0)


def peer(overrides: str, turns: Turns) -> None:
    model, data = made(overrides)
    model.to(turns.device)
    if overrides == MIMICRY:
        turns.repeat(peers.mimicry_step(model, turns.device))
    batches = TrainingBatches(data.dataset, data.settings, data.needs, 0, turns.device, 1, model.geometry)
    with textbook.textbook_forms(model):
        stepping = peers.torchvision_step if overrides.startswith(SSD) else textbook.training_step
        turns.repeat(stepping(model, batches.batch))


def ours(overrides: str, precision: str, turns: Turns) -> None:
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    callback = pl.callbacks.LambdaCallback(on_train_batch_start=lambda *_: turns())
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    options = {"accelerator": turns.device.type, "devices": 1, "precision": precision, "enable_model_summary": False}
    pl.Trainer(**options, **quiet, max_epochs=-1, callbacks=[callback]).fit(*made(overrides))


def main() -> None:
    columns = ["Case", "Peer, ms a step", "float32", "vs tuned", "bfloat16", "vs tuned", "Memory", "Of peak"]
    options = start(__doc__, CASES, columns, size="small")
    kinds = precisions(options.device)
    peaks = [peak_arithmetic(options.device, kind) for kind in kinds]
    for name in options.names:
        overrides, steps = CASES[name], LAZY.get(name, 1)
        overrides += f" size={options.size}" * ("size=" not in overrides.replace("_size=", ""))
        contenders = [partial(ours, overrides, kind) for kind in kinds]
        plain, tuned, *own = race(partial(peer, overrides), contenders, options, steps, 2, count=True)
        gains = [cell for record in own for cell in (record.gain(plain), record.gain(tuned).split()[0])]
        memory = ", ".join(f"{record.memory / plain.memory:.2f}" for record in own)
        shares = ", ".join(f"{r.arithmetic / r.typical / peak:.0%}" for r, peak in zip(own, peaks, strict=True))
        row([name, f"{1000 * plain.typical:,.0f}", *(*gains, "", "")[:4], memory, shares])
    print("\nPeak:", ", ".join(f"{peak / 1e9:,.0f} GFLOP/s in {kind}" for peak, kind in zip(peaks, kinds, strict=True)))


if __name__ == "__main__":
    main()
