"""Scores outside training: of a run, or of a folder of images."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ganzoo import hardware
from ganzoo.config import Config
from ganzoo.data.cache import ImageSet, cached
from ganzoo.data.described import open_data, readable_batches, report_broken
from ganzoo.data.folder import FolderSource
from ganzoo.draws import stream
from ganzoo.errors import UserError
from ganzoo.metrics.features import load_features
from ganzoo.metrics.scorer import Scorer, pick
from ganzoo.metrics.scores import Result
from ganzoo.runs.opening import open_model
from ganzoo.tasks import task_of

MOST_IMAGES = 50_000


def _scorer(config: Config, real: ImageSet, most: int) -> Scorer:
    metrics = config["metrics"]
    report_broken(real.broken)
    network = load_features(metrics["name"], real.shape[1], metrics["weights"])
    return Scorer(network, real, metrics["reference"] or most, hardware.pick_device(config["device"]))


def score_run(path: Path, real: Path | None, config: Config) -> Result:
    """By default with the run's own data and counts, so that the run's own network gives its summary's scores."""
    model, trained = open_model(path, config)
    data = config["data"]
    if data["resolution"] not in (None, model.resolution):
        raise UserError(f"A run is scored at its own resolution, {model.resolution}. Leave out data.resolution.")
    fit = data["fit"] or model.spec["fit"]
    classes = None
    if real is not None:
        images = cached(FolderSource(real, "real"), model.resolution, fit, model.channels)
    elif trained is None:
        raise UserError(f"{path} does not say what it was trained on. Give the real images as real=PATH.")
    else:
        try:
            images, classes = open_data(trained["data"] | {"fit": fit, "root": data["root"] or trained["data"]["root"]})
        except UserError as error:
            raise UserError(f"{error} If the run's images have moved, give real=PATH.") from None
    classes = classes if classes is not None and classes.names == model.classes else None
    counts = {"samples": 500, "reference": 1000} if trained is None else trained["metrics"]
    samples = config["metrics"]["samples"] or counts["samples"]
    return task_of(model).score(_scorer(config, images, counts["reference"]), classes, samples, config["seed"], True)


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
    fakes, fit = FolderSource(fake, "fake"), config["data"]["fit"] or "crop"
    resolution = config["data"]["resolution"] or _usual_side(fakes)
    scorer = _scorer(config, cached(FolderSource(real, "real"), resolution, fit), MOST_IMAGES)
    fakes.keep(pick(len(fakes.names), config["metrics"]["samples"] or MOST_IMAGES))
    result = scorer(images for _, images in readable_batches(fakes, resolution, fit, 3, "Scoring"))
    result.protocol["fit"] = fit
    return result
