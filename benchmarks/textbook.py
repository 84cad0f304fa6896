"""Any model of the zoo as a textbook would write it: the same networks, weights and losses, with no fast path.

Tensors are in PyTorch's default layout, each layer does what its paper says in the paper's order, and Adam and the
moving average go parameter by parameter. A test holds each model's losses and gradients equal to this form's.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core.batch import Batch
from ganzoo.core.draws import DeviceNoise, Draws
from ganzoo.layers import blur, weights
from ganzoo.layers.style import GAIN, NOISE_RATE
from ganzoo.layers.ylg import esa_order
from ganzoo.networks.perceptual import Frozen

# The authors' code for these, and not for the rest, computes no weight gradients of D in the generator's update.
FREEZING = ("biggan", "fqgan", "bigbigan", "stylegan", "stylegan2", "r3gan", "projected", "cyclegan")
FORMS: dict[str, Callable[..., Any]] = {}


def form_of(target: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda function: FORMS.setdefault(f"ganzoo.{target}", function)


def _up(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2)


def _per_channel(values: Tensor) -> Tensor:
    return values[..., None, None]


@form_of("layers.weights.Weighted.matrix")
def matrix(self: Any) -> Tensor:
    return self.weight.flatten(1)


@form_of("layers.weights.ConvTranspose.matrix")
def transposed_matrix(self: Any) -> Tensor:
    return self.weight.transpose(0, 1).flatten(1)


FORMS["ganzoo.layers.weights.cached_weights"] = lambda layer: None


@form_of("layers.weights.Weighted.own_kernel")
def kernel(self: Any) -> Tensor:
    if self.u is None:
        return self.weight if self.scale == 1 else self.weight * self.scale
    own = self.matrix()
    return self.weight / self.u.dot(own.mv(F.normalize(own.detach().T.mv(self.u), dim=0)))


@form_of("layers.weights.Conv.forward")
def conv(self: Any, x: Tensor) -> Tensor:
    return F.conv2d(x.contiguous(), self.kernel(), self.bias, self.stride, self.padding, groups=self.groups)


@form_of("layers.weights.ConvTranspose.forward")
def transposed_conv(self: Any, x: Tensor) -> Tensor:
    return F.conv_transpose2d(x.contiguous(), self.kernel(), self.bias, stride=2, padding=1)


FORMS["ganzoo.ops.convolution.ConvTranspose2d.forward"] = torch.nn.ConvTranspose2d.forward
FORMS["ganzoo.ops.convolution.Conv2d.forward"] = FORMS["ganzoo.ops.convolution.CachedConv2d.forward"] = (
    nn.Conv2d.forward
)


@form_of("layers.resample.UpConv.forward")
def up_conv(self: Any, x: Tensor) -> Tensor:
    return conv(self, _up(x.contiguous()))


@form_of("layers.resample.DownConv.forward")
def down_conv(self: Any, x: Tensor) -> Tensor:
    return F.avg_pool2d(conv(self, x), 2)


@form_of("networks.generators._ResidualStage.forward")
def generator_block(self: Any, x: Tensor, condition: Tensor | None) -> Tensor:
    h = self.conv1(self.norm1(x := x.contiguous(), condition).relu_())
    return self.conv2(self.norm2(h, condition).relu_()) + self.skip(_up(x))


@form_of("networks.trunks._ResidualBlock.forward")
def discriminator_block(self: Any, x: Tensor) -> Tensor:
    h = self.conv2(self.conv1(x if self.first else x.relu()).relu_())
    if not self.down:
        return h + self.skip(x)
    return h + (self.skip(F.avg_pool2d(x, 2)) if self.first else F.avg_pool2d(self.skip(x), 2))


@cache
def ylg_masks(side: int, device: torch.device) -> Tensor:
    """(8, queries, keys), to add to the scores."""
    k = esa_order(side).argsort()
    q = k.repeat(4)[:, None]
    block, own = q // side == k // side, q == k
    right, left = [block & (k >= q), (k % side == 0) | own], [block & (k <= q), (k % side == side - 1) | own]
    return (~torch.stack(2 * right + 2 * left) * -1000.0).to(device)


def dense_attention(queries: Tensor, keys: Tensor, values: Tensor, side: int | None) -> Tensor:
    """Each is (B, channels, cells). Given the keys' `side`, it has YLG's heads and masks."""
    queries, keys, values = (part.unflatten(1, (8 if side else 1, -1)) for part in (queries, keys, values))
    scores = queries.mT @ keys
    return (values @ (scores + ylg_masks(side, scores.device) if side else scores).softmax(-1).mT).flatten(1, 2)


@form_of("layers.attention.SelfAttention.forward")
def attention(self: Any, x: Tensor) -> Tensor:
    parts = self.query(x), F.max_pool2d(self.key(x), 2), F.max_pool2d(self.value(x), 2)
    mixed = dense_attention(*(part.flatten(2) for part in parts), self.pattern and self.pattern.side)
    return x + self.gamma * self.out(mixed.unflatten(2, x.shape[2:]))


@form_of("layers.spade.Layout.one_hot")
def one_hot(self: Any, dtype: torch.dtype) -> Tensor:
    empty = torch.zeros(len(self.maps), self.count, *self.maps.shape[1:], dtype=dtype, device=self.maps.device)
    return empty.scatter_(1, self.maps[:, None], 1.0)


@form_of("layers.spade.Modulation.modulate")
def spade(self: Any, x: Tensor, layout: Any) -> Tensor:
    hidden = self.shared(layout.one_hot(x.dtype)).relu()
    return x.contiguous() * (1 + self.gain(hidden)) + self.shift(hidden)


@form_of("networks.painters.SpadeBlock._branches")
def spade_branches(self: Any, x: Tensor, layout: Any) -> tuple[Tensor, Tensor]:
    x = x if x.shape[-1] == layout.maps.shape[-1] else _up(x.contiguous())
    x = x.contiguous()
    if hasattr(self.skip_norm, "modulate"):  # the skip has a BatchNorm of its own
        return self.norm1(x, layout), self.skip_norm.modulate(F.batch_norm(x, None, None, training=True), layout)
    return self.norm1(x, layout), x if self.skip_norm is None else self.skip_norm(x, layout)


@form_of("layers.quantizer.Quantizer.forward")
def quantizer(self: Any, features: Tensor, learn: bool = True) -> tuple[Tensor, Tensor]:
    cells = features.movedim(1, -1)
    vectors = cells.detach().reshape(-1, cells.shape[-1])
    distances = vectors.square().sum(1, keepdim=True) - 2 * vectors @ self.codes.T + self.codes.square().sum(1)
    index = distances.argmin(1)
    nearest = F.embedding(index, self.codes).view(cells.shape)
    if learn and self.training:
        assigned = F.one_hot(index, len(self.codes)).to(vectors.dtype)
        self.tally += torch.cat([assigned.T @ vectors, assigned.sum(0)[:, None]], 1)
    return (cells + (nearest - cells).detach()).movedim(-1, 1), (nearest - cells).square().mean()


FORMS["ganzoo.layers.blur._Blur.apply"] = blur._filtered


def _modulated(layer: Any, x: Tensor, style: Tensor, demodulate: bool, up: bool) -> Tensor:
    """A kernel for each image, applied as one grouped convolution."""
    batch, kernels = len(x), layer.conv.kernel() * _per_channel(1 + layer.affine(style))[:, None]
    if demodulate:
        kernels = kernels * (kernels.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()
    x = x.contiguous().view(1, -1, *x.shape[2:])
    if up:
        x = F.conv_transpose2d(x, 4 * kernels.transpose(1, 2).flatten(0, 1), stride=2, groups=batch)
        return blur.blur(x.view(batch, -1, *x.shape[2:]), 4)
    return F.conv2d(x, kernels.flatten(0, 1), padding=layer.conv.padding, groups=batch).view(batch, -1, *x.shape[2:])


@form_of("layers.style.ModulatedConv.forward")
def modulated_conv(self: Any, x: Tensor, style: Tensor) -> Tensor:
    return GAIN * _modulated(self, x, style, True, self.up)


@form_of("layers.style.ToImage.forward")
def to_image(self: Any, x: Tensor, style: Tensor) -> Tensor:
    return _modulated(self, x, style, False, False) + _per_channel(self.conv.bias)


@form_of("layers.style.Noise.forward")
def noise(self: Any, x: Tensor, noise: Tensor | None) -> Tensor:
    drawn = self.fixed if noise is None else noise
    return x.contiguous() + NOISE_RATE * self.gain * drawn


@form_of("layers.norm.InstanceNorm.forward")
def instance_norm(self: Any, x: Tensor) -> Tensor:
    return F.instance_norm(x)


@form_of("layers.norm.LayerInstanceNorm.forward")
def layer_instance_norm(self: Any, x: Tensor, affine: tuple[Tensor, Tensor] | None = None) -> Tensor:
    def standard(dims: tuple[int, ...]) -> Tensor:
        return (x - x.mean(dims, keepdim=True)) / (x.var(dims, correction=0, keepdim=True) + 1e-5).sqrt()

    rho, gain, shift = map(_per_channel, (self.rho, *(affine or (self.gain, self.shift))))
    return (rho * standard((2, 3)) + (1 - rho) * standard((1, 2, 3))) * gain + shift


@form_of("networks.translators.ClassActivation.forward")
def class_activation(self: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    logits = torch.cat([self.of_mean(x.mean((2, 3))), self.of_max(x.amax((2, 3)))], 1)
    copies = [x * _per_channel(own.kernel()) for own in (self.of_mean, self.of_max)]
    return F.leaky_relu(self.fuse(torch.cat(copies, 1)), self.slope), logits


FORMS["ganzoo.losses.objective.Objective.joins"] = lambda self, rows: self.samples_mixed == 1
FORMS["ganzoo.models.translation.Direction._together"] = None


@form_of("networks.fastgan._gated")
def gated(x: Tensor) -> Tensor:
    return F.glu(x, 1)


@form_of("losses.diffaugment.recolor")
def recolor(x: Tensor, amounts: Tensor) -> Tensor:
    x = x + amounts[:, 0]
    for dims, factor in ((1, 1 + 2 * amounts[:, 1]), ((1, 2, 3), 1 + amounts[:, 2])):
        mean = x.mean(dims, keepdim=True)
        x = (x - mean) * factor + mean
    return x


@form_of("losses.diffaugment.shift")
def shift(x: Tensor, offsets: Tensor, reach: int) -> Tensor:
    places = (torch.arange(x.shape[-1], device=x.device) + offsets[:, :, None] + 1).clamp(0, x.shape[-1] + 1)
    images = torch.arange(len(x), device=x.device)[:, None, None]
    cells = F.pad(x, (1, 1, 1, 1)).movedim(1, -1)[images, places[:, 0, :, None], places[:, 1, None]]
    return cells.movedim(-1, 1).contiguous()


@form_of("networks.perceptual.Frozen.fetch")
def fetch(self: Frozen) -> nn.Module:
    self._loaded = self._loaded or [self._made().eval().requires_grad_(False)]
    return self._loaded[0]


@contextmanager
def textbook_forms(model: nn.Module) -> Iterator[None]:
    for parameter in model.parameters():
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    with ExitStack() as patches:
        for target, form in FORMS.items():
            patches.enter_context(mock.patch(target, form))
        yield


def in_default_layout(batch: Batch) -> Batch:
    return batch.map(Tensor.contiguous)


def training_step(model: Any, batch_of: Callable[[int], Batch]) -> Callable[[], None]:
    """The usual loop's body, to be called within `textbook_forms`."""
    trained = [nn.ModuleList(model.networks[name] for name in phase.rates) for phase in model.phases]
    optimizers = [
        torch.optim.Adam(own.parameters(), min(phase.rates.values()), phase.betas)
        for phase, own in zip(model.phases, trained, strict=True)
    ]

    def step() -> None:
        batch = in_default_layout(batch_of(model.steps))
        draws = Draws.for_rank(0, model.steps, len(batch.images), model.device)
        if model.device.type == "cuda":
            draws = replace(draws, on_device=DeviceNoise(0, model.steps, model.device, alone=True))
        for phase, own, optimizer in zip(model.phases, trained, optimizers, strict=True):
            optimizer.zero_grad()
            loss = sum(model.losses(phase, 0, batch, draws).values())
            loss.backward(inputs=list(own.parameters()) if model.spec["name"] in FREEZING else None)
            optimizer.step()
            with torch.no_grad():
                weights.track_spectral_norms(weights.weighted_layers(own))
                model.after_update()
        with torch.no_grad():
            for name, network in model.average.items():
                for mean, latest in zip(network.parameters(), model.networks[name].parameters(), strict=True):
                    mean.mul_(0.999).add_(latest, alpha=0.001)
        model.steps += 1

    return step
