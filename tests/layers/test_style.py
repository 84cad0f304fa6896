"""StyleGAN's layers, against their textbook forms."""

from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import DRAWS, assert_equivalent
from torch.nn import functional as F

from ganzoo.layers import norm, style
from ganzoo.layers.blur import blur
from ganzoo.layers.style import GAIN, MinibatchDeviation, ModulatedLayer, Noise


def filtered(x, row, padding):
    kernel = torch.outer(*[torch.tensor(row, dtype=x.dtype) / sum(row)] * 2)
    return F.conv2d(x.flatten(0, 1)[:, None], kernel[None, None], padding=padding).unflatten(0, x.shape[:2])[:, :, 0]


@pytest.mark.parametrize(("row", "padding"), [([1, 2, 1], 1), ([1, 3, 3, 1], 1), ([1, 3, 3, 1], 2)])
def test_blur(row, padding):
    assert_equivalent(
        torch.nn.Identity(), lambda x: blur(x, len(row), padding), lambda x: filtered(x, row, padding), (2, 3, 6, 5)
    )


@pytest.mark.parametrize("up", [False, True])
def test_modulation_equals_a_kernel_for_each_image(up):
    whole, styles = ModulatedLayer(4, 5, 3, 8 if up else 4, up), torch.randn(2, 3, dtype=torch.float64)
    layer = whole.conv
    torch.nn.init.normal_(layer.conv.bias)

    def textbook(x):
        outputs = []
        for image, scales in zip(x.split(1), 1 + layer.affine(styles), strict=True):
            kernel = layer.conv.kernel() * scales[:, None, None]
            kernel = kernel / (kernel.square().sum((1, 2, 3), keepdim=True) + 1e-8).sqrt()
            if up:
                outputs.append(
                    4 * filtered(F.conv_transpose2d(image, kernel.transpose(0, 1), stride=2), [1, 3, 3, 1], 1)
                )
            else:
                outputs.append(F.conv2d(image, kernel, padding=1))
        biased = GAIN * (torch.cat(outputs) + layer.conv.bias[:, None, None])
        return F.leaky_relu(biased + style.NOISE_RATE * whole.noise.gain * whole.noise.fixed, 0.2)

    assert_equivalent(whole, lambda x: whole(x, styles, None), textbook, (2, 4, 4, 4))


@given(st.integers(1, 40), st.booleans(), st.booleans())
def test_the_ways_of_adding_to_narrow_maps_change_no_result(channels, one_gain, drawn):
    noise = Noise(4, 1 if one_gain else channels).double()
    torch.nn.init.normal_(noise.gain, std=10)
    shapes = (6, channels, 4, 4), (channels,), (6, channels), (6, channels)
    x, bias, gain, shift = inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]

    def outcome(slowly):
        with mock.patch.object(style, "adds_slowly", slowly), mock.patch.object(norm, "adds_slowly", slowly):
            y = norm.modulated(noise.activated(x, bias, noise.draw(DRAWS) if drawn else None), gain, shift)
        first = torch.autograd.grad(y.square().sum(), [*inputs, noise.gain], create_graph=True)
        return y, first, torch.autograd.grad(first[0].square().sum(), [*inputs, noise.gain])

    torch.testing.assert_close(outcome(lambda _: True), outcome(lambda _: False), rtol=1e-5, atol=1e-5)


@given(st.integers(1, 13))
def test_minibatch_deviation_takes_any_batch(size):
    x = torch.randn(size, 3, 4, 4)
    groups = x.tensor_split(list(range(4, size - 3, 4)))
    expected = torch.cat([(own.var(0, correction=0) + 1e-8).sqrt().mean().expand(len(own)) for own in groups])
    torch.testing.assert_close(MinibatchDeviation()(x)[:, 3, 2, 1], expected)
