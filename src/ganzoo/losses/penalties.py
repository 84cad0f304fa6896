"""Penalties on the discriminator's gradient and on the generator's weights."""

from math import cos, pi

import torch
from torch import Tensor

from ganzoo.core import Count, NotNegative, Share
from ganzoo.layers.attention import second_derivatives
from ganzoo.layers.weights import Conv, ConvTranspose, Linear
from ganzoo.losses.context import DiscriminatorInput, LossContext
from ganzoo.losses.term import LossTerm, Requires
from ganzoo.runtime.precision import no_autocast


class GradientNormPenalty(LossTerm):
    """A penalty on the norm of D's gradient at some inputs.

    Its weight falls along a cosine to `final` times itself, over the first half of the schedule.
    """

    requires = Requires.INDEPENDENT_SAMPLES

    def __init__(self, weight: NotNegative, every: Count, final: Share = 1.0) -> None:
        super().__init__(weight, every)
        self.final = final

    def where(self, ctx: LossContext) -> DiscriminatorInput:
        raise NotImplementedError

    def cost(self, norms: Tensor) -> Tensor:
        raise NotImplementedError

    def strength(self, discriminating: bool) -> float:
        factor = self.final + (1 - self.final) * (1 + cos(pi * min(1.0, 2 * self.progress))) / 2
        return factor * self.weight * self.every

    def discriminator(self, ctx: LossContext) -> Tensor:
        own = self.where(ctx)
        images = own.images.detach().requires_grad_()
        latents = None if own.latents is None else own.latents.detach().to(images.dtype).requires_grad_()
        with no_autocast(images.device), second_derivatives():
            (logits,) = ctx.discriminate(DiscriminatorInput(images, latents, own.labels))
            inputs = [images] if latents is None else [images, latents]
            gradients = torch.autograd.grad(logits.mean(1).sum(), inputs, create_graph=True)
            norms = torch.linalg.vector_norm(torch.cat([gradient.flatten(1) for gradient in gradients], 1), dim=1)
        return self.cost(norms).mean()


class GradientPenalty(GradientNormPenalty):
    """(|∇D| - 1)² between reals and fakes (Gulrajani et al. 2017). Images and latents mix in one ratio."""

    def where(self, ctx: LossContext) -> DiscriminatorInput:
        real, fake = ctx.real_input, ctx.fake_input
        ratio = ctx.draws.uniform("gp", 1).to(real.images.dtype)  # (B, 1)
        latents = None
        if real.latents is not None and fake.latents is not None:
            latents = ratio * real.latents + (1 - ratio) * fake.latents
        if ctx.batch.maps is not None:  # both must lie on one map, however it was augmented
            real = ctx.as_input(ctx.reals, "fake")
        return DiscriminatorInput(fake.images.lerp(real.images, ratio[:, :, None, None]), latents, real.labels)

    def cost(self, norms: Tensor) -> Tensor:
        return (norms - 1).square()


class R1(GradientNormPenalty):
    """|∇D|²/2 on reals (Mescheder et al. 2018), so that the weight is the paper's γ."""

    def where(self, ctx: LossContext) -> DiscriminatorInput:
        return ctx.real_input

    def cost(self, norms: Tensor) -> Tensor:
        return norms.square() / 2


class R2(R1):
    """The same on fakes."""

    def where(self, ctx: LossContext) -> DiscriminatorInput:
        return ctx.fake_input


class Orthogonal(LossTerm):
    """|WWᵀ ⊙ (1 - I)|² over the generator's weights, embeddings apart (Brock et al. 2019)."""

    def generator(self, ctx: LossContext) -> Tensor | None:
        costs = []
        with no_autocast(ctx.draws.device):
            for layer in ctx.networks["generator"].modules():
                if isinstance(layer, Linear | Conv | ConvTranspose):
                    costs.append(off_diagonal_energy(layer.scale * layer.matrix()))
                elif isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
                    costs.append(off_diagonal_energy(layer.weight.flatten(1)))
                elif isinstance(layer, torch.nn.ConvTranspose2d):
                    costs.append(off_diagonal_energy(layer.weight.transpose(0, 1).flatten(1)))
        return torch.stack(costs).sum() if costs else None


def off_diagonal_energy(matrix: Tensor) -> Tensor:
    # WWᵀ and WᵀW have one Frobenius norm, and for a generator's first layer the second is thousands of times smaller.
    gram = matrix @ matrix.T if matrix.shape[0] <= matrix.shape[1] else matrix.T @ matrix
    return gram.square().sum() - matrix.square().sum(1).square().sum()
