"""A model's phases, the Adam of each, and its schedule of rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ganzoo.core import Config, UserError

NamedState = dict[str, dict[str, Tensor]]
"""Adam's state under the names of the parameters, which outlast any change of their order."""


@dataclass(frozen=True)
class Phase:
    """One kind of update, with an Adam of its own. `rates` names the networks that it trains."""

    name: str
    rates: dict[str, float]
    betas: tuple[float, float]
    decay: float = 0.0  # of the weights, decoupled
    repeats: int = 1  # updates per step, each on a batch of its own
    every: int = 1  # it runs on one step in this many
    delay: int = 0  # steps for which its rates are 0
    main_term: str | None = None  # it is logged under the phase's name alone

    @classmethod
    def from_spec(cls, name: str, networks: Sequence[str], spec: Config, **options: Any) -> "Phase":
        if missing := next((network for network in networks if network not in spec["lr"]), None):
            raise UserError(f"The network {missing} has no learning rate. Give it one as model.lr.{missing}.")
        rates, (first, second) = {network: spec["lr"][network] for network in networks}, spec["betas"]
        return cls(name, rates, (float(first), float(second)), spec.get("weight_decay", 0.0), **options)

    def log_key(self, term: str) -> str:
        return f"loss/{self.name}" if term == self.main_term else f"loss/{self.name}_{term}"


class _AdamW(torch.optim.AdamW):
    def _accelerator_graph_capture_health_check(self) -> None:
        """No step is captured. Where there is no CUDA driver, torch's check searches the disk for one at each step.

        The method is private to torch. On a release that lacks it, this is never called.
        """


def adam(phase: Phase, networks: nn.ModuleDict) -> Optimizer:
    groups = [{"params": networks[name].parameters(), "lr": rate} for name, rate in phase.rates.items()]
    return _AdamW(groups, betas=phase.betas, weight_decay=phase.decay, fused=True)


def rate_factor(spec: Config, steps: int, schedule_steps: int | None) -> float:
    """A rise to 1 over any `warmup` steps, and a straight fall to 0.1 over the last `lr_decay` of the schedule."""
    risen = min(1.0, (steps + 1) / (spec.get("warmup") or 1))
    if not spec["lr_decay"] or schedule_steps is None:
        return risen
    left = (1 - steps / schedule_steps) / spec["lr_decay"]
    return risen * (0.1 + 0.9 * min(1.0, max(0.0, left)))


def named_state(optimizers: Sequence[Optimizer], networks: nn.Module) -> NamedState:
    states = {parameter: state for optimizer in optimizers for parameter, state in optimizer.state.items()}
    return {name: dict(states[parameter]) for name, parameter in networks.named_parameters() if states.get(parameter)}


def load_named_state(optimizers: Sequence[Optimizer], networks: nn.Module, saved: NamedState) -> None:
    owners = {p: optimizer for optimizer in optimizers for group in optimizer.param_groups for p in group["params"]}
    for name, parameter in networks.named_parameters():
        if parameter.requires_grad and (state := saved.get(name)):
            # The fused kernel needs the moments laid out in memory exactly as their parameter is.
            moments = {key: torch.empty_like(parameter).copy_(state[key]) for key in ("exp_avg", "exp_avg_sq")}
            owners[parameter].state[parameter] = {"step": state["step"].to(parameter.device, copy=True), **moments}
