"""The `sizes` section of a config file, which has a block of values for each size.

As Hydra loads a file, each key in those blocks becomes an ordinary key whose value follows `size`. So a file that
extends another, and the command line, override such a key as they do any other.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any, Literal, get_args

import yaml
from hydra._internal.core_plugins import file_config_source, importlib_resources_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf._utils import get_yaml_loader

from ganzoo.config.keys import assign, flattened
from ganzoo.core import UserError, suggestion

Size = Literal["tiny", "small", "medium", "paper"]
SIZES = get_args(Size)


def _argument(value: Any) -> str:
    """A value in the grammar of OmegaConf's interpolations."""
    if isinstance(value, list):
        return f"[{','.join(map(_argument, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    # Within quotes, a backslash is special only in a row of them that ends at a quote.
    escaped = re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + found[2].replace('"', '\\"'), value)
    return value if value.startswith("${") else f'"{escaped}"'


def _expanded(config: Any, name: str) -> Any:
    if not isinstance(config, dict) or "sizes" not in config:
        return OmegaConf.create(config or {})
    blocks, shared = config.pop("sizes"), dict(flattened(config))
    if not isinstance(blocks, dict) or not all(isinstance(block, dict) for block in blocks.values()):
        raise UserError(f"sizes in {name} must have a block of settings under the name of each size.")
    if unknown := next((size for size in blocks if size not in SIZES), None):
        raise UserError(f"sizes.{unknown} in {name} is not a size. {suggestion(unknown, SIZES)}")
    by_size = {size: shared | dict(flattened(blocks.get(size, {}))) for size in SIZES}
    for key in dict.fromkeys(key for block in blocks.values() for key, _ in flattened(block)):
        if missing := next((size for size in SIZES if key not in by_size[size]), None):
            raise UserError(f"{name} has no {key} at size={missing}. Give it there, or outside sizes for all others.")
        assign(config, key, f"${{sized:{','.join(_argument(by_size[size][key]) for size in SIZES)}}}")
    return OmegaConf.create(config)


# A job on a cluster registers its sources again, and Hydra then allows only classes of the same names.
class FileConfigSource(file_config_source.FileConfigSource):
    def load_config(self, config_path: str) -> ConfigResult:
        loaded = super().load_config(config_path)
        return replace(loaded, config=_expanded(OmegaConf.to_container(loaded.config), config_path))


class _FastLoader(yaml.CSafeLoader):
    yaml_implicit_resolvers = get_yaml_loader().yaml_implicit_resolvers  # OmegaConf's, to which 1e-4 is a number


class ImportlibResourcesConfigSource(importlib_resources_config_source.ImportlibResourcesConfigSource):
    def _read_config(self, res: Any) -> ConfigResult:
        text = res.read_text("utf-8")
        config = deepcopy(_parsed(text, res.name))
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, self._get_header_dict(text))


@cache
def _parsed(text: str, name: str) -> Any:
    """Hydra reads each file of a command twice."""
    return _expanded(yaml.load(text, _FastLoader), name)


@contextmanager
def reading_sizes() -> Iterator[None]:
    """Within this, Hydra expands the `sizes` of every file that it loads. Other Hydra applications are left alone."""
    Plugins.instance()  # it registers the sources that are replaced here
    sources = SourcesRegistry.instance()
    theirs = sources.types
    sources.types = sources.types | {"file": FileConfigSource, "pkg": ImportlibResourcesConfigSource}
    try:
        yield
    finally:
        sources.types = theirs
