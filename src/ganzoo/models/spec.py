"""A model's spec: its section of a resolved config, and the facts about its data. Checkpoints hold it."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from ganzoo.config.compose import compose_training
from ganzoo.config.keys import flattened
from ganzoo.config.presets import check_plain, choose_size, unused_sections, with_attachments
from ganzoo.core import Config, UserError, check
from ganzoo.data.dataset import Dataset
from ganzoo.data.described import untrained_labels
from ganzoo.data.readers import DataSettings, Needs

DATA_FACTS = {
    "resolution",
    "crop",
    "pyramid",
    "channels",
    "fit",
    "flip",
    "ranges",
    "classes",
    "class_sizes",
    "legend",
    "background",
}
FACTS = DATA_FACTS | {
    "balance",
    "box_sizes",
    "levels",
    "published",
    "derived_from",
    "aspect",
    "only_into",
}  # all that is not a setting


def preset_config(preset: str, values: Config) -> Config:
    """The config that `model=preset` and these nested values mean."""
    composed = compose_training({"model": preset}, values)
    choose_size(composed)
    config = with_attachments(composed)
    check(DataSettings, config["data"], "data.")
    check_plain(config["model"], dict(flattened(values)))
    return config


def spec_without_data(config: Config, classes: Sequence[str], needs: Needs) -> Config:
    """It has plain defaults for what only real data could say."""
    model, data = config["model"], config["data"]
    names = ["a", "b"] if needs == "domains" and len(classes) != 2 else list(classes)
    if needs != "images" and len(names) < 1 + (needs == "maps"):
        raise UserError(f"A {model['name']} needs classes: give the count or the names of its labels.")
    unused = {"recipe", *unused_sections(config)}
    spec = {key: value for key, value in model.items() if key not in unused}
    spec |= {key: data[key] for key in ("resolution", "channels", "fit")}
    spec |= {"crop": data["crop"]} if data.get("crop") else {}
    spec |= {"pyramid": True} if data["pyramid"] is True else {}
    spec |= {"balance": data["balance"]} if needs == "images" and names else {}
    spec |= {"classes": names, "class_sizes": [1] * len(names)}
    if needs == "maps":
        spec |= {"legend": {"names": names, "defects": []}, "background": 0, "flip": data["flip"]}
    return spec


def origin_of(spec: Config) -> str | None:
    """The kind of published file that a model's weights came from, however much they have been trained since."""
    return spec.get("published") or spec.get("derived_from")


def class_sizes(data: Dataset) -> list[int]:
    return [] if data.train.classes is None else np.bincount(data.train.classes, minlength=len(data.names)).tolist()


def facts_of(data: Dataset) -> Config:
    """What a spec records of its data. None of it changes the shape of a network."""
    if gap := untrained_labels(data):
        raise UserError(gap)
    facts: Config = {"classes": list(data.names), "class_sizes": class_sizes(data), "ranges": data.manifest.ranges}
    if data.train.maps and data.legend:
        facts |= {"legend": asdict(data.legend), "background": data.legend.background}
    return facts
