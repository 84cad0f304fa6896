"""The batches of training. Each is a function of the seed and of its number, so a run resumes on any devices."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from math import ceil

import numpy as np
import torch

from ganzoo.core import Config, Draws, UserError, stream
from ganzoo.core.batch import Batch
from ganzoo.data.augment import Augmentation
from ganzoo.data.dataset import Dataset
from ganzoo.data.readers import Needs
from ganzoo.data.rows import Rows
from ganzoo.runtime import ranks
from ganzoo.runtime.uploads import uploaded


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, size: int) -> np.ndarray:
    return stream(seed, epoch, "order").permutation(size)


def shuffled(seed: int, size: int, start: int, stop: int) -> np.ndarray:
    """Places `start` to `stop` of an endless run of epochs, each of which shows all `size` images once."""
    epochs = range(start // size, max(start, stop - 1) // size + 1)
    return np.concatenate([_order(seed, e, size)[max(start - e * size, 0) : stop - e * size] for e in epochs])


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

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self.domains or [own for own in (self.data.train, self.data.extra) if own], self.device)

    def _places(self, start: int, stop: int) -> np.ndarray:
        """The rows at places `start` to `stop` of the run, among which the extra set's are spread evenly."""
        train, extra = self.data.train, self.data.extra
        extras = (np.arange(start, stop + 1) * self.extra_share).astype(int)  # how many come before each place
        first, last = int(extras[0]), int(extras[-1])
        real = shuffled(self.seed, len(train), start - first, stop - last)
        if extra is None or first == last:
            return real
        added = len(train) + shuffled(self.seed + 1, len(extra), first, last)
        return np.concatenate([real, added])[np.argsort(np.argsort(np.diff(extras), kind="stable"))]

    def _made(self, places: np.ndarray, draws: Draws) -> Batch:
        """One copy takes all that it needs to the device."""
        images, rows = self.data.train.images, self._rows
        drawn = self.augmentation.drawn(draws, images.pixels.shape[3], bool(rows.splits[0].maps), rows.boxes_of(places))
        sent = uploaded(rows.to_send(places) | drawn, self.device)
        batch = self.augmentation.applied(*rows.pixels(sent), images.resolution, sent)
        return batch._replace(labels=sent.get("labels"), ids=sent["ids"])

    def batch(self, number: int) -> Batch:
        rows, host = self.batch_size // ranks.world_size(), torch.device("cpu")
        draws = Draws.for_rank(self.seed, number, rows, host, ranks.rank(), ranks.world_size()).within("data")
        start, stop = (number * self.batch_size + row for row in (draws.start, draws.stop))
        if not self.domains:
            return self._made(self._places(start, stop), draws)
        a, b = (
            self._made(self._rows.starts[i] + shuffled(self.seed + i, len(own), start, stop), draws.within(str(i)))
            for i, own in enumerate(self.domains)
        )
        return Batch(a.images, images_b=b.images)
