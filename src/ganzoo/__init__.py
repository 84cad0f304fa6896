"""A PyTorch Lightning zoo for comparing GAN variants on your own pictures. Importing it does not import torch."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from ganzoo.core.errors import UserError

if TYPE_CHECKING:
    from ganzoo.models.base import ZooModule

__all__ = ["UserError", "create", "load"]


def create(
    name: str,
    *,
    resolution: int | None = None,
    size: str = "auto",
    channels: int = 3,
    classes: int | Sequence[str] = 0,
    seed: int = 0,
    add: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    **settings: Any,
) -> "ZooModule":
    """A new model, which trains in a plain Lightning Trainer on any DataLoader of images and the labels it needs.

    `classes` is a count or a list of names. `settings` are the keys below `model.` on the command line, such as
    `loss="hinge"` or `generator={"width": 32}`.
    """
    from ganzoo.config.compose import compose_training, flattened
    from ganzoo.config.training import check_plain, model_spec, resolve_training
    from ganzoo.models.build import build

    data = {"channels": channels} | ({} if resolution is None else {"resolution": resolution})
    values = {"size": size, "seed": seed, "add": add, "drop": drop, "data": data, "model": settings}
    config = resolve_training(compose_training(name, values))
    check_plain(config, dict(flattened(values)))
    names = [str(label) for label in (range(classes) if isinstance(classes, int) else classes)]
    return build(model_spec(config, names), seed)


def load(run: str | os.PathLike[str], *, trust: Collection[str] = ()) -> "ZooModule":
    """The model in a run folder (its best checkpoint, or else its last), a checkpoint or an export, on the CPU.

    A model that has a class of your own in it loads only if `trust` names that class's module.
    """
    from ganzoo.files.paths import checkpoint_of
    from ganzoo.models import checkpoint

    return checkpoint.restore(checkpoint.read(checkpoint_of("run", run)), trust)
