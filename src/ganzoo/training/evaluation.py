"""Scores outside training: of a run, or of a folder of images."""

from collections import Counter
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from ganzoo.config.keys import words
from ganzoo.core import Config, UserError, fixed_subset, stream
from ganzoo.core.console import warn
from ganzoo.data.cache import Form, cached
from ganzoo.data.dataset import Dataset, Split
from ganzoo.data.described import open_pictures, readable_batches, report_broken
from ganzoo.data.folder import FolderSource
from ganzoo.data.migration import OtherImages
from ganzoo.metrics.features import load_features
from ganzoo.metrics.result import Result
from ganzoo.models.base import ZooModule
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.runtime import hardware
from ganzoo.tasks import task_of
from ganzoo.tasks.fid_kid import Scorer
from ganzoo.training.opening import data_of_run, open_model

MOST_IMAGES = 50_000
NOTHING_TO_SCORE = "metrics=none leaves nothing to evaluate. Choose inception, dinov2, fid2015 or fast."


def own_data(saved: Checkpoint, given: Config, trust: list[str]) -> Dataset:
    """A run's set as it is today. `given` may say where it has moved, and how to fit it."""
    data = saved["run"]["config"]["data"]
    return data_of_run(
        saved, data | {key: given.get(key) or data[key] for key in ("root", "fit")} | {"extra": None}, trust
    )


def _data_of(model: ZooModule, saved: Checkpoint, real: Path | None, given: Config, trust: list[str]) -> Dataset:
    if real is not None and model.needs == "images":
        with closing(open_pictures(real, "real", model.spec.get("ranges"))) as source:
            images = cached(source, Form(model.resolution, given["fit"] or model.spec["fit"], model.channels))
            return Dataset(Split(images), source.manifest)
    if "run" not in saved:
        fix = "Give the real images as real=PATH." if model.needs == "images" else "Give the folder of its run."
        raise UserError(f"This checkpoint does not say what it was trained on. {fix}")
    if real is not None:
        raise UserError(f"A {model.spec['name']} is scored on labelled images. Give their folder as data.root=.")
    try:
        try:
            return own_data(saved, given, trust)
        except OtherImages:  # it is being scored on another set, which today's rules read
            saved["run"]["record"]["format_1_digest"] = None
            return own_data(saved, given, trust)
    except UserError as error:
        key = "real" if model.needs == "images" else "data.root"
        raise UserError(f"{error} If the run's images have moved, give {key}=PATH.") from None


def score_run(path: Path, real: Path | None, config: Config, borrowed: Dataset | None = None) -> Result:
    """By default with the run's own data and counts, so that the run's own network gives its summary's scores.

    `borrowed` is the data of another run, with which this one is to be ranked.
    """
    model, saved = open_model(path, config)
    if config["data"]["resolution"] not in (None, model.resolution):
        raise UserError(f"A run is scored at its own resolution, {model.resolution}. Leave out data.resolution.")
    data = borrowed or _data_of(model, saved, real, config["data"], words(config["trust"]))
    if data.names != model.classes:
        if model.needs != "images":
            raise UserError(f"The run knows {', '.join(model.classes)}, and this set has {', '.join(data.names)}.")
        data = Dataset(Split(data.train.images), data.manifest)
    report_broken(data.train.images.broken)
    if model.needs != "images" and data.val is not None and np.isin(data.val.seen, model.seen.numpy()).any():
        if borrowed:
            raise UserError("It was trained on some of those validation photos.")
        warn("the run was trained on some of these validation photos, so its scores are flattered.")
    own = saved["run"]["config"]["metrics"] if "run" in saved else {"samples": 500, "reference": 1000}
    inherited = {
        key: own[key] for key in ("samples", "reference", "judge") if config["metrics"][key] is None and key in own
    }
    if (evaluator := task_of(model).evaluator(data, config["metrics"] | inherited)) is None:
        raise UserError(NOTHING_TO_SCORE)
    return evaluator.score(final=True, seed=config["seed"])


def _usual_side(source: FolderSource) -> int:
    """The commonest shorter side among some of the images."""
    sides: Counter[int] = Counter()
    for index in islice(stream(0, 0, "sides").permutation(len(source.names)), 1000):
        with suppress(Exception):  # broken files are named when all are read
            sides[min(source.read(index, None).size)] += 1
        if sides.total() == 16:
            break
    if not sides:
        raise UserError(f"fake={source.root} has no readable image.")
    return min(sides.most_common(1)[0][0], 1024)


def score_folders(real: Path, fake: Path, config: Config) -> Result:
    hardware.keep_freed_memory()
    metrics, fit = config["metrics"], config["data"]["fit"] or "crop"
    if metrics["name"] == "none":
        raise UserError(NOTHING_TO_SCORE)
    with (
        closing(open_pictures(real, "real")) as reals,
        closing(open_pictures(fake, "fake", reals.ranges)) as fakes,
    ):
        resolution = config["data"]["resolution"] or _usual_side(fakes)
        reference = cached(reals, Form(resolution, fit))
        report_broken(reference.broken)
        network = load_features(metrics["name"], resolution, metrics["weights"])
        scorer = Scorer(network, reference, metrics["reference"] or MOST_IMAGES, hardware.pick_device(config["device"]))
        chosen = fakes.only(fixed_subset(len(fakes.names), metrics["samples"] or MOST_IMAGES))
        result = scorer((images for _, images in readable_batches(chosen, resolution, fit, 3, "Scoring")), final=True)
    result.protocol["fit"] = fit
    return result
