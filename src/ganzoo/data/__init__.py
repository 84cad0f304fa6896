"""Data sets: their formats, splits and cache, and the data module. Importing this package does not import torch."""

from typing import TYPE_CHECKING

from ganzoo.core.registry import lazily

if TYPE_CHECKING:
    from ganzoo.core import Batch
    from ganzoo.data.module import ImageDataModule
    from ganzoo.data.source import Source
else:
    __getattr__ = lazily({"core.batch": "Batch", "data.module": "ImageDataModule", "data.source": "Source"})

__all__ = ["Batch", "ImageDataModule", "Source"]
