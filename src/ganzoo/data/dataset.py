"""A data set as a run sees it: cached images with their labels, in splits that do not overlap."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import torch

from ganzoo.core.batch import Batch, padded
from ganzoo.data.cache import Cut, ImageSet
from ganzoo.data.legend import Legend
from ganzoo.data.manifest import Manifest
from ganzoo.data.originals import Originals
from ganzoo.data.provenance import fingerprints
from ganzoo.layers.windows import clipped


@dataclass(frozen=True)
class Split:
    """Images with the labels that the model needs. Maps come with `boxes` if they were made from them, or for crops."""

    images: ImageSet
    names: list[str] = field(default_factory=list)  # of the classes, the labels of the maps, or the boxes' classes
    classes: np.ndarray | None = None  # (N,)
    maps: ImageSet | None = None
    boxes: list[np.ndarray] | None = None
    relabel: np.ndarray | None = None  # (256,) for maps whose labels are stored in another order
    groups: np.ndarray | None = None  # (N,) equal for near-copies, if those were looked for

    def __len__(self) -> int:
        return len(self.images)

    def whole(self) -> "Split":
        """With whole photos in place of any crops. If they differ in size, they must be taken one at a time."""
        return replace(self, images=replace(self.images, crop=None))

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.groups is None else self.groups[rows]

    def stored_maps(self, indices: np.ndarray | range, cut: Cut | None = None) -> torch.Tensor:
        assert self.maps is not None
        maps = self.maps.take_stored(indices, cut or self.images.cut_of(indices))[:, 0]
        return maps if self.relabel is None else torch.from_numpy(self.relabel[maps.numpy()])

    def stored_boxes(self, indices: np.ndarray | range, cut: Cut | None = None) -> torch.Tensor:
        """(N, M, 6), as shares of what `take_stored` gives of the images."""
        assert self.boxes is not None
        boxes = padded([torch.from_numpy(self.boxes[index]) for index in indices])
        if (cut := cut or self.images.cut_of(indices)) is None:
            return boxes
        rows, pixels = self.images.rows[np.asarray(indices, int)], self.images.pixels
        sides, corners = (np.tile(own[:, None, ::-1], 2) for own in (pixels.sizes[rows], pixels.corners(rows, *cut)))
        boxes[..., :4] = torch.from_numpy((boxes[..., :4].numpy() * sides - corners) / cut.side)
        return clipped(boxes)

    def stored(self, indices: np.ndarray | range) -> Batch:
        """uint8 images and maps as large as the cache has them."""
        batch = Batch(self.images.take_stored(indices), ids=torch.as_tensor(np.asarray(indices)))
        if self.maps is not None:
            return batch._replace(maps=self.stored_maps(indices))
        if self.boxes is not None:
            return batch._replace(boxes=self.stored_boxes(indices))
        return batch._replace(labels=None if self.classes is None else torch.from_numpy(self.classes[indices]))

    def take(self, indices: np.ndarray | range) -> Batch:
        """The same at the model's resolution."""
        batch, step = self.stored(indices), self.images.shrink
        if step == 1 or batch.maps is None:
            return batch
        return batch._replace(
            images=self.images.take(indices), maps=batch.maps[:, step // 2 :: step, step // 2 :: step]
        )

    def pairs(self, indices: np.ndarray | range) -> tuple[torch.Tensor, torch.Tensor]:
        """Images and their label maps, at the model's resolution."""
        batch = self.take(indices)
        assert batch.maps is not None
        return batch.images, batch.maps

    def only(self, indices: list[int], title: str | None = None) -> "Split":
        return Split(
            self.images.only(indices, title),
            self.names,
            None if self.classes is None else self.classes[indices],
            self.maps and self.maps.only(indices),
            self.boxes and [self.boxes[index] for index in indices],
            self.relabel,
            None if self.groups is None else self.groups[indices],
        )

    def by_class(self, count: int) -> list["Split"]:
        assert self.classes is not None
        return [Split(self.images.only(np.flatnonzero(self.classes == own).tolist())) for own in range(count)]

    @cached_property
    def digest(self) -> str:
        """Of the images and their labels. Classes count by name, so others that occur elsewhere make no difference."""
        if self.maps:
            labels = ascii([self.maps.digest, self.names]).encode()
        elif self.boxes is not None:
            rows = np.concatenate(self.boxes)
            classes = [self.names[label] for label in rows[:, 4].astype(int).tolist()]
            labels = ascii([list(map(len, self.boxes)), classes]).encode() + np.delete(rows, 4, 1).tobytes()
        elif self.classes is not None:
            labels = ascii([self.names[label] if label >= 0 else None for label in self.classes.tolist()]).encode()
        else:
            return self.images.digest
        return sha256(self.images.digest.encode() + labels).hexdigest()[:24]

    @property
    def seen(self) -> np.ndarray:
        """The fingerprints of its files, and of the photos that any generated ones derive from."""
        return fingerprints([*self.images.prints, *self.images.derived_from])


@dataclass(frozen=True)
class Dataset:
    train: Split
    manifest: Manifest
    val: Split | None = None  # scores are reported on these
    pick: Split | None = None  # held out of training, to pick checkpoints on
    test: Split | None = None  # only ever kept out of training
    extra: Split | None = None
    extra_manifest: Manifest | None = None
    originals: Callable[[], Originals] | None = None  # opens the files of a labelled set again
    holdout: bool = False  # whether a noise-to-image model's final scores are against `val` too

    @property
    def names(self) -> list[str]:
        return self.train.names

    @property
    def legend(self) -> Legend | None:
        return self.manifest.legend

    @property
    def training_digest(self) -> str:
        """Of what a model learns from."""
        return " ".join(split.digest for split in (self.train, self.extra) if split)

    @property
    def digest(self) -> str:
        """Changes with anything that training or its scores depend on."""
        return " ".join(split.digest for split in (self.train, self.val, self.pick, self.extra) if split)

    @property
    def seen(self) -> np.ndarray:
        return np.unique(np.concatenate([split.seen for split in (self.train, self.pick, self.extra) if split]))
