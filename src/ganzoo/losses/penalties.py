"""Penalties on the discriminator's gradient and on the generator's weights."""

from math import cos, pi

import torch
from torch import Tensor

from ganzoo.layers.attention import second_derivatives
from ganzoo.layers.weights import Conv, ConvTranspose, Linear
from ganzoo.losses.context import Pair, Round
from ganzoo.losses.term import Tally, Term
from ganzoo.networks.stylegan import StyleGenerator
from ganzoo.runtime.precision import no_autocast


class SlopePenalty(Term):
    """A penalty on the norm of D's gradient at some inputs. It runs on one step in `every`, that much stronger.

    Its weight falls along a cosine to `final` times itself, over the first half of the schedule.
    """

    def __init__(self, weight: float, every: int, final: float = 1.0) -> None:
        super().__init__()
        self.weight, self.every, self.final = weight, every, final

    def where(self, this: Round) -> Pair:
        raise NotImplementedError

    def cost(self, norms: Tensor) -> Tensor:
        raise NotImplementedError

    def discriminator(self, this: Round) -> Tensor | None:
        if this.draws.step % self.every:
            return None
        pair = self.where(this)
        images = pair.images.detach().requires_grad_()
        latents = None if pair.latents is None else pair.latents.detach().to(images.dtype).requires_grad_()
        with no_autocast(images.device), second_derivatives():
            (scores,) = this.judge(Pair(images, latents, pair.labels))
            inputs = [images] if latents is None else [images, latents]
            slopes = torch.autograd.grad(scores.mean(1).sum(), inputs, create_graph=True)
            norms = torch.linalg.vector_norm(torch.cat([slope.flatten(1) for slope in slopes], 1), dim=1)
        factor = self.final + (1 - self.final) * (1 + cos(pi * min(1.0, 2 * self.progress))) / 2
        return factor * self.weight * self.every * self.cost(norms).mean()


class GradientPenalty(SlopePenalty):
    """weight·(|∇D| - 1)² between reals and fakes (Gulrajani et al. 2017). Images and latents mix in one ratio."""

    def where(self, this: Round) -> Pair:
        real, fake = this.real, this.fake
        ratio = this.draws.uniform("gp", 1).to(real.images.dtype)  # (B, 1)
        latents = None
        if real.latents is not None and fake.latents is not None:
            latents = ratio * real.latents + (1 - ratio) * fake.latents
        if real.labels is not None and real.labels.ndim == 3:  # both must lie on one map, however it was augmented
            real = this.as_fake(this.proposal.batch.images)
        return Pair(fake.images.lerp(real.images, ratio[:, :, None, None]), latents, real.labels)

    def cost(self, norms: Tensor) -> Tensor:
        return (norms - 1).square()


class R1(SlopePenalty):
    """(weight/2)·|∇D|² on reals (Mescheder et al. 2018), where weight is the paper's γ."""

    def where(self, this: Round) -> Pair:
        return this.real

    def cost(self, norms: Tensor) -> Tensor:
        return norms.square() / 2


class R2(R1):
    """The same on fakes."""

    def where(self, this: Round) -> Pair:
        return this.fake


class PathLength(Term):
    """weight·(|Jᵀy| - a)² for a StyleGAN's synthesis, where a follows |Jᵀy| (Karras et al. 2020). On half a batch."""

    usual: Tensor

    def __init__(self, weight: float, every: int) -> None:
        super().__init__()
        self.weight, self.every, self.lengths = weight, every, Tally()
        self.register_buffer("usual", torch.zeros(()))

    def generator(self, this: Round) -> Tensor | None:
        if this.draws.step % self.every:
            return None
        generator, batch = this.players.generator, this.proposal.batch
        assert isinstance(generator, StyleGenerator)
        half = (len(batch.images) + 1) // 2
        draws = this.draws.within("path").rows(0, half)
        with no_autocast(draws.device):
            styles = generator.styles(this.players.prior.draw(draws), batch.rows(0, half).labels, draws)
            images = generator.synthesis(styles, draws)
            nudged = (images * draws.normal("direction", *images.shape[1:])).sum() / images.shape[-1]
            (slopes,) = torch.autograd.grad(nudged, styles, create_graph=True)
        lengths = (slopes.square().sum(2).mean(1) + 1e-12).sqrt()
        self.lengths.add(lengths)
        return self.weight * self.every * (lengths - self.usual).square().mean()

    def after_update(self) -> dict[str, Tensor]:
        if (length := self.lengths.toward(self.usual)) is not None:
            self.usual.lerp_(length, 0.01)
        return {}


class Orthogonal(Term):
    """weight·|WWᵀ ⊙ (1 - I)|² over the generator's weights, embeddings apart (Brock et al. 2019)."""

    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight

    def generator(self, this: Round) -> Tensor | None:
        costs = []
        with no_autocast(this.draws.device):
            for layer in this.players.generator.modules():
                if isinstance(layer, Linear | Conv | ConvTranspose):
                    costs.append(off_diagonal_energy(layer.scale * layer.matrix()))
                elif isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
                    costs.append(off_diagonal_energy(layer.weight.flatten(1)))
                elif isinstance(layer, torch.nn.ConvTranspose2d):
                    costs.append(off_diagonal_energy(layer.weight.transpose(0, 1).flatten(1)))
        return self.weight * torch.stack(costs).sum() if costs else None


def off_diagonal_energy(matrix: Tensor) -> Tensor:
    # WWᵀ and WᵀW have one Frobenius norm, and for a generator's first layer the second is thousands of times smaller.
    gram = matrix @ matrix.T if matrix.shape[0] <= matrix.shape[1] else matrix.T @ matrix
    return gram.square().sum() - matrix.square().sum(1).square().sum()
