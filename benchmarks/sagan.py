"""SAGAN training at 32 px beside torch-mimicry: ten classes, batch 32, and a fresh generator pass for each update."""

import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from race import parser, race

BATCH, CLASSES = 32, 10


def mimicry(device: torch.device) -> tuple[Callable[[], None], int]:
    # The package's own __init__ imports TensorFlow, which its networks do not need.
    package = sys.modules["torch_mimicry"] = types.ModuleType("torch_mimicry")
    package.__path__ = list(importlib.machinery.PathFinder.find_spec("torch_mimicry").submodule_search_locations)
    from torch_mimicry.nets.sagan import SAGANDiscriminator32, SAGANGenerator32

    g, d = SAGANGenerator32(CLASSES).to(device), SAGANDiscriminator32(CLASSES).to(device)
    g_adam, d_adam = (torch.optim.Adam(net.parameters(), 2e-4, (0.0, 0.9)) for net in (g, d))
    batch = torch.rand(BATCH, 3, 32, 32, device=device) * 2 - 1, torch.randint(CLASSES, (BATCH,), device=device)
    log = types.SimpleNamespace(add_metric=lambda *_, **__: None)

    def step() -> None:
        d.train_step(batch, g, d_adam, log, device)
        g.train_step(batch, d, g_adam, log, device)

    return step, sum(p.numel() for net in (g, d) for p in net.parameters())


def ours() -> tuple[Any, Any]:
    import ganzoo
    from ganzoo.data.augment import Augmentation
    from ganzoo.data.cache import cached
    from ganzoo.data.dataset import Dataset, Split
    from ganzoo.data.module import ImageData
    from ganzoo.data.orchard import Orchard

    model = ganzoo.create("sagan", size="paper", resolution=32, classes=CLASSES, d_steps=1)
    assert not model.shared_pass
    images = Split(cached(Orchard(320, 0), 32), np.arange(320) % CLASSES)
    return model, ImageData(Dataset(images), Augmentation(), batch_size=BATCH)


if __name__ == "__main__":
    race("torch-mimicry", mimicry, ours, BATCH, parser(__doc__).parse_args())
