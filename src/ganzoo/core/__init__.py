"""What every other package builds on: errors, messages, batches, seeded draws, the registry and typed settings.

Batches and draws need torch, so they are imported only when they are asked for.
"""

from typing import TYPE_CHECKING

from ganzoo.core.errors import UserError, check_choice, suggestion
from ganzoo.core.registry import lazily

from ganzoo.core.settings import Component, Config, check, list_of, number, whole  # isort: skip
from ganzoo.core.settings import Count, Decay, Depth, Device, NotNegative, Positive, Seed, Share, Width  # isort: skip

if TYPE_CHECKING:
    from ganzoo.core.batch import Batch, to_bytes, to_signed
    from ganzoo.core.draws import Draws, fixed_subset, stream
else:
    __getattr__ = lazily({"core.batch": "Batch to_bytes to_signed", "core.draws": "Draws fixed_subset stream"})

VOID = 255  # in a label map: a pixel that has no label

__all__ = [
    "VOID", "Batch", "Component", "Config", "Count", "Decay", "Depth", "Device", "Draws", "NotNegative", "Positive",
    "Seed", "Share", "UserError", "Width", "check", "check_choice", "fixed_subset", "list_of", "number", "stream",
    "suggestion", "to_bytes", "to_signed", "whole",
]  # fmt: skip
