"""Textbook forms to compare layers with, and contexts to compute loss terms in."""

import torch
from support import CPU
from torch.nn import functional as F

import ganzoo
from ganzoo.core import registry
from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.layers.weights import ConvTranspose

DRAWS = Draws.for_rank(0, 0, 6, CPU)
LOSSES = {name: registry.lookup("adversarial", name, "loss")() for name in registry.names("adversarial")}


def normalised(layer):
    """Miyato et al.'s W / uᵀWv, with v a constant."""
    if layer.u is None:
        return layer.weight
    matrix = (layer.weight.transpose(0, 1) if isinstance(layer, ConvTranspose) else layer.weight).flatten(1)
    return layer.weight / (layer.u @ matrix @ F.normalize(matrix.T @ layer.u, dim=0).detach())


def conv(layer, x):
    return F.conv2d(x, normalised(layer), layer.bias, padding=layer.weight.shape[-1] // 2)


def up(x):
    return F.interpolate(x, scale_factor=2, mode="nearest")


def assert_equivalent(layer, fast, textbook, shape, second=True):
    layer.double()
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.normal_(0, 0.5)
    x = torch.randn(shape, dtype=torch.float64).contiguous(memory_format=torch.channels_last).requires_grad_()
    inputs, results = [x, *layer.parameters()], []
    for form in (fast, textbook):
        y = form(x)
        gradients = torch.autograd.grad(y.sin().sum(), inputs, create_graph=second)
        seconds = torch.autograd.grad(gradients[0].square().sum(), inputs, materialize_grads=True) if second else ()
        results.append([y, *gradients, *seconds])
    torch.testing.assert_close(*results)


def context_of(name="sagan", discriminating=True, discriminator=None, **settings):
    """That of an update of a tiny model, whose discriminator may be replaced."""
    model = ganzoo.create(name, size="tiny", **settings)
    if discriminator is not None:
        model.terms.networks["discriminator"] = discriminator
    generated = model.generator_pass(Batch(torch.rand(6, 3, 32, 32) * 2 - 1), DRAWS, differentiable=True)
    return model.terms.context(model.terms, generated, DRAWS, discriminating)


def reaches(loss, network):
    gradients = torch.autograd.grad(loss, list(network.parameters()), allow_unused=True, retain_graph=True)
    return any(gradient is not None and gradient.any() for gradient in gradients)
