"""Starts a model from a checkpoint's weights, which may have been trained on other classes, labels or colours."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Config
from ganzoo.layers.weights import Embedding, Linear, Weighted, track_spectral_norms
from ganzoo.models.checkpoint import Checkpoint

if TYPE_CHECKING:
    from ganzoo.models.base import ZooModule

LUMA = (0.299, 0.587, 0.114)


def has_network(checkpoint: Checkpoint, name: str) -> bool:
    return any(key.startswith((f"networks.{name}.", f"average.{name}.")) for key in checkpoint["state_dict"])


def _colours(old: int, new: int, drawn: bool) -> Tensor:
    """(new, old): what mixes the weights that have `drawn` the old channels, or that have read them, into the new."""
    if old == new:
        return torch.eye(old)
    if drawn:
        return torch.tensor([LUMA]) if new == 1 else torch.ones(new, 1)
    return torch.full((new, old), 1 / new)


def _by_name(old: list[str], new: list[str], mean: bool) -> Tensor:
    """(new, old). A name that is new starts as the `mean` of the old ones, or else as one of them in turn."""
    places, mix = {name: place for place, name in enumerate(old)}, torch.zeros(len(new), len(old))
    for row, name in enumerate(new):
        if name in places or not mean:
            mix[row, places.get(name, row % len(old))] = 1
        else:
            mix[row] = 1 / len(old)
    return mix


class _Change:
    """From the data of one spec to that of another."""

    def __init__(self, old: Config, new: Config) -> None:
        self.old, self.new = old, new
        self.gains_classes = bool(new["classes"]) and not old["classes"]

    def _mixes(self, layer: nn.Module, axis: int, ndim: int) -> list[Tensor]:
        """Those that may start an axis of one of the layer's tensors."""
        classes, channels = ([spec[key] for spec in (self.old, self.new)] for key in ("classes", "channels"))
        if isinstance(layer, Embedding | nn.Embedding):
            return [_by_name(classes[0], classes[1], True)] if axis == 0 and all(classes) else []
        if not isinstance(layer, Weighted | nn.Conv2d | nn.ConvTranspose2d) or layer.weight.ndim != 4:
            return []
        drawn = ndim == 1 or axis == getattr(layer, "outputs_axis", isinstance(layer, nn.ConvTranspose2d))
        colours = _colours(channels[0], channels[1], drawn)
        if drawn or "legend" not in self.old or "legend" not in self.new:
            return [colours]
        labels = _by_name(classes[0], classes[1], False)
        return [colours, labels, torch.block_diag(colours, labels)]

    def fitted(self, name: str, layer: nn.Module, source: Tensor, shape: torch.Size) -> Tensor | None:
        """`source` in the `shape` that the change calls for, if it is the change that makes them differ."""
        axes = [axis for axis, (a, b) in enumerate(zip(source.shape, shape, strict=False)) if a != b]
        if source.ndim != len(shape) or len(axes) != 1:
            return None
        (axis,), found = axes, None
        old, new = source.shape[axis], shape[axis]
        if self.gains_classes and isinstance(layer, Linear) and axis == 1 and new > old:  # at first they do nothing
            found = F.pad(source, (new - old, 0) if name.endswith(("gain.weight", "shift.weight")) else (0, new - old))
        for mix in self._mixes(layer, axis, source.ndim):
            if (rest := old - mix.shape[1]) == new - len(mix) and 0 <= rest <= 2:  # void and edges, or a mask
                found = (source.movedim(axis, -1) @ torch.block_diag(mix, torch.eye(rest)).T).movedim(-1, axis)
        equalised = axis == 1 and getattr(layer, "scale", 1) != 1  # its scale depends on the count of inputs
        return found * (new / old) ** 0.5 if found is not None and equalised else found


def _source(saved: dict[str, Tensor], name: str) -> Tensor | None:
    return saved.get(name.replace("networks.", "average.", 1), saved.get(name))


def _table(saved: dict[str, Tensor], name: str) -> Tensor | None:
    """A plain BatchNorm's gain or shift, as one row of a table for classes."""
    norm, _, role = name.removesuffix(".weight").rpartition(".")
    plain = _source(saved, f"{norm}.norm.{'weight' if role == 'gain' else 'bias'}")
    return None if plain is None or role not in ("gain", "shift") else plain - int(role == "gain")


def copy_weights(checkpoint: Checkpoint, model: "ZooModule") -> list[str]:
    """Start `model` from a checkpoint, and return the names of the tensors that it could not supply.

    Networks that are averaged start from their average, which is what the run's samples showed.
    """
    saved, own, change = checkpoint["state_dict"], model.state_dict(), _Change(checkpoint["ganzoo"]["spec"], model.spec)
    taken, changed = {}, []
    for name, tensor in own.items():
        source, layer = _source(saved, name), model.get_submodule(name.rpartition(".")[0])
        if source is None and isinstance(layer, nn.Embedding) and (row := _table(saved, name)) is not None:
            source = row.expand(len(tensor), -1)
        if source is not None and source.shape != tensor.shape:
            source = change.fitted(name, layer, source, tensor.shape)
            changed += [layer] if isinstance(layer, Weighted) else []
        if source is not None:
            taken[name] = source
    model.load_state_dict(taken, strict=False)
    track_spectral_norms(changed, iterations=15)
    model.seen = checkpoint["seen"]
    return [name for name in own if name not in taken and name.startswith("networks.")]
