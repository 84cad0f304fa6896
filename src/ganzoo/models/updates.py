"""The updates of a training step: each phase's gradients, its optimiser's step, and the state that follows them."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

from ganzoo.core import Batch, Draws
from ganzoo.core.console import say
from ganzoo.core.draws import DeviceNoise
from ganzoo.layers.norm import batch_norms, not_counting_batches
from ganzoo.layers.weights import track_spectral_norms
from ganzoo.models.compiling import CompiledNetworks
from ganzoo.models.graphs import Part, StepGraphs, launched
from ganzoo.models.memory import micro_batches
from ganzoo.models.optimizers import Phase
from ganzoo.runtime import ranks
from ganzoo.runtime.precision import no_autocast

if TYPE_CHECKING:
    from ganzoo.models.base import ZooModule


class Updates:
    """It lasts for one `fit`, and is made with the first batch, on which it tries whether a step fits the GPU.

    Ranks average their gradients here, in one exchange per update, and DDP's own reducer stays idle. That reducer
    expects one backward pass through all parameters, which no phase makes.
    """

    def __init__(self, model: "ZooModule", batch: Batch) -> None:
        self.model, self._trained = model, [model.trained_in(phase) for phase in model.phases]
        self._batch_norms = batch_norms(model.networks)
        self._compiled: CompiledNetworks | None = None
        on_gpu = model.device.type == "cuda"
        model.micro_batches = 1 if model.accumulate == "auto" else model.accumulate
        if model.accumulate == "auto" and on_gpu:
            model.micro_batches = micro_batches(model, batch)
            if model.micro_batches > 1 and ranks.rank() == 0:
                say(f"To fit the GPU's memory, each batch is split: accumulate={model.micro_batches}.")
        alone = ranks.world_size() == 1 and model.micro_batches == 1 and model.compile_options is None
        self.graphs = StepGraphs(model, model.device) if model.cuda_graphs and on_gpu and alone else None

    def step(self, batches: list[Batch], optimizers: Sequence[LightningOptimizer]) -> Tensor:
        """All that are due. Returns 1 if any had a gradient that was not finite."""
        model, noise = self.model, None
        grown = model.own_progress >= model.full_size_from
        if model.compile_options is not None and self._compiled is None and grown:
            self._compiled = CompiledNetworks([*model.networks.values(), *model.fetch()], model.compile_options)
        if model.device.type == "cuda":
            noise = DeviceNoise(model.seed, model.steps, model.device, ranks.world_size() == 1)
        with no_autocast(model.device):
            model.before_step()
        batches, part = self.graphs.step(self._variant(), batches) if self.graphs else (batches, launched)
        model.latest = {}
        failures = [
            self._update(index, optimizers[index], repeat, batch, noise, part)
            for index, phase in enumerate(model.phases)
            for repeat, batch in enumerate(batches[-phase.repeats :])
            if model.is_due(phase)
        ]
        if self.graphs:  # the next replay writes over what this one gave
            model.latest = dict(zip(model.latest, torch.stack(list(model.latest.values())), strict=True))
        return reduce(torch.maximum, failures)

    def _variant(self) -> Hashable:
        """All on the host that decides which kernels this step launches, and on what."""
        model = self.model
        parts = [*model.networks.values(), *model.scheduled]
        plain = (own for part in parts for name, own in vars(part).items() if name != "progress")
        return (
            *map(model.is_due, model.phases),
            *(own.variant(model.steps) for own in model.scheduled),
            *(own for own in plain if isinstance(own, int | float | str)),  # which a callback may have changed
            *(own.requires_grad and own.data_ptr() for trained in self._trained for own in trained),
        )

    @contextmanager
    def _computing_losses(self, index: int) -> Iterator[None]:
        with ExitStack() as stack:
            if self.model.device.type == "cuda":
                stack.enter_context(not_counting_batches(self._batch_norms))
            if self._compiled is not None:  # a pass of an earlier phase may be shared with a later one
                stack.enter_context(self._compiled.active([p for own in self._trained[:index] for p in own]))
            yield

    def _gradients(
        self, index: int, repeat: int, batch: Batch, noise: DeviceNoise | None
    ) -> tuple[dict[str, Tensor], list[Tensor | None], Tensor]:
        """A phase's losses, its gradients, and 1 if any of those is not finite."""
        model = self.model
        phase, parameters, rows = model.phases[index], self._trained[index], len(batch.images)
        draws = Draws.for_rank(model.seed, model.steps, rows, model.device, ranks.rank(), ranks.world_size())
        draws = replace(draws, on_device=noise)
        pieces = min(model.micro_batches, rows)
        totals: dict[str, Tensor] = {}
        for piece in range(pieces):
            start, stop = rows * piece // pieces, rows * (piece + 1) // pieces
            with self._computing_losses(index):
                terms = model.losses(phase, repeat, batch.rows(start, stop), draws.rows(start, stop))
            values = torch.stack([value.float() for value in terms.values()])
            values = values if pieces == 1 else values * ((stop - start) / rows)
            with no_autocast(model.device):
                values.sum().backward(inputs=parameters)  # no other network's weight gradients are computed
            for key, value in zip(map(phase.log_key, terms), values.detach(), strict=True):
                totals[key] = totals[key] + value if key in totals else value
        with no_autocast(model.device), torch.no_grad():
            gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
            ranks.average_([*gradients, *totals.values()])
            return totals, [own.grad for own in parameters], (nn.utils.get_total_norm(gradients) * 0).nan_to_num(1)

    def _advance(self, phase: Phase) -> dict[str, Tensor]:
        for name in phase.rates:
            track_spectral_norms(self.model.weighted[name])
        return self.model.after_update()

    def _update(
        self,
        index: int,
        optimizer: LightningOptimizer,
        repeat: int,
        batch: Batch,
        noise: DeviceNoise | None,
        part: Part,
    ) -> Tensor:
        """One update of one phase. Returns 1 if its gradient was not finite, in which case nothing has changed."""
        model = self.model
        phase, parameters, plain = model.phases[index], self._trained[index], optimizer.optimizer
        totals, gradients, failed = part(lambda: self._gradients(index, repeat, batch, noise))
        with no_autocast(model.device), torch.no_grad():
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = gradient
            plain.found_inf = failed  # type: ignore[attr-defined]  # fused Adam then skips the update, with no host sync
            if model.device.type == "mps" and failed:  # Apple's kernel ignores found_inf
                plain.zero_grad()
            factor = model.rate_factor(phase) * (model.steps >= phase.delay)
            for group, rate in zip(plain.param_groups, phase.rates.values(), strict=True):
                group["lr"] = rate * factor
            # Lightning counts the steps of wrapped optimisers, so this makes its global_step count ours.
            last = repeat == phase.repeats - 1 and not any(map(model.is_due, model.phases[index + 1 :]))
            (optimizer if last else plain).step()
            for parameter in parameters:
                parameter.grad = None
            model.latest |= totals
            model.latest = part(lambda: self._advance(phase)) | model.latest  # the first update's, which saw reals too
        return failed
