"""The frozen networks in whose features images are compared, or discriminated."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.networks.backbones import TimmBackbone
from ganzoo.networks.pretrained import Standardise, fold_batch_norms, timm_model
from ganzoo.ops.convolution import use_fast_convolutions


class _Pixels(nn.Module):
    """Needs no download: the image itself at `depth` scales."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.depth = depth

    def forward(self, images: Tensor) -> list[Tensor]:
        return [F.avg_pool2d(images, 1 << level) for level in range(self.depth)]


class _Vgg(nn.Module):
    """relu1_1, relu2_1 and so on."""

    def __init__(self, key: str, name: str, depth: int, pretrained: bool, weights: str | None, raw: bool) -> None:
        super().__init__()
        narrow = {} if pretrained else {"mlp_ratio": 1 / 512}  # the classifier is unused, and has most of the weights
        model = timm_model(key, name, pretrained, weights, **narrow)
        self.standardise = Standardise({"mean": [0.5] * 3, "std": [0.5] * 3} if raw else model.pretrained_cfg)
        layers = list(model.features)
        starts = [0] + [index + 1 for index, layer in enumerate(layers[:-1]) if isinstance(layer, nn.MaxPool2d)]
        ends = [next(i + 1 for i in range(start, len(layers)) if isinstance(layers[i], nn.ReLU)) for start in starts]
        self.stages = nn.ModuleList(nn.Sequential(*layers[a:b]) for a, b in zip([0, *ends], ends[:depth], strict=False))

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.standardise(images)
        return [x := stage(x) for stage in self.stages]


class _ShortResNet(nn.Module):
    """It keeps the first `blocks` of each stage. A ResNet bears the loss of the others well (Veit et al. 2016).

    Each block adds to the features, so they are scaled up to about their old size. Heads with spectral norm could not
    make up for that themselves.
    """

    def __init__(self, backbone: TimmBackbone, blocks: int) -> None:
        super().__init__()
        self.backbone, self.gains = backbone, list[float]()
        for name, stage in backbone.network.named_children():
            if name.startswith("layer"):
                self.gains.append(max(1.0, len(stage) / blocks) ** 0.75)
                del stage[blocks:]

    def forward(self, images: Tensor) -> list[Tensor]:
        stem, *stages = self.backbone(images)
        return [stem, *(gain * x for gain, x in zip(self.gains, stages, strict=True))]


class Frozen(nn.Module):
    """Images to `depth` feature maps. `name` is `pixels` or one of timm's networks, and `key` its place in the config.

    The network is loaded when it is first needed. It stays in eval mode, and out of checkpoints. A `raw` VGG is given
    images in [-1, 1], as SPADE's code gives them, and not as it was trained on them. A ResNet keeps only the first
    `stage_blocks` of each stage.
    """

    pretrained = True  # random weights will do for timing

    def __init__(
        self, key: str, name: str, depth: int, weights: str | None, raw: bool = False, stage_blocks: int | None = None
    ) -> None:
        super().__init__()
        self.key, self.name, self.depth, self.weights, self.raw = key, name, depth, weights, raw
        self.stage_blocks = stage_blocks
        self._loaded: list[nn.Module] = []  # a list hides it from torch
        self._device: torch.device | None = None

    def fetch(self) -> nn.Module:
        if not self._loaded:
            with torch.random.fork_rng(devices=[]):
                network = self._made().eval()
            if self.name.startswith(("resnet", "mobilenet", "tf_efficientnet")):
                fold_batch_norms(network)
            self._loaded.append(use_fast_convolutions(network.requires_grad_(False)))
        return self._loaded[0]

    def _made(self) -> nn.Module:
        if self.name == "pixels":
            return _Pixels(self.depth)
        if self.name.startswith("vgg"):
            return _Vgg(self.key, self.name, self.depth, self.pretrained, self.weights, self.raw)
        backbone = TimmBackbone(self.key, self.name, 1 << self.depth, self.pretrained, self.weights)
        if self.stage_blocks and self.name.startswith("resnet"):
            return _ShortResNet(backbone, self.stage_blocks)
        return backbone

    def widths(self, channels: int) -> list[int]:
        """Of the feature maps. It downloads nothing."""
        if self.name == "pixels":
            return [channels] * self.depth
        with torch.device("meta"):
            return TimmBackbone(self.key, self.name, 1 << self.depth, False, None).channels

    def on(self, device: torch.device) -> nn.Module:
        if self._device != device:
            self.fetch().to(device)
            self._device = device
        return self._loaded[0]

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.on(images.device)(images)
