"""GauGAN training beside the same networks in their textbook form, with a fresh generator pass for each update.

Further arguments are train's overrides, such as size=medium data=fruit. The gain depends on how flat the maps are.
"""

from collections.abc import Callable
from functools import partial
from itertools import count, pairwise
from typing import Any

import timm
import torch
from race import parser, race
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import spectral_norm

from ganzoo.config.compose import composed
from ganzoo.config.training import resolve_training
from ganzoo.data.module import ImageData
from ganzoo.data.opening import open_data
from ganzoo.runs.starting import new_model

FIXED = ["model=gaugan", "size=small", "model.shared_pass=false", "drop=ema"]


class Spade(nn.Module):
    def __init__(self, channels: int, labels: int, hidden: int) -> None:
        super().__init__()
        self.norm, self.shared = nn.BatchNorm2d(channels, affine=False), nn.Conv2d(labels, hidden, 3, padding=1)
        self.gain, self.shift = (nn.Conv2d(hidden, channels, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor, one_hot: Tensor) -> Tensor:
        hidden = self.shared(F.interpolate(one_hot, x.shape[2:])).relu()
        return self.norm(x) * (1 + self.gain(hidden)) + self.shift(hidden)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, labels: int, hidden: int) -> None:
        super().__init__()
        widths = [inputs, min(inputs, outputs), outputs]
        self.norms = nn.ModuleList(Spade(width, labels, hidden) for width in widths[:2])
        self.convs = nn.ModuleList(spectral_norm(nn.Conv2d(*pair, 3, padding=1)) for pair in pairwise(widths))
        if inputs != outputs:
            self.skip_norm = Spade(inputs, labels, hidden)
            self.skip = spectral_norm(nn.Conv2d(inputs, outputs, 1, bias=False))

    def forward(self, x: Tensor, one_hot: Tensor) -> Tensor:
        h = x
        for norm, conv in zip(self.norms, self.convs, strict=True):
            h = conv(F.leaky_relu(norm(h, one_hot), 0.2))
        return h + (self.skip(self.skip_norm(x, one_hot)) if hasattr(self, "skip") else x)


class Generator(nn.Module):
    """With the widths of `ours`."""

    def __init__(self, ours: Any, hidden: int) -> None:
        super().__init__()
        widths = [len(ours.first.weight), *(len(block.conv2.weight) for block in ours.blocks)]
        self.sides, self.first = ours.sides, nn.Conv2d(ours.labels, widths[0], 3, padding=1)
        self.blocks = nn.ModuleList(Block(*pair, ours.labels, hidden) for pair in pairwise(widths))
        self.head = nn.Conv2d(widths[-1], 3, 3, padding=1)

    def forward(self, one_hot: Tensor) -> Tensor:
        x = self.first(F.interpolate(one_hot, self.sides[0]))
        for block, side in zip(self.blocks, self.sides, strict=True):
            x = block(x if x.shape[-1] == side else F.interpolate(x, side), one_hot)
        return self.head(F.leaky_relu(x, 0.2)).tanh()


def patch_layers(trunk: Any) -> nn.ModuleList:
    def plain(ours: Any) -> nn.Module:
        conv = nn.Conv2d(*ours.weight.shape[1::-1], 4, ours.stride, ours.padding, bias=ours.bias is not None)
        return conv if ours.u is None else spectral_norm(conv)

    blocks = (
        nn.Sequential(plain(own[0]), *[nn.InstanceNorm2d(len(own[0].weight))] * (len(own) > 2), nn.LeakyReLU(0.2))
        for own in trunk.blocks
    )
    return nn.ModuleList([*blocks, plain(trunk.pool)])


def ours(overrides: list[str]) -> tuple[Any, ImageData]:
    config = resolve_training(composed("train", overrides))
    data = open_data(config["data"], "maps")
    return new_model(config, data, None, None), ImageData.from_config(data, config)


def textbook(overrides: list[str], device: torch.device) -> tuple[Callable[[], None], int]:
    model, data = ours(overrides)
    spec, numbers = model.spec, count()
    g = Generator(model.networks["generator"], spec["generator"]["hidden"]).to(device)
    d = nn.ModuleList(map(patch_layers, model.networks["discriminator"].trunks)).to(device)
    g_adam, d_adam = (torch.optim.Adam(net.parameters(), 1e-4, (0.0, 0.9)) for net in (g, d))
    depth = len(spec["perceptual"]["layers"])
    seen = timm.create_model(spec["perceptual"]["network"], features_only=True, out_indices=range(depth))
    seen.eval().requires_grad_(False).to(device)

    def judged(images: Tensor, one_hot: Tensor) -> list[list[Tensor]]:
        x, scales = torch.cat([images, one_hot], 1), []
        for layers in d:
            h = x
            scales.append([h := layer(h) for layer in layers])
            x = F.avg_pool2d(x, 2)
        return scales

    def step() -> None:
        photos, maps, _ = data.batch(next(numbers), device)
        photos, labels = photos.contiguous(), len(model.classes) + 1
        one_hot = F.one_hot(maps.long().clamp(max=labels - 1), labels).permute(0, 3, 1, 2).float().contiguous()
        with torch.no_grad():
            fakes = g(one_hot)
        d_adam.zero_grad()
        scores = (own[-1].chunk(2) for own in judged(torch.cat([fakes, photos]), one_hot.repeat(2, 1, 1, 1)))
        sum((1 + fake).relu().mean() + (1 - real).relu().mean() for fake, real in scores).backward()
        d_adam.step()

        g_adam.zero_grad()
        fakes = g(one_hot)
        loss = sum(F.l1_loss(a, b) for a, b in zip([fakes, *seen(fakes)], [photos, *seen(photos)], strict=True))
        for *hidden, scores in judged(torch.cat([fakes, photos]), one_hot.repeat(2, 1, 1, 1)):
            pairs = (layer.chunk(2) for layer in hidden)
            loss = loss - scores.chunk(2)[0].mean() + sum(F.l1_loss(fake, real.detach()) for fake, real in pairs)
        loss.backward()
        g_adam.step()

    return step, sum(p.numel() for net in (g, d) for p in net.parameters())


if __name__ == "__main__":
    options, given = parser(__doc__).parse_known_args()
    overrides = [*FIXED, *given]
    batch = composed("train", overrides).data.batch_size
    race("textbook", partial(textbook, overrides), partial(ours, overrides), batch, options)
