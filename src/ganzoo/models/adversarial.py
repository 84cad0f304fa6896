"""The update rule of every model whose objective is a list of loss terms on a generator's images."""

from collections.abc import Iterator
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from ganzoo.core import Batch, Component, Config, Count, Depth, Draws, NotNegative, UserError, registry, to_bytes, whole
from ganzoo.core.geometry import Shape, times
from ganzoo.core.settings import Resolution
from ganzoo.layers.tiles import resized, size_of
from ganzoo.layers.weights import track_spectral_norms
from ganzoo.losses import GeneratorPass, LossContext, LossTerm, Requires
from ganzoo.losses.adversarial import Adversarial, AdversarialLoss
from ganzoo.losses.objective import Objective
from ganzoo.models.base import ZooModule
from ganzoo.models.builder import Builder
from ganzoo.models.optimizers import Phase, rate_factor
from ganzoo.models.upsampling import NETWORKS, Upsampling, UpsamplingSettings
from ganzoo.networks.discriminators import Discriminator, plain_settings
from ganzoo.networks.prior import Prior
from ganzoo.networks.trunks import Trunk

ADVERSARIAL = Component("adversarial")


class AdversarialModule(ZooModule):
    """A step makes `d_steps` updates of the discriminator, and then one of the generator and the encoder together.

    With `shared_pass`, the generator's update reuses the fakes of the discriminator's last one, as DCGAN's usual code
    does. That saves a pass of the generator. Without it every update draws fresh latents, as SAGAN's does.
    """

    averaged = ("generator", "encoder", "upsampler")  # the discriminator's update trains all others
    takes_terms = True
    terms: Any  # its objective
    pass_class: type[GeneratorPass] = GeneratorPass
    adversarial_term = Adversarial

    class Settings(ZooModule.Settings):
        latent: Prior
        generator: Annotated[Config, Component("generator")]
        discriminator: Annotated[Config, Component("discriminator", shared={"plain": bool})]
        encoder: Annotated[Config, Component("network", "encoder")]
        loss: Any  # a name, or a section with a _target_
        loss_weight: NotNegative
        d_weight: NotNegative
        d_steps: Depth
        d_every: Count
        g_delay: Annotated[int, whole(0, 1_000_000)]
        shared_pass: bool
        base_resolution: Resolution | None
        upsampling: UpsamplingSettings
        upsampler: Annotated[Config, Component("network", "upsampler")]
        upsampler_discriminator: Annotated[Config, Component("network", "upsampler_discriminator")]

    @classmethod
    def takes_upsampler(cls) -> bool:
        """A subclass with updates of its own would not train it."""
        return cls.losses is AdversarialModule.losses and cls.configure_phases is AdversarialModule.configure_phases

    def build(self, builder: Builder) -> None:
        self.prior = Prior(**self.spec.get("latent", {"size": 0, "kind": "normal"}))
        self._shared: GeneratorPass | None = None
        self.networks["generator"] = self.build_generator(builder)
        self.terms = self.build_terms(builder)
        with torch.random.fork_rng(devices=[]):  # the other networks start as they would without it
            self.upsampling = Upsampling(builder, self.geometry, self.networks) if self.geometry.patch else None

    def build_generator(self, builder: Builder) -> nn.Module:
        return builder.network("generator")

    def build_discriminator(self, builder: Builder, settings: Config) -> nn.Module:
        network = builder.part("discriminator", settings)
        network = self.with_head(builder, network) if isinstance(network, Trunk) else network
        return builder.initialised("discriminator", network)

    def with_head(self, builder: Builder, trunk: Trunk) -> nn.Module:
        """The discriminator that gives logits from a trunk's features."""
        return Discriminator(trunk, classes=builder.facts["classes"])

    def build_encoder(self, builder: Builder, settings: Config) -> nn.Module:
        """It sees images at no more than the model's resolution."""
        side = {"resolution": min(settings["resolution"], self.geometry.side)} if "resolution" in settings else {}
        return builder.network("encoder", settings | side)

    def build_terms(self, builder: Builder) -> nn.Module:
        objective = self.build_objective(builder)
        self.networks.update(objective.networks)
        return objective

    def term_classes(self, builder: Builder) -> dict[str, type[LossTerm]]:
        return builder.term_classes()

    def context_class(self, networks: dict[str, nn.Module]) -> type[LossContext]:
        return LossContext

    def build_objective(self, builder: Builder) -> Objective:
        """With a new discriminator and encoder, if the spec has those, and with the networks of its terms."""
        spec, classes, networks = self.spec, self.term_classes(builder), {"generator": self.networks["generator"]}
        if unfit := [name for name, kind in classes.items() if not issubclass(self.pass_class, kind.works_on)]:
            raise UserError(f"model.{unfit[0]} does not suit a {type(self).__name__}. Leave it out.")
        terms: dict[str, LossTerm] = {}
        facts: Config = {"discriminator": None, "tap_channels": None}
        if "discriminator" in spec:
            settings = plain_settings(spec["discriminator"])
            per_sample = any(Requires.INDEPENDENT_SAMPLES in kind.requires for kind in classes.values())
            if per_sample and settings.get("norm") == "batch":
                settings = settings | {"norm": "layer"}
            networks["discriminator"] = network = self.build_discriminator(builder, settings)
            loss = self._adversarial_loss(builder.trust)
            terms["adversarial"] = self.adversarial_term(loss, spec["loss_weight"], spec.get("d_weight", 1.0))
            facts = {"loss": loss, "boundary": loss.boundary, "scales": settings.get("scales", 1)}
            facts["tap_channels"] = getattr(getattr(network, "trunk", network), "tap_channels", None)
        if "encoder" in spec:
            networks["encoder"] = self.build_encoder(builder, spec["encoder"])
        terms |= {name: builder.term(name, kind, **facts | networks) for name, kind in classes.items()}
        networks |= {t.network: builder.network(t.network, **t.network_facts) for t in terms.values() if t.network}
        return Objective(terms, networks, self.context_class(networks))

    def _adversarial_loss(self, trust: registry.Trust) -> AdversarialLoss:
        loss = self.spec["loss"]
        return ADVERSARIAL.build(loss if isinstance(loss, dict) else {"kind": loss}, "model.loss", trust, {})

    def configure_phases(self) -> list[Phase]:
        return [*self._own_phases(), *(self.upsampling.phases if self.upsampling else [])]

    def _own_phases(self) -> list[Phase]:
        spec = self.spec
        names = sorted(
            set(self.networks) - set(NETWORKS), reverse=True
        )  # Lightning stores optimiser states by position
        generating = Phase.from_spec(
            "g", [n for n in names if n in self.averaged], spec, main_term="adversarial", delay=spec.get("g_delay", 0)
        )
        if not (others := [name for name in names if name not in self.averaged]):
            return [generating]
        timing = {"repeats": spec["d_steps"], "every": spec["d_every"]}
        return [Phase.from_spec("d", others, spec, main_term="adversarial", **timing), generating]

    @property
    def has_encoder(self) -> bool:
        return "encoder" in self.networks

    def generator_pass(self, batch: Batch, draws: Draws, differentiable: bool) -> GeneratorPass:
        return self.pass_class(self.terms.networks, self.prior, batch, draws, differentiable)

    @property
    def share_alone(self) -> float:
        return self.upsampling.settings.alone if self.upsampling else 0.0

    @property
    def resting(self) -> bool:
        """Whether only the upsampler learns now."""
        return 1 - self.share_alone <= self.progress < 1

    def _upsamples(self, phase: Phase) -> bool:
        return self.upsampling is not None and phase in self.upsampling.phases

    def is_due(self, phase: Phase) -> bool:
        return self._upsamples(phase) if self.resting else super().is_due(phase)

    def rate_factor(self, phase: Phase) -> float:
        if self.share_alone and self._upsamples(phase):  # its rates fall over the second half of its time alone
            return rate_factor(self.steps, self.spec.get("warmup", 0), self.progress, self.share_alone / 2)
        return super().rate_factor(phase)

    def before_step(self) -> None:
        """An upsampler learns to mend one generator's faults, so it must finish on the one that samples will use."""
        if self.resting:
            for name in set(self.average) - set(NETWORKS):
                self.average.give_weights(name, self.networks[name])
                track_spectral_norms(self.weighted[name])

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        if self.upsampling and self._upsamples(phase):
            with self.kernel_cache.active():
                if self.resting and phase is self.upsampling.phases[0]:
                    self.upsampling.fakes[draws.start] = self.generator_pass(batch, draws.within("g0"), False).fakes
                return self.upsampling.losses(phase, batch, draws, self.micro_batches == 1)
        discriminating = phase is not self.phases[-3 if self.upsampling else -1]
        own = draws.within(f"{phase.name}{repeat}")
        shared = self.spec.get("shared_pass", False) and repeat == phase.repeats - 1
        keep = shared and discriminating and self.micro_batches == 1  # all micro-batches' graphs would save no memory
        latent_draws = draws.within("shared") if shared else own
        generated = self._shared or self.generator_pass(batch, latent_draws, keep or not discriminating)
        self._shared = generated if keep else None
        with self.kernel_cache.active():
            values = self.terms(generated, own, discriminating)
            if self.upsampling and not discriminating:
                self.upsampling.fakes[draws.start] = generated.fakes.detach()
        return values

    def enlarged(self, images: Tensor, shape: Shape | None = None) -> Tensor:
        """What the generator drew, through any upsampler, at `shape` or else at that of the model's pictures."""
        shape = shape or self.geometry.picture
        if self.upsampling:
            images = self.average["upsampler"](resized(images, times(shape, 1 / self.geometry.upsampling)))
        return images if size_of(images) == shape else resized(images, shape).clamp(-1, 1)

    def as_pictures(self, images: Tensor) -> Tensor:
        """`enlarged` as uint8. The upsampler takes one at a time, so that none depends on how many there are."""
        return torch.cat([to_bytes(self.enlarged(own)) for own in images.split(1 if self.upsampling else len(images))])

    def after_update(self) -> dict[str, Tensor]:
        return self.terms.after_update()

    def chunks(self, which: range, seed: int, purpose: str) -> Iterator[tuple[Draws, slice]]:
        """The draws of each chunk that holds any of the samples numbered `which`, and their rows in it."""
        if seed < 0:
            raise UserError(f"seed cannot be negative, but it is {seed}.")
        for first in range(which.start - which.start % self.chunk, which.stop if which else 0, self.chunk):
            draws = Draws.for_rank(seed, first // self.chunk, self.chunk, self.device).within(purpose)
            yield draws, slice(max(which.start - first, 0), which.stop - first)
