"""The network that enlarges a generator's small pictures, and draws their detail. It is convolutional throughout."""

from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Depth, Width
from ganzoo.layers.resample import UpConv
from ganzoo.layers.weights import Conv


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width).drawn(0.6), Conv(width, width).drawn(0.2)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(F.leaky_relu_(self.first(x), 0.2)).add_(x)


class UpsamplerStage(nn.Module):
    """Residual blocks at the small size and a pixel shuffle, as in ESPCN and EDSR, added to a bilinear enlargement."""

    def __init__(self, channels: int, factor: int, width: int, depth: int) -> None:
        super().__init__()
        self.factor, last = factor, width if factor == 2 else max(1, width // 2)
        self.body = nn.Sequential(Conv(channels, width).drawn(0.6), *(_Block(width) for _ in range(depth)))
        self.body.extend([UpConv(width, last).drawn(1.0)] if factor == 4 else [])
        self.head = Conv(last, 4 * channels).drawn(0.05)

    def forward(self, images: Tensor) -> Tensor:
        detail = F.pixel_shuffle(self.head(F.leaky_relu(self.body(images), 0.2)), 2)
        return F.interpolate(images, scale_factor=self.factor, mode="bilinear") + detail


class Upsampler(nn.Module):
    """Stages that each enlarge by four, and a last one that doubles if the `factor` needs it."""

    def __init__(self, *, channels: int, factor: int, width: Width, depth: Depth) -> None:
        super().__init__()
        fours, twos = divmod(factor.bit_length() - 1, 2)
        self.stages = nn.ModuleList(UpsamplerStage(channels, own, width, depth) for own in [4] * fours + [2] * twos)

    def forward(self, images: Tensor) -> Tensor:
        for stage in self.stages:
            images = stage(images.clamp(-1, 1))
        return images.clamp(-1, 1)
