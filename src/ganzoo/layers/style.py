"""The layers of StyleGAN (Karras et al. 2019) and StyleGAN2 (Karras et al. 2020)."""

from math import sqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Draws
from ganzoo.layers.blur import blur
from ganzoo.layers.norm import InstanceNorm, adds_slowly, modulated
from ganzoo.layers.resample import UpConv
from ganzoo.layers.weights import Conv, Embedding, Linear, linear, weighted_layers
from ganzoo.ops.constants import constant
from ganzoo.ops.convolution import convolve, convolve_up
from ganzoo.ops.demodulation import EPSILON, Demodulation
from ganzoo.runtime.precision import no_autocast

GAIN = sqrt(2)  # of the leaky ReLU; it is folded into the weights before it
MAPPING_RATE = 0.01
NOISE_RATE = 0.1  # at the high rates of a short run, noise would otherwise swamp the picture before there is one


def clamped(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else F.hardtanh(x, -limit, limit)


def unit_length(x: Tensor) -> Tensor:
    """Each row, scaled to a mean square of 1."""
    return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


class Mapping(nn.Module):
    """Latents, and their classes, to styles of the same width. It learns a hundred times more slowly than the rest.

    A discriminator's is given no `latents`, and maps the classes alone.
    """

    def __init__(self, latent: int, classes: int, depth: int, latents: bool = True) -> None:
        super().__init__()
        self.embedding = Embedding(classes, latent).equalised() if classes else None
        inputs = [latent * (latents + bool(classes))] + [latent] * (depth - 1)
        self.layers = nn.ModuleList(Linear(size, latent).equalised(GAIN, MAPPING_RATE) for size in inputs)
        for layer in weighted_layers(self.layers):
            layer.bias_scale = MAPPING_RATE

    def forward(self, latents: Tensor | None, labels: Tensor | None) -> Tensor:
        first = self.get_parameter("layers.0.weight")
        with no_autocast(first.device):  # such slow changes would vanish in bfloat16
            parts = [] if latents is None else [unit_length(latents.to(first.dtype))]
            parts += [] if self.embedding is None else [unit_length(self.embedding(labels))]
            x = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
            for layer in self.layers:
                x = F.leaky_relu(layer(x), 0.2)
        return x


class Noise(nn.Module):
    """Adds noise to each pixel, times a learned gain. If it is given none, it adds the same to every image."""

    fixed: Tensor

    def __init__(self, side: int, gains: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(gains, 1, 1))
        self.register_buffer("fixed", torch.randn(1, 1, side, side))

    def draw(self, draws: Draws) -> Tensor:
        return draws.normal("noise", *self.fixed.shape[1:])

    def _with_gains(self, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        """The noise (B or 1, H, W, 1) and its gains."""
        return (self.fixed if noise is None else noise).movedim(1, -1), NOISE_RATE * self.gain.flatten()

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        return x + torch.mul(*self._with_gains(noise)).to(x.dtype).movedim(-1, 1)

    def activated(self, x: Tensor, bias: Tensor, noise: Tensor | None) -> Tensor:
        """With a bias and the leaky ReLU after it. Where adding is slow, one product adds both noise and bias."""
        if not adds_slowly(x):
            return F.leaky_relu_(self(x, noise).add_(bias.to(x.dtype)[:, None, None]), 0.2)
        (noise, gain), cells = self._with_gains(noise), x.movedim(1, -1)
        noise_and_ones = F.pad(noise.to(x.dtype).expand(len(x), -1, -1, -1), (0, 1), value=1)
        gain_and_bias = torch.stack([gain.expand_as(bias), bias]).to(x.dtype)
        rows = torch.addmm(cells.flatten(0, 2), noise_and_ones.flatten(0, 2), gain_and_bias)
        return F.leaky_relu_(rows, 0.2).view(cells.shape).movedim(-1, 1)


class AdaptiveLayer(nn.Module):
    """StyleGAN's: convolution, noise, bias, activation, and instance norm whose gain and shift the style gives."""

    def __init__(self, inputs: int | None, outputs: int, styles: int, side: int, up: bool = False) -> None:
        """Without `inputs` it has no convolution."""
        super().__init__()
        self.up, self.noise, self.bias = up, Noise(side, outputs), nn.Parameter(torch.zeros(outputs, 1, 1))
        self.conv = (UpConv if up else Conv)(inputs, outputs, bias=False).equalised(GAIN) if inputs else nn.Identity()
        self.norm, self.affine = InstanceNorm(), Linear(styles, 2 * outputs).equalised()

    def forward(self, x: Tensor, style: Tensor, noise: Tensor | None) -> Tensor:
        x = blur(self.conv(x)) if self.up else self.conv(x)
        x = self.noise.activated(x, self.bias.flatten(), noise)
        gain, shift = self.affine(style).chunk(2, 1)
        return modulated(self.norm(x), 1 + gain, shift)


def _demodulation(scales: Tensor, kernel: Tensor) -> Tensor:
    """(B, outputs): the gain, over the length that each filter has once its inputs are scaled."""
    if kernel.is_cuda and scales.dtype == kernel.dtype and not torch.compiler.is_compiling():
        with no_autocast(kernel.device):
            return Demodulation.apply(scales, kernel, GAIN)
    return GAIN * (linear(scales.square(), kernel.square().sum((2, 3))) + EPSILON).rsqrt()


class ModulatedConv(nn.Module):
    """StyleGAN2's, without its bias. It scales the input and the output, so one kernel serves the whole batch."""

    def __init__(self, inputs: int, outputs: int, styles: int, up: bool) -> None:
        super().__init__()
        self.up, self.conv, self.affine = up, Conv(inputs, outputs).equalised(), Linear(styles, inputs).equalised()

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        kernel, scales = self.conv.kernel(), 1 + self.affine(style)
        x = x * scales.to(x.dtype)[:, :, None, None]
        if self.up:
            x = blur(convolve_up(x, kernel.transpose(0, 1), None, 0), 4, gain=4)
        else:
            x = convolve(x, kernel, None, 1, self.conv.padding)
        return x * _demodulation(scales, kernel).to(x.dtype)[:, :, None, None]


class ModulatedLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, styles: int, side: int, up: bool = False) -> None:
        super().__init__()
        self.conv, self.noise = ModulatedConv(inputs, outputs, styles, up), Noise(side, 1)
        self.conv.conv.bias_scale = GAIN

    def forward(self, x: Tensor, style: Tensor, noise: Tensor | None) -> Tensor:
        bias = self.conv.conv.applied()[1]
        assert bias is not None
        return self.noise.activated(self.conv(x, style), bias, noise)


class ToImage(nn.Module):
    """StyleGAN2's 1×1 convolution, modulated and not demodulated. Its kernel is small enough to make for each image."""

    def __init__(self, inputs: int, outputs: int, styles: int) -> None:
        super().__init__()
        self.conv, self.affine = Conv(inputs, outputs, 1).equalised(), Linear(styles, inputs).equalised()

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        kernels = self.conv.kernel().flatten(1).T * (1 + self.affine(style))[:, :, None]
        assert self.conv.bias is not None
        pixels = torch.bmm(x.movedim(1, -1).flatten(1, 2), kernels.to(x.dtype)) + self.conv.bias  # in the bias's dtype
        return pixels.unflatten(1, x.shape[2:]).movedim(-1, 1)


@constant
def _groups(rows: int, group: int, dtype: torch.dtype) -> Tensor:
    """(2, B, groups): whether an image is in a group, and its share of that group."""
    count = max(rows // group, 1)
    members = ((torch.arange(rows) // group).clamp(max=count - 1)[:, None] == torch.arange(count)).to(dtype)
    return torch.stack([members, members / members.sum(0)])


class MinibatchDeviation(nn.Module):
    """Adds a channel with the spread within each `group` of images. Any left over join the last group."""

    def __init__(self, group: int = 4) -> None:
        super().__init__()
        self.samples_mixed = group

    def forward(self, x: Tensor) -> Tensor:
        with no_autocast(x.device):
            cells = x.movedim(1, -1).flatten(1).to(torch.promote_types(x.dtype, torch.float32))
            members, shares = _groups(x.device, len(x), self.samples_mixed, cells.dtype)
            means = shares.T
            variance = means @ (cells - members @ (means @ cells)).square()
            spread = members @ (variance + 1e-8).sqrt().mean(1)
        plane = spread.to(x.dtype)[:, None, None, None].expand(-1, *x.shape[2:], 1)
        return torch.cat([x.movedim(1, -1), plane], -1).movedim(-1, 1)
