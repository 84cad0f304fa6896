"""The single-shot detector (Liu et al. 2016)."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core.geometry import Shape
from ganzoo.networks.backbones import Backbone, conv_norm_relu
from ganzoo.networks.pretrained import Standardise, timm_model
from ganzoo.ops.constants import constant
from ganzoo.ops.convolution import use_fast_convolutions
from ganzoo.ops.interpolation import nearest

Shapes = list[list[list[float]]]
"""For each feature map, the width and height of each default box of a cell, as shares of the image's sides."""

PAPER_SIZES, PAPER_STEPS = (30, 60, 111, 162, 213, 264, 315), (8, 16, 32, 64, 100, 300)  # in pixels of 300
PAPER_RATIOS = ((2,), (2, 3), (2, 3), (2, 3), (2,), (2,))
TORCHVISION_SIZES = (21, 45, 99, 153, 207, 261, 315)
VGG_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
CELLS_PER_BOX = 4  # a fitted box goes to the map on which it is nearest to this many cells across


def spread_shapes(sizes: list[float], ratios: tuple[tuple[int, ...], ...]) -> Shapes:
    """The paper's: squares of this map's size and between it and the next, and each aspect ratio both ways."""
    return [
        [[a, a], [sqrt(a * b)] * 2, *([a * sqrt(t) ** way, a / sqrt(t) ** way] for t in own for way in (1, -1))]
        for a, b, own in zip(sizes, sizes[1:], ratios, strict=False)
    ]


def fitted_sizes(sides: np.ndarray, count: int) -> list[list[float]]:
    """Up to `count` widths and heights that stand for the objects' `sides` (N, 2): k-means on their logarithms.

    Seeds lie far apart, so that rare sizes get a box too.
    """
    points = np.log(sides[np.lexsort(sides.T)][:: len(sides) // 20_000 + 1].astype(np.float64))
    points = points.clip(*np.quantile(points, [0.005, 0.995], axis=0))
    centres = points.mean(0, keepdims=True)
    for turn in range(count + 20):
        distances = np.square(points[:, None] - centres).sum(2)
        if turn < count - 1:
            centres = np.vstack([centres, points[distances.min(1).argmax()]])
        else:
            nearest = distances.argmin(1)
            centres = np.stack([points[nearest == index].mean(0) for index in np.unique(nearest)])
    return np.exp(centres[centres.sum(1).argsort()]).round(4).tolist()


def _laid_out(*maps: tuple[Shape, float | None, Sequence[Sequence[float]]]) -> Tensor:
    boxes = []
    for shape, step, own in maps:
        axes = ((torch.arange(side) + 0.5) * (step or 1 / side) for side in shape)
        centres = torch.cartesian_prod(*axes).view(-1, 1, 2).flip(2).expand(-1, len(own), -1)
        boxes.append(torch.cat([centres, torch.tensor(own).expand(len(centres), -1, -1)], 2).flatten(0, 1))
    return torch.cat(boxes)


_default_boxes = constant(_laid_out)


def default_boxes(shapes: Shapes, sides: list[Shape], steps: Sequence[float | None], device: torch.device) -> Tensor:
    """(A, 4) as centre x, centre y, width and height: by map, then row, then column, then shape. None is clipped."""
    return _default_boxes(device, *zip(sides, steps, [tuple(map(tuple, own)) for own in shapes], strict=True))


class VggPyramid(Backbone):
    """VGG-16 with a dilated fc6, and as many of the four extra stages as the resolution leaves room for."""

    def __init__(self, resolution: int, fresh: bool, pretrained: bool = True, weights: str | None = None) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 3
        for index, (width, count) in enumerate(VGG_STAGES):
            for _ in range(count):
                layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(True)]
                inputs = width
            layers.append(nn.MaxPool2d(2, ceil_mode=True) if index < 4 else nn.MaxPool2d(3, 1, 1))
        layers += [
            nn.Conv2d(512, 1024, 3, padding=6, dilation=6),
            nn.ReLU(True),
            nn.Conv2d(1024, 1024, 1),
            nn.ReLU(True),
        ]
        self.stages = nn.ModuleList([nn.Sequential(*layers[:23]), nn.Sequential(*layers[23:])])
        self.channels, side = [512, 1024], -(-resolution // 16)
        for width, stride in ((512, 2), (256, 2), (256, 1), (256, 1)):
            if (side := (side + 1) // 2 if stride == 2 else side - 2) < 1:
                break
            narrow = nn.Conv2d(self.channels[-1], width // 2, 1)
            wide = nn.Conv2d(width // 2, width, 3, stride, stride - 1)
            self.stages.append(nn.Sequential(narrow, nn.ReLU(True), wide, nn.ReLU(True)))
            self.channels.append(width)
        self.strides = list(PAPER_STEPS[: len(self.channels)])
        self.scale = nn.Parameter(torch.full((512, 1, 1), 20.0))
        self.standardise = Standardise({"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)})
        if fresh and pretrained:
            self._load(timm_model("model.backbone", "vgg16.tv_in1k", True, weights))

    @torch.no_grad()
    def _load(self, vgg: nn.Module) -> None:
        """fc6 and fc7 keep every fourth unit, and fc6 every third place of its 7×7 kernel."""

        def convs(network: nn.Module) -> Iterator[nn.Conv2d]:
            return (layer for layer in network.modules() if isinstance(layer, nn.Conv2d))

        for own, theirs in zip(convs(self.stages), convs(vgg), strict=False):
            assert own.bias is not None and theirs.bias is not None
            steps = [-(-big // small) for big, small in zip(theirs.weight.shape, own.weight.shape, strict=True)]
            own.weight.copy_(theirs.weight[tuple(slice(None, None, step) for step in steps)])
            own.bias.copy_(theirs.bias[:: steps[0]])

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.standardise(images)
        first, *rest = [x := stage(x) for stage in self.stages]
        return [F.normalize(first) * self.scale, *rest]


class TopDown(Backbone):
    """A backbone's maps from the `finest` stride on, each brought to one `width` and told what the coarser ones saw."""

    def __init__(self, backbone: Backbone, width: int, finest: int = 8) -> None:
        super().__init__()
        self.backbone = backbone
        self.strides = [stride for stride in backbone.strides if stride >= finest] or backbone.strides[-1:]
        self.channels = [width] * len(self.strides)
        self.lateral = nn.ModuleList(conv_norm_relu(size, width, 1) for size in backbone.channels[-len(self.strides) :])
        self.mix = nn.ModuleList(conv_norm_relu(width, width) for _ in self.strides)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps: list[Tensor] = []
        for own, lateral, mix in zip(self.backbone(images)[::-1], self.lateral[::-1], self.mix[::-1], strict=False):
            x = lateral(own)
            maps.insert(0, mix(x + nearest(maps[0], x.shape[2:]) if maps else x))
        return maps


class SSD(nn.Module):
    """A 3×3 head on each of a backbone's maps. Score 0 is the background's, and score c + 1 is class c's.

    `sizes` are the default boxes' widths and heights, from `fitted_sizes`. Without them it takes the paper's,
    or those of `torchvision`, which are smaller and never wider or higher than the picture.
    `background` is the logit that the background starts with.
    """

    def __init__(
        self,
        backbone: Backbone,
        *,
        resolution: int,
        classes: int,
        sizes: list[list[float]] | None,
        torchvision: bool = False,
        background: float = 3.0,
    ) -> None:
        super().__init__()
        self.backbone, self.classes, maps = backbone, classes, len(backbone.strides)
        vgg = isinstance(backbone, VggPyramid)
        self.steps = [step / 300 for step in PAPER_STEPS] if vgg and resolution == 300 else None
        if sizes:
            cells = np.log(np.sqrt(np.prod(sizes, 1))[:, None] * resolution / backbone.strides / CELLS_PER_BOX)
            homes, nearest = np.abs(cells).argmin(1), np.abs(cells).argmin(0)
            self.shapes = [
                [s for s, home in zip(sizes, homes, strict=True) if home == m] or [sizes[nearest[m]]]
                for m in range(maps)
            ]
        elif torchvision:
            shapes = spread_shapes([size / 300 for size in TORCHVISION_SIZES], PAPER_RATIOS[:maps])
            self.shapes = [np.minimum(own, 1).tolist() for own in shapes]
        else:
            spread = [size / 300 for size in PAPER_SIZES] if vgg else np.geomspace(0.1, 1, maps + 1).tolist()
            self.shapes = spread_shapes(spread, PAPER_RATIOS[:maps])
        self.heads = nn.ModuleList()
        for inputs, own in zip(backbone.channels, self.shapes, strict=True):
            head = nn.Conv2d(inputs, len(own) * (5 + classes), 3, padding=1)
            assert head.bias is not None
            nn.init.normal_(head.weight, std=0.01)
            nn.init.zeros_(head.bias).data[4 :: 5 + classes] = background  # nearly every box is background
            self.heads.append(head)
        use_fast_convolutions(self)

    def _predicted(self, images: Tensor) -> tuple[Tensor, Tensor, list[Shape]]:
        maps = self.backbone(images)
        outputs = [
            head(x).permute(0, 2, 3, 1).reshape(x.shape[0], -1, 5 + self.classes)
            for head, x in zip(self.heads, maps, strict=True)
        ]
        offsets, logits = torch.cat(outputs, 1).float().split([4, self.classes + 1], 2)
        return offsets, logits, [(x.shape[2], x.shape[3]) for x in maps]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Offsets (B, A, 4), logits (B, A, classes + 1), and the default boxes (A, 4)."""
        offsets, logits, sides = self._predicted(images)
        steps: Sequence[float | None] = (
            self.steps if self.steps and images.shape[2:] == (300, 300) else [None] * len(sides)
        )
        return offsets, logits, default_boxes(self.shapes, sides, steps, images.device)

    def at_any_size(self, images: Tensor, crop: int) -> tuple[Tensor, Tensor, Tensor]:
        """The same with default boxes that are as many pixels across as they are in a `crop`."""
        offsets, logits, sides = self._predicted(images)
        defaults = _laid_out(*((side, None, own) for side, own in zip(sides, self.shapes, strict=True)))
        defaults[:, 2:] *= crop / torch.tensor(images.shape[:1:-1])
        return offsets, logits, defaults.to(images.device)
