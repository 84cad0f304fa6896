"""Generators: (latents (B, Z), labels (B,) or None) to images."""

from itertools import pairwise
from typing import Annotated, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Depth, Positive, UserError, Width, whole
from ganzoo.layers.attention import SelfAttention
from ganzoo.layers.blur import doubled
from ganzoo.layers.norm import ConditionalNorm
from ganzoo.layers.resample import UpConv
from ganzoo.layers.weights import Conv, ConvTranspose, Embedding, Linear
from ganzoo.networks import widths
from ganzoo.networks.widths import Dimensions, Widths
from ganzoo.ops.interpolation import nearest
from ganzoo.runtime.precision import autocast_on_gpu


class MlpGenerator(nn.Module):
    """Fully connected (Goodfellow et al. 2014). A class joins the latent as a one-hot vector, as long as it."""

    fades_at_zero = True  # its biases stay small

    def __init__(
        self, *, resolution: int, channels: int, classes: int, latent: int, width: Width, depth: Depth
    ) -> None:
        super().__init__()
        self.classes, self.shape = classes, (channels, resolution, resolution)
        self.hidden = nn.ModuleList(Linear(*pair) for pair in pairwise([latent + classes] + [width] * depth))
        self.head = Linear(width, channels * resolution**2)

    def forward(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        x = latents
        if labels is not None:
            x = torch.cat([x, F.one_hot(labels, self.classes) * x.shape[1] ** 0.5], 1)
        for layer in self.hidden:
            x = layer(x).relu_()
        return (self.head(x) / 2).tanh().unflatten(1, self.shape)  # a sigmoid, stretched to [-1, 1]


class Conditioner(nn.Module):
    """Decides what a generator's first layer gets, and what the BatchNorm of each of its `stages` is conditioned on.

    With `split`, each stage gets a chunk of the latent, as in BigGAN; entries that do not divide evenly go to the first
    layer, where BigGAN drops them. With an `embedding` width, classes share one embedding; else each norm has a table.
    """

    def __init__(
        self, latent: int, classes: int, stages: int, split: bool, embedding: int, spectral: bool, eps: float = 1e-5
    ) -> None:
        super().__init__()
        if split and latent <= stages:
            raise UserError(f"A latent of {latent} cannot be split among {stages + 1} layers. Raise model.latent.size.")
        if split and classes and not embedding:
            raise UserError("A split latent needs a shared class embedding. Set model.generator.embedding=128.")
        self.classes, self.stages, self.spectral, self.eps = classes, stages, spectral, eps
        self.chunk = latent // (stages + 1) if split else 0
        self.first = latent - self.chunk * stages
        self.embedding = Embedding(classes, embedding) if classes and embedding else None
        self.width = self.chunk + (embedding if classes else 0)

    def norm(self, channels: int) -> ConditionalNorm:
        def head() -> nn.Module:
            if self.width:
                return Linear(self.width, channels, bias=False, spectral=self.spectral)
            return nn.Embedding.from_pretrained(torch.zeros(self.classes, channels), freeze=False)

        return ConditionalNorm(channels, (head(), head()) if self.width or self.classes else None, self.eps)

    def forward(self, latents: Tensor, labels: Tensor | None) -> tuple[Tensor, list[Tensor | None]]:
        if not self.width:
            return latents, [labels] * self.stages
        first, *chunks = autocast_on_gpu(latents).split([self.first] + [self.chunk] * self.stages, 1)
        shared = [] if self.embedding is None else [self.embedding(labels)]
        return first, [torch.cat([*shared, chunk], 1) for chunk in chunks]


class _ConvStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, conditioner: Conditioner, bias: bool) -> None:
        super().__init__()
        self.norm = conditioner.norm(inputs)
        self.conv = ConvTranspose(inputs, outputs, bias=bias, spectral=conditioner.spectral)

    def forward(self, x: Tensor, condition: Tensor | None) -> Tensor:
        return self.conv(self.norm(x, condition).relu_())


class _ResidualStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, conditioner: Conditioner, bilinear: bool) -> None:
        super().__init__()
        self.bilinear = bilinear
        self.norm1, self.norm2 = conditioner.norm(inputs), conditioner.norm(outputs)
        self.conv1 = (Conv if bilinear else UpConv)(inputs, outputs, spectral=conditioner.spectral)
        self.conv2 = Conv(outputs, outputs, spectral=conditioner.spectral)
        self.skip = Conv(inputs, outputs, 1, spectral=conditioner.spectral)

    def forward(self, x: Tensor, condition: Tensor | None) -> Tensor:
        h = self.norm1(x, condition).relu_()
        h = self.conv1(doubled(h) if self.bilinear else h)
        h = self.conv2(self.norm2(h, condition).relu_())
        return h.add_(
            (doubled if self.bilinear else nearest)(self.skip(x))
        )  # a 1×1 convolution commutes with upsampling


class ConvGenerator(nn.Module):
    """A linear layer to 4×4, then stages that each double the side.

    `plain` stages are DCGAN's (Radford et al. 2016): BatchNorm, ReLU, transposed convolution. `residual` stages are
    those of SAGAN and BigGAN (Brock et al. 2019). `attention` is the side of the map that gets self-attention, which
    with `sparse` is YLG's. Residual stages take `upsampling`, and `stage_widths` from 4×4 up in place of BigGAN's.
    """

    def __init__(
        self,
        dims: Dimensions,
        /,
        blocks: Literal["plain", "residual"],
        spectral: bool = False,
        attention: Width | None = None,
        sparse: bool = False,
        split: bool = False,
        embedding: Annotated[int, whole(0, 4096)] = 0,
        upsampling: Literal["nearest", "bilinear"] = "nearest",
        stage_widths: Widths | None = None,
        eps: Positive = 1e-5,
    ) -> None:
        super().__init__()
        residual = blocks == "residual"
        if residual:
            sizes = widths.replaced(dims.widths(widths.GENERATOR_UNITS[dims.resolution]), stage_widths)
        else:
            sizes = [*reversed(dims.doubling(dims.halvings())), dims.channels]
        self.conditioner = Conditioner(dims.latent, dims.classes, len(sizes) - 1, split, embedding, spectral, eps)
        self.first = Linear(self.conditioner.first, 16 * sizes[0], bias=residual, spectral=spectral)
        self.fades_at_zero = not residual  # without a bias, a short latent draws a faint picture, not a typical one
        self.stages = nn.ModuleList(
            _ResidualStage(*pair, self.conditioner, upsampling == "bilinear")
            if residual
            else _ConvStage(*pair, self.conditioner, bias=False)
            for pair in pairwise(sizes)
        )
        sides = [8 << stage for stage in range(len(self.stages) - (not residual))]
        self.attend_after = widths.attention_stage(attention, sides)
        if self.attend_after is not None:
            self.attention = SelfAttention(
                sizes[self.attend_after + 1], spectral=spectral, sparse=attention if sparse else None
            )
        self.tap_channels, self.head = sizes[1:], nn.Sequential()
        if residual:
            last = Conv(sizes[-1], dims.channels, spectral=spectral)
            self.head.extend([nn.BatchNorm2d(sizes[-1], eps), nn.ReLU(True), last])

    def forward(self, latents: Tensor, labels: Tensor | None = None, hidden: list[Tensor] | None = None) -> Tensor:
        """Each stage's output is added to `hidden`."""
        first, conditions = self.conditioner(latents, labels)
        x = self.first(first).unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)  # (B, C, 4, 4), channels-last
        for index, (stage, condition) in enumerate(zip(self.stages, conditions, strict=True)):
            x = stage(x, condition)
            if index == self.attend_after:
                x = self.attention(x)
            if hidden is not None:
                hidden.append(x)
        return self.head(x).tanh()
