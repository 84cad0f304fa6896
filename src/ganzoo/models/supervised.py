"""The models that read images: one network, one loss and one update a step."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core.batch import VOID, Batch
from ganzoo.core.draws import Draws
from ganzoo.layers.tiles import centred, tiled
from ganzoo.losses.multibox import multibox_loss, suppress
from ganzoo.models.base import Phase, ZooModule
from ganzoo.models.ema import Average, Ema
from ganzoo.runtime.precision import no_autocast


class Supervised(ZooModule):
    def __init__(self, spec: dict[str, Any], network: nn.Module, ema: Ema | None) -> None:
        betas = float(spec["betas"][0]), float(spec["betas"][1])
        phase = Phase("train", {"network": spec["lr"]["network"]}, betas, decay=spec["weight_decay"])
        super().__init__(spec, {"network": network}, {}, [phase], Average({"network": network}, ema))


class Segmenter(Supervised):
    """Cross-entropy, plus `dice` times the soft Dice loss of each image, which keeps small regions in view."""

    needs = "maps"

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        assert batch.labels is not None
        logits = self.networks["network"](batch.images)
        with no_autocast(logits.device):
            logs = logits.float().contiguous().log_softmax(1)
            labels = torch.arange(len(self.classes), device=logits.device)[:, None, None]
            wanted, known = batch.labels[:, None] == labels, batch.labels[:, None] != VOID
            chances = logs.exp() * known
            overlap, total = (chances * wanted).sum((2, 3)), (chances + wanted).sum((2, 3))
            slack = 0.01 * logs[0, 0].numel()  # so that a label which is absent and not predicted costs nothing
            dice = 1 - ((2 * overlap + slack) / (total + slack)).mean()
            return {"entropy": -(logs * wanted).sum(1).mean(), "dice": self.spec["dice"] * dice}

    def forward(self, images: Tensor) -> Tensor:
        """Logits (B, K, H, W), for square images in [-1, 1]."""
        self.settle()
        return self.average["network"](images)

    def segment(self, images: Tensor) -> Tensor:
        """Indices into `classes`, as uint8 (N, H, W) on the CPU, for images (N, C, H, W) of any size."""
        found = []
        with self.exact_inference():
            for part in images.split(self.chunk):
                logits = tiled(self, self.scaled(part), self.resolution, fill=1.0)
                best = labels = torch.empty(0)
                for label, own in enumerate(logits.split(1, 1)):  # one at a time, since a photo may be very large
                    own = F.interpolate(own.contiguous(), images.shape[2:], mode="bilinear", antialias=True)[:, 0]
                    labels = (
                        labels.masked_fill_(own > best, label) if label else torch.zeros_like(own, dtype=torch.uint8)
                    )
                    best = torch.maximum(best, own) if label else own
                found.append(labels.cpu())
        return torch.cat(found)


class Detector(Supervised):
    needs = "boxes"

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        assert batch.labels is not None
        offsets, logits, defaults = self.networks["network"](batch.images)
        with no_autocast(logits.device):
            return multibox_loss(offsets, logits, defaults, batch.labels)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Offsets, logits and default boxes, for square images in [-1, 1]."""
        self.settle()
        return self.average["network"](images)

    def detect(self, images: Tensor) -> list[dict[str, Tensor]]:
        """For each of images (N, C, H, W) of any size: `boxes` (x1, y1, x2, y2 in pixels), `labels` and `scores`."""
        found, whole = [], torch.tensor([images.shape[-1], images.shape[-2]] * 2)
        with self.exact_inference():
            for part in images.split(self.chunk):
                scaled = self.scaled(part)
                square, top, left = centred(scaled, self.resolution, fill=1.0)
                margins, sides = torch.tensor([left, top] * 2), torch.tensor([scaled.shape[3], scaled.shape[2]] * 2)
                for rows in (rows.cpu() for rows in suppress(*self(square))):
                    corners = ((rows[:, :4] * self.resolution - margins) / sides).clamp(0, 1) * whole
                    kept = (corners[:, 2:] > corners[:, :2]).all(1)
                    found.append({"boxes": corners[kept], "labels": rows[kept, 4].long(), "scores": rows[kept, 5]})
        return found
