"""The config that a run takes from its `init=`, and what the recipe for fine-tuning changes in it."""

from collections.abc import Sequence
from copy import deepcopy

from omegaconf import DictConfig

from ganzoo.config.catalogue import options
from ganzoo.config.compose import compose_training, composed, plain
from ganzoo.config.keys import assign, flattened
from ganzoo.config.presets import choose_size, geometry_of
from ganzoo.core import Config
from ganzoo.core.console import say
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.spec import FACTS
from ganzoo.models.transfer import has_network
from ganzoo.training.inherit import inherit_model

_BY_SIZE = ("perceptual", "memory")  # a published file says nothing of these, so they suit the machine


def _config_of_weights(spec: Config, asked: DictConfig) -> Config:
    """For a file that no run of ours wrote. It has the networks, and the size gives the batch and the budget."""
    choose_size(asked)
    data = {"resolution": spec["resolution"], "crop": spec.get("crop"), "channels": spec["channels"]}
    data |= {"pyramid": True, "fit": spec["fit"]} if spec.get("pyramid") else {}
    if asked.model.name == spec["name"]:  # it may be a file of the user's own
        config = deepcopy(asked)
        config.data.merge_with(data)
    else:
        preset = spec["name"] if spec["name"] in options("model") else spec["kind"]
        config = compose_training({"model": preset}, {"size": asked.size, "data": data})
    left_out = {*FACTS, *(_BY_SIZE if "published" in spec else ())}
    model = plain(config.model) | {key: value for key, value in spec.items() if key not in left_out}
    model |= {"base_resolution": spec.get("base_resolution")} if "base_resolution" in model else {}
    return {"size": asked.size, "data": data, "model": model}


def _recipe(saved: Config, has_discriminator: bool) -> Config:
    """The keys of train that conf/finetune.yaml sets for this model."""
    model = saved["model"]
    blocks = plain(composed("finetune", [f"data.resolution={geometry_of(saved).side}"]))
    names = [model["family"], model["kind"]] if "discriminator" in model else []
    names += ["without_discriminator"] if names and not has_discriminator else []
    return {key: value for name in names for key, value in flattened(blocks.get(name, {}))}


def start_from(init: Checkpoint, asked: DictConfig, given: Sequence[str]) -> bool:
    """Make `asked` the config of a run that starts from `init`. Returns whether its model is now that one's."""
    spec = init["ganzoo"]["spec"]
    saved = deepcopy(init["run"]["config"]) if "run" in init else _config_of_weights(spec, asked)
    tuning = "published" in spec if asked.finetune == "auto" else asked.finetune
    recipe = _recipe(saved, has_network(init, "discriminator")) if tuning else {}
    freeze, model = recipe.pop("freeze", 0), saved["model"]
    model["attached"] = [*model["attached"], *recipe.pop("add", [])]
    for key, value in recipe.items():
        assign(saved, key, value)
    inherited = inherit_model(asked, saved, given)
    if inherited and "freeze" not in given and model.get("discriminator", {}).get("kind") in ("conv", "modulated"):
        asked.freeze = asked.freeze or freeze
    if tuning and model["family"] == "gan" and spec["classes"] and not (asked.data.classes or asked.data.keep):
        asked.data.classes = "one"  # or its layers for classes would have to start afresh
    if asked.data.channels == 1 and "data.channels" not in given and "run" not in init:
        say("init= draws in grey, so the photos are made grey. To train it in colour, give data.channels=3.")
    return inherited
