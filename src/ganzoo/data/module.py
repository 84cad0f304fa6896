"""The one data module."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from ganzoo.config import Config
from ganzoo.core.batch import Batch, padded
from ganzoo.core.draws import Draws, stream
from ganzoo.data.augment import Augmentation
from ganzoo.data.dataset import Dataset
from ganzoo.runtime import ranks


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, size: int) -> np.ndarray:
    return stream(seed, epoch, "order").permutation(size)


def shuffled(seed: int, size: int, start: int, stop: int) -> np.ndarray:
    """Places `start` to `stop` of an endless run of epochs, each of which shows all `size` images once."""
    epochs = range(start // size, max(start, stop - 1) // size + 1)
    return np.concatenate([_order(seed, e, size)[max(start - e * size, 0) : stop - e * size] for e in epochs])


def _joined(first: Tensor, second: Tensor) -> Tensor:
    """Two batches' boxes may be padded to different lengths."""
    return padded([*first, *second]) if first.is_floating_point() else torch.cat([first, second])


class ImageData(pl.LightningDataModule):
    """Yields, for each step from `first_step` on, a list of this rank's share of the step's batches.

    Reading a batch from the cache takes well under a millisecond, so there are no worker processes.
    """

    def __init__(
        self,
        data: Dataset,
        augmentation: Augmentation,
        *,
        batch_size: int,
        extra_share: float = 0.0,
        batches_per_step: int = 1,
        seed: int = 0,
        first_step: int = 0,
        paired: bool = False,
    ) -> None:
        """With `paired`, a batch has images of the first class, and as its labels as many of the second."""
        super().__init__()
        self.domains = data.train.by_class(2) if paired else []
        self.data, self.augmentation = data, augmentation
        self.batch_size, self.batches_per_step = batch_size, batches_per_step
        self.extra_share = extra_share if data.extra else 0.0
        self.seed, self.first_step = seed, first_step

    @classmethod
    def from_config(cls, data: Dataset, config: Config, batches_per_step: int = 1, first_step: int = 0) -> "ImageData":
        own = config["data"]
        changes = {key: own[key] for key in ("flip", "photometric", "color", "zoom", "turn", "backdrop")}
        return cls(
            data,
            Augmentation(**changes, background=data.legend.named_background if data.legend else None),
            batch_size=own["batch_size"],
            extra_share=own["extra_share"],
            batches_per_step=batches_per_step,
            seed=config["seed"],
            first_step=first_step,
            paired=config["model"]["family"] == "translate",
        )

    def _rows(self, start: int, stop: int) -> Batch:
        """Places `start` to `stop` of the run, among which the extra set's images are spread evenly."""
        train, extra = self.data.train, self.data.extra
        extras = (np.arange(start, stop + 1) * self.extra_share).astype(int)  # how many come before each place
        first, last = int(extras[0]), int(extras[-1])
        real = train.stored(shuffled(self.seed, len(train), start - first, stop - last))
        if extra is None or first == last:
            return real
        added = extra.stored(shuffled(self.seed + 1, len(extra), first, last))
        added = added._replace(ids=torch.full((last - first,), -1))
        order = torch.from_numpy(np.argsort(np.argsort(np.diff(extras), kind="stable")))
        return Batch(
            _joined(real.images, added.images)[order],
            *(
                None if a is None or b is None else _joined(a, b)[order]
                for a, b in zip(real[1:], added[1:], strict=True)
            ),
        )

    def batch(self, number: int, device: torch.device) -> Batch:
        """This rank's rows of the run's `number`-th batch, augmented, in [-1, 1]."""
        rows = self.batch_size // ranks.world_size()
        draws = Draws.for_rank(self.seed, number, rows, device, ranks.rank(), ranks.world_size()).within("data")
        start, stop = (number * self.batch_size + row for row in (draws.start, draws.stop))
        side = self.data.train.images.resolution
        if not self.domains:
            return self.augmentation(self._rows(start, stop).to(device), side, draws)
        parts = (own.stored(shuffled(self.seed + i, len(own), start, stop)) for i, own in enumerate(self.domains))
        return Batch(
            *(self.augmentation(own.to(device), side, draws.within(str(i))).images for i, own in enumerate(parts))
        )

    def train_dataloader(self) -> Iterator[int]:
        return count(self.first_step)

    def transfer_batch_to_device(self, batch: int, device: torch.device, dataloader_idx: int) -> list[Batch]:
        """The loader gives only the step's number: the batches are a function of that."""
        return [self.batch(batch * self.batches_per_step + index, device) for index in range(self.batches_per_step)]
