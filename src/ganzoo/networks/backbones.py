"""Backbones: images to feature maps at growing strides. U-Nets and detectors put their heads on them."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from ganzoo.core import UserError, Width
from ganzoo.networks import widths
from ganzoo.networks.pretrained import Standardise, timm_model


def conv_norm_relu(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(True))


class Backbone(nn.Module):
    """`forward` gives a map for each entry of `strides`, as wide as the entry of `channels`."""

    strides: list[int]
    channels: list[int]


class PlainBackbone(Backbone):
    """U-Net's contracting path: two convolutions at each stride from 1 to `stride`, with max pooling between."""

    def __init__(self, inputs: int, width: int, max_width: int | None, stride: int) -> None:
        super().__init__()
        self.strides = [1 << level for level in range(stride.bit_length())]
        self.channels = widths.scaled(self.strides, width, max_width)
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.MaxPool2d(2, ceil_mode=True) if level else nn.Identity(), conv_norm_relu(a, b), conv_norm_relu(b, b)
            )
            for level, (a, b) in enumerate(pairwise([inputs, *self.channels]))
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := stage(x) for stage in self.stages]


class TimmBackbone(Backbone):
    """One of timm's networks, up to `stride`. Its later stages are not built."""

    def __init__(self, key: str, network: str, stride: int, pretrained: bool, weights: str | None) -> None:
        super().__init__()
        try:
            with torch.device("meta"):
                levels = timm_model(key, network, False, None, features_only=True).feature_info.reduction()
        except RuntimeError:
            levels = []
        wanted = [index for index, reduction in enumerate(levels) if reduction <= stride]
        if not wanted or len(set(levels)) < len(levels):
            raise UserError(f"{key}.network={network} has no feature pyramid. Use one such as resnet18.a1_in1k.")
        self.network = timm_model(key, network, pretrained, weights, features_only=True, out_indices=wanted)
        self.standardise = Standardise(self.network.pretrained_cfg)
        self.strides, self.channels = self.network.feature_info.reduction(), self.network.feature_info.channels()

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.network(self.standardise(images))


def backbone(
    *,
    channels: int,
    fresh: bool,
    network: str | None,
    stride: Literal[8, 16, 32],
    width: Width,
    max_width: Width | None = None,
    pretrained: bool = True,
    weights: str | None = None,
) -> Backbone:
    """A timm `network`, or without one a plain backbone of `width`. Only a `fresh` model downloads weights."""
    if network is None:
        return PlainBackbone(channels, width, max_width, stride)
    return TimmBackbone("model.backbone", network, stride, pretrained and fresh, weights)
