"""U-Net (Ronneberger et al. 2015), which segments photos.

With the predicted chances p and the one-hot labels y of the pixels that are not void:

    L = -E Σ_k y_k log p_k + dice · (1 - E (2 Σ p_k y_k + s) / (Σ p_k + Σ y_k + s))

The paper weights its cross-entropy near borders. The soft Dice term, of each image and label, stands in for that and
keeps small regions in view. The network pads, has BatchNorm and upsamples bilinearly, and may have a pretrained
encoder.

With a pyramid, its losses are those of `losses.small_regions`. In a photo, each label's chance is then a mean over the
levels at which that label was learnt. A large region is learnt in parts, since shrinking it to fit a crop would lose
its texture.
"""

from collections.abc import Iterator
from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional as F

from ganzoo.core import VOID, Batch, Component, Config, Draws, NotNegative, Share
from ganzoo.layers.pyramid import Tile, enlarged_part, tiles_of
from ganzoo.layers.tiles import joined, resized_maps, size_of
from ganzoo.losses.small_regions import small_region_losses
from ganzoo.models.builder import Builder
from ganzoo.models.optimizers import Phase
from ganzoo.models.scaling import as_input, in_tiles
from ganzoo.models.supervised import Supervised
from ganzoo.runtime.precision import no_autocast

BACKGROUND_ODDS = 2  # crops round objects show less background than photos have, which this factor makes up for


class UNet(Supervised):
    needs = "maps"

    class Settings(Supervised.Settings):
        decoder: Annotated[Config, Component("network", "decoder")]
        dice: NotNegative
        least_scale: Share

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
            if self.spec.get("pyramid"):
                entropy, dice = small_region_losses(logs, wanted, overlap, total, self.spec["background"])
            else:
                slack = 0.01 * logs[0, 0].numel()  # so that a label which is absent and not predicted costs nothing
                entropy, dice = -(logs * wanted).sum(1).mean(), 1 - ((2 * overlap + slack) / (total + slack)).mean()
            return {"entropy": entropy, "dice": self.spec["dice"] * dice}

    def forward(self, images: Tensor) -> Tensor:
        """Logits (B, K, H, W), for square images in [-1, 1]."""
        self.prepare_for_inference()
        return self.average["network"](images)

    def _chances(self, image: Tensor) -> Iterator[tuple[Tile, Tensor]]:
        """Each tile of an image (1, C, H, W), with the chances (1, K, h, w) in its own part."""
        for tile in tiles_of(image, self.geometry.side // 2, self.spec["backbone"]["stride"]):
            logits = self(as_input(self, tile.images))
            rows, columns = (
                slice(own.start - at, own.stop - at) for own, at in ((tile.rows, tile.top), (tile.columns, tile.left))
            )
            yield tile, logits[..., rows, columns].contiguous().softmax(1).cpu()

    def _in_pyramid(self, image: Tensor) -> Tensor:
        """Labels (H, W) at the finest level, whose chances are never held whole."""
        (finest, *coarser), background, below = self.pyramid_of(image), self.spec["background"], None
        shares = torch.tensor([[*own[:background], 0, *own[background:]] for own in self.levels])[..., None, None]
        for own, scaled in reversed(list(zip(shares[1:], coarser, strict=True))):
            total = (
                torch.zeros(1, len(own), *size_of(scaled))
                if below is None
                else F.interpolate(below, size_of(scaled), mode="bilinear")
            )
            for tile, chances in self._chances(scaled):
                total[..., tile.rows, tile.columns] += own * chances
            below = total
        labels = torch.empty(size_of(finest), dtype=torch.uint8)
        for tile, chances in self._chances(finest):
            chances = shares[0] * chances + (0 if below is None else enlarged_part(below, size_of(finest), tile))
            chances[:, background] = BACKGROUND_ODDS * (1 - chances.sum(1))
            labels[tile.rows, tile.columns] = chances[0].max(0).indices
        return labels

    def segment(self, images: Tensor) -> Tensor:
        """Indices into `classes`, as uint8 (N, H, W) on the CPU, for images (N, C, H, W) of any size."""
        found = []
        with self.exact_inference():
            if self.spec.get("pyramid"):
                return resized_maps(torch.stack([self._in_pyramid(own) for own in images.split(1)]), size_of(images))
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
