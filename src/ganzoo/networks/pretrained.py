"""Networks from timm, whose weights come from the Hugging Face hub or from a file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from ganzoo.core import UserError, suggestion
from ganzoo.core.errors import first_line
from ganzoo.files.paths import existing


def import_timm() -> ModuleType:
    """timm imports wandb if it can, which takes time and is of no use here."""
    hidden = sys.modules.setdefault("wandb", None) is None  # type: ignore[arg-type]
    try:
        return import_module("timm")
    finally:
        if hidden:
            del sys.modules["wandb"]


@contextmanager
def fetching(what: str, advice: str) -> Iterator[None]:
    """Makes any failure to load a network into one line. Leaves torch's random state as it was."""
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except UserError:
        raise
    except Exception as error:  # the hub's client, urllib and the file readers have no error type in common
        cause: BaseException = error
        while isinstance(cause, ImportError) and cause.__cause__:  # a lazy import's own error names no package
            cause = cause.__cause__
        reason = first_line(cause, 160)
        raise UserError(f"The network for {what} could not be loaded ({reason}). {advice}") from None


def timm_model(key: str, name: str, pretrained: bool, weights: str | None, **options: Any) -> Any:
    """`key` is the section of the config that names it. Only timm's own architectures are taken."""
    timm = import_timm()
    if name not in (known := timm.list_pretrained()) and name not in timm.list_models():
        raise UserError(f"{key}.network={name} is not one of timm's. {suggestion(name, known)}")
    if pretrained and weights is not None:
        options["pretrained_cfg_overlay"] = {"file": str(existing(f"{key}.weights", weights))}
    advice = f"Fetch model.safetensors from huggingface.co/timm/{name} and give {key}.weights=FILE."
    if not pretrained:
        return timm.create_model(name, **options)
    with fetching(f"{key}.network={name}", advice):
        return timm.create_model(name, pretrained=True, **options)


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each BatchNorm into the convolution that is declared just before it, which in these networks feeds it."""
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in zip(children, children[1:], strict=False):  # noqa: RUF007
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))  # timm's may hold the activation


class Standardise(nn.Module):
    """From images in [-1, 1], colour or grey, to what a timm network was trained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(settings["mean"]).view(3, 1, 1) * 2 - 1)
        self.register_buffer("std", torch.tensor(settings["std"]).view(3, 1, 1) * 2)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std
