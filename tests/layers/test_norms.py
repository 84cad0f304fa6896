"""The translators' norms and class activation, against their textbook forms."""

import torch
from references import assert_equivalent
from torch.nn import functional as F

from ganzoo.layers.norm import InstanceNorm, LayerInstanceNorm
from ganzoo.networks.translators import ClassActivation


def test_instance_norm_and_its_mix_with_layer_norm():
    assert_equivalent(InstanceNorm(), InstanceNorm(), F.instance_norm, (2, 3, 4, 5))
    for count in (1, 3):
        assert_equivalent(InstanceNorm(), InstanceNorm(), F.instance_norm, (count, 8, 64, 64))
    layer = LayerInstanceNorm(3, adaptive=False)

    def textbook(x):
        rho, gain, shift = (own[:, None, None] for own in (layer.rho, layer.gain, layer.shift))
        return gain * (rho * F.instance_norm(x) + (1 - rho) * F.layer_norm(x, x.shape[1:])) + shift

    assert_equivalent(layer, layer, textbook, (2, 3, 4, 5))


def test_class_activation_equals_its_joined_copies():
    layer = ClassActivation(4, False, 0.2)

    def textbook(x):
        copies = [x * own.weight[:, :, None, None] for own in (layer.of_mean, layer.of_max)]
        return F.leaky_relu(layer.fuse(torch.cat(copies, 1)), 0.2)

    assert_equivalent(layer, lambda x: layer(x)[0], textbook, (2, 4, 3, 3))
