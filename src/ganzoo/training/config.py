"""The keys of the train command, and the budget and paths that they leave open. It imports no torch."""

import os
import re
from typing import Annotated, Any, Literal

from omegaconf import DictConfig, OmegaConf

from ganzoo.config.keys import assign, flattened, words
from ganzoo.config.presets import choose_size, with_attachments
from ganzoo.core import Config, Count, Device, Positive, Seed, check, list_of, whole
from ganzoo.core.registry import target_modules
from ganzoo.core.settings import rule
from ganzoo.data.readers import DataSettings
from ganzoo.metrics.settings import MetricsSettings

PATHS = ("data.root", "data.a", "data.b", "data.extra", "metrics.weights", "metrics.judge")


class _CheckpointSettings:
    every_minutes: Positive | None
    every_steps: Count | None
    keep_every: Count | None


class _TrainerSettings:
    accelerator: Device
    precision: Literal["auto", "32-true", "32", 32, "bf16-mixed", "bf16"]
    num_nodes: Count


class _LoggerSettings:
    offline: bool


class TrainSettings:
    """conf/train.yaml says what they mean."""

    finetune: Literal["auto", True, False]
    freeze: Annotated[int, whole(0, 4096)]
    seeds: Annotated[list, list_of(Seed, "a list of seeds, such as [0,1,2]")] | None
    steps: Count | None
    minutes: Positive | None
    schedule_steps: Count | None
    accumulate: Annotated[int | str, rule(lambda own: own == "auto" or not whole(1)(own), "auto or a count, such as 4")]
    cuda_graphs: bool
    compile: bool
    cores: Count | None
    log_every: Count
    score_every: Count
    grid_every: Count
    checkpoint: _CheckpointSettings
    data: DataSettings
    metrics: MetricsSettings
    trainer: _TrainerSettings
    logger: _LoggerSettings


def callback_links(composed: DictConfig) -> dict[str, str]:
    """The settings of callbacks that are another key's value, such as ${steps}, each with that key."""
    sections: Any = OmegaConf.to_container(composed.callbacks)
    matches = {key: re.fullmatch(r"\$\{(?:oc\.select:)?([\w.]+)(,.*)?\}", str(own)) for key, own in flattened(sections)}
    return {f"callbacks.{key}": match[1] for key, match in matches.items() if match}


def follow_links(config: Config, links: dict[str, str]) -> None:
    values = dict(flattened(config))
    for key, link in links.items():
        if key in values and link in values:
            assign(config, key, values[link])


def checked_training(composed: DictConfig) -> Config:
    """Checked, plain values. size=auto stays as it is, with the values of size=small."""
    config = with_attachments(composed)
    recipe = config["model"]["recipe"]
    if config["steps"] is None and config["minutes"] is None:
        config["steps"], config["minutes"] = recipe["steps"], recipe["minutes"]
    if config["schedule_steps"] is None and config["minutes"] is None:
        config["schedule_steps"] = recipe["steps"] or recipe["schedule_steps"]
    check(TrainSettings, config)
    for group, key in (path.split(".") for path in PATHS):  # absolute paths let a run resume from another folder
        if config[group].get(key) is not None:
            config[group][key] = os.path.abspath(os.path.expanduser(config[group][key]))
    config["trust"] = words(config["trust"])
    follow_links(config, callback_links(composed))
    return config


def resolve_training(composed: DictConfig) -> Config:
    """The same with nothing left open, for which it may have to import torch."""
    choose_size(composed)
    return checked_training(composed)


def own_modules(config: Config, *sections: str) -> list[str]:
    """The modules of the user's own classes in these sections of a run's config, or by default in all of it."""
    return sorted(set(target_modules({name: config.get(name) for name in sections or ("model", "data", "callbacks")})))
