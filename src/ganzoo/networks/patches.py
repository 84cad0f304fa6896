"""PatchGAN discriminators at several scales (Wang et al. 2018), which see an image and any label map of it."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Depth, UserError, Width
from ganzoo.layers.norm import InstanceNorm, Norm
from ganzoo.layers.spade import Layout, instance_edges
from ganzoo.layers.weights import Conv, Embedding
from ganzoo.networks import widths
from ganzoo.networks.trunks import Tap, Trunk, watching
from ganzoo.networks.widths import Dimensions
from ganzoo.ops.interpolation import nearest


class PatchScore(nn.Module):
    """A logit for each 4×4 patch of a map, plus a projection on the class's embedding."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.conv = Conv(features, 1, 4, padding=0, bias=False, spectral=True)
        self.embedding = Embedding(classes, features, spectral=True) if classes else None

    def forward(self, x: Tensor, labels: Tensor | None) -> Tensor:
        logits = self.conv(x).flatten(1)
        return (
            logits if self.embedding is None else logits + (self.embedding(labels) * 4 * x.mean((2, 3))).sum(1)[:, None]
        )


class PatchDiscriminator(nn.Module):
    """Each scale has `depth` k4 convolutions that halve the side, one that does not, and then the logits.

    Coarser scales' logits are repeated to the finest one's count, so that a mean weighs the scales alike. Only the
    finest scale has attention and can be tapped. With `edges`, it is also shown where the labels change.

    The `original` is SPADE's. It pads by 2, has no spectral norm in its first layer, and pools 3×3 between scales. Its
    logits are not repeated, and `logit_counts` says how many belong to each scale.
    """

    def __init__(
        self,
        dims: Dimensions,
        /,
        scales: Depth,
        depth: Depth,
        spectral: bool = True,
        norm: Norm = None,
        attention: Width | None = None,
        biases: bool = False,
        edges: bool = False,
        original: bool = False,
    ) -> None:
        super().__init__()
        if original and attention:
            raise UserError(
                "The original patch discriminator has no attention. Set model.discriminator.original=false."
            )
        self.labels, self.edges, self.original, self.trunks = dims.labels, edges, original, nn.ModuleList()
        self.logit_counts: list[int] = []
        for scale in range(scales):
            halvings = max(1, min(depth, (dims.resolution >> scale).bit_length() - 3))
            sizes = dims.doubling(halvings + 1)
            blocks: list[nn.Module] = []
            for index, pair in enumerate(pairwise([dims.channels + dims.labels + edges, *sizes])):
                normed = norm is not None and index > 0
                options = {"bias": biases or not normed, "spectral": spectral and (index > 0 or not original)}
                conv = Conv(*pair, 4, stride=2 if index < halvings else 1, padding=1 + original, **options)
                blocks.append(nn.Sequential(conv, *[InstanceNorm()] * normed, nn.LeakyReLU(0.2, not normed)))
            sides = [dims.resolution >> (index + 1) for index in range(halvings)]
            after = None if scale else widths.attention_stage(attention, sides)
            head = Conv(sizes[-1], 1, 4, padding=1 + original, spectral=spectral and norm is None)
            self.logit_counts += [((dims.resolution >> scale + halvings) + 3) ** 2] * original
            self.trunks.append(Trunk(blocks, sizes, head, 1, spectral=spectral, attend_after=after, sparse=attention))
        self.tap_channels = self.trunks[0].tap_channels

    def forward(
        self, images: Tensor, labels: Tensor | None = None, tap: Tap | None = None, hidden: list[Tensor] | None = None
    ) -> Tensor:
        """Logits (B, patches). Every block's output is added to `hidden`."""
        x = images
        if labels is not None:
            layout = Layout(labels, self.labels, edges=instance_edges(labels) if self.edges else None)
            x = torch.cat([images, layout.one_hot(images.dtype)], 1)
        logits: list[Tensor] = []
        for trunk in self.trunks:
            if logits:
                x = F.avg_pool2d(x, 3, 2, 1, count_include_pad=False) if self.original else F.avg_pool2d(x, 2)
            own = trunk(x, watching(None if logits else tap, hidden))
            repeated = logits and not self.original
            logits.append(nearest(own, logits[0].shape[2:], mode="nearest-exact") if repeated else own)
        return torch.cat([own.flatten(1) for own in logits], 1)
