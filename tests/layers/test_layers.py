"""Each fast layer against its textbook form: values, gradients and second derivatives."""

from functools import partial
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import assert_equivalent, conv, normalised, up
from torch import nn
from torch.nn import functional as F

from ganzoo.layers import attention, resample
from ganzoo.layers.attention import SelfAttention, second_derivatives
from ganzoo.layers.kernel_cache import KernelCache
from ganzoo.layers.norm import ConditionalNorm, refitting
from ganzoo.layers.quantizer import Quantizer
from ganzoo.layers.resample import DownConv, UpConv
from ganzoo.layers.warp import shift, shift_mirrored
from ganzoo.layers.weights import Conv, ConvTranspose, Embedding, Linear, initialise, track_spectral_norms
from ganzoo.networks.generators import Conditioner, _ResidualStage
from ganzoo.networks.trunks import _ResidualBlock

sides, widths = st.integers(1, 4).map(lambda half: 2 * half), st.integers(1, 6)


@given(widths, widths, sides, sides, st.booleans(), st.sampled_from([1, 99]))
def test_up_conv(inputs, outputs, height, width, spectral, wide):
    layer = UpConv(inputs, outputs, spectral=spectral)
    with mock.patch.object(resample, "WIDE", wide):
        assert_equivalent(layer, layer, lambda x: conv(layer, up(x)), (2, inputs, height, width))


@given(widths, widths, sides, sides, st.booleans(), st.sampled_from([1, 99]))
def test_down_conv(inputs, outputs, height, width, spectral, wide):
    layer = DownConv(inputs, outputs, spectral=spectral)
    with mock.patch.object(resample, "WIDE", wide):
        assert_equivalent(layer, layer, lambda x: F.avg_pool2d(conv(layer, x), 2), (2, inputs, height, width))


def test_what_inference_has_cached_serves_training_too():
    network, x = nn.Sequential(DownConv(49, 80), Conv(80, 80)), torch.randn(11, 49, 32, 32)
    with torch.inference_mode():
        expected = network(x)
    found = network(x.requires_grad_())
    found.sum().backward()
    assert torch.equal(found, expected) and x.grad.isfinite().all()


def test_transposed_conv():
    layer = ConvTranspose(3, 5, spectral=True)
    assert_equivalent(layer, layer, lambda x: F.conv_transpose2d(x, normalised(layer), layer.bias, 2, 1), (2, 3, 4, 4))


def test_generator_block():
    block = _ResidualStage(4, 6, Conditioner(8, 0, 1, False, 0, True), False)

    def textbook(x):
        h = conv(block.conv1, up(block.norm1.norm(x).relu()))
        return conv(block.conv2, block.norm2.norm(h).relu()) + conv(block.skip, up(x))

    assert_equivalent(block, lambda x: block(x, None), textbook, (3, 4, 4, 4))


@pytest.mark.parametrize(("outputs", "down", "first"), [(6, True, True), (4, True, False), (4, False, False)])
def test_discriminator_block(outputs, down, first):
    block = _ResidualBlock(4, outputs, outputs, down, first, True, False)

    def textbook(x):
        h = conv(block.conv2, conv(block.conv1, x if first else x.relu()).relu())
        return F.avg_pool2d(h, 2) + F.avg_pool2d(conv(block.skip, x), 2) if down else h + x

    assert_equivalent(block, block, textbook, (2, 4, 8, 8))


def textbook_attention(layer, x):
    queries = conv(layer.query, x).flatten(2)
    keys, values = (F.max_pool2d(conv(part, x), 2).flatten(2) for part in (layer.key, layer.value))
    weights = torch.einsum("bcq,bck->bqk", queries, keys).softmax(2)
    mixed = torch.einsum("bqk,bck->bcq", weights, values).unflatten(2, x.shape[2:])
    return x + layer.gamma * conv(layer.out, mixed)


@pytest.mark.parametrize("fused", [False, True])
def test_attention(fused, monkeypatch):
    monkeypatch.setattr(attention, "FUSED_FROM_QUERIES", 1 if fused else 10**9)
    layer = SelfAttention(16, spectral=True)
    assert_equivalent(layer, layer, lambda x: textbook_attention(layer, x), (2, 16, 6, 8), second=False)
    with second_derivatives():
        assert_equivalent(layer, layer, lambda x: textbook_attention(layer, x), (2, 16, 6, 8))


def test_attention_starts_as_the_identity():
    layer, x = SelfAttention(32, spectral=True), torch.randn(2, 32, 4, 4)
    assert torch.equal(layer(x), x)
    assert sum(p.numel() for p in layer.parameters()) == 1.25 * 32**2 + 1


@pytest.mark.parametrize("make", [Linear, Embedding, Conv, ConvTranspose])
def test_spectral_norm_is_the_top_singular_value(make):
    layer = make(5, 7, spectral=True)
    initialise(layer, "xavier")
    track_spectral_norms([layer], 500)
    kernel = layer.kernel().transpose(0, 1) if make is ConvTranspose else layer.kernel()
    assert torch.linalg.matrix_norm(kernel.flatten(1), 2).item() == pytest.approx(1, abs=1e-4)


@given(widths, widths, st.booleans())
def test_a_networks_norms_cached_together_equal_each_layers_own(inputs, outputs, relaid):
    layers = nn.ModuleList(make(inputs, outputs, spectral=True) for make in (Linear, Conv, UpConv, ConvTranspose))
    idle, frozen = Conv(2, 2, spectral=True), Conv(2, 2, spectral=True).requires_grad_(False)
    layers.to(torch.float64, memory_format=torch.contiguous_format if relaid else torch.preserve_format)
    with KernelCache([nn.ModuleList([idle, frozen, *layers])]).active():
        with torch.no_grad():
            first = layers[0].kernel()
        held = [layer.kernel() for layer in layers]
        assert held[0] is first and not frozen.kernel().requires_grad
    results, wanted = [], [*(layer.weight for layer in layers), idle.weight]
    for kernels in (held, [normalised(layer) for layer in layers]):
        loss = sum(kernel.contiguous().cumsum(0).sin().sum() for kernel in kernels)
        results.append([*kernels, *torch.autograd.grad(loss, wanted, allow_unused=True)])
    torch.testing.assert_close(*results)
    assert layers[0].kernel() is not first


def test_conditional_norm():
    norm = ConditionalNorm(4, (nn.Linear(3, 4), nn.Linear(3, 4)))
    x, condition = torch.randn(5, 4, 2, 2), torch.randn(5, 3)
    standard = (x - x.mean((0, 2, 3), keepdim=True)) / (x.var((0, 2, 3), correction=0, keepdim=True) + 1e-5).sqrt()
    expected = standard * (1 + norm.gain(condition))[..., None, None] + norm.shift(condition)[..., None, None]
    torch.testing.assert_close(norm(x, condition), expected)


def test_refitting_gives_plain_means():
    norm, batches = nn.BatchNorm2d(3).eval(), torch.randn(4, 8, 3, 2, 2) * 3 + 5
    with refitting(norm):
        for batch in batches:
            norm(batch)
    torch.testing.assert_close(norm.running_mean, batches.mean((0, 1, 3, 4)))
    assert not norm.training and norm.momentum == 0.1


@given(st.lists(st.tuples(st.integers(-7, 7), st.integers(-7, 7)), min_size=1, max_size=4), st.booleans())
def test_shift_is_a_crop_of_the_padded_image(offsets, reflect):
    def cropped(images):
        padded = F.pad(images, (7, 7, 7, 7), "reflect" if reflect else "constant")
        pairs = zip(padded, offsets, strict=True)
        return torch.stack([image[:, 7 + dy : 15 + dy, 7 + dx : 15 + dx] for image, (dy, dx) in pairs])

    moved = partial(shift_mirrored if reflect else shift, offsets=torch.tensor(offsets), reach=7)
    assert_equivalent(nn.Identity(), moved, cropped, (len(offsets), 3, 8, 8))


@given(st.integers(1, 9), widths, st.integers(0, 99))
def test_quantizer_equals_the_distance_matrix_and_one_hot_update(codes, channels, seed):
    torch.manual_seed(seed)
    layer, x = Quantizer(channels, codes, 0.8).double(), torch.randn(3, channels, 2, 4, dtype=torch.float64)
    vectors, before = x.permute(0, 2, 3, 1).reshape(-1, channels), layer.codes.clone()
    assigned = F.one_hot(torch.cdist(vectors, before).argmin(1), codes).double()
    quantized, loss = layer(x)
    perplexity = layer.update()

    torch.testing.assert_close(quantized.permute(0, 2, 3, 1).reshape(-1, channels), assigned @ before)
    torch.testing.assert_close(loss, (vectors - assigned @ before).square().mean())
    counts, sums = 0.8 + 0.2 * assigned.sum(0), 0.8 * before + 0.2 * assigned.T @ vectors
    smoothed = (counts + 1e-5) * counts.sum() / (counts.sum() + codes * 1e-5)
    torch.testing.assert_close(layer.codes, sums / smoothed[:, None])
    torch.testing.assert_close(perplexity, torch.distributions.Categorical(assigned.mean(0)).entropy().exp())


def test_quantizer_gradient_is_straight_through_and_codes_cost_nothing():
    layer = Quantizer(4, 8, 0.8)
    x = layer.codes[:5].clone().requires_grad_()
    quantized, loss = layer(x)
    assert loss == 0
    assert torch.equal(torch.autograd.grad(quantized.sum(), x)[0], torch.ones_like(x))


@pytest.mark.parametrize("case", ["eval", "not finite"])
def test_quantizer_keeps_its_dictionary(case):
    layer = Quantizer(4, 8, 0.8).train(case != "eval")
    before = layer.codes.clone()
    layer(torch.randn(6, 4) if case == "eval" else torch.full((6, 4), torch.nan))
    layer.update()
    torch.testing.assert_close(layer.codes, before)
