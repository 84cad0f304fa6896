"""What a run takes over from a checkpoint's config: nearly all of it on `resume`, and the model on `init`."""

from collections.abc import Sequence
from copy import deepcopy
from typing import get_args

from omegaconf import DictConfig, OmegaConf

from ganzoo.config.compose import compose_training, plain
from ganzoo.config.keys import assign, flattened
from ganzoo.config.presets import UPSAMPLING, geometry_of
from ganzoo.core import Config, UserError
from ganzoo.core.settings import Resolution
from ganzoo.training.config import PATHS, follow_links

_WHERE_DATA_IS = ("data.format", "data.images", "data.annotations", "data.masks", *PATHS)
_HOW_OFTEN = ("checkpoint", "log_every", "grid_every", "score_every", "schedule_steps")
FREE_ON_RESUME = (
    "trainer",
    "logger",
    "callbacks",
    "accumulate",
    "cuda_graphs",
    "compile",
    "cores",
    *_WHERE_DATA_IS,
    *_HOW_OFTEN,
)
NOT_SETTINGS = ("resume", "out", "trust", "init", "finetune", "steps", "minutes", "experiment", "stages", "seeds")


def _under(key: str, prefixes: Sequence[str]) -> bool:
    return any(key == prefix or key.startswith(f"{prefix}.") for prefix in prefixes)


def resumed_config(saved: Config, asked: Config, given: Sequence[str], links: dict[str, str]) -> Config:
    """The saved config, with the budget and the machine's settings that the command line gave.

    Other keys may be repeated as they were, so that the first command with resume= added to it works. A setting of a
    callback follows the key that `links` gives for it, unless the run had set it apart from that key.
    """
    config, before = deepcopy(saved), dict(flattened(saved))
    config["trust"] = asked["trust"]
    if "callbacks" in given or "callbacks" not in saved:  # runs of format 2 had the default ones
        config["callbacks"] = deepcopy(asked["callbacks"])
        before = before | {key: before.get(links[key]) for key in links}
    if {"steps", "minutes"} & set(given):
        config["steps"], config["minutes"] = asked["steps"], asked["minutes"]
    if "logger" in given and asked["logger"]["name"] != saved["logger"]["name"]:
        config["logger"] = asked["logger"]
    # A group that was chosen, as in model=sagan, counts as its name alone.
    settings = [f"{key}.name" if isinstance(asked.get(key), dict) else key for key in given]
    for key, value in flattened(asked):
        if _under(key, NOT_SETTINGS) or not _under(key, settings):
            continue
        if _under(key, FREE_ON_RESUME):
            assign(config, key, value)
        elif value != before.get(key) and (key, value) != ("data.pyramid", "auto"):
            raise UserError(
                f"{key.removesuffix('.name')}={value} differs from this run's {before.get(key)}, and a resume cannot "
                "change it. To start a new run from its weights, use init= in place of resume=."
            )
    tied = {key: link for key, link in links.items() if key in before and before[key] == before.get(link)}
    follow_links(config, {key: link for key, link in tied.items() if not _under(key, settings)})
    return config


def _ready_to_grow(saved: Config) -> Config:
    """Its model, whose networks keep their resolution if the data's is raised. An upsampler then makes up the rest."""
    model, side = saved["model"], geometry_of(saved).side
    if model["family"] not in ("gan", "paint") or side not in get_args(Resolution):
        return model
    usual = plain(compose_training({"model": "dcgan"}, {"size": saved["size"]}))["model"]
    rates = {name: rate for name, rate in usual["lr"].items() if name in UPSAMPLING} | model["lr"]
    return {key: usual[key] for key in UPSAMPLING} | model | {"base_resolution": side, "lr": rates}


def inherit_model(composed: DictConfig, saved: Config, given: Sequence[str]) -> bool:
    """Make the model, size and resolution those of `saved`, but for what the command line gave.

    Returns whether the model's settings are now those of `saved`.
    """
    if "size" not in given:
        composed.size = saved["size"]
    for key in ("resolution", "crop", "channels"):
        if f"data.{key}" not in given:
            composed.data[key] = saved["data"].get(key)
    if "data.pyramid" not in given:
        composed.data.pyramid = pyramid = saved["data"].get("pyramid") is True and composed.data.crop is not None
        if pyramid and "data.fit" not in given:
            composed.data.fit = saved["data"]["fit"]
    if composed.size != saved["size"] or ("model" in given and composed.model.name != saved["model"]["name"]):
        return False
    if any("${" in str(item) for item in flattened(saved["model"])):
        raise UserError("The model in init= has a setting that is not a plain value, which ganzoo never writes.")
    own = {key: OmegaConf.select(composed, key) for key in given if key.startswith("model.")}
    composed.model = _ready_to_grow(saved)
    for key, value in own.items():
        OmegaConf.update(composed, key, value, force_add=True)
    return True
