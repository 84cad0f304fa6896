"""The functions that our YAML files may call. Importing this module registers them."""

import os
import re
from hashlib import sha256
from typing import Any

from omegaconf import DictConfig, OmegaConf

from ganzoo.config.keys import flattened
from ganzoo.config.sizes import SIZES
from ganzoo.core.geometry import Geometry, needs_of
from ganzoo.files.paths import output_path


def sized(*values: Any, _root_: DictConfig) -> Any:
    """One value for each of `SIZES`. `config.sizes` writes these calls."""
    size = _root_.get("size")
    return values[SIZES.index(size if size in SIZES else "small")]


def by_resolution(values: dict[str, Any], *, _root_: DictConfig) -> Any:
    """Each value holds from the resolution that is its key up to the next. The first also holds below its own.

    The resolution is that of the networks, which is less than the data's with data.crop or with an upsampler.
    """
    sides, model = sorted(values, key=int), _root_.get("model", {})
    sizes = {key: _root_.data.get(key) for key in ("resolution", "crop")} | {
        "base_resolution": model.get("base_resolution")
    }
    try:
        side = Geometry.of(sizes, needs_of(model)).side
    except (TypeError, ValueError, ArithmeticError):  # the checks that follow will name what is wrong
        side = 0
    reached = [own for own in sides if int(own) <= side]
    return values[(reached or sides[:1])[-1]]


def either(value: Any, default: Any) -> Any:
    return default if value is None else value


def sweep_folder(*, _root_: DictConfig) -> str:
    return str(output_path(_root_.out, "sweep"))


def job_name(*, _root_: DictConfig) -> str:
    """The model's name and the overrides that tell a sweep's job from the others, fit to be a folder's name."""
    swept = os.environ.get("GANZOO_SWEPT", "").split()
    sweeper = OmegaConf.to_container(_root_.hydra.sweeper)
    assert isinstance(sweeper, dict)
    declared = flattened(sweeper.get("params") or {}), (sweeper.get("search_space") or {}).items()
    swept += [key.lstrip("+~") for own in declared for key, _ in own]
    words = [str(_root_.model.name)]
    for override in OmegaConf.to_container(_root_.hydra.overrides.task) or []:
        key, _, value = str(override).lstrip("+~").partition("=")
        if key.startswith("hydra"):
            continue
        if key == "model":
            words[0] = value
        elif key in swept:
            words.append(f"{key.removeprefix('model.')}={value}")
    full = "_".join(words).replace("=", "-").replace("'", "")
    name = re.sub(r"[^\w.+-]+", "-", full)
    return name if name == full and len(name) <= 80 else f"{name[:80]}_{sha256(ascii(words).encode()).hexdigest()[:6]}"


for _function in (sized, by_resolution, either, sweep_folder, job_name):
    OmegaConf.register_new_resolver(_function.__name__, _function, replace=True)
