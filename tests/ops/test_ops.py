"""Each fast kernel against the operation that it stands in for."""

from unittest import mock

import torch
from hypothesis import given
from hypothesis import strategies as st
from references import assert_equivalent
from torch import nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from ganzoo.layers.weights import Conv, ConvTranspose
from ganzoo.ops import convolution, thin, wide, winograd
from ganzoo.ops.demodulation import Demodulation
from ganzoo.ops.interpolation import gathered_bilinear
from ganzoo.ops.sparse import Sparse

sides, widths = st.integers(1, 4).map(lambda half: 2 * half), st.integers(1, 6)


@given(widths, widths, widths)
def test_sparse_products(rows, columns, width):
    matrix = torch.randn(rows, columns, dtype=torch.float64).round()
    sparse = Sparse.along(matrix, torch.arange(columns), torch.arange(rows))
    assert_equivalent(nn.Identity(), lambda x: sparse @ x[0, 0], lambda x: matrix @ x[0, 0], (1, 1, columns, width))


@given(widths, widths, st.integers(1, 5), st.integers(4, 13), st.integers(4, 13), st.booleans(), st.integers(0, 2))
def test_winograd(inputs, outputs, batch, height, width, bias, edge):
    layer = convolution.Conv2d(
        inputs, outputs, 3, 1, min(edge, 1), bias=bias, padding_mode=["zeros", "reflect"][edge // 2]
    )
    shape = batch, inputs, height, width
    with mock.patch.multiple(winograd, LEAST_CHANNELS=1, LEAST_TILES=1, LEAST_VALUES=1, TILES_AT_ONCE=8):
        assert winograd.pays(torch.empty(shape), layer.weight)
        assert_equivalent(layer, lambda x: layer(x).relu_(), lambda x: nn.Conv2d.forward(layer, x).relu(), shape)


def test_winograd_makes_no_gradient_of_weights_that_are_not_being_trained():
    layer, x = Conv(2, 3).double(), torch.randn(1, 2, 4, 4, dtype=torch.float64, requires_grad=True)
    with mock.patch.multiple(winograd, LEAST_CHANNELS=1, LEAST_TILES=1, LEAST_VALUES=1):
        for wanted in ([x], [x, layer.weight]):
            y = layer(x).sum()
            with FlopCounterMode(display=False) as counter:
                y.backward(inputs=wanted)
            assert counter.get_total_flops() == len(wanted) * 2 * 36 * 2 * 3
        assert torch.autograd.gradgradcheck(lambda *both: convolution.convolve(*both, None, 1, 1), (x, layer.weight))


@given(st.integers(1, 4), st.integers(2, 7), sides, sides, st.booleans())
def test_strided_convolutions_of_images(channels, size, height, width, bias):
    down, up = (
        convolution.Conv2d(channels, 5, size, 2, (size - 1) // 2, bias=bias),
        ConvTranspose(5, channels, bias=bias),
    )
    with mock.patch.object(thin, "_toward_image", wraps=thin._toward_image) as fast:
        assert_equivalent(
            down, lambda x: down(x).relu_(), lambda x: nn.Conv2d.forward(down, x).relu(), (2, channels, height, width)
        )
        assert fast.called
    assert_equivalent(
        up,
        lambda x: up(x).relu_(),
        lambda x: F.conv_transpose2d(x, up.weight, up.bias, 2, 1).relu(),
        (2, 5, height, width),
    )


def test_winograd_keeps_no_more_than_its_input_and_weights_for_the_backward_pass():
    layer, x, kept = Conv(96, 96), torch.randn(8, 96, 16, 16, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda own: kept.append(own.numel()) or own, lambda own: own):
        layer(x)
    assert winograd.pays(x, layer.weight) and sum(kept) == x.numel() + 4 * layer.weight.numel()


def test_fast_convolutions_in_another_librarys_network_change_no_result():
    options = [
        {},
        {"padding": 1},
        {"padding": (0, 1)},
        {"padding": "same"},
        {"dilation": 2},
        {"stride": 2},
        {"groups": 2},
    ]
    network, x = nn.Sequential(*(nn.Conv2d(4, 4, 3, **own) for own in options)), torch.randn(2, 4, 32, 30)
    expected = network(x)
    with mock.patch.multiple(winograd, LEAST_CHANNELS=1, LEAST_TILES=1, LEAST_VALUES=1):
        torch.testing.assert_close(convolution.use_fast_convolutions(network)(x), expected)
    assert sum(isinstance(layer, convolution.Conv2d) for layer in network) == 4


def test_winograd_rounds_little_at_a_real_width_and_leaves_bfloat16_alone():
    layer, x = Conv(192, 192), torch.randn(4, 192, 32, 32)
    exact = F.conv2d(x[:1].double(), layer.weight.double(), padding=1)
    assert winograd.pays(x, layer.weight) and (layer(x)[:1] - exact).norm() < 1e-5 * exact.norm()
    with torch.autocast("cpu"):
        assert not winograd.pays(x, layer.weight)


@given(side=st.integers(1, 9), reach=st.floats(0.1, 6), seed=st.integers(0, 99))
def test_gathered_bilinear_is_grid_sample_with_reflection(side, reach, seed):
    torch.manual_seed(seed)
    images = torch.randn(2, 3, side, side, dtype=torch.float64, requires_grad=True)
    grid, weights = reach * torch.randn(2, 4, 5, 2, dtype=torch.float64), torch.randn(2, 3, 4, 5)
    both = gathered_bilinear(images, grid), F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad((own * weights).sum(), images) for own in both))


def test_demodulation_and_both_its_derivatives():
    scales, kernel = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((2, 3), (4, 3, 3, 3)))
    lengths = ((kernel * scales[:, None, :, None, None]).square().sum((2, 3, 4)) + 1e-8).sqrt()
    torch.testing.assert_close(Demodulation.apply(scales, kernel, 1.5), 1.5 / lengths)
    assert torch.autograd.gradcheck(Demodulation.apply, (scales, kernel, 1.5))
    assert torch.autograd.gradgradcheck(Demodulation.apply, (scales, kernel, 1.5))


@given(st.integers(1, 4), st.integers(0, 1), st.integers(4, 9), st.integers(4, 9), st.sampled_from([3, 40, 2048]))
def test_wide_convolutions(size, padding, height, width, rows):
    down = convolution.Conv2d(3, 5, size, 1 + width % 2, padding)
    up = convolution.ConvTranspose2d(5, 6, size, 2, padding, height % 2)
    with (
        mock.patch.multiple(wide, ONLY_AVX2=True, LEAST_CHANNELS=1, ROWS_AT_ONCE=rows),
        mock.patch.object(thin, "MOST_CHANNELS", 0),
        mock.patch.object(wide, "_kernel_gradient", wraps=wide._kernel_gradient) as fast,
    ):
        for layer, plain in ((down, nn.Conv2d.forward), (up, nn.ConvTranspose2d.forward)):
            shape = 3, layer.in_channels, height, width
            assert_equivalent(
                layer, lambda x, own=layer: own(x).tanh(), lambda x, a=layer, f=plain: f(a, x).tanh(), shape
            )
    assert fast.called


@given(st.sampled_from([2, 3, 7]), st.integers(0, 1), st.sampled_from(["zeros", "reflect"]), st.integers(7, 9))
def test_a_large_kernel_toward_an_image(size, padding, mode, width):
    layer = convolution.Conv2d(5, 3, size, 1, padding, padding_mode=mode)
    with (
        mock.patch.multiple(wide, ONLY_AVX2=True, LEAST_WINDOW=1),
        mock.patch.object(wide, "_kernel_gradient", wraps=wide._kernel_gradient) as fast,
    ):
        plain = nn.Conv2d.forward
        assert_equivalent(layer, lambda x: layer(x).tanh(), lambda x: plain(layer, x).tanh(), (2, 5, 8, width))
    assert fast.called
