"""Data sets: their formats, splits and cache, and the data module. Importing this package does not import torch."""

from typing import TYPE_CHECKING, Any

from ganzoo.core.registry import imported

if TYPE_CHECKING:
    from ganzoo.core.batch import Batch
    from ganzoo.data.module import ImageDataModule
    from ganzoo.data.source import Source

__all__ = ["Batch", "ImageDataModule", "Source"]
_MODULES = {"Batch": "core.batch", "ImageDataModule": "data.module", "Source": "data.source"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__} has no attribute {name}")
    return imported(f"ganzoo.{_MODULES[name]}.{name}")
