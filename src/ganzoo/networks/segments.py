"""SIMS's memory, simplified: each label's region is filled from the most similar region among the training photos."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import to_signed
from ganzoo.layers.windows import Windows
from ganzoo.runtime.precision import no_autocast

SKETCH = 16  # the side at which shapes and contexts are compared
CHOICES = 3  # the best matches, among which the latent picks


def _bounds(regions: Tensor) -> tuple[Tensor, Tensor]:
    """The centres and half-sides (N, 2) of the boxes round regions (N, H, W), in [-1, 1]."""
    side = regions.shape[-1]
    used = torch.stack([regions.any(1), regions.any(2)], 1).byte()  # (N, x and y, side)
    low, high = used.argmax(2), side - used.flip(2).argmax(2)
    return (low + high) / side - 1, (high - low) / side


def _window(centres: Tensor, halves: Tensor) -> Windows:
    return Windows(torch.cat([torch.diag_embed(halves), centres[..., None]], 2))


def _iou(a: Tensor, b: Tensor) -> Tensor:
    shared = a @ b.T
    return shared / (a.sum(1, keepdim=True) + b.sum(1) - shared).clamp_min(1)


def _sketch(maps: Tensor, label: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A label's shape within its own box, its place in the picture, and that box."""
    regions = maps == label
    centres, halves = _bounds(regions)
    step = maps.shape[-1] // SKETCH
    shapes = _window(centres, halves).maps(regions, (SKETCH, SKETCH)).flatten(1).float()
    return shapes, regions[:, ::step, ::step].flatten(1).float(), centres, halves


class SegmentBank:
    """Photos (N, C, H, W) and maps (N, H, W), both uint8, with the id of each in the training set."""

    def __init__(self, photos: Tensor, maps: Tensor, ids: Tensor, labels: int) -> None:
        self.photos, self.maps, self.ids = photos, maps, ids
        self.sketches = [_sketch(maps, label) for label in range(labels)]
        self.has = [(maps == label).flatten(1).any(1) for label in range(labels)]

    @torch.no_grad()
    def canvas(self, maps: Tensor, latents: Tensor, own: Tensor | None = None) -> Tensor:
        """(B, C + 1, H, W): pasted pixels, and where they are. Segments of the photos with the ids `own` are barred."""
        side, rows = maps.shape[-1], torch.arange(len(maps), device=maps.device)
        canvas = latents.new_zeros(len(maps), self.photos.shape[1] + 1, side, side)
        pick = latents[:, :CHOICES].argmax(1)
        with no_autocast(maps.device):
            for label, (shapes, places, centres, halves) in enumerate(self.sketches):
                shape, place, centre, half = _sketch(maps, label)
                allowed = self.has[label] & (True if own is None else self.ids != own[:, None])
                likeness = (_iou(shape, shapes) + _iou(place, places)).where(allowed, -1)
                scores, found = likeness.topk(min(CHOICES, len(self.ids)))
                choice = torch.minimum(pick, (scores >= 0).sum(1).clamp_min(1) - 1)
                source, usable = found[rows, choice], scores[rows, choice] >= 0
                window = _window(centres[source] - centre * halves[source] / half, halves[source] / half)
                covered = window.maps(self.maps[source] == label, (side, side), beyond="zeros") & (maps == label)
                covered = -F.max_pool2d(
                    -(covered & usable[:, None, None]).float()[:, None], 3, 1, 1
                )  # borders are erased
                pasted = window.images(to_signed(self.photos[source]), (side, side), mirrored=True)
                canvas += torch.cat([pasted * covered, covered], 1)
        return canvas.contiguous(memory_format=torch.channels_last)
