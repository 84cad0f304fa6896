"""What every data set looks like to the cache."""

from abc import ABC, abstractmethod

from PIL import Image


class NotAnImage(Exception):
    """An item that never claimed to be an image, such as a text file. It is passed over, and is no fault."""


class Source(ABC):
    """Named items that can be read as images."""

    title: str  # what output and results call this set
    names: list[str]  # one per item: a relative path with forward slashes
    version: str  # changes whenever any item does

    @abstractmethod
    def read(self, index: int, resolution: int | None) -> Image.Image:
        """An RGB image that will be shrunk to `resolution`, if that is given. Called from several threads."""

    def close(self) -> None:  # noqa: B027
        """Let go of any open file."""
