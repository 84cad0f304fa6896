"""The one data module."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np
import pytorch_lightning as pl
import torch

from ganzoo import ranks
from ganzoo.batch import Batch, to_signed
from ganzoo.data.augment import Augmentation
from ganzoo.data.cache import ImageSet
from ganzoo.data.classes import Classes
from ganzoo.draws import Draws, stream


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, size: int) -> np.ndarray:
    return stream(seed, epoch, "order").permutation(size)


def shuffled(seed: int, size: int, start: int, stop: int) -> np.ndarray:
    """Places `start` to `stop` of an endless run of epochs, each of which shows all `size` images once."""
    epochs = range(start // size, (stop - 1) // size + 1)
    return np.concatenate([_order(seed, e, size)[max(start - e * size, 0) : stop - e * size] for e in epochs])


class ImageData(pl.LightningDataModule):
    """Yields, for each step from `first_step` on, a list of this rank's share of the step's batches.

    Reading a batch from the cache takes well under a millisecond, so there are no worker processes.
    """

    def __init__(
        self,
        images: ImageSet,
        classes: Classes | None,
        augmentation: Augmentation,
        *,
        batch_size: int,
        batches_per_step: int = 1,
        seed: int = 0,
        first_step: int = 0,
    ) -> None:
        super().__init__()
        self.images, self.classes, self.augmentation = images, classes, augmentation
        self.batch_size, self.batches_per_step = batch_size, batches_per_step
        self.seed, self.first_step = seed, first_step

    def batch(self, number: int, device: torch.device) -> Batch:
        """This rank's rows of the run's `number`-th batch, augmented, in [-1, 1]."""
        rows = self.batch_size // ranks.world_size()
        draws = Draws.for_rank(self.seed, number, rows, device, ranks.rank(), ranks.world_size()).within("data")
        start = number * self.batch_size
        indices = shuffled(self.seed, len(self.images), start + draws.start, start + draws.stop)
        images = self.augmentation(self.images.take(indices).to(device), draws)
        labels = None if self.classes is None else torch.from_numpy(self.classes.labels[indices]).to(device)
        return Batch(to_signed(images), labels)

    def train_dataloader(self) -> Iterator[int]:
        return count(self.first_step)

    def transfer_batch_to_device(self, batch: int, device: torch.device, dataloader_idx: int) -> list[Batch]:
        """The loader gives only the step's number: the batches are a function of that."""
        return [self.batch(batch * self.batches_per_step + index, device) for index in range(self.batches_per_step)]
