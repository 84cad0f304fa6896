"""Settles what a training config leaves open: the size, the budget and the attachments."""

import os
from collections.abc import Sequence

from omegaconf import DictConfig

from ganzoo.config import Config
from ganzoo.config.checks import RESOLUTIONS, check, check_resolution
from ganzoo.config.compose import plain, words
from ganzoo.errors import UserError, check_choice

ATTACHMENT_NAMES = ("gp", "r1", "ortho", "cr", "bcr", "zcr", "fq", "diffaug", "ema")


def resolve_training(composed: DictConfig) -> Config:
    """Checked, plain values, with nothing left open."""
    config = checked_training(composed)
    if config["size"] != "auto":
        return config
    import torch

    on_cuda = config["trainer"]["accelerator"] in ("auto", "gpu", "cuda") and torch.cuda.is_available()
    composed.size = "medium" if on_cuda else "small"
    return checked_training(composed)


def checked_training(composed: DictConfig) -> Config:
    """As `resolve_training`, but size=auto stays as it is, with the values of size=small."""
    config = plain(composed)
    model = config["model"]
    digits = model["recipe"].get("mnist_resolution")
    check_resolution(config["data"]["resolution"], (digits, *RESOLUTIONS) if digits else RESOLUTIONS)
    check(config)
    if config["steps"] is None and config["minutes"] is None:
        config["steps"], config["minutes"] = model["recipe"]["steps"], model["recipe"]["minutes"]
    if config["schedule_steps"] is None and config["minutes"] is None:
        config["schedule_steps"] = model["recipe"]["steps"] or model["recipe"]["schedule_steps"]

    for group, key in (("data", "root"), ("metrics", "weights")):  # so that a resume works from any folder
        if config[group][key] is not None:
            config[group][key] = os.path.abspath(os.path.expanduser(config[group][key]))
    config["trust"] = words(config["trust"])

    added, dropped = _names("add", config["add"]), _names("drop", config["drop"])
    wanted = {*_names("model.attached", model["attached"]), *added} - set(dropped)
    if "bcr" in wanted:
        wanted.discard("cr")  # bCR contains it
    model["attached"] = [name for name in ATTACHMENT_NAMES if name in wanted]
    return config


def _names(key: str, value: str | Sequence[str] | None) -> list[str]:
    names = [word.lower() for word in words(value) if word.lower() != "none"]
    for name in names:
        check_choice(key, name, ATTACHMENT_NAMES)
    return names


def check_attached(config: Config, given: Sequence[str]) -> None:
    """Refuse settings that would silently do nothing. A sweep over `add` or `drop` may share them among its jobs."""
    for key in [] if {"add", "drop"} & set(given) else given:
        name = key.removeprefix("model.").partition(".")[0]
        if name in ATTACHMENT_NAMES and name not in config["model"]["attached"]:
            raise UserError(f"{key} has no effect, because {name} is not attached. Give add={name} too.")


def model_spec(config: Config, classes: list[str], class_sizes: list[int]) -> Config:
    """All that `models.build` needs. Checkpoints hold it."""
    model, data = config["model"], config["data"]
    unused = {"recipe", *ATTACHMENT_NAMES} - set(model["attached"])
    facts = {key: data[key] for key in ("resolution", "channels", "fit")} | {"classes": classes}
    return {key: value for key, value in model.items() if key not in unused} | facts | {"class_sizes": class_sizes}


def own_modules(config: Config) -> list[str]:
    """The modules of the user's own classes in the model."""
    parts = [part for part in config["model"].values() if isinstance(part, dict) and "_target_" in part]
    return sorted({str(part["_target_"]).rpartition(".")[0] for part in parts})
