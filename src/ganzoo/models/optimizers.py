"""A model's phases, the optimiser of each, and its schedule of rates."""

from collections.abc import Callable, Sequence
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
    """One kind of update, with an optimiser of its own. `rates` names the networks that it trains."""

    name: str
    rates: dict[str, float]
    betas: tuple[float, float]
    decay: float = 0.0  # of the weights, decoupled
    repeats: int = 1  # updates per step, each on a batch of its own
    every: int = 1  # it runs on one step in this many
    delay: int = 0  # steps for which its rates are 0
    main_term: str | None = None  # it is logged under the phase's name alone
    muon: bool = False  # whether its matrices and kernels learn by Muon, and only the rest by Adam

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


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values brought near to 1, by Newton-Schulz iterations."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class _Muon(_AdamW):
    """Muon (Jordan et al. 2024), with updates about as large as Adam's at the same rate. Its momentum suits a GAN.

    torch's own takes no kernels, and works in bfloat16, which most processors only emulate.
    """

    MOMENTUM, SIZE, NARROWEST = 0.5, 0.3, 8

    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        if closure is not None:
            closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) >= self.NARROWEST:
                    self._update(weight, weight.grad, group["lr"], group["weight_decay"])
                    weight.grad = None
        super().step()

    @torch.no_grad()
    def _update(self, weight: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        """Like fused Adam, it changes nothing after a gradient that was not finite, and the host need not know."""
        taken = 1 - getattr(self, "found_inf", weight.new_zeros(()))
        gradient, state = gradient.nan_to_num(0, 0, 0), self.state[weight]
        if not state:
            state["exp_avg"] = torch.zeros_like(weight)
        state["exp_avg"].lerp_(gradient, taken * (1 - self.MOMENTUM))
        order = sorted(range(weight.ndim), key=lambda axis: -weight.stride()[axis])  # as it lies in memory
        ahead = gradient.lerp_(state["exp_avg"], self.MOMENTUM).mul_(taken).permute(order)
        update = orthogonalised(ahead.flatten(1))
        if decay:
            weight.mul_(1 - taken * (rate * decay))
        weight.permute(order).add_(update.reshape(ahead.shape), alpha=-rate * self.SIZE * max(update.shape) ** 0.5)


def optimizer_of(phase: Phase, networks: nn.ModuleDict) -> Optimizer:
    groups = [{"params": networks[name].parameters(), "lr": rate} for name, rate in phase.rates.items()]
    return (_Muon if phase.muon else _AdamW)(groups, betas=phase.betas, weight_decay=phase.decay, fused=True)


def rate_factor(steps: int, warmup: int, progress: float, decay: float) -> float:
    """A rise to 1 over any `warmup` steps, and a straight fall to 0.1 over the last `decay` of the schedule."""
    left = (1 - progress) / decay if decay else 1.0
    return min(1.0, (steps + 1) / (warmup or 1)) * (0.1 + 0.9 * min(1.0, max(0.0, left)))


def named_state(optimizers: Sequence[Optimizer], networks: nn.Module) -> NamedState:
    states = {parameter: state for optimizer in optimizers for parameter, state in optimizer.state.items()}
    return {name: dict(states[parameter]) for name, parameter in networks.named_parameters() if states.get(parameter)}


def load_named_state(optimizers: Sequence[Optimizer], networks: nn.Module, saved: NamedState) -> None:
    owners = {p: optimizer for optimizer in optimizers for group in optimizer.param_groups for p in group["params"]}
    for name, parameter in networks.named_parameters():
        if parameter.requires_grad and (state := saved.get(name)):
            # The fused kernel needs the moments laid out in memory exactly as their parameter is.
            owners[parameter].state[parameter] = {
                key: own.to(parameter.device, copy=True) if key == "step" else torch.empty_like(parameter).copy_(own)
                for key, own in state.items()
            }
