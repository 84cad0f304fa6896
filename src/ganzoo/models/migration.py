"""Brings a checkpoint of an earlier format up to today's, one format at a time."""

import re
from contextlib import suppress
from typing import Any

from ganzoo.core import Config, UserError, registry

FORMAT_VERSION = 3
_KIND_BY_SECTION = {"joint": "bigan", "likeness": "vaegan", "critic": "aae", "growing": "stylegan", "ylg": "sygan"}
_KIND_BY_SECTION |= {"spade": "gaugan"}
_KIND_BY_NETWORK = {"cascade": "crn", "refiner": "sims", "modulated": "stylegan2", "projected": "projected"}
_KIND_BY_FAMILY = {"gan": "gan", "paint": "pix2pixhd", "translate": "cyclegan", "segment": "unet", "detect": "ssd"}


def migrate(checkpoint: dict[str, Any], name: object = "This") -> None:
    """In place. `name` is what an error calls the file."""
    header = checkpoint.get("ganzoo") if isinstance(checkpoint, dict) else None
    if not isinstance(header, dict) or not isinstance(header.get("format"), int) or header["format"] < 1:
        raise UserError(f"{name} is not a ganzoo checkpoint.")
    if header["format"] > FORMAT_VERSION:
        raise UserError(f"{name} has format {header['format']}, and this ganzoo reads {FORMAT_VERSION}. Upgrade it.")
    with suppress(KeyError, TypeError, AttributeError):  # `restore` names what a malformed one lacks
        for step in (_from_format_1, _from_format_2)[header["format"] - 1 :]:
            step(checkpoint)
            header["format"] += 1


def _from_format_1(checkpoint: dict[str, Any]) -> None:
    """Its run read and split its set by older rules, which `data.migration` follows."""
    checkpoint["ganzoo"]["spec"]["ranges"] = {"integer": [0.0, 65535.0]}
    if run := checkpoint.get("run"):
        keys: Config = dict.fromkeys(("keep", "format", "images", "annotations", "masks"))
        keys |= {"resplit": False, "near_copies": True}
        run["config"]["data"] |= keys | ({"instances": False} if "labels" in run["config"]["data"] else {})
        run["record"]["format_1_digest"], run["data_digest"] = run["data_digest"], None


def _kind(spec: Config) -> str:
    """That of its name, unless it is a model of the user's own. Then its parts say which class it needs."""
    networks = [spec.get(role, {}).get("kind") for role in ("generator", "discriminator")]
    kinds = [kind for section, kind in _KIND_BY_SECTION.items() if section in spec]
    kinds += [kind for network, kind in _KIND_BY_NETWORK.items() if network in networks]
    needed = (*kinds, _KIND_BY_FAMILY[spec["family"]])[0]
    if spec["name"] not in registry.names("model"):
        return needed
    named, base = (registry.lookup("model", kind, "model.kind") for kind in (spec["name"], needed))
    return spec["name"] if issubclass(named, base) or (not kinds and named.needs == base.needs) else needed


def _from_format_2(checkpoint: dict[str, Any]) -> None:
    """It named no class, had a BatchNorm in each SPADE skip, and a run's was not one of Lightning's."""
    spec, state, run = checkpoint["ganzoo"]["spec"], checkpoint["state_dict"], checkpoint.get("run")
    kind, networks = _kind(spec), ("generator", "discriminator", "encoder", "critic")
    for model in (spec, *([run["config"]["model"]] if run else [])):
        for name, section in list(model.items()):
            if isinstance(section, dict) and "_target_" in section and name not in networks:
                del model[name]  # it was never built
        model["kind"] = kind
    spade = spec.get("generator", {}).get("kind") == "spade" and "_target_" not in spec["generator"]
    kept = (name for name in state if not (spade and ".skip_norm.norm." in name))
    checkpoint["state_dict"] = {re.sub(r"^(terms\.[ab]\.)terms\.", r"\1", name): state[name] for name in kept}
    if run:
        _as_lightnings(checkpoint, run["config"], run["record"])


def _as_lightnings(checkpoint: dict[str, Any], config: Config, record: Config) -> None:
    """The run's record becomes the state of Lightning's loop, of the model's clock and of the callback that scores."""
    steps, family = checkpoint["ganzoo"]["steps"], config["model"]["family"]
    config["model"]["recipe"]["scores"] = "label_scores" if family in ("segment", "detect") else "fid_kid"
    config["model"]["recipe"] |= {"any_resolution": True} if family == "detect" else {}
    batches, made = steps * config["model"].get("d_steps", 1), {"ready": steps, "completed": steps}
    loop = {
        "epoch_loop.manual_optimization.optim_step_progress": {"total": made, "current": made},
        "epoch_loop.state_dict": {"_batches_that_stepped": batches},
    }
    scores = {key: record.pop(key) for key in ("scored_step", "best_step", "best_standing")}
    checkpoint["ganzoo"]["seed"] = config["seed"]
    checkpoint |= {
        "pytorch-lightning_version": "2.6.0",
        "global_step": steps,
        "loops": {"fit_loop": loop},
        "lr_schedulers": [],
        "clock": {"seconds": record.pop("train_seconds"), "images": batches * config["data"]["batch_size"]},
        "callbacks": {f"Scores[{config['metrics']['name']}]": scores | {"seconds": record.pop("curve_seconds")}},
    }
