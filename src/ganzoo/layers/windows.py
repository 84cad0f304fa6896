"""Random windows onto a batch: the same zoom, turn, shift and flip for photos, label maps and boxes."""

from dataclasses import dataclass
from math import log, pi

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import VOID, Draws
from ganzoo.core.batch import IGNORED, OBJECT, PADDING
from ganzoo.core.geometry import Shape
from ganzoo.ops.constants import constant, numbers
from ganzoo.ops.interpolation import gathered_bilinear

JITTER = 0.08  # how far a window may reach past the image's edge, in half-sides


@constant
def _centres(side: int) -> Tensor:
    return (torch.arange(side) + 0.5) * (2 / side) - 1


def _unsheared(matrices: Tensor, shape: Shape) -> Tensor:
    """Both axes run from -1 to 1, so a plain turn would shear a picture that is not square."""
    if (aspect := shape[1] / shape[0]) == 1:
        return matrices
    factors = numbers(matrices.device, torch.float32, 1, 1 / aspect, 1, aspect, 1, 1).view(2, 3)
    return matrices * factors[:, : matrices.shape[2]]


@dataclass(frozen=True)
class Windows:
    """Each (2, 3) matrix takes a point of the output to the point of the input that it shows, in [-1, 1]."""

    matrices: Tensor

    @classmethod
    def drawn(cls, draws: Draws, zoom: tuple[float, float], turn: float, flip: bool) -> "Windows":
        """A `zoom` above 1 crops, and one below 1 shows the image from further away. `turn` is in degrees."""
        size, angle, x, y, side = draws.uniform("window", 5).unbind(1)
        scale = (-log(zoom[0]) - size * log(zoom[1] / zoom[0])).exp()
        angle = (2 * angle - 1) * turn * pi / 180
        cos, sin, reach = scale * angle.cos(), scale * angle.sin(), (1 - scale).abs() + JITTER
        mirror = torch.where(side < 0.5 * flip, -1.0, 1.0)
        entries = [cos * mirror, -sin, (2 * x - 1) * reach, sin * mirror, cos, (2 * y - 1) * reach]
        return cls(torch.stack(entries, 1).unflatten(1, (2, 3)))

    @classmethod
    def turning(cls, turns: Tensor, middles: Tensor, shape: Shape) -> "Windows":
        """Those that apply `turns` (B, 2, 2) about the points `middles` (B, 2) of pictures of `shape`."""
        moved = (_unsheared(turns, shape) * middles[:, None]).sum(2)
        return cls(torch.cat([turns, (middles - moved)[..., None]], 2))

    def grid(self, shape: Shape) -> Tensor:
        """Where each output pixel looks: (B, H, W, 2). No matrix product, which autocast would round."""
        rows, columns = (_centres(self.matrices.device, length) for length in shape)
        across, down, offset = _unsheared(self.matrices, shape)[:, None, None].unbind(-1)  # each (B, 1, 1, 2)
        return columns[:, None] * across + (rows[:, None, None] * down + offset)

    def images(self, images: Tensor, shape: Shape, mirrored: bool) -> Tensor:
        """Float images, shrunk to `shape` without aliasing. Beyond their edge lies their mirror image, or else 0."""
        grid, padding = self.grid((images.shape[2], images.shape[3])), "reflection" if mirrored else "zeros"
        if mirrored and images.is_cuda and images.requires_grad and torch.are_deterministic_algorithms_enabled():
            seen = gathered_bilinear(images, grid)
        else:
            seen = F.grid_sample(images, grid, padding_mode=padding, align_corners=False)
        return F.avg_pool2d(seen, images.shape[3] // shape[1]) if images.shape[3] > shape[1] else seen

    def maps(self, maps: Tensor, shape: Shape, bend: Tensor | None = None, beyond: str = "reflection") -> Tensor:
        """Label maps (B, H, W). `bend` (B, H, W, 2) is added to where each pixel looks."""
        grid = self.grid(shape) if bend is None else self.grid(shape) + bend
        return F.grid_sample(maps[:, None].float(), grid, "nearest", beyond, align_corners=False)[:, 0].to(maps.dtype)

    def boxes(self, boxes: Tensor) -> Tensor:
        """Boxes (B, M, 6), for windows that do not turn."""
        scale, offset = self.matrices.diagonal(dim1=1, dim2=2)[:, None, None], self.matrices[:, None, None, :, 2]
        corners = ((2 * boxes[..., :4].unflatten(-1, (2, 2)) - 1 - offset) / scale + 1) / 2  # (B, M, 2, 2)
        return clipped(torch.cat([corners.amin(-2), corners.amax(-2), boxes[..., 4:]], -1))


def clipped(boxes: Tensor) -> Tensor:
    """Boxes (..., 6) cut to the image. One that loses most of its area is ignored, and one that loses all is gone."""
    inside = boxes[..., :4].clamp(0, 1)
    before, after = ((corners[..., 2:4] - corners[..., :2]).prod(-1) for corners in (boxes, inside))
    kind = torch.where(after < 0.3 * before, IGNORED, boxes[..., 5])
    kind = torch.where((after > 0) & (boxes[..., 5] != PADDING), kind, PADDING)
    return torch.cat([inside, boxes[..., 4:5], kind[..., None]], -1)


def filled(boxes: np.ndarray, width: int, height: int) -> np.ndarray:
    """The map of boxes (M, 6), with class c as label c + 1. Smaller boxes lie on top, and ignored ones are void."""
    labels = np.zeros((height, width), np.uint8)
    sizes = (boxes[:, 2:4] - boxes[:, :2]).prod(1)
    for x1, y1, x2, y2, label, kind in boxes[np.argsort(-sizes, kind="stable")]:
        if kind:
            left, top = min(round(x1 * width), width - 1), min(round(y1 * height), height - 1)
            area = np.s_[top : max(round(y2 * height), top + 1), left : max(round(x2 * width), left + 1)]
            labels[area] = label + 1 if kind == OBJECT else VOID
    return labels
