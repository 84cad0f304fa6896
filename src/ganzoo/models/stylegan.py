"""StyleGAN (Karras et al. 2019) and StyleGAN2 (Karras et al. 2020).

Both have the non-saturating loss with R1, and StyleGAN2 adds path length regularisation. With styles w and random
images y:

    L_D = E softplus(-D(x)) + E softplus(D(G(z))) + γ/2 · E |∇D(x)|²
    L_G = E softplus(-D(G(z))) + pl.weight · E (|J_wᵀy| - a)²

where a is a moving average of |J_wᵀy|. The lazy terms join the ordinary update, so the rates need no correction.
Sampling uses fixed noise, and mean styles that are measured on the averaged weights. The noise gains learn at a tenth
of the rate.
"""

from typing import Annotated

import torch
from torch import Tensor

from ganzoo.core import Config, Count, Draws, NotNegative, UserError, number
from ganzoo.data.dataset import Dataset
from ganzoo.losses import LossContext
from ganzoo.losses.generator_pass import generate
from ganzoo.losses.term import LossTerm, UpdateMean
from ganzoo.models.builder import Builder
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.gan import GAN
from ganzoo.networks.stylegan import StyleGenerator
from ganzoo.runtime.precision import no_autocast

PATH_RATE = 0.01  # at which the usual length follows each batch


class PathLength(LossTerm):
    """It runs on half a batch, which has its share in the usual length already."""

    usual: Tensor

    def __init__(self, generator: object, weight: NotNegative, every: Count) -> None:
        super().__init__(weight, every)
        if not isinstance(generator, StyleGenerator):
            raise UserError("pl needs the generator of a StyleGAN. Use drop=pl.")
        self.lengths = UpdateMean()
        self.register_buffer("usual", torch.zeros(()))

    def generator(self, ctx: LossContext) -> Tensor:
        generator, half = ctx.networks["generator"], (len(ctx.reals) + 1) // 2
        assert isinstance(generator, StyleGenerator)
        draws = ctx.draws.within("path").rows(0, half)
        with no_autocast(draws.device):
            noise = generator.draw_noise(draws)
            styles = generator.styles(ctx.generated.prior.draw(draws), ctx.batch.rows(0, half).labels, noise)
            images = generator.synthesis(styles, noise)
            nudged = (images * draws.normal("direction", *images.shape[1:])).sum() / images.shape[-1]
            (gradients,) = torch.autograd.grad(nudged, styles, create_graph=True)
        lengths = (gradients.square().sum(2).mean(1) + 1e-12).sqrt()
        self.lengths.add(lengths)
        return (lengths - self.usual.lerp(lengths.mean(), PATH_RATE)).square().mean()

    def after_update(self) -> dict[str, Tensor]:
        if (length := self.lengths.take(self.usual)) is not None:
            self.usual.lerp_(length, PATH_RATE)
        return {}


class StyleBased(GAN):
    """Truncation is ψ, which draws the styles toward their mean. With a user's own generator it is a plain GAN's."""

    @property
    def has_styles(self) -> bool:
        return isinstance(self.networks["generator"], StyleGenerator)

    def refit_average(self) -> None:
        if isinstance(generator := self.average["generator"], StyleGenerator):
            generator.find_centres(self.prior.draw(Draws.for_rank(0, 0, 1024, self.device).within("centres")))
        super().refit_average()

    def truncated(self, latents: Tensor, labels: Tensor | None, truncation: float | None) -> Tensor:
        if self.has_styles and truncation is not None and truncation >= 0:
            return generate(self.average["generator"], latents, labels, psi=truncation)
        return super().truncated(latents, labels, truncation)

    def mix(self, n: int, seed: int = 0, label: int | str | None = None, truncation: float | None = None) -> Tensor:
        """uint8 (n, n, C, H, W), in which image i, j has sample i's coarse styles and sample j's fine ones."""
        if not isinstance(generator := self.average["generator"], StyleGenerator):
            return super().mix(n)
        index, psi = None if label is None else self.class_index(label), 1.0 if truncation is None else truncation
        self.prepare_for_inference()
        with self.exact_inference():
            chunks = self.chunks(range(n), seed, "sample")
            parts = [generator.styles(self.prior.draw(d), self._labels(d, index), psi=psi)[r] for d, r in chunks]
            styles, coarse = torch.cat(parts), torch.arange(generator.count, device=self.device) < generator.count // 2
            mixed = torch.where(coarse[:, None], styles[:, None], styles).flatten(0, 1)
            images = [self.as_pictures(generator.synthesis(part)).cpu() for part in mixed.split(self.chunk)]
        return torch.cat(images).unflatten(0, (n, n))


class StyleGAN(StyleBased):
    """Both networks grow from 8 px over the share `growing` of the schedule, at one batch size and rate."""

    class Settings(StyleBased.Settings):
        growing: Annotated[float, number(lambda value: 0 <= value <= 0.8, "a share from 0 to 0.8")]

    def build(self, builder: Builder) -> None:
        builder.facts["growing"] = self.spec["growing"]
        super().build(builder)

    @classmethod
    def spec_for(cls, config: Config, data: Dataset, start: Checkpoint | None) -> Config:
        """A checkpoint from before the full size has layers that were never trained, so only that one grows again."""
        spec = super().spec_for(config, data, start)
        spec["growing"] *= start is None or start["progress"] < start["ganzoo"]["spec"].get("growing", 0)
        return spec

    @property
    def full_size_from(self) -> float:
        return self.spec["growing"]


class StyleGAN2(StyleBased):
    """size=small has no path length or mixing, and a plain discriminator."""
