"""The training maps that a painter keeps, and the new maps that it makes from them."""

from math import pi
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import VOID, Draws
from ganzoo.layers.tiles import size_of
from ganzoo.layers.windows import Windows

ZOOM, TURN, BEND = (0.9, 1.25), 12.0, 0.05


class Memory(nn.Module):
    """Some of the training set, in the checkpoint: maps, their boxes if they came from any, and for SIMS the photos."""

    maps: Tensor
    boxes: Tensor
    photos: Tensor
    ids: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("maps", "boxes", "photos", "ids"):
            self.register_buffer(name, torch.empty(0))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name, own in list(self.named_buffers()):  # their sizes are the data's, and not the model's
            if prefix + name in state:
                setattr(self, name, torch.empty_like(state[prefix + name], device=own.device))
        super()._load_from_state_dict(state, prefix, *rest)


def warped(maps: Tensor, draws: Draws, flip: bool) -> Tensor:
    """Zoomed, shifted, turned a little and gently bent."""
    bend = F.interpolate(BEND * draws.normal("bend", 2, 4, 4), size_of(maps), mode="bicubic").permute(0, 2, 3, 1)
    return Windows.drawn(draws, ZOOM, TURN, flip).maps(maps, size_of(maps), bend)


def _among(maps: Tensor, labels: list[int]) -> Tensor:
    return torch.isin(maps, torch.tensor(labels, dtype=maps.dtype, device=maps.device))


def _middle(region: Tensor) -> Tensor:
    """The centroids (B, 2) of regions (B, H, W), as x and y in [-1, 1]."""
    down, across = ((torch.arange(side, device=region.device) + 0.5) * (2 / side) - 1 for side in size_of(region))
    sums = torch.stack([(region.sum(1) * across).sum(1), (region.sum(2) * down).sum(1)], 1)
    return sums / region.sum((1, 2)).clamp_min(1)[:, None]


def moved_defects(maps: Tensor, draws: Draws, defects: list[int], background: int) -> Tensor:
    """Defects are lifted off, and put back turned about their host's middle and rescaled, where the host is.

    The host is the map's commonest label that is neither background nor defect. A map with no host stays as it is.
    """
    if not defects:
        return maps
    blemished, sound = _among(maps, defects), ~_among(maps, [*defects, background, VOID])
    counts = torch.zeros(len(maps), 256, device=maps.device).scatter_add_(
        1, maps.flatten(1).long(), sound.flatten(1).float()
    )
    host = counts.argmax(1).to(maps.dtype)[:, None, None]
    body = blemished | (sound & (maps == host))
    angle, size = draws.uniform("defects", 2).unbind(1)
    cos, sin = (part(2 * pi * angle) * (0.85 + 0.45 * size) for part in (torch.cos, torch.sin))
    turn, middle = torch.stack([cos, -sin, sin, cos], 1).unflatten(1, (2, 2)), _middle(body)
    windows = Windows.turning(turn, middle, size_of(maps))
    lifted = windows.maps((maps + 1) * blemished, size_of(maps), beyond="zeros")
    moved = torch.where(body, torch.where(lifted > 0, lifted - 1, host), maps)
    return torch.where(sound.any(2, keepdim=True).any(1, keepdim=True), moved, maps)
