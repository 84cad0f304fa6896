"""How far a device's losses and gradients lie from those of the CPU in float32."""

from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor

from ganzoo.checking.subjects import config_of, made
from ganzoo.core import Draws
from ganzoo.data.batches import TrainingBatches
from ganzoo.data.module import ImageDataModule
from ganzoo.models.base import ZooModule
from ganzoo.runtime.hardware import allow_tf32

SMALL = "data.resolution=64", "data.batch_size=4"  # so that the CPU's side takes seconds
NUDGE = 0.02


class Errors(NamedTuple):
    """Each is the length of the difference over that of the CPU's result, at its worst over the updates."""

    losses: float
    gradients: float


def _results(model: ZooModule, data: ImageDataModule, precision: str) -> list[tuple[Tensor, Tensor]]:
    """For each phase of step 0, on which every lazy term runs: its losses, and the gradient of their sum."""
    device, results = model.device, []
    batch = model.adapter(
        TrainingBatches(data.dataset, data.settings, data.needs, 0, device, 1, model.geometry).batch(0)
    )
    for phase in model.phases:
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16-mixed", cache_enabled=False):
            terms = model.losses(phase, phase.repeats - 1, batch, Draws.for_rank(0, 0, len(batch.images), device))
        losses = torch.stack([value.float() for value in terms.values()])
        gradients = torch.autograd.grad(losses.sum(), model.trained_in(phase), materialize_grads=True)
        results.append((losses.detach().cpu(), torch.cat([own.cpu().flatten() for own in gradients])))
    return results


def _share(found: Tensor, wanted: Tensor, least: float = 1e-30) -> float:
    """A loss may lie near 0 by chance, so it is measured against a length of at `least` 1."""
    return float((found - wanted).norm() / wanted.norm().clamp_min(least))


def errors(overrides: list[str], device: torch.device, precisions: list[str]) -> list[Errors]:
    """For each precision."""
    model, data = made(config_of(*overrides, *SMALL))
    model.fetch()
    chance = torch.Generator().manual_seed(0)
    for parameter in model.networks.parameters():
        if not parameter.any():  # a gate that starts shut would hide all that lies behind it
            parameter.detach().normal_(std=NUDGE, generator=chance)
    allow_tf32(False)
    wanted, found = _results(deepcopy(model), data, "32-true"), []
    for precision in precisions:
        own = _results(deepcopy(model).to(device), data, precision)
        shares = torch.tensor([[_share(a[0], b[0], 1.0), _share(a[1], b[1])] for a, b in zip(own, wanted, strict=True)])
        found.append(Errors(*shares.amax(0).tolist()))
    return found
