"""The one training loop, over the phases that a model declares."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import prod
from os import PathLike
from typing import Annotated, Any, Literal, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from ganzoo.core import Batch, Draws, UserError, registry
from ganzoo.core.geometry import Geometry
from ganzoo.core.settings import Config, Decay, NotNegative, Share, construct, list_of, whole
from ganzoo.data.adapter import BatchAdapter
from ganzoo.data.dataset import Dataset
from ganzoo.data.module import ImageDataModule
from ganzoo.data.readers import Needs
from ganzoo.files.paths import checkpoint_of
from ganzoo.layers.kernel_cache import KernelCache
from ganzoo.layers.norm import running_statistics, synchronise_batch_norms
from ganzoo.layers.scheduled import Scheduled
from ganzoo.layers.weights import weighted_layers
from ganzoo.models import checkpoint as checkpoints
from ganzoo.models.builder import Builder, check_model, model_class
from ganzoo.models.ema import EMA, AveragedNetworks
from ganzoo.models.migration import FORMAT_VERSION, migrate
from ganzoo.models.optimizers import Phase, load_named_state, named_state, optimizer_of, rate_factor
from ganzoo.models.spec import facts_of, preset_config, spec_without_data
from ganzoo.models.updates import Updates
from ganzoo.networks.perceptual import Frozen
from ganzoo.runtime import allocator, ranks
from ganzoo.runtime.clock import TrainingClock
from ganzoo.runtime.precision import no_autocast

STEPS_BETWEEN_WAITS = 25
USUAL_SCHEDULE = 10_000  # steps, under a Trainer that has no end


class ZooModule(pl.LightningModule):
    """A subclass gives `build`, `configure_phases` and `losses`. A step runs each phase in turn."""

    preset: str  # its file in conf/model, which for our own classes is their name in lower case
    needs: Needs = "images"
    averaged: tuple[str, ...]  # the networks that inference uses, as far as the model has them
    takes_terms = False  # whether its config may add loss terms

    class Settings:
        """The keys below `model.` that this class reads."""

        lr: dict[str, NotNegative]
        betas: Annotated[list[float], list_of(Decay, "two numbers below 1, such as [0.5,0.999]", 2)]
        weight_decay: NotNegative
        warmup: Annotated[int, whole(0, 100_000)]
        lr_decay: Share
        init: Literal["normal", "xavier", "orthogonal"]
        ema: EMA

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("ganzoo.") and cls.__name__.lower() in registry.names("model"):
            cls.preset = cls.__name__.lower()

    def __init__(
        self,
        spec: Config | None = None,
        /,
        *,
        resolution: int | str | None = None,
        crop: int | None = None,
        pyramid: bool = False,
        size: str = "auto",
        channels: int = 3,
        classes: int | Sequence[str] = 0,
        seed: int = 0,
        add: str | Sequence[str] | None = None,
        drop: str | Sequence[str] | None = None,
        trust: registry.Trust = None,
        pretrained: bool = True,
        loaded: Collection[str] = (),
        **settings: Any,
    ) -> None:
        """The initial weights depend on `seed` alone. `classes` is a count or a list of names.

        `settings` are the keys below `model.`, such as `loss="hinge"` or `generator={"width": 32}`. The commands give
        a whole `spec` instead, with a `trust` if it is from a file. Without `pretrained`, no weights are downloaded.
        The networks named in `loaded` are about to be given their weights.
        """
        super().__init__()
        if spec is None:
            data: Config = {"channels": channels, "crop": crop, "pyramid": pyramid}
            data |= {} if resolution is None else {"resolution": resolution}
            values = {"size": size, "seed": seed, "add": add, "drop": drop, "data": data, "model": settings}
            config = preset_config(self.preset, values)
            self.sign(config["model"])
            self.drop_upsampler(config["model"])
            check_model(type(self), config["model"], trust)
            names = [str(label) for label in (range(classes) if isinstance(classes, int) else classes)]
            spec = spec_without_data(config, names, self.needs)
        self.automatic_optimization = False
        self.spec, self.seed = spec, seed
        self.geometry = Geometry.of(spec, self.needs)
        self.resolution = max(self.geometry.picture)
        self.channels: int = spec["channels"]
        self.networks = nn.ModuleDict()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.build(Builder(spec, self.geometry.side, self.Settings, trust, pretrained, loaded))
        ema = construct("model.ema", EMA, spec["ema"], {}) if "ema" in spec["attached"] else None
        self.average = AveragedNetworks({n: self.networks[n] for n in self.averaged if n in self.networks}, ema)
        self.phases = self.configure_phases()
        self.batches_per_step = max(phase.repeats for phase in self.phases)
        self.adapter = BatchAdapter(self.geometry, self.channels, len(self.classes), self.needs)
        # Kernels round differently at different batch sizes, so sampling always runs on chunks of this one size.
        self.chunk = max(2, min(32, 2**19 // prod(self.geometry.window)))

        self.accumulate: int | Literal["auto"] = "auto"
        self.micro_batches = 1  # of each update: `accumulate`, or what was chosen for it at the first step
        self.cuda_graphs = False  # whether one GPU may replay its steps
        self.schedule_steps: int | None = None
        self.time_share: float | None = None  # of a budget in minutes; it stands in until there is a schedule
        self.logs_itself = True  # or else a `LogLosses` callback does, with any scores in the same row

        self.steps = 0
        self.clock = TrainingClock()
        self.seen = torch.empty(0, dtype=torch.int64)  # fingerprints of the photos that it has been trained on
        self.latest: dict[str, Tensor] = {}  # the last step's losses and statistics
        self.skipped = torch.zeros(())  # how many steps in a row have had an update that was not finite
        self.progress = 0.0  # through the schedule, at the last step
        self.pending: list[Batch] = []  # the batches so far of a step that takes several
        self.weighted = {name: weighted_layers(network) for name, network in self.networks.items()}
        self.scheduled = [module for module in self.modules() if isinstance(module, Scheduled)]
        self._prepared_at: int | None = None
        self.compile_options: Config | None = None
        self.updates: Updates | None = None  # during a fit
        self._optimizer_state: dict[str, dict[str, Tensor]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A CUDA graph can be neither copied nor pickled."""
        return super().__getstate__() | {"updates": None}

    def build(self, builder: Builder) -> None:
        """Add to `self.networks`."""
        raise NotImplementedError

    def configure_phases(self) -> list[Phase]:
        raise NotImplementedError

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        """The named terms of a phase's loss on one micro-batch."""
        raise NotImplementedError

    def is_due(self, phase: Phase) -> bool:
        return self.steps % phase.every == 0

    def rate_factor(self, phase: Phase) -> float:
        return rate_factor(self.steps, self.spec.get("warmup", 0), self.own_progress, self.spec["lr_decay"])

    def before_step(self) -> None:
        """Whatever comes before the first phase that is due."""

    def after_update(self) -> dict[str, Tensor]:
        """Advance any running state. Returns values to log."""
        return {}

    def refit_average(self) -> None:
        """Make whatever statistics the averaged networks hold fit their weights."""

    @classmethod
    def takes_upsampler(cls) -> bool:
        return False

    @classmethod
    def drop_upsampler(cls, model: Config) -> None:
        """Have a model that cannot take one train at the full resolution."""
        if "base_resolution" in model and not cls.takes_upsampler():
            model["base_resolution"] = None

    @classmethod
    def spec_for(cls, config: Config, data: Dataset, start: checkpoints.Checkpoint | None) -> Config:
        """That of a new run on `data`, whose weights may `start` from a checkpoint."""
        return spec_without_data(config, data.names, cls.needs) | facts_of(data)

    def record_data(self, data: Dataset) -> None:
        """Note what it is about to be trained on."""
        self.spec |= facts_of(data)
        self.seen = torch.from_numpy(np.union1d(self.seen.numpy(), data.seen))

    @property
    def full_size_from(self) -> float:
        """The share of the schedule from which its steps take their full time."""
        return 0.0

    @property
    def share_alone(self) -> float:
        """The last share of the schedule, in which only an upsampler learns."""
        return 0.0

    @property
    def own_progress(self) -> float:
        """That of all but an upsampler. It reaches 1 where they begin to rest."""
        return min(self.progress / (1 - self.share_alone), max(1.0, self.progress))

    @property
    def classes(self) -> list[str]:
        return self.spec["classes"]

    @property
    def imported(self) -> bool:
        """Whether its weights are still those of a published file. Their statistics are then left as they came."""
        return "published" in self.spec and self.steps == 0

    def trained_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.networks.parameters() if parameter.requires_grad)

    def prepare_for_inference(self) -> None:
        """Make the averaged networks ready for use. The result depends on the weights alone."""
        self.average.eval()
        if self._prepared_at != self.steps and not self.imported:
            with self.exact_inference():
                self.average.copy_buffers(self.networks)
                self.refit_average()
            self._prepared_at = self.steps

    @contextmanager
    def exact_inference(self) -> Iterator[None]:
        with torch.no_grad(), no_autocast(self.device):
            yield

    def fetch(self) -> list[nn.Module]:
        """Load the frozen networks, which training needs and checkpoints do not hold."""
        return [module.on(self.device) for module in self.modules() if isinstance(module, Frozen)]

    @cached_property
    def kernel_cache(self) -> KernelCache:
        return KernelCache([*self.networks.values(), *self.fetch()])

    def compile(self, **options: Any) -> None:
        """Train through torch.compile, which is given the `options`. A growing model waits until it has grown."""
        self.compile_options = options

    @property
    def may_wait(self) -> bool:
        """Whether this is one of the steps after which the host may wait for a GPU, or for the other ranks' hosts."""
        return self.device.type != "cuda" or self.steps % max(1, STEPS_BETWEEN_WAITS // self.micro_batches) == 0

    def trained_in(self, phase: Phase) -> list[Tensor]:
        return [p for name in phase.rates for p in self.networks[name].parameters() if p.requires_grad]

    def set_progress(self, progress: float) -> None:
        self.progress = progress
        for module in self.scheduled:
            module.set_progress(self.own_progress)

    def setup(self, stage: str) -> None:
        self.train()  # Lightning leaves a loaded model in eval mode
        if self.trainer.precision not in ("32-true", "bf16-mixed"):
            raise UserError(f"precision={self.trainer.precision} is not supported. Use 32-true or bf16-mixed.")
        if self.trainer.world_size > 1 and self.trainer.strategy.root_device.type == "cuda":
            synchronise_batch_norms(self.networks)

    def on_fit_start(self) -> None:
        if isinstance(data := self.trainer.datamodule, ImageDataModule):  # type: ignore[attr-defined]
            self.spec |= {key: data.settings.get(key, False) for key in ("fit", "balance") if key in self.spec}
            self.record_data(data.dataset)

    def on_train_start(self) -> None:
        if self.schedule_steps is None and self.time_share is None:  # then the Trainer's length is the schedule
            steps, batches = self.trainer.max_steps, self.trainer.estimated_stepping_batches
            known = steps if steps > 0 else batches / self.batches_per_step
            self.schedule_steps = max(1, round(known)) if 0 < known < USUAL_SCHEDULE * 1000 else USUAL_SCHEDULE
        self.updates = None
        if self.device.type == "cpu":
            allocator.keep_freed_memory("fit")
        self.clock.start()

    def teardown(self, stage: str) -> None:
        self.clock.stop()
        allocator.return_freed_memory("fit")
        self.logs_itself, self.time_share, self.updates = True, None, None

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        self._statistics = running_statistics(self.networks)
        self._followed = self.average.paired(self.networks)
        optimizers = [optimizer_of(phase, self.networks) for phase in self.phases]
        load_named_state(optimizers, self.networks, self._optimizer_state)
        self._optimizer_state = {}
        return optimizers

    def training_step(self, batch: Any, batch_idx: int) -> None:
        self.pending.append(self.adapter(batch))
        if len(self.pending) < self.batches_per_step:
            return
        batches, self.pending = self.pending, []
        optimizers = self.optimizers()
        optimizers = optimizers if isinstance(optimizers, list) else [optimizers]

        self.set_progress(self.steps / self.schedule_steps if self.schedule_steps else self.time_share or 0.0)
        self.updates = self.updates or Updates(self, batches[0])
        self.skipped = (self.skipped + 1) * self.updates.step(batches, optimizers)
        self.steps += 1
        ranks.average_(self._statistics)
        self.average.follow(*self._followed, self.steps)
        self.clock.tick(ranks.world_size() * sum(len(batch.images) for batch in batches))
        if self.logs_itself:
            self._log(len(batches[0].images))

    def _log(self, batch_size: int) -> None:
        """Lightning reads what was last logged at every step. So a GPU's values go to the host, when a row is due."""
        latest, every = self.latest, self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if self.device.type == "cuda":
            if not every or -(self.trainer.fit_loop.total_batch_idx + 1) % every >= self.batches_per_step:
                return
            latest = dict(zip(latest, torch.stack(list(latest.values())).cpu(), strict=True))
        self.log_dict(latest, prog_bar=True, batch_size=batch_size)
        self.log("step", torch.tensor(float(self.steps)), batch_size=1)  # loggers would otherwise count batches

    @classmethod
    def sign(cls, model: Config) -> None:
        """Make a spec name this class, if it is a user's subclass of the one that the spec names."""
        if cls is not registry.lookup("model", model["kind"], "model.kind"):
            model["_target_"] = f"{cls.__module__}.{cls.__qualname__}"

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | PathLike[str],
        map_location: str | torch.device = "cpu",
        *,
        trust: Collection[str] = (),
    ) -> Self:
        """As `ganzoo.load`. The module of the class on which it is called is trusted."""
        saved, trusted = checkpoints.read(checkpoint_of("checkpoint_path", checkpoint_path)), checkpoints.trusted(trust)
        spec, trusted = saved["ganzoo"]["spec"], [*trusted, cls.__module__]
        if not cls.__module__.startswith("ganzoo.") and issubclass(cls, model_class(spec, trusted)):
            cls.sign(spec)
        if not isinstance(model := checkpoints.restore(saved, trusted), cls):
            raise UserError(f"{checkpoint_path} holds a {type(model).__name__}, not a {cls.__name__}. Use ganzoo.load.")
        return model.to(map_location)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.prepare_for_inference()
        checkpoint["state_dict"] = self.state_dict()
        checkpoint["ganzoo"] = {"format": FORMAT_VERSION, "spec": self.spec, "steps": self.steps, "seed": self.seed}
        checkpoint["seen"], checkpoint["progress"] = self.seen, self.progress
        if "optimizer_states" in checkpoint:
            checkpoint["optimizers"] = named_state(self.trainer.optimizers, self.networks)
            checkpoint["clock"] = self.clock.state_dict()

    def load_counters(self, checkpoint: dict[str, Any]) -> None:
        """What goes with a checkpoint's weights."""
        self.steps = self._prepared_at = checkpoint["ganzoo"]["steps"]
        self.seen, self.seed = checkpoint["seen"], checkpoint["ganzoo"].get("seed", self.seed)
        self.set_progress(checkpoint["progress"])

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Lightning calls it when `fit` is given a `ckpt_path`."""
        migrate(checkpoint)
        self.load_counters(checkpoint)
        self.clock.load_state_dict(checkpoint.get("clock", {}))
        if "optimizers" in checkpoint:
            self._optimizer_state, checkpoint["optimizer_states"] = checkpoint["optimizers"], []
