"""Composes configs from Python, and makes a composed config into plain values."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import cast

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError

from ganzoo.config import resolvers  # noqa: F401
from ganzoo.config.catalogue import options
from ganzoo.config.keys import flattened
from ganzoo.config.sizes import reading_sizes
from ganzoo.core import Config, UserError, check_choice, suggestion


def composed(command: str, overrides: Sequence[str]) -> DictConfig:
    return deepcopy(_composed(command, tuple(overrides)))


@lru_cache(maxsize=64)
def _composed(command: str, overrides: tuple[str, ...]) -> DictConfig:
    """Leaves alone any Hydra application that the caller is running in."""
    state = GlobalHydra.instance()
    theirs, state.hydra = state.hydra, None
    try:
        with reading_sizes(), initialize_config_module("ganzoo.conf", version_base="1.3"):
            return compose(command, list(overrides))
    finally:
        GlobalHydra.instance().hydra = theirs


def compose_training(choices: dict[str, str], values: Config) -> DictConfig:
    """The config of train, with these options of its groups, and with these nested values."""
    for group, option in choices.items():
        check_choice(group, option, options(group))
    config = composed("train", [f"{group}={option}" for group, option in choices.items()])
    for key, value in flattened(values):
        value = f"{value.__module__}.{value.__qualname__}" if isinstance(value, type) else value  # a _target_
        try:
            OmegaConf.update(config, key, value, force_add=key.count(".") > 1 and key not in keys(config))
        except (ConfigKeyError, AttributeError):
            raise UserError(f"{key} is not a setting. {suggestion(key, keys(config))}") from None
    return config


def plain(config: DictConfig) -> Config:
    return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def keys(config: DictConfig) -> list[str]:
    return [key for key, _ in flattened(cast(Config, OmegaConf.to_container(config)))]
