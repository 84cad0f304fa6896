"""PatchGAN discriminators at several scales (Wang et al. 2018), which see an image together with its label map."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.layers.spade import Layout
from ganzoo.layers.weights import Conv
from ganzoo.networks import widths
from ganzoo.networks.painters import instance_norm
from ganzoo.networks.trunks import Tap, Trunk


class PatchDiscriminator(nn.Module):
    """Each scale has `depth` k4 convolutions that halve the side, one that does not, and then the logits.

    Coarser scales' logits are repeated to the finest one's count, so that a mean weighs the scales alike. Only the
    finest scale has attention and can be tapped.
    """

    def __init__(
        self,
        *,
        resolution: int,
        channels: int,
        labels: int,
        scales: int,
        depth: int,
        width: int,
        max_width: int | None = None,
        spectral: bool = True,
        norm: str | None = None,
        attention: int | None = None,
    ) -> None:
        super().__init__()
        self.labels, self.trunks = labels, nn.ModuleList()
        for scale in range(scales):
            halvings = max(1, min(depth, (resolution >> scale).bit_length() - 3))
            sizes = widths.scaled([1 << level for level in range(halvings + 1)], width, max_width)
            blocks: list[nn.Module] = []
            for index, pair in enumerate(pairwise([channels + labels, *sizes])):
                normed = norm is not None and index > 0
                conv = Conv(*pair, 4, stride=2 if index < halvings else 1, bias=not normed, spectral=spectral)
                blocks.append(nn.Sequential(conv, *[instance_norm(pair[1])] * normed, nn.LeakyReLU(0.2, not normed)))
            sides = [resolution >> (index + 1) for index in range(halvings)]
            after = None if scale else widths.attention_stage(attention, sides)
            head = Conv(sizes[-1], 1, 4, spectral=spectral and norm is None)
            self.trunks.append(Trunk(blocks, sizes, head, 1, spectral=spectral, attend_after=after, sparse=attention))
        self.tap_channels = self.trunks[0].tap_channels

    def forward(
        self, images: Tensor, labels: Tensor, tap: Tap | None = None, hidden: list[Tensor] | None = None
    ) -> Tensor:
        """Logits (B, patches). Every block's output is added to `hidden`."""
        x = torch.cat([images, Layout(labels, self.labels).one_hot(images.dtype)], 1)
        logits: list[Tensor] = []

        def watch(index: int, features: Tensor) -> Tensor:
            if hidden is not None:
                hidden.append(features)
            return features if tap is None or logits else tap(index, features)

        for trunk in self.trunks:
            own = trunk(x, watch)
            logits.append(F.interpolate(own, logits[0].shape[2:], mode="nearest-exact") if logits else own)
            x = F.avg_pool2d(x, 2)
        return torch.cat(logits, 1).flatten(1)
