"""U-Net (Ronneberger et al. 2015), with padding, BatchNorm and bilinear upsampling."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Width
from ganzoo.networks import widths
from ganzoo.networks.backbones import Backbone, conv_norm_relu
from ganzoo.ops.convolution import use_fast_convolutions


class UNet(nn.Module):
    """Images to (B, `outputs`, H, W). The expanding path is `width` wide at stride 1, and doubles with the stride."""

    def __init__(self, backbone: Backbone, *, outputs: int, width: Width, max_width: Width | None = None) -> None:
        super().__init__()
        self.backbone = backbone
        sizes = [*widths.scaled(backbone.strides[:-1], width, max_width), backbone.channels[-1]]
        self.stages = nn.ModuleList(
            nn.Sequential(conv_norm_relu(below + skip, size), conv_norm_relu(size, size))
            for size, below, skip in zip(sizes, sizes[1:], backbone.channels, strict=False)
        )
        self.head = nn.Conv2d(sizes[0], outputs, 1)
        use_fast_convolutions(self)

    def forward(self, images: Tensor) -> Tensor:
        *skips, x = self.backbone(images)
        for stage, skip in zip(reversed(self.stages), reversed(skips), strict=True):
            x = stage(torch.cat([F.interpolate(x, skip.shape[2:], mode="bilinear"), skip], 1))
        x = self.head(x)
        return x if x.shape[2:] == images.shape[2:] else F.interpolate(x.float(), images.shape[2:], mode="bilinear")
