"""Spatially adaptive normalisation (Park et al. 2019, SPADE).

A pixel's gain and shift depend only on the 5×5 labels round it, and label maps are mostly flat. So on a CPU the
convolutions run once for each distinct window in the batch, and pixels look their results up.
"""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.layers.norm import modulated
from ganzoo.layers.weights import Conv
from ganzoo.ops.constants import indices
from ganzoo.ops.convolution import convolve
from ganzoo.ops.sparse import Picking, Sparse

WORTH_LOOKING_UP = 0.6  # when distinct windows are at most this share of the pixels
SMALLEST_LOOKED_UP = 16  # side of the map
MULTIPLIERS = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


class Windows(NamedTuple):
    patches: Tensor  # (P, 9·K) the distinct 3×3 windows, one-hot
    parts: Sparse  # picks, for each distinct 5×5 window, the nine patches round its centre; P is outside
    pixels: Sparse  # picks each pixel's 5×5 window


def _distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """One place at which each distinct key occurs, and the number of each key.

    The places are padded to one of a few lengths, since a bfloat16 product compiles a kernel for each new shape.
    """
    flat = keys.flatten()
    # Most pixels repeat the one before, and dropping those first leaves far less to sort.
    firsts, runs = flat.unique_consecutive(return_inverse=True)
    found, numbers = firsts.unique(return_inverse=True)
    step, numbers = 1 << max(len(found).bit_length() - 4, 0), numbers[runs]
    places = flat.new_zeros(-(-len(found) // step) * step)
    return places.scatter_(0, numbers, torch.arange(len(flat))), numbers.view(keys.shape)


def _hashed(padded: Tensor) -> Tensor:
    """A 64-bit hash of each 3×3 window. Two windows of a batch share one about once in 10¹⁰ batches."""
    for dim, multiplier in zip((2, 1), MULTIPLIERS, strict=True):
        first, second, third = (padded.narrow(dim, start, padded.shape[dim] - 2) for start in range(3))
        padded = ((first * multiplier + second) * multiplier + third) * multiplier
        padded = padded ^ (padded >> 29)
    return padded


def _round(padded: Tensor, places: Tensor) -> Tensor:
    """The 3×3 entries round some pixels, given as flat places in the unpadded map: (len(places), 9)."""
    height, width = padded.shape[1] - 2, padded.shape[2] - 2
    corner = places + 2 * (places // width) + 2 * (width + 2) * (places // (height * width))
    return padded.flatten()[corner[:, None] + (torch.arange(3)[:, None] * (width + 2) + torch.arange(3)).flatten()]


def instance_edges(instances: Tensor) -> Tensor:
    """For maps (B, H, W) that number their objects, whether a pixel differs from any of its four neighbours."""
    across, down = instances[:, :, 1:] != instances[:, :, :-1], instances[:, 1:] != instances[:, :-1]
    return F.pad(across, (1, 0)) | F.pad(across, (0, 1)) | F.pad(down, (0, 0, 1, 0)) | F.pad(down, (0, 0, 0, 1))


class Layout:
    """Label maps (B, H, W) at a height of `side`, with what the layers at that size share.

    Labels run up to `count` - 1. Any `edges` are one more channel, and `maps` then holds label + `count` on an edge.
    """

    def __init__(self, maps: Tensor, count: int, side: int | None = None, edges: Tensor | None = None) -> None:
        step = 1 if side is None else maps.shape[-2] // side
        self.maps, self.count = maps[:, ::step, ::step].long().clamp(max=count - 1), count
        self.has_edges = edges is not None
        if edges is not None:
            self.maps = self.maps + count * edges[:, ::step, ::step]
        self._one_hot: dict[torch.dtype, Tensor] = {}

    def _channels(self, values: Tensor) -> Tensor:
        """(..., K) for values of `maps`. They are all false for -1, which lies outside the picture."""
        values, labels = values[..., None], indices(values.device, self.count)
        if not self.has_edges:
            return values == labels
        on_edge = values >= self.count
        return torch.cat([values - self.count * on_edge == labels, on_edge], -1)

    def one_hot(self, dtype: torch.dtype) -> Tensor:
        """(B, K, H, W), channels-last."""
        if dtype not in self._one_hot:
            self._one_hot[dtype] = self._channels(self.maps).to(dtype)
        return self._one_hot[dtype].permute(0, 3, 1, 2)

    @property
    def windows(self) -> Windows | None:
        """None where plain convolutions are the faster way. A GPU would have to wait for the count of windows."""
        suits = self.maps.is_cpu and self.maps.shape[-1] >= SMALLEST_LOOKED_UP and not torch.compiler.is_compiling()
        return self._windows if suits else None

    @cached_property
    def _windows(self) -> Windows | None:
        labels = F.pad(self.maps, (1, 1, 1, 1), value=-1)
        places, numbers = _distinct(_hashed(labels))
        if len(places) > WORTH_LOOKING_UP * numbers.numel():
            return None
        patches = self._channels(_round(labels, places)).flatten(1)
        numbers = F.pad(numbers, (1, 1, 1, 1), value=len(places))
        places, pixels = _distinct(_hashed(numbers))
        if len(places) > WORTH_LOOKING_UP * pixels.numel():
            return None
        return Windows(patches, Picking(_round(numbers, places), len(patches) + 1), Picking(pixels, len(places)))


class Modulation(nn.Module):
    """x·(1 + gain(map)) + shift(map), for an `x` that is normalised already."""

    def __init__(self, channels: int, labels: int, hidden: int) -> None:
        super().__init__()
        self.shared, self.gain, self.shift = Conv(labels, hidden), Conv(hidden, channels), Conv(hidden, channels)

    def modulate(self, x: Tensor, layout: Layout) -> Tensor:
        (gain, gain_bias), (shift, shift_bias) = self.gain.applied(), self.shift.applied()
        assert gain_bias is not None and shift_bias is not None
        bias = torch.cat([1 + gain_bias, shift_bias])
        if (windows := layout.windows) is None:
            hidden = self.shared(layout.one_hot(x.dtype)).relu_()
            both = convolve(hidden, torch.cat([gain, shift]), bias, 1, 1)
            gain, shift = both.chunk(2, 1)
        else:
            hidden = F.linear(windows.patches.to(x.dtype), self.shared.matrix(), self.shared.bias).relu_()
            columns = (windows.parts @ F.pad(hidden, (0, 0, 0, 1))).view(-1, 9 * hidden.shape[1])
            tables = F.linear(columns, torch.cat([self.gain.matrix(), self.shift.matrix()]), bias).chunk(2, 1)
            rows = (windows.pixels @ table for table in tables)
            gain, shift = (part.unflatten(0, layout.maps.shape).permute(0, 3, 1, 2) for part in rows)
        return modulated(x, gain, shift)


class Spade(Modulation):
    """The same after BatchNorm."""

    def __init__(self, channels: int, labels: int, hidden: int) -> None:
        super().__init__(channels, labels, hidden)
        self.norm = nn.BatchNorm2d(channels, affine=False)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        return self.modulate(self.norm(x), layout)
