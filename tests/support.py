"""Ways to run ganzoo, and to read what it wrote."""

import csv
import io
import json
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import pytorch_lightning as pl
import torch
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset

from ganzoo.config.catalogue import options
from ganzoo.config.compose import composed, plain
from ganzoo.core import Draws, registry
from ganzoo.data.batches import TrainingBatches
from ganzoo.data.opening import open_data

CPU, TESTS = torch.device("cpu"), Path(__file__).parent
OWN = TESTS / "own"
MODELS = list(options("model"))
SETTINGS = {name: composed("train", [f"model={name}"]).model for name in MODELS}
FAMILY = {name: own.family for name, own in SETTINGS.items()}
TINY = ["size=tiny", "trainer.precision=32-true"]
UNSCORED = [*TINY, "metrics=none"]


def models_of(*families):
    return [name for name in MODELS if FAMILY[name] in families]


def ganzoo_command(name, *arguments, code=0):
    """Runs a command in this process, which saves importing torch again. Returns all that it printed."""
    output, exit_code = io.StringIO(), 0
    patches = mock.patch.object(sys, "argv", ["ganzoo"]), mock.patch.dict("os.environ")
    with patches[0], patches[1], redirect_stdout(output), redirect_stderr(output):
        try:
            import_module(f"ganzoo.{name}").main([str(argument) for argument in arguments])
        except SystemExit as error:
            exit_code = error.code
    assert exit_code in np.ravel(code), output.getvalue()
    return output.getvalue()


def refusal(name, *arguments):
    """The error of a command that must fail cleanly."""
    output = ganzoo_command(name, *arguments, code=1)
    assert "Traceback" not in output
    return output[output.index("Error: ") :]


def spawn(*arguments, launcher=(sys.executable, "-m", "ganzoo.train"), **options):
    command = [*launcher, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def finish(process, code=0, timeout=300):
    try:
        output, _ = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode != 0 if code is None else process.returncode == code, output
    return output


def wait_for_step(run, step, process):
    path, deadline = Path(run, "metrics.csv"), time.monotonic() + 120
    while not (path.exists() and path.read_text().count("\n") > step):
        assert process.poll() is None and time.monotonic() < deadline, finish(process)
        time.sleep(0.005)


def plain_trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return pl.Trainer(accelerator="cpu", enable_model_summary=False, **quiet | options)


def last_checkpoint(run):
    return torch.load(Path(run, "checkpoints/last.ckpt"), weights_only=True)


def assert_same_state(first, second):
    a, b = last_checkpoint(first), last_checkpoint(second)
    assert a["ganzoo"] == b["ganzoo"]
    torch.testing.assert_close(a["state_dict"], b["state_dict"], rtol=0, atol=0)
    torch.testing.assert_close(a["optimizers"], b["optimizers"], rtol=0, atol=0)


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


def rows(run):
    """metrics.csv, without the columns that depend on the clock."""
    with Path(run, "metrics.csv").open() as file:
        return [{k: v for k, v in row.items() if "second" not in k and v} for row in csv.DictReader(file)]


def noise_image(seed, size=(40, 40)):
    blocks = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size)


def photos(folder, count, first=0, size=(40, 40)):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(first, first + count):
        noise_image(index, size).save(folder / f"{index:03d}.png")
    return folder


def pixels(path):
    """uint8 (C, H, W)."""
    return torch.from_numpy(np.atleast_3d(np.array(Image.open(path)))).permute(2, 0, 1)


def squares(count, side=32, seed=0):
    """Grey images with a red or a blue square, their maps (labels 1 and 2), and their boxes (classes 0 and 1)."""
    chance = np.random.default_rng(seed)
    maps, targets = torch.zeros(count, side, side, dtype=torch.long), []
    for index in range(count):
        size = int(chance.integers(side // 3, side // 2))
        x, y = chance.integers(0, side - size, 2).tolist()
        maps[index, y : y + size, x : x + size] = 1 + index % 2
        targets.append(
            {"boxes": torch.tensor([[x, y, x + size, y + size]]).float(), "labels": torch.tensor([index % 2])}
        )
    colours = torch.tensor([[0.5, 0.5, 0.5], [0.9, 0.1, 0.1], [0.1, 0.2, 0.9]])
    noise = torch.from_numpy(chance.normal(0, 0.02, (count, 3, side, side))).float()
    return (colours[maps].permute(0, 3, 1, 2) + noise).clamp(0, 1), maps, targets


def loader_for(model, count=8, batch_size=4):
    """What a user would hand to a plain Trainer with this model. A painter is also shown the maps to remember."""
    images, maps, targets = squares(count, model.resolution)
    if hasattr(model, "remember"):
        model.remember(images, maps)
    if model.needs == "domains":  # red squares, and blue ones
        return DataLoader(TensorDataset(*(squares(2 * count, seed=side)[0][side::2] for side in (0, 1))), batch_size)
    if model.needs == "boxes":
        items = list(zip(images, targets, strict=True))
        return DataLoader(items, batch_size, collate_fn=lambda batch: tuple(zip(*batch, strict=True)))
    return DataLoader(TensorDataset(images, maps if model.needs == "maps" else torch.arange(count) % 3), batch_size)


def batch_for(model):
    return model.adapter(next(iter(loader_for(model))))._replace(ids=torch.arange(4))


def attachments(name):
    """All that suit the model."""
    return [key for key in registry.names("attachment") if key in SETTINGS[name]]


def losses(model, batch):
    """Each phase's terms, with their gradients taken."""
    model.set_progress(1.0)
    found, draws = {}, Draws.for_rank(0, 0, len(batch.images), batch.images.device)
    for phase in model.phases:
        terms = model.losses(phase, phase.repeats - 1, batch, draws)
        sum(terms.values()).backward(inputs=[p for name in phase.rates for p in model.networks[name].parameters()])
        found |= {f"{phase.name}/{term}": value for term, value in terms.items()}
    return found


def output_of(model):
    """What a user would ask of this model, as tensors."""
    if hasattr(model, "sample"):
        return model.sample(5, seed=1)
    images = squares(2, model.resolution, seed=1)[0]
    return getattr(model, {"boxes": "detect", "maps": "segment", "domains": "translate"}[model.needs])(images)


def batches_of(data, needs, **settings):
    settings = (
        plain(composed("train", ["model=dcgan"]))["data"] | {"resolution": data.train.images.resolution} | settings
    )
    return TrainingBatches(data, settings, needs, 0, CPU)


def dataset(needs, *overrides):
    """The data that these overrides mean, with the labels that a model `needs`."""
    config = plain(composed("train", ["model=dcgan", *overrides]))
    return open_data(config["data"], needs)
