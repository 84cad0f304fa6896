"""Runs a model's networks through torch.compile, each as one graph."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import ismethod
from typing import Any

import torch
from torch import Tensor, nn

from ganzoo.core import UserError
from ganzoo.core.errors import first_line
from ganzoo.layers.attention import twice_differentiable

PASSES = ("forward", "moments", "candidates", "project", "read")  # the methods through which models call a network
VARIANTS = 64  # of one method's code, which several networks may share at several batch sizes


def _compiled(method: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    settings: dict[str, Any] = {"dynamic": False} | options
    compiled = torch.compile(method, **settings)

    def call(*arguments: Any, **named: Any) -> Any:
        if torch.compiler.is_compiling() or twice_differentiable():  # a compiled graph has no second derivative
            return method(*arguments, **named)
        return compiled(*arguments, **named)

    return call


class CompiledNetworks:
    """They are compiled only within `active`. So a model can still be copied, pickled and exported."""

    def __init__(self, networks: Iterable[nn.Module], options: dict[str, Any]) -> None:
        each = [own for network in networks for own in (network if isinstance(network, nn.ModuleList) else [network])]
        methods = ((network, name, getattr(network, name, None)) for network in each for name in PASSES)
        self._passes = [(own, name, _compiled(method, options)) for own, name, method in methods if ismethod(method)]

    @contextmanager
    def active(self, idle: list[Tensor]) -> Iterator[None]:
        """A compiled backward pass computes every gradient that it could, so the `idle` weights are frozen."""
        for network, name, call in self._passes:
            vars(network)[name] = call
        for parameter in idle:
            parameter.requires_grad_(False)
        try:
            with torch._dynamo.config.patch(recompile_limit=VARIANTS):
                yield
        finally:
            for parameter in idle:
                parameter.requires_grad_(True)
            for network, name, _ in self._passes:
                del vars(network)[name]


def check_compiler(device: torch.device) -> None:
    """It needs Triton on a GPU, and a C++ compiler on a CPU."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device=device))
    except RuntimeError as error:
        raise UserError(f"torch.compile does not work here ({first_line(error, 200)}). Use compile=false.") from None
