"""Training beside each model's textbook form, or beside a library's, with the same update rule.

Ours goes through Lightning and the data module. Peers run in float32, as they are shipped.
"""

import logging
from functools import partial
from typing import Any

import peers
import pytorch_lightning as pl
import textbook
from race import Turns, peak_arithmetic, precisions, race, row, start

from ganzoo.config.catalogue import options as catalogue
from ganzoo.config.compose import composed
from ganzoo.config.training import needs_of, resolve_training
from ganzoo.data.module import ImageData
from ganzoo.data.opening import open_data
from ganzoo.training.starting import new_model

MIMICRY = "model=sagan size=paper data.resolution=32 data.batch_size=32 data.classes=true"
SSD = "model=ssd model.fitted_boxes=null"  # the paper's default boxes, which are torchvision's
MEDIUM = "size=medium data.batch_size=8 data.resolution=64"
SEEN = "model.perceptual.network=resnet18.a1_in1k model.perceptual.layers=[0.25,0.25,0.5]"  # for VGG-19
LAZY = {"gan": 4, "r3gan": 8, "stylegan": 16, "stylegan2": 16}  # a turn must hold a whole interval of any lazy term
CASES = {"sagan-mimicry": MIMICRY} | {name: f"model={name}" for name in catalogue("model")}
CASES |= {
    "ssd": SSD,
    "dcgan-32px-batch64": "model=dcgan data.resolution=32 data.batch_size=64",
    "biggan-256px": "model=biggan data.resolution=256",
    "biggan-medium": f"model=biggan {MEDIUM}",
    "bigbigan-medium": f"model=bigbigan {MEDIUM}",
    "fqgan-medium": f"model=fqgan {MEDIUM}",
    "stylegan2-medium": f"model=stylegan2 {MEDIUM} drop=r1+pl",
    "gaugan-medium": f"model=gaugan {MEDIUM} {SEEN}",
    "sygan-medium": f"model=sygan {MEDIUM} {SEEN}",
    "ugatit-medium": f"model=ugatit {MEDIUM} data.batch_size=2",
}


def made(overrides: str) -> tuple[Any, ImageData]:
    config = resolve_training(composed("train", ["size=small", "data.options.count=200", *overrides.split()]))
    data = open_data(config["data"], needs_of(config))
    if overrides == MIMICRY:
        data.names.extend(map(str, range(len(data.names), peers.CLASSES)))
    model = new_model(config, data, None, None)
    model.clock, model.logs_to_trainer = 1.0, False  # past any growth
    return model, ImageData.from_config(data, config)


def peer(overrides: str, turns: Turns) -> None:
    model, data = made(overrides)
    model.to(turns.device)._set_progress(1.0)
    if overrides == MIMICRY:
        turns.repeat(peers.mimicry_step(model, turns.device))
    with textbook.textbook_forms(model):
        stepping = peers.torchvision_step if overrides == SSD else textbook.training_step
        turns.repeat(stepping(model, partial(data.batch, device=turns.device)))


def ours(overrides: str, precision: str, turns: Turns) -> None:
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    callback = pl.callbacks.LambdaCallback(on_train_batch_start=lambda *_: turns())
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    options = {"accelerator": turns.device.type, "devices": 1, "precision": precision, "enable_model_summary": False}
    pl.Trainer(**options, **quiet, max_epochs=1, callbacks=[callback]).fit(*made(overrides))


def main() -> None:
    columns = ["Case", "Peer, ms a step", "float32", "vs tuned", "bfloat16", "vs tuned", "Memory", "Of peak"]
    options = start(__doc__, CASES, columns)
    kinds = precisions(options.device)
    peaks = [peak_arithmetic(options.device, kind) for kind in kinds]
    for name in options.names:
        overrides, steps = CASES[name], LAZY.get(name, 1)
        contenders = [partial(ours, overrides, kind) for kind in kinds]
        plain, tuned, *own = race(partial(peer, overrides), contenders, options, steps, 2, count=True)
        gains = [cell for record in own for cell in (record.gain(plain), record.gain(tuned).split()[0])]
        memory = ", ".join(f"{record.memory / plain.memory:.2f}" for record in own)
        shares = ", ".join(f"{r.arithmetic / r.typical / peak:.0%}" for r, peak in zip(own, peaks, strict=True))
        row([name, f"{1000 * plain.typical:,.0f}", *(*gains, "", "")[:4], memory, shares])
    print("\nPeak:", ", ".join(f"{peak / 1e9:,.0f} GFLOP/s in {kind}" for peak, kind in zip(peaks, kinds, strict=True)))


if __name__ == "__main__":
    main()
