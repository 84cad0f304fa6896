"""The frozen networks in whose features painted images are compared with photos."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.networks.backbones import TimmBackbone
from ganzoo.networks.pretrained import Standardise, fold_batch_norms, timm_model

KEY = "model.perceptual"


class _Pixels(nn.Module):
    """Needs no download: the image itself at `depth` scales."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.depth = depth

    def forward(self, images: Tensor) -> list[Tensor]:
        return [F.avg_pool2d(images, 1 << level) for level in range(self.depth)]


class _Vgg(nn.Module):
    """relu1_1, relu2_1 and so on."""

    def __init__(self, name: str, depth: int, weights: str | None) -> None:
        super().__init__()
        model = timm_model(KEY, name, True, weights)
        self.standardise, layers = Standardise(model.pretrained_cfg), list(model.features)
        starts = [0] + [index + 1 for index, layer in enumerate(layers[:-1]) if isinstance(layer, nn.MaxPool2d)]
        ends = [next(i + 1 for i in range(start, len(layers)) if isinstance(layers[i], nn.ReLU)) for start in starts]
        self.stages = nn.ModuleList(nn.Sequential(*layers[a:b]) for a, b in zip([0, *ends], ends[:depth], strict=False))

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.standardise(images)
        return [x := stage(x) for stage in self.stages]


def perceptual_network(name: str, depth: int, weights: str | None) -> nn.Module:
    """It maps images to `depth` feature maps. `name` is `pixels` or one of timm's networks."""
    network: nn.Module
    if name == "pixels":
        network = _Pixels(depth)
    elif name.startswith("vgg"):
        network = _Vgg(name, depth, weights)
    else:
        with torch.random.fork_rng(devices=[]):
            network = TimmBackbone(KEY, name, 1 << depth, True, weights).eval()
        if name.startswith("resnet"):
            fold_batch_norms(network)
    return network.eval().requires_grad_(False).to(memory_format=torch.channels_last)
