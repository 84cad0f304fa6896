"""What each key may hold."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from math import isfinite, log2
from typing import Any

from ganzoo.config import Config
from ganzoo.config.compose import flattened
from ganzoo.config.resolvers import SIZES
from ganzoo.core.errors import UserError, check_choice, suggestion
from ganzoo.files.paths import existing

OBJECT_FORMATS = ("coco", "voc", "labelme", "cvat", "createml", "csv", "yolo")  # where several agree, the first is read
FORMATS = {"boxes": OBJECT_FORMATS, "folder": ("folders",), "motorbike": ("folders",)}  # of each reader
FORMATS |= dict.fromkeys(("masks", "fruit"), ("masks", "coco", "voc", "labelme", "cvat", "yolo"))
RESOLUTIONS = (32, 64, 128, 256, 512, 1024)
LOSS_NAMES = (
    "minimax",
    "nonsaturating",
    "least_squares",
    "hinge",
    "wasserstein",
    "relativistic",
    "relativistic_average",
)

Rule = Callable[[Any], str | None]
"""Returns what is wrong with a value, if anything is."""


def whole(least: int, most: int = 10**9) -> Rule:
    def rule(value: Any) -> str | None:
        return (
            None if type(value) is int and least <= value <= most else f"Give a whole number from {least} to {most:,}."
        )

    return rule


def number(fits: Callable[[float], bool], wanted: str) -> Rule:
    return lambda value: None if type(value) in (int, float) and isfinite(value) and fits(value) else f"Give {wanted}."


def one_of(*choices: object) -> Rule:
    return lambda value: None if value in choices else suggestion(value, ["null" if c is None else c for c in choices])


def optional(rule: Rule) -> Rule:
    return lambda value: None if value is None else rule(value)


def list_of(rule: Rule, wanted: str, length: int | None = None) -> Rule:
    def check(value: Any) -> str | None:
        fits = isinstance(value, list) and length in (None, len(value)) and not any(map(rule, value))
        return None if fits else f"Give {wanted}."

    return check


def listed_or_one(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def boolean(value: Any) -> str | None:
    return None if isinstance(value, bool) else "Give true or false."


def name(value: Any) -> str | None:
    return None if type(value) in (str, int) and str(value).strip() else "Give a name."


POSITIVE = number(lambda value: value > 0, "a number above 0")
NOT_NEGATIVE = number(lambda value: value >= 0, "a number that is not negative")
SHARE = number(lambda value: 0 <= value <= 1, "a number from 0 to 1")
DECAY = number(lambda value: 0 <= value < 1, "a number from 0 to just under 1")

# The first pattern that matches a key decides.
RULES: dict[str, Rule] = {
    "size": one_of("auto", *SIZES),
    "seed data.options.seed": whole(0, 2**63 - 1),
    "n frames accumulate log_every score_every grid_every data.options.count model.*every": whole(1),
    "data.batch_size": whole(1, 65536),
    "cores steps schedule_steps checkpoint.every_steps checkpoint.keep_every *.recipe.steps": optional(whole(1)),
    "minutes checkpoint.every_minutes *.recipe.minutes": optional(POSITIVE),
    "truncation": optional(NOT_NEGATIVE),
    "freeze model.encoder.depth model.generator.embedding": whole(0, 4096),
    "data.classes": lambda value: None if isinstance(value, bool) or value == "leaf" else "Give true, false or leaf.",
    "data.keep": optional(list_of(name, "a list of folders' names, such as [Banana,Apple]")),
    "data.images data.annotations data.masks": optional(
        lambda value: list_of(name, "a path below data.root, or a list of them")(listed_or_one(value))
    ),
    "data.instances data.resplit data.near_copies training_data prune": boolean,
    "days": NOT_NEGATIVE,
    "data.channels": one_of(1, 3),
    "data.fit": one_of("crop", "pad", "stretch", None),
    "data.limit model.neck model.fitted_boxes metrics.validation": optional(whole(1)),
    "data.extra_share": number(lambda value: 0 <= value < 1, "a share from 0 to just under 1"),
    "data.zoom": list_of(
        number(lambda value: 0.1 <= value <= 10, ""), "two zooms from 0.1 to 10, such as [0.8,1.5]", 2
    ),
    "data.turn": number(lambda value: 0 <= value <= 180, "degrees from 0 to 180"),
    "data.color data.backdrop margin": SHARE,
    "data.labels": optional(lambda value: None if isinstance(value, list) else "Give [name,…] or {name:value,…}."),
    "data.defects": optional(lambda value: None if isinstance(value, list) else "Give a list of names, such as [rot]."),
    "seeds": optional(list_of(whole(0), "a list of seeds, such as [0,1,2]")),
    "mix": optional(boolean),
    "confidence": optional(SHARE),
    "model.warmup": whole(0, 100_000),
    "model.memory model.*.hidden model.*.candidates model.*.scales model.*.halvings": whole(1, 100_000),
    "model.backbone.stride": one_of(8, 16, 32),
    "model.perceptual.layers model.decoders.layers": list_of(NOT_NEGATIVE, "a weight for each layer, such as [0.5,1]"),
    "model.spade model.ylg *.sparse *.plain *.pretrained": boolean,
    "model.discriminator.pixels": whole(0, 65536),
    "model.dice model.weight_decay model.*.pixels": NOT_NEGATIVE,
    "metrics.*samples metrics.reference": optional(whole(2, 1_000_000)),
    "overwrite onnx *.flip data.photometric logger.offline model.shared_pass": boolean,
    "*.spectral *.split *.unary *.projection *.stochastic *.skip *.transposed *.tied *.light *.residual": boolean,
    "trainer.precision": one_of("auto", "32-true", "32", 32, "bf16-mixed", "bf16"),
    "trainer.accelerator device": one_of("auto", "cpu", "gpu", "cuda", "mps"),
    "trainer.num_nodes": whole(1),
    "model.loss": one_of(*LOSS_NAMES),
    "model.d_steps model.*.depth": whole(1, 100),
    "model.latent.size model.*.width model.gfq.codes model.*.group model.*.side": whole(1, 65536),
    "model.fq.codes": lambda value: next(filter(None, map(whole(1, 65536), listed_or_one(value))), None),
    "model.*.mapping model.*.levels": whole(1, 100),
    "model.*.outer": one_of(1, 3, 5, 7),
    "model.*.rebuilt": one_of(16, 32, 64, 128),
    "model.ada.span": POSITIVE,
    "model.growing": number(lambda value: 0 <= value <= 0.8, "a share from 0 to 0.8"),
    "model.*.mixing model.*.losers model.*.final model.lecam.start model.ada.target": SHARE,
    "model.*.max_width model.*.attention": optional(whole(1, 65536)),
    "model.latent.kind": one_of("normal", "uniform"),
    "model.*.blocks": one_of("plain", "residual"),
    "model.*.norm": one_of("batch", "layer", "instance", None),
    "model.encoder.resolution": one_of(*RESOLUTIONS),
    "model.fq.mode": one_of("loss", "quantize"),
    "model.*fq.layers": list_of(whole(-99), "a list of block numbers, such as [1,2]"),
    "model.betas": list_of(DECAY, "two numbers below 1, such as [0.5,0.999]", 2),
    "model.*.decay": DECAY,
    "model.lr_decay model.*.shift model.diffaug.* model.*.slope": SHARE,
    "model.lr.* model.*weight model.*.noise model.ema.ramp": NOT_NEGATIVE,
}


def check(config: Config) -> None:
    for key, value in flattened(config):
        parts = key.split(".")
        if len(parts) > 2 and parts[0] == "model" and "_target_" in config["model"][parts[1]]:
            continue  # a user's own class takes what it likes
        if key.startswith(("data.labels.", "stages.", "contrast.", "study.")):
            continue  # these keys are the user's own names
        rules = (rule for patterns, rule in RULES.items() if any(fnmatchcase(key, p) for p in patterns.split()))
        if (rule := next(rules, None)) and (fix := rule(value)):
            raise UserError(f"{key}={'null' if value is None else value} is not valid. {fix}")


def check_root(data: Config) -> None:
    """Find a wrong path now, before the slow imports. MNIST and CIFAR-10 may be downloaded to a new folder."""
    holds = {"folder": "images", "masks": "images with masks", "boxes": "images with annotation files"}
    if data["reader"] in holds and data["root"] is None:
        raise UserError(f"data={data['reader']} needs data.root=PATH: a folder or a zip of {holds[data['reader']]}.")
    if data["reader"] == "domains" and (data["root"] is None) == (data["a"] is None or data["b"] is None):
        raise UserError("data=domains needs data.a=PATH and data.b=PATH, or else a data.root with trainA/ and trainB/.")
    for key in ("format", "images", "annotations", "masks", "keep", "resplit"):
        if data[key] and data["reader"] not in FORMATS and (key, data["reader"]) != ("resplit", "domains"):
            raise UserError(f"data.{key} means nothing for data={data['name']}. Leave it out.")
    if data["format"] is not None:
        check_choice("data.format", data["format"], FORMATS[data["reader"]])
    for key in ("a", "b", "extra"):
        if data.get(key) is not None:
            existing(f"data.{key}", data[key])
    if data["reader"] == "orchard" and data["root"] is not None:
        raise UserError("data=orchard is built in, and does not read data.root. For your own images, add data=folder.")
    if data["reader"] not in ("mnist", "cifar10") and data["root"] is not None:
        existing("data.root", data["root"])


def check_resolution(value: Any, allowed: tuple[int, ...] | None) -> None:
    """With `allowed` as None, it need not be a power of two."""
    if allowed is None:
        if fix := whole(32, 2048)(value):
            raise UserError(f"data.resolution={value} is not valid. {fix}")
    elif type(value) is not int or value not in allowed:
        size = value if type(value) in (int, float) and value > 0 else allowed[0]
        near = min(allowed, key=lambda choice: abs(log2(choice / size)))
        raise UserError(f"data.resolution={value} is not valid: use a power of two from 32 to 1024, such as {near}.")
