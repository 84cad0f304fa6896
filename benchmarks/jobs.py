"""Sampling, scoring, detection and FQ's dictionary, each beside its peer. All are in float32.

Sampling and scoring go through the commands' `main`, and include opening the run, but not the imports.
"""

import io
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import peers
import textbook
import timm
import torch
from PIL import Image
from race import Turns, race, row, start
from torch import Tensor, nn
from torch.nn import functional as F
from torchmetrics.image import FrechetInceptionDistance, KernelInceptionDistance
from torchmetrics.image.mifid import MemorizationInformedFrechetInceptionDistance
from torchmetrics.wrappers import FeatureShare
from torchvision.models.detection import ssd300_vgg16
from torchvision.ops import box_convert, box_iou
from training import SSD, made

import ganzoo
from ganzoo.config.compose import composed, plain
from ganzoo.core.batch import to_bytes
from ganzoo.data.opening import open_data
from ganzoo.layers.quantizer import Quantizer
from ganzoo.losses.multibox import multibox_loss
from ganzoo.metrics.features import HUB_NAMES
from ganzoo.models import checkpoint
from ganzoo.networks.ssd import PAPER_RATIOS, PAPER_SIZES, default_boxes, spread_shapes

FAKES, REALS = 200, 320  # in the proportion of a default run on the motorbikes


def command(name: str, *arguments: object) -> None:
    with redirect_stdout(io.StringIO()):
        import_module(f"ganzoo.{name}").main(list(map(str, arguments)))


def sampling(overrides: str, count: int, peer: bool, turns: Turns) -> None:
    run, out = f"{os.getpid()}.ckpt", f"{os.getpid()}.zip"
    made(overrides)[0].on_save_checkpoint(saved := {})
    checkpoint.write(saved, Path(run))

    def with_pillow() -> None:
        model = ganzoo.load(run).to(turns.device)
        with textbook.textbook_forms(model), torch.no_grad(), ZipFile(out, "w") as archive:
            for first in range(0, count, 50):
                images = to_bytes(model(torch.randn(50, model.prior.size, device=turns.device)))
                for index, pixels in enumerate(images.permute(0, 2, 3, 1).cpu().numpy(), first):
                    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
                    archive.writestr(f"{index}.png", file.getvalue())

    settings = f"run={run}", f"n={count}", f"out={out}", "overwrite=true", f"device={turns.device}"
    turns.repeat(with_pillow if peer else partial(command, "sample", *settings))


class Inception(nn.Module):
    num_features = 2048

    def __init__(self) -> None:
        super().__init__()
        self.network = timm.create_model(HUB_NAMES["inception"], pretrained=True, num_classes=0).eval()

    def forward(self, images: Tensor) -> Tensor:
        return self.network(F.interpolate(images / 127.5 - 1, 299, mode="bilinear"))


def scoring(peer: bool, turns: Turns, cached: bool = False) -> None:
    os.environ["GANZOO_CACHE"] = os.path.abspath(own := str(os.getpid()))
    data = "data.resolution=64", f"data.options.count={REALS}"
    command("train", "model=dcgan", "size=small", *data, "steps=1", "metrics=none", f"out={own}/run")

    @torch.no_grad()
    def with_torchmetrics() -> None:
        images, network = open_data(plain(composed("train", data))["data"], "images").train.images, Inception()
        kinds = FrechetInceptionDistance, MemorizationInformedFrechetInceptionDistance
        metrics = FeatureShare(
            [*(kind(network) for kind in kinds), KernelInceptionDistance(network, subset_size=FAKES)]
        )
        for real, side in ((True, images.take(np.arange(REALS))), (False, ganzoo.load(f"{own}/run").sample(FAKES))):
            for batch in side.contiguous().split(32):
                metrics.to(turns.device).update(batch.to(turns.device), real=real)
        metrics.compute()

    def ours() -> None:
        command("evaluate", f"run={own}/run", f"metrics.samples={FAKES}", f"device={turns.device}")
        if not cached:
            shutil.rmtree(f"{own}/features")

    if cached:
        ours()
    turns.repeat(with_torchmetrics if peer else ours)


def dictionary(shape: tuple[int, ...], codes: int, peer: bool, turns: Turns) -> None:
    layer, x = Quantizer(shape[1], codes, 0.8).to(turns.device), torch.randn(shape, device=turns.device)
    x = x if peer else x.contiguous(memory_format=torch.channels_last)
    with textbook.textbook_forms(layer) if peer else nullcontext():
        turns.repeat(lambda: (layer(x), layer.update()))


def ssd_loss(batch: int, peer: bool, turns: Turns) -> None:
    """Matching, mining and the gradient, for SSD300's 8,732 default boxes, 20 classes and 8 objects an image."""
    shapes, sides = spread_shapes([size / 300 for size in PAPER_SIZES], PAPER_RATIOS), [38, 19, 10, 5, 3, 1]
    defaults = default_boxes(shapes, [(side, side) for side in sides], [1 / side for side in sides], turns.device)
    with torch.device(turns.device):
        objects = torch.cat([torch.rand(batch * 8, 2), 0.05 + 0.5 * torch.rand(batch * 8, 2)], 1)
        corners = box_convert(objects, "cxcywh", "xyxy")
        boxes = torch.cat([corners, torch.randint(20, (batch * 8, 1)), torch.ones(batch * 8, 1)], 1).view(batch, 8, 6)
        outputs = [torch.randn(batch, 8732, width, requires_grad=True) for width in (4, 21)]
    with torch.device("meta"):
        theirs = ssd300_vgg16(weights_backbone=None, num_classes=21)
    targets, anchors = peers.targets_of(boxes, 1), box_convert(defaults, "cxcywh", "xyxy")

    def with_torchvision() -> dict[str, Tensor]:
        matches = [theirs.proposal_matcher(box_iou(own["boxes"], anchors)) for own in targets]
        heads = dict(zip(("bbox_regression", "cls_logits"), outputs, strict=True))
        return theirs.compute_loss(targets, heads, [anchors] * batch, matches)

    loss = with_torchvision if peer else partial(multibox_loss, *outputs, defaults, boxes)
    turns.repeat(lambda: torch.autograd.grad(sum(loss().values()), outputs))


def detection(peer: bool, turns: Turns) -> None:
    model, data = made(SSD)
    images = to_bytes(data.train_dataloader().batch(0).images.to(turns.device)).contiguous()
    model.to(turns.device).eval()
    with textbook.textbook_forms(model) if peer else nullcontext(), torch.no_grad():
        theirs = peers.torchvision_ssd(model).eval()
        turns.repeat((lambda: theirs(list(images / 255))) if peer else partial(model.detect, images))


# What sets a contender up, and its steps of warm-up.
CASES: dict[str, tuple[Callable[..., None], int]] = {
    "sample-dcgan-10000": (partial(sampling, "model=dcgan", 10_000), 0),
    "sample-biggan-medium-200": (partial(sampling, "model=biggan size=medium data.resolution=64", 200), 0),
    "score": (scoring, 0),
    "fq-64-codes": (partial(dictionary, (16, 64, 8, 8), 64), 10),
    "fq-1024-codes": (partial(dictionary, (64, 256, 16, 16), 1024), 3),
    "ssd-loss-batch8": (partial(ssd_loss, 8), 3),
    "ssd-loss-batch32": (partial(ssd_loss, 32), 3),
    "ssd-predict": (detection, 2),
}


def main() -> None:
    options = start(__doc__, CASES, ["Case", "Peer, ms", "ganzoo", "vs tuned", "Memory"])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in options.names:
            contender, warm_up = CASES[name]
            ours = {name: partial(contender, False)}
            ours |= {"score-again": partial(scoring, False, cached=True)} if name == "score" else {}
            peer, tuned, *records = race(partial(contender, True), list(ours.values()), options, 1, warm_up)
            for title, own in zip(ours, records, strict=True):
                gains = own.gain(peer), own.gain(tuned).split()[0]
                row([title, f"{1000 * peer.typical:,.1f}", *gains, f"{own.memory / peer.memory:.2f}"])


if __name__ == "__main__":
    main()
