"""Composes configs from Python, and makes a composed config into plain values."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any, cast

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError

from ganzoo.config import Config, resolvers  # noqa: F401
from ganzoo.config.catalogue import options
from ganzoo.core.errors import UserError, check_choice, suggestion


def composed(command: str, overrides: Sequence[str]) -> DictConfig:
    return deepcopy(_composed(command, tuple(overrides)))


@lru_cache(maxsize=64)
def _composed(command: str, overrides: tuple[str, ...]) -> DictConfig:
    """Leaves alone any Hydra application that the caller is running in."""
    state = GlobalHydra.instance()
    theirs, state.hydra = state.hydra, None
    try:
        with initialize_config_module("ganzoo.conf", version_base="1.3"):
            return compose(command, list(overrides))
    finally:
        GlobalHydra.instance().hydra = theirs


def compose_training(model: str, values: Config) -> DictConfig:
    check_choice("model", model, options("model"))
    config = composed("train", [f"model={model}"])
    for key, value in flattened(values):
        try:
            OmegaConf.update(config, key, value, force_add=key.count(".") > 1 and key not in keys(config))
        except (ConfigKeyError, AttributeError):
            raise UserError(f"{key} is not a setting. {suggestion(key, keys(config))}") from None
    return config


def plain(config: DictConfig) -> Config:
    return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def flattened(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def keys(config: DictConfig) -> list[str]:
    return [key for key, _ in flattened(cast(Config, OmegaConf.to_container(config)))]


def words(value: str | Sequence[str] | None) -> list[str]:
    """A list, or its shorthand a+b, which needs no quotes in any shell."""
    parts = value if isinstance(value, list | tuple) else str(value or "").split("+")
    return [word for part in parts if (word := str(part).strip())]
