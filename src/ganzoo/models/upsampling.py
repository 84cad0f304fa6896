"""The objective of the upsampler U, which lets a model learn whole pictures small, and their detail on patches.

Each stage of U learns on patches x of the photos, against a discriminator D of its own that reads frozen features φ.
Half of its inputs s are those patches, shrunk and made noisy. The other half are cut from what the generator, or the
stage before, has just drawn, so that it also learns to mend their faults. With the hinge loss for D:

    L_U = -E D(U(s))
          + E_real (pixels · |U(s) - x|₁ + perceptual · |φ(U(s)) - φ(x)|₁)
          + E_generated consistency · |shrunk(U(s)) - shrunk(s)|₁

Those faults change as long as the generator learns. So in the last share of the schedule, `alone`, the generator rests
at its averaged weights and only U and D learn.

Patches are chosen in proportion to their detail, since sky, padding and plain backdrops teach it little.

No gradient reaches the generator, so its objective stays its paper's. A step's cost does not depend on the picture's
size, but only on the count of stages. Both networks learn by Muon, which gets further than Adam in a few hundred
steps. It follows SRGAN (Ledig et al. 2017) and Real-ESRGAN (Wang et al. 2021).
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Batch, Decay, Draws, NotNegative, UserError, Width
from ganzoo.core.geometry import Geometry, times
from ganzoo.layers.tiles import resized
from ganzoo.layers.warp import random_crops
from ganzoo.losses import GeneratorPass, LossContext, LossTerm
from ganzoo.losses.adversarial import Adversarial, Hinge
from ganzoo.losses.frozen_features import FrozenFeatureContext
from ganzoo.losses.objective import Objective
from ganzoo.models.builder import Builder
from ganzoo.models.optimizers import Phase
from ganzoo.networks.prior import Prior
from ganzoo.networks.upsampler import UpsamplerStage
from ganzoo.runtime.precision import no_autocast

NETWORKS = ("upsampler", "upsampler_discriminator")
LEAST_DETAIL = 0.01  # so that flat patches are still seen now and then


def chosen_by_detail(patches: Tensor, count: int, chances: Tensor) -> Tensor:
    """The indices of `count` patches, drawn without replacement by uniform `chances` (Efraimidis and Spirakis 2006)."""
    detail = sum(patches.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))
    return (chances.log() / (detail + LEAST_DETAIL)).topk(count).indices


@dataclass(frozen=True)
class UpsamplingSettings:
    """conf/family/upsampling.yaml says what they mean."""

    patches: Width
    noise: NotNegative
    pixels: NotNegative
    perceptual: NotNegative
    consistency: NotNegative
    alone: Decay = 0.0


class UpsamplingPass(GeneratorPass):
    """Its batch holds real patches. The inputs of the rows that are `paired` are small copies of those."""

    inputs: Tensor
    paired: Tensor

    @cached_property
    def unclamped(self) -> Tensor:
        with torch.set_grad_enabled(self.differentiable):
            return self.networks["generator"](self.inputs)

    @cached_property
    def fakes(self) -> Tensor:
        return self.unclamped.clamp(-1, 1)


class Fidelity(LossTerm):
    """All of the upsampler's loss but the adversarial term."""

    def __init__(self, settings: UpsamplingSettings) -> None:
        super().__init__(1.0)
        self.settings = settings

    def generator(self, ctx: LossContext) -> Tensor:
        generated, own = ctx.generated, self.settings
        assert isinstance(ctx, FrozenFeatureContext) and isinstance(generated, UpsamplingPass)
        drawn, (_, *layers) = generated.unclamped, ctx.distances()
        wanted = torch.where(ctx.reals.abs() > 0.97, 1.05 * ctx.reals, ctx.reals)  # so that white ends up pure
        pixels = (drawn - wanted).abs().mean((1, 2, 3))
        coarse = F.avg_pool2d(drawn, 2 * drawn.shape[-1] // generated.inputs.shape[-1])
        drift = (coarse - F.avg_pool2d(generated.inputs, 2)).abs().mean((1, 2, 3))
        errors = own.pixels * pixels + own.perceptual * torch.stack(layers).mean(0)
        return 2 * torch.where(generated.paired, errors, own.consistency * drift).mean()


class Stage:
    """One stage of the upsampler, with its discriminator. It learns on inputs of `side`."""

    def __init__(self, builder: Builder, network: UpsamplerStage, side: int, settings: UpsamplingSettings) -> None:
        self.factor, name = network.factor, NETWORKS[1]
        discriminator = builder.network(name, resolution=side * self.factor, classes=0, key=f"model.{name}")
        terms = {"adversarial": Adversarial(Hinge()), "fidelity": Fidelity(settings)}
        self.objective = Objective(terms, {"generator": network, "discriminator": discriminator}, FrozenFeatureContext)


class Upsampling:
    """It adds its networks to a model's, and gives the losses of its two phases."""

    def __init__(self, builder: Builder, geometry: Geometry, networks: nn.ModuleDict) -> None:
        self.geometry, self.settings = geometry, UpsamplingSettings(**builder.spec["upsampling"])
        self.side = geometry.patch // geometry.upsampling  # of each stage's input
        upsampler: Any = builder.network("upsampler", factor=geometry.upsampling)
        self.stages = [Stage(builder, own, self.side, self.settings) for own in upsampler.stages]
        discriminators = nn.ModuleList(stage.objective.networks["discriminator"] for stage in self.stages)
        networks.update(dict(zip(NETWORKS, (upsampler, discriminators), strict=True)))
        self.phases = [
            Phase(name, {network: builder.spec["lr"][network]}, (0.0, 0.99), main_term="adversarial", muon=True)
            for name, network in (("upsampler_d", NETWORKS[1]), ("upsampler", NETWORKS[0]))
        ]
        self.fakes: dict[int, Tensor] = {}  # the generator's in this step, by the first row of their micro-batch
        self._shared: list[UpsamplingPass] = []

    def _shrunk(self, patches: Tensor, first: bool) -> Tensor:
        """A picture that is not square was squeezed for the generator, and has lost more detail along its length."""
        geometry, shape = self.geometry, (self.side, self.side)
        kept = [own * geometry.upsampling / whole for own, whole in zip(geometry.layout, geometry.picture, strict=True)]
        height, width = (max(1, round(self.side * min(1.0, share))) if first else self.side for share in kept)
        return resized(resized(patches, (height, width)), shape)

    def _patches(self, photos: Tensor, drawn: Tensor, count: int, draws: Draws) -> tuple[Tensor, Tensor]:
        """One is cut from each photo and each generated picture. The same rule keeps `count` of each kind."""
        geometry = self.geometry
        if geometry.window == geometry.layout:
            drawn = resized(drawn, times(geometry.picture, 1 / geometry.upsampling))
        reals = random_crops(photos, geometry.patch, draws.uniform("real", 2))
        fakes = random_crops(drawn, self.side, draws.uniform("fake", 2))
        stride = max(1, geometry.upsampling // 4)  # 4×4 of the pixels in each cell tell its colour well enough
        small = F.avg_pool2d(reals[..., ::stride, ::stride], geometry.upsampling // stride)
        of_reals = chosen_by_detail(small, count, draws.uniform("real chance"))
        return reals[of_reals], fakes[chosen_by_detail(fakes, count, draws.uniform("fake chance"))]

    def _passes(self, batch: Batch, draws: Draws, differentiable: bool) -> list[UpsamplingPass]:
        if batch.patches is None:
            raise UserError("This model has an upsampler, so a Batch needs `patches`. Yield plain images instead.")
        side, count = self.side, ceil(len(batch.images) * min(1, self.settings.patches / draws.total))
        first = draws.start * count // len(batch.images)  # among the patches of all ranks and micro-batches
        paired = torch.arange(first, first + count, device=draws.device) % 2 == 0
        with no_autocast(draws.device):
            drawn = self.fakes[draws.start].float()
            patches, drawn = self._patches(batch.patches, drawn, count, draws.within("patches"))
        draws = draws.rows(0, count).within("upsampling")
        passes, reached = list[UpsamplingPass](), 1
        for number, stage in enumerate(self.stages):
            own, reached = draws.within(str(number)), reached * stage.factor
            drawn = passes[-1].fakes.detach().float() if passes else drawn
            with no_autocast(draws.device):
                scaled = resized(patches, (side * reached, side * reached))
                reals = random_crops(scaled, side * stage.factor, own.uniform("real", 2)).clamp(-1, 1)
                level = 2 * self.settings.noise * own.uniform("level", 1, 1, 1)
                noisy = self._shrunk(reals, not passes) + level * own.normal("noise", reals.shape[1], side, side)
                generated = random_crops(drawn, side, own.uniform("fake", 2))
                inputs = torch.where(paired[:, None, None, None], noisy, generated).clamp(-1, 1)
            found = UpsamplingPass(stage.objective.networks, Prior(0, "normal"), Batch(reals), own, differentiable)
            found.inputs, found.paired = inputs.contiguous(memory_format=torch.channels_last), paired
            passes.append(found)
        return passes

    def losses(self, phase: Phase, batch: Batch, draws: Draws, whole: bool) -> dict[str, Tensor]:
        """Both phases share one pass, if the batch is `whole` and not one of several micro-batches."""
        discriminating = phase == self.phases[0]
        passes = self._shared or self._passes(batch, draws, whole or not discriminating)
        self._shared = passes if discriminating and whole else []
        pairs = zip(self.stages, passes, strict=True)
        values = [stage.objective(own, own.draws, discriminating) for stage, own in pairs]
        return {name: torch.stack([own[name] for own in values]).mean() for name in values[0]}
