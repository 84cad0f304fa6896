"""Generators from label maps: (maps (B, H, W), style) to images. `labels` counts the void label too."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Depth, Share, Width
from ganzoo.layers.attention import SelfAttention
from ganzoo.layers.spade import Layout, Modulation, Spade, instance_edges
from ganzoo.layers.weights import Conv, Linear
from ganzoo.networks import widths
from ganzoo.networks.backbones import PlainBackbone
from ganzoo.networks.resnet import resnet
from ganzoo.networks.unet import UNet
from ganzoo.networks.widths import Dimensions
from ganzoo.ops.interpolation import nearest

# GauGAN's blocks: each one's width in units of the last one's, and whether the map is doubled before it.
GAUGAN_BLOCKS = {
    "normal": ((16, False), (16, True), (16, False), (8, True), (4, True), (2, True), (1, True)),
    "more": ((16, False), (16, True), (16, True), (8, True), (4, True), (2, True), (1, True)),
    "most": ((32, False), (32, True), (32, True), (16, True), (8, True), (4, True), (2, True), (1, True)),
}


class SpadeBlock(nn.Module):
    """Without `spade` it has plain BatchNorm, and its first convolution is given the map as further channels."""

    def __init__(self, inputs: int, outputs: int, labels: int, hidden: int, spade: bool, spectral: bool) -> None:
        super().__init__()

        def norm(channels: int, kind: type[Modulation] = Spade) -> nn.Module:
            return kind(channels, labels, hidden) if spade else nn.BatchNorm2d(channels)

        middle = min(inputs, outputs)
        self.norm1, self.conv1 = norm(inputs), Conv(inputs, middle, spectral=spectral)
        self.norm2, self.conv2 = norm(middle), Conv(middle, outputs, spectral=spectral)
        self.from_map = None if spade else Conv(labels, middle, bias=False, spectral=spectral)
        self.skip = None if inputs == outputs else Conv(inputs, outputs, 1, bias=False, spectral=spectral)
        self.skip_norm = None if inputs == outputs else norm(inputs, Modulation)

    def _branches(self, x: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """What the first convolution and the skip are given. BatchNorm commutes with the upsampling, so goes first."""

        def grown(small: Tensor) -> Tensor:
            return small if small.shape[-1] == layout.maps.shape[-1] else nearest(small)

        if not isinstance(self.norm1, Spade):
            return grown(self.norm1(x)), grown(x if self.skip_norm is None else self.skip_norm(x))
        standard = grown(self.norm1.norm(x))  # the skip shares it, since its own would see the same map
        skipped = self.skip_norm.modulate(standard, layout) if isinstance(self.skip_norm, Modulation) else grown(x)
        return self.norm1.modulate(standard, layout), skipped

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        """`x` is of the layout's size, or half that."""
        h, x = self._branches(x, layout)
        h = self.conv1(F.leaky_relu(h, 0.2, True))
        if self.from_map is not None:
            h = h + self.from_map(layout.one_hot(h.dtype))
        h = self.norm2(h, layout) if isinstance(self.norm2, Spade) else self.norm2(h)
        h = self.conv2(F.leaky_relu(h, 0.2, True))
        return h.add_(x if self.skip is None else self.skip(x))


class SpadeGenerator(nn.Module):
    """GauGAN's last `depth` blocks (Park et al. 2019). It starts from a latent if `styled`, and else from the map.

    It starts no lower than `smallest`: at low resolutions the first doublings are left out. With `edges` it is also
    shown where objects end. Unless it is `styled`, its maps may be wider than they are high. With
    `surroundings`, each block is also shown a photo of what lies round the part that it paints.
    """

    def __init__(
        self,
        dims: Dimensions,
        /,
        styled: bool,
        spade: bool,
        hidden: Width,
        depth: Depth,
        spectral: bool = True,
        attention: Width | None = None,
        upsampling: Literal["normal", "more", "most"] = "normal",
        smallest: Width = 4,
        edges: bool = False,
        surroundings: bool = False,
    ) -> None:
        super().__init__()
        blocks = GAUGAN_BLOCKS[upsampling][-depth:]
        sizes = dims.widths([blocks[0][0], *(units for units, _ in blocks)])
        self.labels, self.edges, inputs = dims.labels, edges, dims.labels + edges
        doublings = (sum(up for _, up in blocks[index + 1 :]) for index in range(len(blocks)))
        self.sides = [max(dims.resolution >> later, smallest) for later in doublings]
        self.first = Linear(dims.latent, sizes[0] * self.sides[0] ** 2) if styled else Conv(inputs, sizes[0])
        self.blocks = nn.ModuleList(SpadeBlock(*pair, inputs, hidden, spade, spectral) for pair in pairwise(sizes))
        self.attend_after = widths.attention_stage(attention, self.sides)
        if self.attend_after is not None:
            self.attention = SelfAttention(sizes[self.attend_after + 1], spectral=spectral, sparse=attention)
        self.head = Conv(sizes[-1], dims.channels)
        self.from_photo = nn.ModuleList(Conv(dims.channels, size) for size in sizes[1:] if surroundings)

    def forward(
        self, maps: Tensor, latents: Tensor, instances: Tensor | None = None, surroundings: Tensor | None = None
    ) -> Tensor:
        """Without `instances`, which number the objects, the edges are those between labels."""
        edges = instance_edges(maps if instances is None else instances) if self.edges else None
        layouts = {side: Layout(maps, self.labels, side, edges) for side in self.sides}
        if isinstance(self.first, Linear):
            x = self.first(latents).unflatten(1, (self.sides[0], self.sides[0], -1)).permute(0, 3, 1, 2)
        else:
            x = self.first(layouts[self.sides[0]].one_hot(latents.dtype))
        for index, (block, side) in enumerate(zip(self.blocks, self.sides, strict=True)):
            x = block(x, layouts[side])
            if surroundings is not None:
                x = x + self.from_photo[index](F.avg_pool2d(surroundings, maps.shape[-1] // side))
            if index == self.attend_after:
                x = self.attention(x)
        return self.head(F.leaky_relu(x, 0.2)).tanh()


class ResnetGenerator(nn.Module):
    """pix2pixHD's global generator (Wang et al. 2018). It takes no latent, so a map always gives one picture."""

    def __init__(self, dims: Dimensions, /, halvings: Depth, depth: Depth) -> None:
        super().__init__()
        self.labels = dims.labels
        self.layers = resnet(dims.labels, dims.channels, dims.doubling(dims.halvings(halvings) + 1), depth)

    def forward(self, maps: Tensor, latents: Tensor) -> Tensor:
        return self.layers(Layout(maps, self.labels).one_hot(latents.dtype)).tanh()


class CascadeGenerator(nn.Module):
    """The cascaded refinement network (Chen and Koltun 2017). The latent only chooses among its `candidates`."""

    def __init__(self, dims: Dimensions, /, candidates: Depth, losers: Share) -> None:
        super().__init__()
        self.labels, self.count, self.losers = dims.labels, candidates, losers
        self.sides = [4 << level for level in range(dims.resolution.bit_length() - 2)]
        sizes = dims.widths([dims.resolution // side for side in self.sides])

        def unit(inputs: int, outputs: int) -> list[nn.Module]:
            return [Conv(inputs, outputs), nn.GroupNorm(1, outputs), nn.LeakyReLU(0.2, True)]

        pairs = pairwise([0, *sizes])
        self.stages = nn.ModuleList(nn.Sequential(*unit(a + dims.labels, b), *unit(b, b)) for a, b in pairs)
        self.head = Conv(sizes[-1], candidates * dims.channels, 1)

    def candidates(self, maps: Tensor, dtype: torch.dtype) -> Tensor:
        """(B, candidates, C, H, W)."""
        x, one_hot = None, Layout(maps, self.labels).one_hot(dtype)
        for stage, side in zip(self.stages, self.sides, strict=True):
            shares = F.avg_pool2d(one_hot, maps.shape[-1] // side)
            x = stage(shares if x is None else torch.cat([F.interpolate(x, side, mode="bilinear"), shares], 1))
        return self.head(x).tanh().unflatten(1, (self.count, -1))

    def forward(self, maps: Tensor, latents: Tensor) -> Tensor:
        rows = torch.arange(len(maps), device=maps.device)
        return self.candidates(maps, latents.dtype)[rows, latents[:, : self.count].argmax(1)]


class Refiner(nn.Module):
    """SIMS's last stage (Qi et al. 2018): an encoder-decoder that completes a canvas of pasted segments."""

    def __init__(self, dims: Dimensions, /) -> None:
        super().__init__()
        self.labels = dims.labels
        encoder = PlainBackbone(dims.labels + dims.channels + 1, dims.width, dims.max_width, stride=16)
        self.unet = UNet(encoder, outputs=dims.channels, width=dims.width, max_width=dims.max_width)

    def forward(self, maps: Tensor, canvas: Tensor) -> Tensor:
        """`canvas` (B, C + 1, H, W) has the pasted pixels, and then 1 where there are any."""
        return self.unet(torch.cat([Layout(maps, self.labels).one_hot(canvas.dtype), canvas], 1)).tanh()
