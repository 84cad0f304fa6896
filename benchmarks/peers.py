"""Other libraries' models, set up to match ours."""

import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.ssd import SSD

from ganzoo.core.batch import OBJECT, Batch
from ganzoo.networks.ssd import PAPER_RATIOS

BATCH, CLASSES = 32, 10


def mimicry_step(ours: Any, device: torch.device) -> Callable[[], None]:
    """torch-mimicry's SAGAN at 32 px."""
    # The package's own __init__ imports TensorFlow, which its networks do not need.
    package = sys.modules["torch_mimicry"] = types.ModuleType("torch_mimicry")
    package.__path__ = list(importlib.machinery.PathFinder.find_spec("torch_mimicry").submodule_search_locations)
    from torch_mimicry.nets.sagan import SAGANDiscriminator32, SAGANGenerator32

    g, d = SAGANGenerator32(CLASSES).to(device), SAGANDiscriminator32(CLASSES).to(device)
    assert sum(p.numel() for net in (g, d) for p in net.parameters()) == ours.trained_parameters()
    assert ours.batches_per_step == 1 and not ours.spec["shared_pass"]
    g_adam, d_adam = (torch.optim.Adam(net.parameters(), 2e-4, (0.0, 0.9)) for net in (g, d))
    batch = torch.rand(BATCH, 3, 32, 32, device=device) * 2 - 1, torch.randint(CLASSES, (BATCH,), device=device)
    log = types.SimpleNamespace(add_metric=lambda *_, **__: None)

    def step() -> None:
        d.train_step(batch, g, d_adam, log, device)
        g.train_step(batch, d, g_adam, log, device)

    return step


class _Maps(nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone, self.out_channels = backbone, backbone.channels

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {str(level): x for level, x in enumerate(self.backbone(images))}


@torch.no_grad()
def torchvision_ssd(ours: Any) -> SSD:
    """On the backbone of our detector, which has the paper's default boxes, and with the weights of its heads."""
    network, side = ours.networks["network"], ours.resolution
    sizes = [shapes[0][0] for shapes in network.shapes]
    defaults = DefaultBoxGenerator([list(own) for own in PAPER_RATIOS[: len(sizes)]], scales=[*sizes, 1.0], clip=False)
    pixels = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    model = SSD(_Maps(network.backbone), defaults, (side, side), network.classes + 1, **pixels)
    for head, part in ((model.head.regression_head, slice(4)), (model.head.classification_head, slice(4, None))):
        for theirs, mine in zip(head.parameters(), network.heads.parameters(), strict=True):
            theirs.copy_(mine.unflatten(0, (-1, 5 + network.classes))[:, part].flatten(0, 1))
    return model.to(ours.device)


def targets_of(boxes: Tensor, side: int) -> list[dict[str, Tensor]]:
    objects = (own[own[:, 5] == OBJECT] for own in boxes)
    return [{"boxes": own[:, :4] * side, "labels": own[:, 4].long() + 1} for own in objects]


def torchvision_step(ours: Any, batch_of: Callable[[int], Batch]) -> Callable[[], None]:
    model = torchvision_ssd(ours)
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        batch = batch_of(ours.steps)
        optimizer.zero_grad()
        sum(model(list(batch.images / 2 + 0.5), targets_of(batch.boxes, ours.resolution)).values()).backward()
        optimizer.step()
        ours.steps += 1

    return step
