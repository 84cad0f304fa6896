"""The cascaded refinement network (Chen and Koltun 2017), which paints label maps with no discriminator.

The generator draws several candidates G_n(m). Within the region of each label k, only the best of them is charged:

    L = Σ_k min_n Σ_l w_l |m_k ⊙ (φ_l(G_n(m)) - φ_l(x))|₁

The layers φ_l and their weights are GauGAN's. The share `generator.losers` of the loss falls on all the candidates,
and below size=paper that share is larger than the authors'.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.layers.spade import Layout
from ganzoo.losses import LossContext, LossTerm
from ganzoo.losses.reconstruction import Perceptual
from ganzoo.models.builder import Builder
from ganzoo.models.painter import Painter
from ganzoo.networks.painters import CascadeGenerator


class DiversityLoss(Perceptual):
    def generator(self, ctx: LossContext) -> Tensor:
        maps, generator = ctx.batch.maps, ctx.networks["generator"]
        if maps is None or not isinstance(generator, CascadeGenerator):  # a user's own draws one picture
            return super().generator(ctx)
        candidates = generator.candidates(maps, ctx.reals.dtype)  # (B, N, C, H, W)
        one_hot, costs = Layout(maps, generator.labels).one_hot(ctx.reals.dtype), []
        for weight, own, theirs in self.layers(candidates.flatten(0, 1), ctx.reals):
            cells = own.movedim(1, -1).unflatten(0, candidates.shape[:2])  # (B, N, h, w, C)
            errors = (cells - theirs.movedim(1, -1)[:, None]).abs().mean(-1)
            regions = F.adaptive_avg_pool2d(one_hot, errors.shape[2:])  # (B, K, h, w)
            costs.append(weight * (errors.flatten(2) @ regions.flatten(2).mT).float() / errors[0, 0].numel())
        by_label = torch.stack(costs).sum(0)  # (B, N, K)
        return by_label.amin(1).lerp(by_label.mean(1), generator.losers).sum(1).mean()


class CRN(Painter):
    """A painter whose perceptual loss is the `DiversityLoss`."""

    def term_classes(self, builder: Builder) -> dict[str, type[LossTerm]]:
        return {name: DiversityLoss if kind is Perceptual else kind for name, kind in builder.term_classes().items()}
