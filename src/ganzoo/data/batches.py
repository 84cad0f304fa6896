"""The batches of training. Each is a function of the seed and of its number, so a run resumes on any devices."""

from collections.abc import Iterator
from functools import lru_cache
from math import ceil

import numpy as np
import torch

from ganzoo.core import Config, Draws, UserError, stream
from ganzoo.core.batch import Batch, to_signed
from ganzoo.core.geometry import Geometry
from ganzoo.data.augment import Augmentation
from ganzoo.data.crops import NUMBERS, CropRule, ObjectCrops
from ganzoo.data.dataset import Dataset
from ganzoo.data.readers import Needs
from ganzoo.data.rows import Rows, padded_for
from ganzoo.runtime import ranks
from ganzoo.runtime.uploads import uploaded


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, size: int) -> np.ndarray:
    return stream(seed, epoch, "order").permutation(size)


def shuffled(seed: int, size: int, start: int, stop: int) -> np.ndarray:
    """Places `start` to `stop` of an endless run of epochs, each of which shows all `size` images once."""
    epochs = range(start // size, max(start, stop - 1) // size + 1)
    return np.concatenate([_order(seed, e, size)[max(start - e * size, 0) : stop - e * size] for e in epochs])


def balanced(seed: int, members: list[np.ndarray], start: int, stop: int) -> np.ndarray:
    """The same with every class as often as any other. Each goes through all its `members` before it repeats one."""
    rows = []
    for place, label in enumerate(shuffled(seed, len(members), start, stop).tolist(), start):
        epoch, turn = divmod(place // len(members), size := len(members[label]))
        rows.append(members[label][_class_order(seed, label, epoch, size)[turn]])
    return np.array(rows, int)


@lru_cache(maxsize=2048)
def _class_order(seed: int, label: int, epoch: int, size: int) -> np.ndarray:
    return stream(seed, epoch, f"class {label}").permutation(size).astype(np.int32)


class TrainingBatches:
    """Yields this rank's rows of each batch, augmented and in [-1, 1]. `position` is the number of the next one.

    Each pass shows about as many images as there are, and goes on where the last one ended. Reading a batch from the
    cache takes well under a millisecond, so there are no worker processes.
    """

    def __init__(
        self,
        data: Dataset,
        settings: Config,
        needs: Needs,
        seed: int,
        device: torch.device,
        per_step: int = 1,
        geometry: Geometry | None = None,
        crop_rule: CropRule | None = None,
    ) -> None:
        """The length of a pass is a multiple of `per_step`, so that none ends in the middle of a model's step.

        `geometry` is the model's, which may see the photos smaller than they are. So is the `crop_rule` of a pyramid.
        """
        self.geometry = geometry or Geometry.of(settings, needs)
        self.data, self.seed, self.device, self.batch_size = data, seed, device, settings["batch_size"]
        if self.batch_size % (world := ranks.world_size()):
            raise UserError(f"batch_size={self.batch_size} is over all devices. Give a multiple of {world}.")
        changes = {key: settings[key] for key in ("flip", "photometric", "color", "zoom", "turn", "backdrop")}
        self.augmentation = Augmentation(**changes, background=data.legend.named_background if data.legend else None)
        self.domains = data.train.by_class(2) if needs == "domains" else []
        self.extra_share = settings["extra_share"] if data.extra else 0.0
        splits, self._crops = self.domains or [own for own in (data.train, data.extra) if own], list[ObjectCrops]()
        if settings.get("pyramid") is True:  # its crops come zoomed, mirrored and relit
            self.augmentation, rule = Augmentation(photometric=changes["photometric"]), crop_rule or CropRule()
            varied = changes["zoom"], changes["flip"], changes["color"]
            self._crops = [ObjectCrops(split, self.geometry.side, rule, *varied) for split in splits]
        else:
            self._rows = Rows(splits, self.geometry, device)
        self._members: list[np.ndarray] = []
        if settings.get("balance") and needs == "images" and (classes := data.train.classes) is not None:
            self._members = [own for label in range(len(data.names)) if len(own := np.flatnonzero(classes == label))]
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

    def _places(self, start: int, stop: int) -> np.ndarray:
        """The rows at places `start` to `stop` of the run, among which the extra set's are spread evenly."""
        train, extra = self.data.train, self.data.extra
        extras = (np.arange(start, stop + 1) * self.extra_share).astype(int)  # how many come before each place
        first, last = int(extras[0]), int(extras[-1])
        span = start - first, stop - last
        real = (
            balanced(self.seed, self._members, *span) if self._members[1:] else shuffled(self.seed, len(train), *span)
        )
        if extra is None or first == last:
            return real
        added = len(train) + shuffled(self.seed + 1, len(extra), first, last)
        return np.concatenate([real, added])[np.argsort(np.argsort(np.diff(extras), kind="stable"))]

    def _made(self, places: np.ndarray, draws: Draws) -> Batch:
        """One copy takes all that it needs to the device."""
        rows, first, patch = self._rows, self._rows.splits[0], self.geometry.patch
        corners = draws.uniform("corner", 2).numpy() if rows.cutting else None
        boxes = rows.boxes_of(places, corners)
        parts = self.augmentation.drawn(draws, first.images.pixels.channels, bool(first.maps), boxes)
        if patch:
            parts |= rows.patches(places, patch, draws.uniform("patch", 2).numpy())
            for row in (draws.uniform("mirror") < 0.5 * self.augmentation.flip).nonzero().flatten().tolist():
                parts["patches"][row] = parts["patches"][row].flip(1)  # on large patches, far quicker than `flip`
        sent = uploaded(rows.to_send(places, corners) | parts, self.device)
        batch = self.augmentation.applied(*rows.pixels(sent), self.geometry.window, sent)
        patches = to_signed(sent["patches"].movedim(-1, 1)) if patch else None
        return batch._replace(labels=sent.get("labels"), ids=sent["ids"], patches=patches)

    def _round_objects(self, places: np.ndarray, draws: Draws) -> Batch:
        """The `places` say only which rows are of the extra set."""
        owners, numbers = (places >= len(self.data.train)).tolist(), draws.uniform("crop", NUMBERS).double().numpy()
        crops = [self._crops[extra].crop(own) for extra, own in zip(owners, numbers, strict=True)]
        parts = {name: torch.stack([own[name] for own in crops]) for name in crops[0] if name != "boxes"}
        parts |= {"boxes": padded_for(self.device, [own["boxes"] for own in crops])} if "boxes" in crops[0] else {}
        sent = uploaded(parts | self.augmentation.drawn(draws, 0, False, None), self.device)
        return self.augmentation.applied(sent["images"].movedim(-1, 1), sent.get("maps"), self.geometry.window, sent)

    def batch(self, number: int) -> Batch:
        rows, host = self.batch_size // ranks.world_size(), torch.device("cpu")
        draws = Draws.for_rank(self.seed, number, rows, host, ranks.rank(), ranks.world_size()).within("data")
        start, stop = (number * self.batch_size + row for row in (draws.start, draws.stop))
        if not self.domains:
            return (self._round_objects if self._crops else self._made)(self._places(start, stop), draws)
        a, b = (
            self._made(self._rows.starts[i] + shuffled(self.seed + i, len(own), start, stop), draws.within(str(i)))
            for i, own in enumerate(self.domains)
        )
        return Batch(a.images, images_b=b.images)
