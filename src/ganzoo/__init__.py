"""A PyTorch Lightning zoo for comparing GAN variants on your own pictures. Importing it does not import torch."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from ganzoo.core import UserError
from ganzoo.core.registry import lookup, register

if TYPE_CHECKING:
    from ganzoo.models.base import ZooModule

__all__ = ["UserError", "create", "load", "register"]


def create(name: str, **options: Any) -> "ZooModule":
    """The model that `model=name` means. `create("bigan", size="small")` is `ganzoo.models.BiGAN(size="small")`."""
    return lookup("model", name, "model")(**options)


def load(run: str | os.PathLike[str], *, trust: Collection[str] = ()) -> "ZooModule":
    """The model in a run folder (its best checkpoint, or else its last), a checkpoint or an export, on the CPU.

    It may also be a published file, such as a StyleGAN2 of NVlabs', or hf://OWNER/REPO[/FILE].

    A model that has a class of your own in it loads only if `trust` names that class's module.
    """
    from ganzoo import published
    from ganzoo.files.paths import checkpoint_of
    from ganzoo.models import checkpoint

    return checkpoint.restore(published.read(checkpoint_of("run", run)), trust)
