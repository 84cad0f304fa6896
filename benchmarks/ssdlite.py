"""The validation mAP of torchvision's SSDLite after some minutes on a set of boxes, to set beside model=ssd's.

It gets all the help that changes nothing in the model: our cache, scoring and allocator settings, channels-last, flips,
AdamW with a cosine decay, and bfloat16 if asked. It starts from scratch, as torchvision's example does offline.
"""

import argparse
import math
import time
from itertools import count

import torch
from peers import targets_of
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from ganzoo.config.compose import composed, plain
from ganzoo.data.batches import TrainingBatches
from ganzoo.data.opening import open_data
from ganzoo.metrics.detection import MeanAveragePrecision
from ganzoo.runtime import allocator

SIDE, BATCH, RATE = 320, 8, 2e-3
PLAIN = {"flip": True, "color": 0.0, "zoom": (1.0, 1.0)}  # its augmentation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--bf16", action="store_true")
    options = parser.parse_args()
    allocator.keep_freed_memory()
    torch.manual_seed(0)
    settings = plain(composed("train", ["model=ssd", "data=boxes", f"data.resolution={SIDE}"]))["data"]
    data = open_data(settings | {"root": options.root}, "boxes")
    batches = TrainingBatches(data, settings | PLAIN | {"batch_size": BATCH}, "boxes", 0, torch.device("cpu"))
    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=len(data.names) + 1)
    model.to(memory_format=torch.channels_last)
    model.backbone.register_forward_pre_hook(lambda _, x: x[0].contiguous(memory_format=torch.channels_last))
    optimizer, started = torch.optim.AdamW(model.parameters(), fused=True), time.monotonic()
    for step in count():
        if (done := (time.monotonic() - started) / 60 / options.minutes) >= 1:
            break
        optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 20) * (1 + math.cos(math.pi * done)) / 2
        batch = batches.batch(step)
        with torch.autocast("cpu", enabled=options.bf16):
            loss = sum(model(list(batch.images / 2 + 0.5), targets_of(batch.boxes, SIDE)).values())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    with torch.no_grad():
        found = [model.eval()(list(data.val.images.take([row]) / 255))[0] for row in range(len(data.val))]
    found = [own | {"labels": own["labels"] - 1} for own in found]
    wanted = [torch.from_numpy(own) * torch.tensor([SIDE] * 4 + [1, 1]) for own in data.val.boxes]
    scores = MeanAveragePrecision(found, wanted, data.names)()
    print(f"{step:,} steps in {options.minutes:g} minutes: mAP@0.5 {scores['map_50']:.3f}, mAP {scores['map']:.3f}")


if __name__ == "__main__":
    main()
