"""Rebuilds the cases of published/recorded.json, whose numbers the authors' own code gave.

A case has the names and shapes of each network's tensors. Their values, and all inputs, follow from seeds. So the same
networks can be made here without that code, and without any weights in the repository.
"""

import argparse
import json
import pickle
import sys
from collections import OrderedDict
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest import mock

import numpy as np
import torch
from torch.nn import functional as F

from ganzoo.core import VOID, Batch, Draws, stream
from ganzoo.core.batch import OBJECT
from ganzoo.published.files import Files
from ganzoo.published.nvlabs import Module

CUT, USUAL_PATH_LENGTH, PSI = 3, 0.5, 0.6
BOXES = [[[0.1, 0.2, 0.5, 0.7, 0], [0.55, 0.1, 0.7, 0.3, 2]], [[0.05, 0.05, 0.95, 0.9, 1], [0.4, 0.4, 0.45, 0.5, 1]]]


@cache
def recorded():
    return json.loads((Path(__file__).parent / "published/recorded.json").read_text())


def normal(purpose, *shape):
    values = stream(0, 0, purpose).standard_normal(shape, dtype=np.float32)
    return torch.tensor(values, dtype=torch.get_default_dtype())


@contextmanager
def in_float64():
    """In float32, rounding puts a few values on the other side of a ReLU, and differently on each processor."""
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def seeded(role, layout, converged):
    """`layout` has each tensor's mean, deviation and shape. Spectral vectors are rough unless `converged`."""
    state = OrderedDict()
    for name, (mean, deviation, *shape) in layout.items():
        state[name] = mean + deviation * normal(role + name.replace("norm_s.param_free", "norm_0.param_free"), *shape)
        if name.endswith(("resample_filter", ".kernel")):
            state[name] = mean * torch.outer(*[torch.tensor([1.0, 3, 3, 1]) / 8] * 2)
    for name in (name for name in state if name.endswith((".weight_u", ".u0"))):
        layer = name.rpartition(".")[0]
        matrix = state.get(f"{layer}.weight_orig", state.get(f"{layer}.weight")).flatten(1)
        u = torch.linalg.svd(matrix, full_matrices=False).U[:, 0] if converged else state[name].flatten()
        state[name] = F.normalize(u, dim=0).view_as(state[name])
        if f"{layer}.weight_v" in state:
            v = F.normalize(u @ matrix, dim=0) + (not converged) * 0.2 * F.normalize(state[f"{layer}.weight_v"], dim=0)
            state[f"{layer}.weight_v"] = F.normalize(v, dim=0)
    return state


def states_of(case):
    return {role: seeded(role, layout, "losses" in case) for role, layout in case["networks"].items()}


def as_modules(state, attributes):
    """The tree that NVlabs' pickles hold, but for its source code."""
    nodes = {}

    def node(path):
        if path not in nodes:
            own = {"_parameters": OrderedDict(), "_buffers": OrderedDict(), "_modules": OrderedDict()}
            own |= {"weight_gain": np.float64(0.5), "_non_persistent_buffers_set": set()}
            nodes[path] = Module(type="class", module_src="raise SystemExit", class_name="Module", state=own)
            if path:
                node(path.rpartition(".")[0])["_modules"][path.rpartition(".")[2]] = nodes[path]
        return nodes[path]["state"]

    for name, tensor in state.items():
        node(name.rpartition(".")[0])["_parameters"][name.rpartition(".")[2]] = tensor
    for name, value in attributes.items():
        node(name.rpartition(".")[0])[name.rpartition(".")[2]] = value
    node("")
    return nodes[""]


def contents(case, states):
    """By file name. A file is one network's state, or a dict in which the names of networks stand for them."""

    def part(value):
        if value in states:
            attributes = case.get("attributes", {}).get(value)
            return states[value] if attributes is None else as_modules(states[value], attributes)
        return {"Namespace": argparse.Namespace(size=32), "float64": np.float64(9.5)}[value]

    files = case["files"].items()
    return {name: {k: part(v) for k, v in own.items()} if isinstance(own, dict) else part(own) for name, own in files}


def pickled(content, protocol=4):
    """As NVlabs' persistent classes pickle themselves."""
    persistence = ModuleType("torch_utils.persistence")

    def rebuild(meta): ...

    rebuild.__module__, rebuild.__qualname__ = persistence.__name__, "_reconstruct_persistent_obj"
    persistence._reconstruct_persistent_obj = rebuild
    modules = {"torch_utils": ModuleType("torch_utils"), persistence.__name__: persistence}
    with (
        mock.patch.dict(sys.modules, modules),
        mock.patch.dict("copyreg.dispatch_table", {Module: lambda own: (rebuild, (dict(own),))}),
    ):
        return pickle.dumps(content, protocol)


def write(name, folder="published"):
    """Saves a case's files, and returns the generator's."""
    case, paths = recorded()[name], []
    for file, content in contents(case, states_of(case)).items():
        paths.append(path := Path(folder, file))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickled(content)) if path.suffix == ".pkl" else torch.save(content, path)
    if "options" in case:
        Path(folder, "opt.txt").write_text("".join(f"{key:>25}: {own!s:<30}\n" for key, own in case["options"].items()))
    return paths[0]


class InMemory(Files):
    """A case's files with the very tensors that they were made from, so that gradients can reach those."""

    def __init__(self, path, everything):
        self.everything = {Path(name).name: content for name, content in everything.items()}
        super().__init__(path, self.everything[path.name])

    def beside(self, name, folder=None):
        return Files(self.path, self.everything[name]).network if name in self.everything else None


def pictures(purpose, count, channels, height, width=None):
    """Smooth shapes with grain, in [-1, 1]."""
    size = height, width or height
    coarse = F.interpolate(normal(purpose, count, channels, 6, 6), size, mode="bilinear")
    return (coarse + 0.3 * normal(f"{purpose} grain", count, channels, *size)).tanh()


def regions(purpose, count, labels, height, width):
    coarse = torch.from_numpy(stream(0, 0, purpose).integers(0, labels, (count, 1, 5, 7))).float()
    return F.interpolate(coarse, (height, width))[:, 0].long()


def label_maps(count, labels, void, height, width):
    maps = regions("maps", count, labels + void, height, width)
    return maps.masked_fill(maps == labels, VOID)


def instance_maps(maps):
    return 1000 * maps + (regions("instances", len(maps), 3, *maps.shape[:0:-1]).mT > 0)


def labels_of(count, classes):
    return torch.arange(count) % classes if classes else None


@torch.no_grad()
def outputs(model, case):
    """What the authors' code was asked for, from one of our models."""
    side, judge = model.resolution, dict(model.networks).get("discriminator")
    images = pictures("a", 4, model.channels, side if model.needs == "images" else case.get("side", side))
    if model.needs == "boxes":
        (found,) = model.detect(pictures("a", 1, 3, *case["photo"]) / 2 + 0.5)
        return {"boxes": found["boxes"][:20], "scores": found["scores"][:20], "labels": found["labels"][:20] + 1.0}
    if model.needs == "domains":
        drawn = {f"into {to}": model(images[:1], to) for to in "ab"}
        return drawn | {f"logits {to}": own(images[:1]) for to, own in zip("ab", judge, strict=True)}
    latents = normal("latent", 4, model.prior.size)
    if model.needs == "maps":
        maps = label_maps(2, len(model.classes), case["void"], side, side * model.aspect)
        instances = [instance_maps(maps)] * model.spec["generator"]["edges"]
        return {"images": model(maps, latents[:2], *instances), "logits": judge(images[:2], maps[..., :side])}
    labels = labels_of(4, len(model.classes))
    drawn = {"images": model(latents, labels), "logits": judge(images, labels)}
    return drawn | ({"truncated": model.truncated(latents, labels, PSI)} if "truncated" in case["outputs"] else {})


def digest(tensor):
    """Its range, and then its values at up to 48 places."""
    places = stream(0, 0, "places").permutation(tensor.numel())[:48]
    return [float(tensor.max() - tensor.min()), *tensor.flatten()[places].tolist()]


class FixedDraws(Draws):
    """Numbers that the authors' code could be given too: alike for both updates, and with styles mixed at one layer."""

    def normal(self, purpose, *shape):
        return normal(purpose, self.total, *shape)[self.start : self.stop]

    def uniform(self, purpose, *shape):
        return torch.zeros(self.stop - self.start, *shape)

    def integers(self, purpose, low, high, *shape):
        return torch.full((self.stop - self.start, *shape), CUT)


def batch_of(model, case):
    count, side = case["batch"], model.resolution
    images = pictures("a", count, model.channels, side).contiguous(memory_format=torch.channels_last)
    if model.needs == "boxes":
        return Batch(images, boxes=F.pad(torch.tensor(BOXES), (0, 1), value=OBJECT))
    if model.needs == "domains":
        return Batch(images, images_b=pictures("b", count, model.channels, side))
    if model.needs == "maps":
        return Batch(images, maps=label_maps(count, len(model.classes), case["void"], side, side).byte())
    return Batch(images, labels_of(count, len(model.classes)))


@torch.no_grad()
def seed_vgg(network):
    for index, layer in enumerate(own for own in network.modules() if isinstance(own, torch.nn.Conv2d)):
        layer.weight.copy_(normal(f"vgg {index}", *layer.weight.shape) * (2 / layer.weight[0].numel()) ** 0.5)
        layer.bias.copy_(0.1 * normal(f"vgg bias {index}", len(layer.bias)))


def step(model, state, case):
    """Each phase's loss terms, at unchanged weights. Their gradients go on through `state` to the authors' tensors."""
    model.train()
    with mock.patch("ganzoo.networks.perceptual.Frozen.pretrained", False):
        for network in model.fetch():
            seed_vgg(network)
    if "pl" in model.spec["attached"]:
        model.terms.pl.usual.fill_(USUAL_PATH_LENGTH)
    batch, losses = batch_of(model, case), {}
    draws = FixedDraws.for_rank(0, 0, len(batch.images), torch.device("cpu"))
    for phase in model.phases:
        terms = model.losses(phase, phase.repeats - 1, batch, draws)
        sum(terms.values()).backward(inputs=model.trained_in(phase))
        losses |= {f"{phase.name} {name}": value.item() for name, value in terms.items()}
        with torch.no_grad():
            model.after_update()
    trained = dict(model.networks.named_parameters("networks"))
    torch.autograd.backward([state[name] for name in trained], [own.grad for own in trained.values()])
    return losses


def gradient_digest(name, gradient):
    """Its length, and its products with two random directions. A wrong gradient moves those by about its error."""
    directions = normal(name, 2, gradient.numel()).double()
    return [float(gradient.norm()), *(directions @ gradient.flatten().double()).tolist()]
