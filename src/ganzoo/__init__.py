"""A PyTorch Lightning zoo for comparing GAN variants on your own pictures. Importing it does not import torch."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from ganzoo.core import UserError
from ganzoo.core.registry import lookup, register

if TYPE_CHECKING:
    from ganzoo.models.base import ZooModule

__all__ = ["UserError", "create", "load", "register"]

# The hub's HTTP library fails on a timeout that poll() cannot take. The hub reads these once, as it is imported.
_LONGEST_TIMEOUT = 2**31 // 1000
for _name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    if (_seconds := os.environ.get(_name, "")).isdecimal() and int(_seconds) > _LONGEST_TIMEOUT:
        os.environ[_name] = str(_LONGEST_TIMEOUT)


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
