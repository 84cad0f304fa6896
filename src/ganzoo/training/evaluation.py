"""Scores outside training: of a run, or of a folder of images."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from torch import Tensor

from ganzoo.config.keys import words
from ganzoo.core import Config, UserError, fixed_subset, stream
from ganzoo.core.console import tracked, warn
from ganzoo.core.geometry import Shape, resolution_of, shape_of
from ganzoo.data.arrays import images_in, is_npz, statistics_in
from ganzoo.data.cache import cached
from ganzoo.data.dataset import Dataset
from ganzoo.data.described import open_pictures, readable_batches, report_broken
from ganzoo.data.folder import FolderSource
from ganzoo.data.loading import loaded
from ganzoo.data.migration import OtherImages
from ganzoo.data.reading import Form
from ganzoo.data.source import ArraySource, Source
from ganzoo.metrics.features import load_features
from ganzoo.metrics.result import Result
from ganzoo.metrics.statistics import Statistics
from ganzoo.models.base import ZooModule
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.sampling import NoiseToImage
from ganzoo.runtime import allocator, hardware
from ganzoo.tasks import task_of
from ganzoo.tasks.fid_kid import Scorer
from ganzoo.training.opening import data_of_run, open_model

MOST_IMAGES = 50_000
NOTHING_TO_SCORE = "metrics=none leaves nothing to evaluate. Choose inception, dinov2, clip, fid2015 or fast."


def own_data(saved: Checkpoint, given: Config, trust: list[str]) -> Dataset:
    """A run's set as it is today. `given` may say where it has moved, and how to fit it."""
    data = saved["run"]["config"]["data"]
    return data_of_run(
        saved, data | {key: given.get(key) or data[key] for key in ("root", "fit")} | {"extra": None}, trust
    )


def _pictures(path: Path, key: str, ranges: Config | None = None) -> Source:
    return images_in(path, key) if is_npz(path) else open_pictures(path, key, ranges)


def _statistics(real: Path | None, config: Config) -> Statistics | None:
    if real is None or not is_npz(real) or (found := statistics_in(real, "real")) is None:
        return None
    if not config.get("metrics_chosen"):
        raise UserError(
            f"real={real} does not say which network its statistics are from, so name it. For those of TTUR, "
            "pytorch-fid and guided-diffusion, give metrics=fid2015."
        )
    return Statistics(real.name, *found)


def _data_of(model: ZooModule, saved: Checkpoint, real: Path | None, given: Config, trust: list[str]) -> Dataset:
    if real is not None and model.needs == "images":
        with closing(_pictures(real, "real", model.spec.get("ranges"))) as source:
            settings = model.spec | {"fit": given["fit"] or model.spec["fit"], "classes": False}
            return Dataset(loaded(source, settings | {"keep": None}, "images"), source.manifest)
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
    if config["data"]["resolution"] not in (None, own_resolution := model.spec["resolution"]):
        raise UserError(f"A run is scored at its own resolution, {own_resolution}. Leave out data.resolution.")
    own = saved["run"]["config"]["metrics"] if "run" in saved else {"samples": 500, "reference": 1000}
    if isinstance(model, NoiseToImage) and (statistics := _statistics(real, config)):
        if config["metrics"]["name"] == "none":
            raise UserError(NOTHING_TO_SCORE)
        count = config["metrics"]["samples"] or own["samples"]
        chunks = tracked(
            model.stream(range(count), config["seed"], purpose="report"), -(-count // model.chunk), "Scoring"
        )
        result = statistics.score(chunks, model.resolution, config["metrics"], model.device)
        result.protocol["seed"] = config["seed"]
        return result
    data = borrowed or _data_of(model, saved, real, config["data"], words(config["trust"]))
    if data.names != model.classes:
        if model.needs != "images":
            raise UserError(f"The run knows {', '.join(model.classes)}, and this set has {', '.join(data.names)}.")
        data = replace(data, train=replace(data.train, classes=None))
    report_broken(data.train.images.broken)
    if (
        (model.needs != "images" or data.holdout)
        and data.val is not None
        and np.isin(data.val.seen, model.seen.numpy()).any()
    ):
        if borrowed:
            raise UserError("It was trained on some of those validation photos.")
        warn("the run was trained on some of these validation photos, so its scores are flattered.")
    inherited = {
        key: own[key] for key in ("samples", "reference", "judge") if config["metrics"][key] is None and key in own
    }
    if (evaluator := task_of(model).evaluator(data, config["metrics"] | inherited)) is None:
        raise UserError(NOTHING_TO_SCORE)
    return evaluator.score(final=True, seed=config["seed"])


def _usual_resolution(source: Source) -> int | str:
    """The size that some of the images all have, or else their commonest shorter side."""
    sides: Counter[Shape] = Counter()
    for index in islice(stream(0, 0, "sides").permutation(len(source.names)), 1000):
        with suppress(Exception):  # broken files are named when all are read
            sides[source.read(int(index), None).size[::-1]] += 1
        if sides.total() == 16:
            break
    if not sides:
        raise UserError(f"fake={source.origin} has no readable image.")
    if len(sides) == 1 and max(shape := next(iter(sides))) <= 1024:
        return resolution_of(shape)
    return min(Counter(map(min, sides.elements())).most_common(1)[0][0], 1024)


def _fake_batches(fakes: Source, resolution: int | str, fit: str, most: int | None) -> Iterator[Tensor]:
    chosen = fixed_subset(len(fakes.names), most or MOST_IMAGES)
    assert isinstance(fakes, FolderSource | ArraySource)
    return (images for _, images in readable_batches(fakes.only(chosen), Form(resolution, fit), "Scoring"))


def score_folders(real: Path, fake: Path, config: Config) -> Result:
    allocator.keep_freed_memory()
    metrics, fit, device = config["metrics"], config["data"]["fit"] or "crop", hardware.pick_device(config["device"])
    if metrics["name"] == "none":
        raise UserError(NOTHING_TO_SCORE)
    with ExitStack() as stack:
        statistics = _statistics(real, config)
        reals = None if statistics else stack.enter_context(closing(_pictures(real, "real")))
        fakes = stack.enter_context(closing(_pictures(fake, "fake", getattr(reals, "ranges", None))))
        resolution = config["data"]["resolution"] or _usual_resolution(fakes)
        side = max(shape_of(resolution) or ())
        batches = _fake_batches(fakes, resolution, fit, metrics["samples"])
        if reals is None:
            assert statistics is not None
            result = statistics.score(batches, side, metrics, device)
        else:
            reference = cached(reals, Form(resolution, fit))
            report_broken(reference.broken)
            network = load_features(metrics["name"], side, metrics["weights"])
            result = Scorer(network, reference, metrics["reference"] or MOST_IMAGES, device)(batches, final=True)
    result.protocol["fit"] = fit
    return result
