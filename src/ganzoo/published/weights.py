"""The tensors of a published network, the layers that several formats share, and what a conversion gives."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import Config

State = dict[str, Tensor]


class Mismatch(Exception):
    """A network is a variant that none of ours equals. The message is a clause that says how."""


@dataclass
class Converted:
    """A part of a model, or all of it. `settings` are keys below `model.`, which change the preset's size=paper."""

    settings: Config
    state: State  # under the names that the model gives it
    preset: str | None = None
    resolution: int = 0
    channels: int = 3
    classes: list[str] = field(default_factory=list)
    facts: Config = field(default_factory=dict)  # for the spec, in place of those of a training set


def below(prefix: str, state: Mapping[str, Tensor]) -> State:
    return {f"{prefix}.{name}": tensor for name, tensor in state.items()}


def numbered(classes: int) -> list[str]:
    return [str(label) for label in range(classes)]


def cells_first(x: Tensor, dim: int = 0) -> Tensor:
    """For an axis that is a 4×4 map flattened as (C, H, W). Ours are flattened as (H, W, C)."""
    return x.unflatten(dim, (-1, 16)).transpose(dim, dim + 1).flatten(dim, dim + 1)


class Weights:
    """A network's tensors by name. It notes which are read, since one that is left over means another architecture.

    `attributes` are the plain values of its modules, where the file has them.
    """

    def __init__(self, tensors: Mapping[str, Tensor], attributes: Mapping[str, Any] | None = None) -> None:
        self._tensors = {re.sub(r"^(module\.|_orig_mod\.)+", "", name): tensor for name, tensor in tensors.items()}
        self._unread = dict.fromkeys(self._tensors)
        self.attributes = attributes or {}
        self.ignore(r".*\.num_batches_tracked")

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise Mismatch(f"it has no {name}")
        self._unread.pop(name, None)
        tensor = self._tensors[name]
        if tensor.numel() * tensor.element_size() > tensor.untyped_storage().nbytes():
            raise Mismatch(f"{name} claims more values than the file holds")
        return tensor if tensor.dtype == torch.float64 else tensor.float()

    def matching(self, pattern: str) -> list[str]:
        """The first group of each name that fits, in numerical order."""
        found = {match[1] for name in self if (match := re.fullmatch(pattern, name))}
        return sorted(found, key=place_of)

    def count(self, template: str, first: int = 0) -> int:
        """How many names the template gives with `first`, the next number, and so on."""
        return sum(1 for _ in takewhile(lambda index: template.format(index) in self, count(first)))

    def ignore(self, pattern: str) -> None:
        self._unread = {name: None for name in self._unread if not re.fullmatch(pattern, name)}

    def check_all_read(self) -> None:
        if self._unread:
            raise Mismatch(f"it also has {next(iter(self._unread))}")

    def layer(self, name: str) -> State:
        """A convolution, a linear layer or an embedding: its weight, and any bias and spectral vector."""
        state = {"bias": self[f"{name}.bias"]} if f"{name}.bias" in self else {}
        if f"{name}.weight_orig" in self:  # torch's own spectral norm
            weight, u = self[f"{name}.weight_orig"], self[f"{name}.weight_u"]
            return state | _normalised(weight, u, self[f"{name}.weight_v"])
        weight = self[f"{name}.weight"]
        for vector, estimate in (("u0", "sv0"), ("sn_u", "sn_sigma")):  # these iterate once more on each pass
            if f"{name}.{vector}" in self:
                self.ignore(re.escape(f"{name}.{estimate}"))
                matrix = weight.detach().flatten(1)
                v = F.normalize(self[f"{name}.{vector}"].flatten() @ matrix, dim=0)
                return state | _normalised(weight, F.normalize(matrix @ v, dim=0), v)
        return state | {"weight": weight}

    def batch_norm(self, name: str, affine: tuple[str, str] | None = ("weight", "bias")) -> State:
        """`affine` names its gain and its shift, if it has them."""
        stored = next((own for own in ("running", "stored") if f"{name}.{own}_mean" in self), "bn.running")
        state = {f"running_{moment}": self[f"{name}.{stored}_{moment}"] for moment in ("mean", "var")}
        state["num_batches_tracked"] = torch.zeros((), dtype=torch.int64)
        return state | ({"weight": self[f"{name}.{affine[0]}"], "bias": self[f"{name}.{affine[1]}"]} if affine else {})


def place_of(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", name)]


def _normalised(weight: Tensor, u: Tensor, v: Tensor) -> State:
    """They divide by uᵀWv and we by |uᵀW|, which differ until the iteration has converged. A factor on u evens that."""
    right = u @ weight.detach().flatten(1)
    sigma = right @ v
    return {"weight": weight if sigma >= 0 else -weight, "u": u * sigma / right.norm()}
