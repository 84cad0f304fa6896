"""The one training loop, over the phases that a model declares."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.core.errors import UserError
from ganzoo.data.adapter import Intake
from ganzoo.layers.norm import running_statistics
from ganzoo.layers.scheduled import Scheduled
from ganzoo.layers.tiles import resized, scaled_size
from ganzoo.layers.weights import track_spectral_norms, weighted_layers
from ganzoo.losses.term import Term, advanced
from ganzoo.models.ema import Average
from ganzoo.networks.perceptual import Frozen
from ganzoo.runtime import ranks
from ganzoo.runtime.precision import no_autocast

FORMAT_VERSION = 2
USUAL_SCHEDULE = 10_000  # steps, under a plain Trainer that has no end


@dataclass(frozen=True)
class Phase:
    """One kind of update, with an Adam of its own. `rates` names the networks that it trains."""

    name: str
    rates: dict[str, float]
    betas: tuple[float, float]
    repeats: int = 1  # updates per step, each on a batch of its own
    decay: float = 0.0  # of the weights, decoupled
    every: int = 1  # it runs on one step in this many


class _AdamW(torch.optim.AdamW):
    def _accelerator_graph_capture_health_check(self) -> None:
        """No step is captured. Where there is no CUDA driver, torch's check searches the disk for one at each step."""


class ZooModule(pl.LightningModule):
    """A step runs each phase in turn, and ends with the last one's update: the generator's.

    Ranks average their gradients here, in one exchange per update, and DDP's own reducer stays idle. That reducer
    expects one backward pass through all parameters, which no phase makes.
    """

    needs = "images"  # or maps, boxes or domains: what its batches must hold

    def __init__(
        self,
        spec: dict[str, Any],
        networks: dict[str, nn.Module],
        terms: dict[str, Term],
        phases: list[Phase],
        average: Average,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.spec = spec  # plain values from which `build` makes this model again
        self.resolution: int = spec["resolution"]
        self.channels: int = spec["channels"]
        self.classes: list[str] = spec["classes"]
        self.networks, self.terms, self.average = nn.ModuleDict(networks), nn.ModuleDict(terms), average
        self.phases = phases
        self.batches_per_step = max(phase.repeats for phase in phases)
        self.intake = Intake(self.resolution, self.channels, len(self.classes), self.needs)
        # Kernels round differently at different batch sizes, so sampling always runs on chunks of this one size.
        self.chunk = max(2, min(32, 2**19 // self.resolution**2))

        self.seed = 0
        self.accumulate = 1
        self.schedule_steps: int | None = None
        self.clock = 0.0  # the share of a budget in minutes that is spent; it stands in until there is a schedule
        self.logs_to_trainer = True
        self.optimizer_state: dict[str, dict[str, Tensor]] = {}  # by parameter name; where the optimisers start

        self.steps = 0
        self.seen = torch.empty(0, dtype=torch.int64)  # fingerprints of the photos that it has been trained on
        self.latest: dict[str, Tensor] = {}  # the last step's losses and statistics
        self.skipped = torch.zeros(())  # how many steps in a row have had an update that was not finite
        self.progress = 0.0  # through the schedule, at the last step
        self._scheduled = [module for module in self.modules() if isinstance(module, Scheduled)]
        self.weighted = {name: weighted_layers(network) for name, network in networks.items()}
        self._settled_at: int | None = None
        self._waiting: list[Batch] = []

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        """The named terms of `phase`'s loss on one micro-batch."""
        raise NotImplementedError

    def fetch(self) -> None:
        """Load whatever training needs and checkpoints do not hold."""
        for module in self.modules():
            if isinstance(module, Frozen):
                module.fetch()

    def after_update(self) -> dict[str, Tensor]:
        """Advance any running state. Returns values to log."""
        return advanced(self.terms)

    def _set_progress(self, progress: float) -> None:
        self.progress = progress
        for module in self._scheduled:
            module.progress = progress

    def refit_average(self) -> None:
        """Make whatever statistics the averaged networks hold fit their weights."""

    def trained_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.networks.parameters() if parameter.requires_grad)

    def settle(self) -> None:
        """Make the averaged networks ready for inference. The result depends on the weights alone."""
        self.average.eval()
        if self._settled_at != self.steps:
            with self.exact_inference():
                self.average.adopt_buffers(self.networks)
                self.refit_average()
            self._settled_at = self.steps

    @contextmanager
    def exact_inference(self) -> Iterator[None]:
        with torch.no_grad(), no_autocast(self.device):
            yield

    def scaled(self, images: Tensor) -> Tensor:
        """On the device, at the scale of training. uint8 images are shrunk first, as they may be very large."""
        size = scaled_size(images.shape[-2], images.shape[-1], self.resolution, self.spec["fit"])
        if images.dtype == torch.uint8 and images.ndim == 4:
            images = resized(images.cpu(), size)
        return resized(self.intake.signed(images.to(self.device)), size).contiguous(memory_format=torch.channels_last)

    def setup(self, stage: str) -> None:
        self.train()  # Lightning leaves a loaded model in eval mode
        if self.trainer.precision not in ("32-true", "bf16-mixed"):
            raise UserError(f"precision={self.trainer.precision} is not supported. Use 32-true or bf16-mixed.")
        if self.trainer.world_size > 1 and self.trainer.strategy.root_device.type == "cuda":
            for network in self.networks.values():
                nn.SyncBatchNorm.convert_sync_batchnorm(network)  # in place, below the top module

    def on_train_start(self) -> None:
        if self.logs_to_trainer and self.schedule_steps is None:  # a plain Trainer's length is the schedule
            steps, batches = self.trainer.max_steps, self.trainer.estimated_stepping_batches
            known = steps if steps > 0 else batches / self.batches_per_step
            self.schedule_steps = max(1, round(known)) if 0 < known < USUAL_SCHEDULE * 1000 else USUAL_SCHEDULE

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        self._trained = [
            [p for name in phase.rates for p in self.networks[name].parameters() if p.requires_grad]
            for phase in self.phases
        ]
        self._followed = self.average.paired(self.networks)
        optimizers: list[torch.optim.Optimizer] = []
        for phase in self.phases:
            groups = [{"params": self.networks[name].parameters(), "lr": rate} for name, rate in phase.rates.items()]
            optimizers.append(_AdamW(groups, betas=phase.betas, weight_decay=phase.decay, fused=True))
        for optimizer, parameters in zip(optimizers, self._trained, strict=True):
            owned = set(parameters)
            for name, parameter in self.networks.named_parameters():
                if parameter in owned and (saved := self.optimizer_state.get(name)):
                    # The fused kernel needs the moments laid out in memory exactly as their parameter is.
                    moments = {key: torch.empty_like(parameter).copy_(saved[key]) for key in ("exp_avg", "exp_avg_sq")}
                    optimizer.state[parameter] = {"step": saved["step"].to(parameter.device, copy=True), **moments}
        self.optimizer_state = {}
        return optimizers

    def named_optimizer_state(self) -> dict[str, dict[str, Tensor]]:
        states = {p: state for optimizer in self.trainer.optimizers for p, state in optimizer.state.items()}
        return {name: dict(states[p]) for name, p in self.networks.named_parameters() if states.get(p)}

    def training_step(self, batch: Any, batch_idx: int) -> None:
        # ganzoo's data module gives a whole step's batches at once. Any other loader gives them one at a time.
        whole = isinstance(batch, list) and isinstance(batch[0], Batch)
        self._waiting += batch if whole else [self.intake(batch)]
        if len(self._waiting) < self.batches_per_step:
            return
        batches, self._waiting = self._waiting, []
        optimizers = self.optimizers()
        optimizers = optimizers if isinstance(optimizers, list) else [optimizers]

        self.latest = {}
        self._set_progress(self.clock if self.schedule_steps is None else self.steps / self.schedule_steps)
        failures = [
            self._update(index, optimizers[index], repeat, part)
            for index, phase in enumerate(self.phases)
            for repeat, part in enumerate(batches[-phase.repeats :])
            if self.steps % phase.every == 0
        ]
        self.skipped = (self.skipped + 1) * torch.stack(failures).amax()
        self.steps += 1
        if ranks.world_size() > 1:
            ranks.average_(running_statistics(self.networks))
        self.average.follow(*self._followed, self.steps)
        if self.logs_to_trainer:
            self.log_dict(self.latest, prog_bar=True, batch_size=len(batches[0].images))

    def _update(self, index: int, optimizer: LightningOptimizer, repeat: int, batch: Batch) -> Tensor:
        """One update of one phase. Returns 1 if its gradient was not finite, in which case nothing has changed."""
        phase, parameters, rows = self.phases[index], self._trained[index], len(batch.images)
        draws = Draws.for_rank(self.seed, self.steps, rows, self.device, ranks.rank(), ranks.world_size())
        pieces = min(self.accumulate, rows)
        totals: dict[str, Tensor] = {}
        for piece in range(pieces):
            start, stop = rows * piece // pieces, rows * (piece + 1) // pieces
            terms = self.losses(phase, repeat, batch.rows(start, stop), draws.rows(start, stop))
            values = torch.stack([value.float() for value in terms.values()]) * ((stop - start) / rows)
            with no_autocast(self.device):
                values.sum().backward(inputs=parameters)  # no other network's weight gradients are computed
            for name, value in zip(terms, values.detach(), strict=True):
                key = f"loss/{phase.name}" if name == "adversarial" else f"loss/{phase.name}_{name}"
                totals[key] = totals[key] + value if key in totals else value

        with no_autocast(self.device), torch.no_grad():
            gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
            ranks.average_([*gradients, *totals.values()])
            failed = nn.utils.get_total_norm(gradients).isfinite().logical_not().float()
            plain = optimizer.optimizer
            plain.found_inf = failed  # type: ignore[attr-defined]  # fused Adam then skips the update, with no host sync
            if self.device.type == "mps" and failed:  # Apple's kernel ignores found_inf
                plain.zero_grad()
            for group, rate in zip(plain.param_groups, phase.rates.values(), strict=True):
                group["lr"] = rate * self._rate_factor()
            # Lightning counts the steps of wrapped optimisers, so this makes its global_step count ours.
            last = index == len(self.phases) - 1 and repeat == phase.repeats - 1
            (optimizer if last else plain).step()
            for parameter in parameters:
                parameter.grad = None
            for name in phase.rates:
                track_spectral_norms(self.weighted[name])
            self.latest |= totals
            self.latest = self.after_update() | self.latest  # the first update's, which saw real images too
        return failed

    def _rate_factor(self) -> float:
        """A rise to 1 over any `warmup` steps, and a straight fall to 0.1 over the last `lr_decay` of the schedule."""
        risen = min(1.0, (self.steps + 1) / (self.spec.get("warmup") or 1))
        if not self.spec["lr_decay"] or self.schedule_steps is None:
            return risen
        left = (1 - self.steps / self.schedule_steps) / self.spec["lr_decay"]
        return risen * (0.1 + 0.9 * min(1.0, max(0.0, left)))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.settle()
        checkpoint["state_dict"] = self.state_dict()
        checkpoint["ganzoo"] = {"format": FORMAT_VERSION, "spec": self.spec, "steps": self.steps}
        checkpoint["seen"], checkpoint["progress"] = self.seen, self.progress

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.steps = self._settled_at = checkpoint["ganzoo"]["steps"]
        self.seen = checkpoint["seen"]
        self._set_progress(checkpoint["progress"])
