"""Settles what a training config leaves open: the size, the budget and the attachments."""

import os
from collections.abc import Iterable, Sequence

from omegaconf import DictConfig

from ganzoo.config import Config
from ganzoo.config.checks import RESOLUTIONS, check, check_resolution
from ganzoo.config.compose import plain, words
from ganzoo.core.errors import UserError, check_choice

ATTACHMENT_NAMES = (
    "gp",
    "r1",
    "r2",
    "pl",
    "ortho",
    "cr",
    "bcr",
    "zcr",
    "lecam",
    "aided",
    "fq",
    "gfq",
    "diffaug",
    "ada",
    "ema",
)
NEEDS = {"gan": "images", "paint": "maps", "translate": "domains", "segment": "maps", "detect": "boxes"}
LABELLED = ("orchard", "fruit", "masks", "boxes")
PATHS = ("data.root", "data.a", "data.b", "data.extra", "metrics.weights", "metrics.judge")
READERS_WITH = {"maps": LABELLED, "boxes": LABELLED, "domains": ("orchard", "domains")}


def needs_of(config: Config) -> str:
    check_choice("model.family", config["model"]["family"], NEEDS)
    return NEEDS[config["model"]["family"]]


def is_conditional(data: Config) -> bool:
    return bool(data["classes"]) or len(data.get("keep") or []) > 1


def _check_pairing(config: Config) -> None:
    model, data, needs = config["model"], config["data"], needs_of(config)
    if needs != "images" and data["reader"] not in READERS_WITH[needs]:
        raise UserError(
            f"model={model['name']} needs {'masks' if needs == 'maps' else needs}, and data={data['name']} has none. "
            f"Use one of {', '.join(f'data={name}' for name in READERS_WITH[needs])}."
        )
    if needs == "domains" and data["extra"] is not None:
        raise UserError("data.extra does not say which domain it is of. Put its images in that domain's folder.")
    if needs != "images" and (key := next((key for key in ("classes", "keep") if data[key]), None)):
        raise UserError(f"model={model['name']} takes its classes from its labels. Leave out data.{key}.")
    if needs == "boxes" and data["fit"] == "crop":
        raise UserError("A detector must see the whole photo. Use data.fit=stretch or data.fit=pad.")
    if config["metrics"]["judge"] is not None and model["family"] != "paint":
        raise UserError(f"metrics.judge reads label maps back from paintings, and a {model['name']} paints none.")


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
    allowed = (digits, *RESOLUTIONS) if digits else RESOLUTIONS
    check_resolution(config["data"]["resolution"], None if needs_of(config) == "boxes" else allowed)
    check(config)
    _check_pairing(config)
    if config["steps"] is None and config["minutes"] is None:
        config["steps"], config["minutes"] = model["recipe"]["steps"], model["recipe"]["minutes"]
    if config["schedule_steps"] is None and config["minutes"] is None:
        config["schedule_steps"] = model["recipe"]["steps"] or model["recipe"]["schedule_steps"]

    for group, key in (path.split(".") for path in PATHS):  # for a resume from elsewhere
        if config[group].get(key) is not None:
            config[group][key] = os.path.abspath(os.path.expanduser(config[group][key]))
    config["trust"] = words(config["trust"])

    added, dropped = _names("add", config["add"]), _names("drop", config["drop"])
    wanted = {*_names("model.attached", model["attached"]), *added} - set(dropped)
    if "bcr" in wanted:
        wanted.discard("cr")  # bCR contains it
    if "ada" in wanted:
        wanted.discard("ada" if "diffaug" in added and "ada" not in added else "diffaug")  # they do the same job
    if unsuited := sorted(wanted - set(model)):
        suited = ", ".join(name for name in ATTACHMENT_NAMES if name in model)
        raise UserError(f"{unsuited[0]} does not suit a {model['name']}. It takes: {suited}.")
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


def check_plain(config: Config, given: Iterable[str]) -> None:
    """Refuse settings of a paper's discriminator while the plain one stands in for it."""
    settings = config["model"].get("discriminator", {})
    for key in given if settings.get("plain") and "_target_" not in settings else []:
        group, _, name = key.rpartition(".")
        if group == "model.discriminator" and name not in ("plain", "width", "max_width"):
            raise UserError(f"{key} has no effect on the plain discriminator. Give {group}.plain=false too.")


def unused_sections(model: Config) -> set[str]:
    """Those that belong to attachments which are not attached."""
    return set(ATTACHMENT_NAMES) - set(model["attached"]) | (set() if "aided" in model["attached"] else {"aid"})


def model_spec(config: Config, classes: list[str]) -> Config:
    """All that `models.build` needs, with plain defaults for what real data would say. Checkpoints hold it."""
    model, data = config["model"], config["data"]
    unused = {"recipe", *unused_sections(model)}
    facts = {key: data[key] for key in ("resolution", "channels", "fit")}
    if (needs := needs_of(config)) == "domains" and len(classes) != 2:
        classes = ["a", "b"]
    facts |= {"classes": classes, "class_sizes": [1] * len(classes)}
    if needs != "images" and len(classes) < 1 + (needs == "maps"):
        raise UserError(f"A {model['name']} needs classes: give the count or the names of its labels.")
    if needs == "maps":
        facts |= {"legend": {"names": classes, "defects": []}, "background": 0, "flip": data["flip"]}
    elif needs == "boxes":
        facts["box_sizes"] = None
    return {key: value for key, value in model.items() if key not in unused} | facts


def own_modules(config: Config) -> list[str]:
    """The modules of the user's own classes in the model."""
    parts = [part for part in config["model"].values() if isinstance(part, dict) and "_target_" in part]
    return sorted({str(part["_target_"]).rpartition(".")[0] for part in parts})
