"""The batches of training. Each is a function of the seed and of its number, so a run resumes on any devices."""

from collections.abc import Iterator
from functools import lru_cache
from math import ceil

import numpy as np
import torch
from torch import Tensor

from ganzoo.core import Config, Draws, UserError, stream
from ganzoo.core.batch import Batch, padded
from ganzoo.data.augment import Augmentation
from ganzoo.data.dataset import Dataset
from ganzoo.data.readers import Needs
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


class TrainingBatches:
    """Yields this rank's rows of each batch, augmented and in [-1, 1]. `position` is the number of the next one.

    Each pass shows about as many images as there are, and goes on where the last one ended. Reading a batch from the
    cache takes well under a millisecond, so there are no worker processes.
    """

    def __init__(
        self, data: Dataset, settings: Config, needs: Needs, seed: int, device: torch.device, per_step: int = 1
    ) -> None:
        """The length of a pass is a multiple of `per_step`, so that none ends in the middle of a model's step."""
        self.data, self.seed, self.device, self.batch_size = data, seed, device, settings["batch_size"]
        if self.batch_size % (world := ranks.world_size()):
            raise UserError(f"batch_size={self.batch_size} is over all devices. Give a multiple of {world}.")
        changes = {key: settings[key] for key in ("flip", "photometric", "color", "zoom", "turn", "backdrop")}
        self.augmentation = Augmentation(**changes, background=data.legend.named_background if data.legend else None)
        self.domains = data.train.by_class(2) if needs == "domains" else []
        self.extra_share = settings["extra_share"] if data.extra else 0.0
        images = max(map(len, self.domains or [data.train]))
        self.position, self._length = 0, per_step * ceil(images / self.batch_size / per_step)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Batch]:
        for _ in range(self._length):
            self.position += 1
            yield self.batch(self.position - 1)

    def state_dict(self) -> dict[str, int]:
        return {"position": self.position}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.position = state["position"]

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
        fields = zip(real[1:], added[1:], strict=True)
        rest = (None if a is None or b is None else _joined(a, b)[order] for a, b in fields)
        return Batch(_joined(real.images, added.images)[order], *rest)

    def batch(self, number: int) -> Batch:
        rows, device = self.batch_size // ranks.world_size(), self.device
        draws = Draws.for_rank(self.seed, number, rows, device, ranks.rank(), ranks.world_size()).within("data")
        start, stop = (number * self.batch_size + row for row in (draws.start, draws.stop))
        side = self.data.train.images.resolution
        if not self.domains:
            return self.augmentation(self._rows(start, stop).to(device), side, draws)
        parts = (own.stored(shuffled(self.seed + i, len(own), start, stop)) for i, own in enumerate(self.domains))
        a, b = (self.augmentation(own.to(device), side, draws.within(str(i))).images for i, own in enumerate(parts))
        return Batch(a, images_b=b)
