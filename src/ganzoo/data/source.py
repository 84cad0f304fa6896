"""What every data set looks like to the cache."""

from abc import ABC, abstractmethod
from hashlib import sha256

import numpy as np
from PIL import Image

from ganzoo.core.errors import UserError
from ganzoo.data.decode import square
from ganzoo.data.manifest import Manifest
from ganzoo.data.provenance import Identity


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

    @abstractmethod
    def read(self, index: int, resolution: int | None) -> Image.Image:
        """An RGB image that will be shrunk to `resolution`, if that is given."""

    def square(self, image: Image.Image, resolution: int, fit: str, channels: int) -> np.ndarray:
        """What the cache keeps of an image that `read` gave: uint8 (H, W, C)."""
        return square(image, resolution, fit, channels)

    def identity(self, index: int) -> Identity:
        """Eight bytes that stand for this picture in any set, and its records if ganzoo made it: see `provenance`."""
        return sha256(f"{self.version} {index}".encode()).digest()[:8], []

    def close(self) -> None:  # noqa: B027
        """Let go of any open file."""
