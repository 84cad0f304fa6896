"""Reads JSON and YAML that anyone may have written. Every fault in a document is raised as a ValueError."""

import json
from typing import Any

import yaml

MOST_DEPTH = 100
MOST_YAML_VALUES = 1_000_000  # once its aliases are expanded


def load_json(content: bytes | str) -> Any:
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def load_yaml(content: bytes | str, as_text: bool = False) -> Any:
    """With `as_text`, every value is a string, so that a class may be called no, or 01."""
    try:
        _check_size(content)
        return yaml.load(content, yaml.CBaseLoader if as_text else yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _check_size(content: bytes | str) -> None:
    """Deep nesting would overflow the loader's stack, and a few aliases can stand for billions of values."""
    count, sizes, opened = 0, dict[str | None, int](), []
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MOST_YAML_VALUES  # an alias inside its own anchor has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MOST_DEPTH:
            raise ValueError("it is nested too deeply")
        if count > MOST_YAML_VALUES:
            raise ValueError(f"it holds over {MOST_YAML_VALUES:,} values, counting those of its aliases")
