"""What every data set looks like to the cache."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from hashlib import sha256

import numpy as np
from PIL import Image

from ganzoo.core import UserError
from ganzoo.core.geometry import Shape
from ganzoo.data.decode import fitted_photo
from ganzoo.data.manifest import Manifest, Photo
from ganzoo.data.provenance import Identity
from ganzoo.data.readers import Needs


class NotAnImage(Exception):
    """An item that never claimed to be an image, such as a text file. It is passed over, and is no fault."""


def no_readable_image(source: "Source", reasons: dict[str, str]) -> UserError:
    first = "".join(f" {name}: {reason}." for name, reason in list(reasons.items())[:3])
    return UserError(f"{source.title} has no readable image among its {len(source.names)} files.{first}")


class Source(ABC):
    """Named items that can be read as images. The reading methods are called from several threads."""

    title: str  # what output and results call this set
    names: list[str]  # one per item: a relative path with forward slashes
    version: str  # changes whenever any item does
    origin: str  # the path that it was read from, or else its title: what its cache entries are listed under
    manifest: Manifest  # with a photo for each item
    offers: tuple[Needs, ...] = ("images",)
    portable = False  # whether it has a `part`

    def __init__(self, title: str, names: Sequence[str], version: str = "") -> None:
        """The first folder in a name is the item's class."""
        self.title, self.origin, self.names, self.version = title, title, list(names), version
        self.manifest = Manifest([Photo(name) for name in self.names])

    @abstractmethod
    def read(self, index: int, resolution: int | None) -> Image.Image:
        """An RGB image that will be shrunk to `resolution`, if that is given."""

    def read_for_each(self, index: int, resolutions: Sequence[int | None]) -> tuple[list[Image.Image], Identity]:
        """What `read` gives at each resolution, and the `identity`. A source may read the item only once for them."""
        return [self.read(index, resolution) for resolution in resolutions], self.identity(index)

    def fitted(self, image: Image.Image, shape: Shape, fit: str, channels: int) -> np.ndarray:
        """What the cache keeps of an image that `read` gave: uint8 (H, W, C)."""
        return fitted_photo(image, shape, fit, channels)

    def identity(self, index: int) -> Identity:
        """Eight bytes that stand for this picture in any set, and its records if ganzoo made it: see `provenance`."""
        return sha256(f"{self.version} {index}".encode()).digest()[:8], []

    def part(self, rows: range) -> "Source":
        """These items alone, in a form that can be sent to another process and read there."""
        raise NotImplementedError

    def read_ahead(self) -> None:  # noqa: B027
        """Says that all the items of this `part` are about to be read."""

    def close(self) -> None:  # noqa: B027
        """Let go of any open file."""


class ArraySource(Source):
    """Images that are already in memory, as uint8 (N, H, W) or (N, H, W, 3)."""

    def __init__(self, title: str, images: np.ndarray, labels: list[str]) -> None:
        pixels = sha256()
        for image in images:  # they may be a view in another order, and too many to copy
            pixels.update(np.ascontiguousarray(image).data)
        version = pixels.hexdigest() + sha256(str(labels).encode()).hexdigest()
        super().__init__(title, [f"{label}/{index:06d}.png" for index, label in enumerate(labels)], version)
        self.images = images

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return Image.fromarray(self.images[index]).convert("RGB")

    def only(self, indices: np.ndarray) -> "ArraySource":
        """These items alone, which are in order."""
        if len(indices) == len(self.images):
            return self
        return ArraySource(self.title, self.images[indices], [self.names[i].rpartition("/")[0] for i in indices])
