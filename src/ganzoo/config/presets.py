"""What a model's config leaves open: its size, and which attachments it has."""

from collections.abc import Iterable, Sequence
from math import log2
from typing import Any, Literal, get_args

from omegaconf import DictConfig

from ganzoo.config.compose import plain
from ganzoo.config.keys import words
from ganzoo.config.sizes import Size
from ganzoo.core import UserError, check_choice, registry
from ganzoo.core.geometry import NATIVE, Geometry, needs_of, resolution_of, shape_of
from ganzoo.core.settings import Config, Resolution, Seed, check, whole

MOST_WITH_CROP = 16384  # pixels a side
UPSAMPLING = ("base_resolution", "upsampling", "upsampler", "upsampler_discriminator")  # keys below model.


class _Settings:
    size: Literal["auto", Size]
    seed: Seed


def choose_size(composed: DictConfig) -> None:
    """size=auto is medium with CUDA, and small without."""
    if composed.size == "auto":
        from ganzoo.runtime.hardware import pick_device

        composed.size = "medium" if pick_device(composed.trainer.accelerator).type == "cuda" else "small"


def _check_side(key: str, value: Any, any_side: bool, further: int | None = None, other_forms: str = "") -> None:
    allowed = (further, *get_args(Resolution)) if further else get_args(Resolution)
    if any_side:
        if fix := whole(32, 2048)(value):
            raise UserError(f"{key}={value} is not valid. {fix}{other_forms}")
    elif type(value) is not int or value not in allowed:
        size = value if type(value) in (int, float) and value > 0 else allowed[0]
        near = min(allowed, key=lambda choice: abs(log2(choice / size)))
        raise UserError(f"{key}={value} is not valid: use a power of two from 32 to 1024, such as {near}.{other_forms}")


def check_resolution(data: Config, any_side: bool = False, further: int | None = None) -> None:
    """A single side must be a power of two, or the one `further` side, unless `any_side` will do.

    It also brings data.resolution to its usual spelling.
    """
    value, crop = data["resolution"], data["crop"]
    shape, native = shape_of(value), str(value).strip().lower() == NATIVE
    if crop is not None:
        _check_side("data.crop", crop, any_side or data.get("pyramid") is True)
    if native and crop is None:
        raise UserError(
            "data.resolution=native needs data.crop too, such as data.crop=128, since photos differ in size."
        )
    least, most = (crop, MOST_WITH_CROP) if crop else (32, 2048 if any_side else 1024)
    if (shape is None and not native) or (type(value) is int and crop is None):
        _check_side("data.resolution", value, any_side, further, " For another shape, give width by height: 256x128.")
    elif shape and not least <= min(shape) <= max(shape) <= most:
        reason = f", to hold crops of {crop}" if crop else ""
        raise UserError(f"data.resolution={value} is not valid: each side must be from {least} to {most}{reason}.")
    if native or (shape and (shape[0] != shape[1] or shape[0] in get_args(Resolution))):
        data["resolution"] = resolution_of(shape)
    elif shape and type(value) is not int:
        data["resolution"] = f"{shape[1]}x{shape[0]}"


def attachment_names(model: Config) -> list[str]:
    """The registry's, and then those sections of the user's own that are marked as optional."""
    own = (name for name, section in model.items() if isinstance(section, dict) and section.get("optional"))
    return list(dict.fromkeys([*registry.names("attachment"), *own]))


def _attached(model: Config, add: str | Sequence[str] | None, drop: str | Sequence[str] | None) -> list[str]:
    known = {name.lower(): name for name in attachment_names(model)}

    def chosen(key: str, value: str | Sequence[str] | None) -> set[str]:
        names = [word.lower() for word in words(value) if word.lower() != "none"]
        for name in names:
            check_choice(key, name, known)
        return {known[name] for name in names}

    added, dropped = chosen("add", add), chosen("drop", drop)
    wanted = (chosen("model.attached", model["attached"]) | added) - dropped
    if "bcr" in wanted:
        wanted.discard("cr")  # bCR contains it
    if "ada" in wanted:
        wanted.discard("ada" if "diffaug" in added and "ada" not in added else "diffaug")  # they do the same job
    if unsuited := sorted(wanted - set(model)):
        suited = ", ".join(name for name in known.values() if name in model)
        raise UserError(f"{unsuited[0]} does not suit a {model['name']}. It takes: {suited}.")
    return [name for name in known.values() if name in wanted]


def with_attachments(composed: DictConfig) -> Config:
    """Plain values, in which `model.attached` follows add= and drop=. size=auto has the values of size=small."""
    config = plain(composed)
    model, recipe = config["model"], config["model"]["recipe"]
    check({"base_resolution": Resolution | None}, model, "model.")
    if config["data"]["pyramid"] is True and model["family"] in ("gan", "paint", "translate"):
        raise UserError("data.pyramid is for model=ssd, model=unet and experiment=defects. Leave it out.")
    if config["data"]["pyramid"] is True and config["data"]["crop"] is None:
        config["data"]["crop"] = recipe.get("crop", 64)
    check_resolution(config["data"], recipe.get("any_resolution", False), recipe.get("mnist_resolution"))
    check(_Settings, config)
    if not isinstance(model.get("loss", {}), dict):
        check_choice("model.loss", model["loss"], registry.names("adversarial"))
    model["attached"] = _attached(model, config["add"], config["drop"])
    return config


def geometry_of(config: Config) -> Geometry:
    model = config["model"]
    return Geometry.of(config["data"] | {"base_resolution": model.get("base_resolution")}, needs_of(model))


def unused_sections(config: Config) -> set[str]:
    """Those of the attachments that are not attached, and of an upsampler that is not needed."""
    model = config["model"]
    unused = set(attachment_names(model)) - set(model["attached"])
    unused |= set() if "aided" in model["attached"] else {"aid"}  # its network has a section of its own
    return unused | set(UPSAMPLING if geometry_of(config).upsampling == 1 else ())


def check_attached(model: Config, given: Sequence[str]) -> None:
    """Refuse settings that would silently do nothing. A sweep over `add` or `drop` may share them among its jobs."""
    for key in [] if {"add", "drop"} & set(given) else given:
        name = key.removeprefix("model.").partition(".")[0]
        if name in attachment_names(model) and name not in model["attached"]:
            raise UserError(f"{key} has no effect, because {name} is not attached. Give add={name} too.")


def check_plain(model: Config, given: Iterable[str]) -> None:
    """Refuse settings of a paper's discriminator while the plain one stands in for it."""
    settings = model["discriminator"] if isinstance(model.get("discriminator"), dict) else {}
    for key in given if settings.get("plain") and "_target_" not in settings else []:
        group, _, name = key.rpartition(".")
        if group == "model.discriminator" and name not in ("plain", "width", "max_width"):
            raise UserError(f"{key} has no effect on the plain discriminator. Give {group}.plain=false too.")
