"""U-Net (Ronneberger et al. 2015), which segments photos.

With the predicted chances p and the one-hot labels y of the pixels that are not void:

    L = -E Σ_k y_k log p_k + dice · (1 - E (2 Σ p_k y_k + s) / (Σ p_k + Σ y_k + s))

The paper weights its cross-entropy near borders. The soft Dice term, of each image and label, stands in for that and
keeps small regions in view. The network pads, has BatchNorm and upsamples bilinearly, and may have a pretrained
encoder.
"""

from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import VOID, Batch, Component, Config, Draws, NotNegative
from ganzoo.layers.tiles import joined, size_of
from ganzoo.models.builder import Builder
from ganzoo.models.optimizers import Phase
from ganzoo.models.scaling import in_tiles
from ganzoo.models.supervised import Supervised
from ganzoo.runtime.precision import no_autocast


class UNet(Supervised):
    needs = "maps"

    class Settings(Supervised.Settings):
        decoder: Annotated[Config, Component("network", "decoder")]
        dice: NotNegative

    def build(self, builder: Builder) -> None:
        self.networks["network"] = builder.part("decoder", backbone=builder.part("backbone"), outputs=len(self.classes))

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        assert batch.maps is not None
        with self.kernel_cache.active():
            logits = self.networks["network"](batch.images)
        with no_autocast(logits.device):
            logs = logits.float().contiguous().log_softmax(1)
            labels = torch.arange(len(self.classes), device=logits.device)[:, None, None]
            wanted, known = batch.maps[:, None] == labels, batch.maps[:, None] != VOID
            chances = logs.exp() * known
            overlap, total = (chances * wanted).sum((2, 3)), (chances + wanted).sum((2, 3))
            slack = 0.01 * logs[0, 0].numel()  # so that a label which is absent and not predicted costs nothing
            dice = 1 - ((2 * overlap + slack) / (total + slack)).mean()
            return {"entropy": -(logs * wanted).sum(1).mean(), "dice": self.spec["dice"] * dice}

    def forward(self, images: Tensor) -> Tensor:
        """Logits (B, K, H, W), for square images in [-1, 1]."""
        self.prepare_for_inference()
        return self.average["network"](images)

    def segment(self, images: Tensor) -> Tensor:
        """Indices into `classes`, as uint8 (N, H, W) on the CPU, for images (N, C, H, W) of any size."""
        found = []
        with self.exact_inference():
            for part in images.split(self.chunk):
                bands = in_tiles(self, self, part)
                if self.geometry.scaled(size_of(part), self.spec["fit"]) == size_of(part):
                    found.append(joined((rows, band.max(1).indices.byte().cpu()) for rows, band in bands))
                    continue
                logits = joined(bands)
                best = labels = torch.empty(0)
                for label, own in enumerate(logits.split(1, 1)):  # one at a time, since a photo may be very large
                    own = F.interpolate(own.contiguous(), images.shape[2:], mode="bilinear", antialias=True)[:, 0]
                    labels = (
                        labels.masked_fill_(own > best, label) if label else torch.zeros_like(own, dtype=torch.uint8)
                    )
                    best = torch.maximum(best, own) if label else own
                found.append(labels.cpu())
        return torch.cat(found)
