"""Dotted keys in a nested config, and the shorthand for lists of names."""

from collections.abc import Iterator, Sequence
from typing import Any

from ganzoo.core import Config


def flattened(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def assign(config: Config, key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(config.get(section), dict):
            config[section] = {}
        config = config[section]
    config[name] = value


def words(value: str | Sequence[str] | None) -> list[str]:
    """A list, or its shorthand a+b, which needs no quotes in any shell."""
    parts = value if isinstance(value, list | tuple) else str(value or "").split("+")
    return [word for part in parts if (word := str(part).strip())]
