"""Finds the latent whose image is closest to a photo, for generators that have no encoder."""

from collections.abc import Callable
from math import cos, pi

import torch
from torch import Tensor
from torch.nn import functional as F

STARTS = 512  # random latents, of which the closest is where a search begins
SEARCH_STEPS, RATE = 150, 0.2
PULL = 0.02  # toward the prior, without which a search ends among latents that the generator has never seen


def _errors(images: Tensor, wanted: Tensor) -> Tensor:
    """Mean absolute errors (B,), averaged over three scales: the coarse ones guide a search that starts far off."""
    return torch.stack([F.avg_pool2d(images - wanted, scale).abs().mean((1, 2, 3)) for scale in (1, 2, 4)]).mean(0)


def search(
    draw: Callable[[Tensor, Tensor | None], Tensor],
    photos: Tensor,
    starts: Tensor,
    labels: Tensor | None,
    chunk: int,
    steps: int,
) -> tuple[Tensor, Tensor]:
    """The best latents that were met, and the places in `starts` from which they came, whose `labels` they keep."""

    def drawn(latents: Tensor, places: Tensor) -> Tensor:
        return draw(latents, None if labels is None else labels[places])

    with torch.no_grad():
        places = torch.arange(len(starts), device=starts.device).split(chunk)
        sketches = torch.cat([F.avg_pool2d(drawn(starts[own], own), photos.shape[-1] // 14) for own in places])
        chosen = torch.cdist(F.avg_pool2d(photos, photos.shape[-1] // 14).flatten(1), sketches.flatten(1)).argmin(1)
    found = []
    for wanted, own in zip(photos.split(chunk), chosen.split(chunk), strict=True):
        latents = starts[own].requires_grad_()
        best, least = starts[own], torch.full((len(own),), torch.inf, device=starts.device)
        optimizer = torch.optim.Adam([latents])
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = RATE * (1 + cos(pi * step / steps)) / 2
            with torch.enable_grad():
                errors = _errors(drawn(latents, own), wanted)
                (latents.grad,) = torch.autograd.grad(
                    (errors + PULL * F.relu(latents.square().mean(1) - 1)).sum(), latents
                )
            best = torch.where((errors < least)[:, None], latents.detach(), best)
            least = torch.minimum(least, errors.detach())
            optimizer.step()
        found.append(best)
    return torch.cat(found), chosen
