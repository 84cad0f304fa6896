"""The keys below `data.`, and what each reader of a data set offers. It imports no torch."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from ganzoo.core import UserError, check_choice, registry
from ganzoo.core.settings import Config, Count, Seed, Share, Width, list_of, number, rule
from ganzoo.files.paths import existing

Needs = Literal["images", "maps", "boxes", "domains"]
"""What a model's batches must hold: images alone or with classes, label maps, boxes, or images of two domains."""

OBJECT_FORMATS = ("coco", "voc", "labelme", "cvat", "createml", "csv", "yolo")  # where several agree, the first is read
Fit = Literal["crop", "pad", "stretch", None]
_Name = Annotated[str, rule(lambda value: type(value) in (str, int) and str(value).strip(), "a name")]
_Paths = Annotated[Any, list_of(_Name, "a path below data.root, or a list of them", or_one=True)]
_Zoom = Annotated[float, number(lambda value: 0.1 <= value <= 10, "")]


def _is_fold(value: Any) -> bool:
    whole = isinstance(value, list) and [*map(type, value)] == [int, int]
    return whole and 1 <= value[0] <= value[1] and value[1] > 1


class _OrchardSettings:
    count: Count
    seed: Seed


class DataSettings:
    """conf/family/images.yaml says what they mean."""

    batch_size: Width
    channels: Literal[1, 3]
    fit: Fit
    classes: Annotated[
        Any, rule(lambda value: isinstance(value, bool) or value in ("leaf", "one"), "true, false, leaf or one")
    ]
    keep: Annotated[list, list_of(_Name, "a list of folders' names, such as [Banana,Apple]")] | None
    images: _Paths | None
    annotations: _Paths | None
    masks: _Paths | None
    instances: bool
    labels: Annotated[Any, rule(lambda value: isinstance(value, list | dict), "[name,…] or {name:value,…}")] | None
    defects: Annotated[list, list_of(Any, "a list of names, such as [rot]")] | None
    balance: bool
    resplit: bool
    holdout: bool
    near_copies: bool
    pyramid: Literal["auto", True, False]
    fold: Annotated[Any, rule(_is_fold, "a part and the number of parts, such as [1,5]")] | None
    flip: bool
    photometric: bool
    color: Share
    zoom: Annotated[list, list_of(_Zoom, "two zooms from 0.1 to 10, such as [0.8,1.5]", 2)]
    turn: Annotated[float, number(lambda value: 0 <= value <= 180, "degrees from 0 to 180")]
    backdrop: Share
    limit: Count | None
    extra_share: Annotated[float, number(lambda value: 0 <= value < 1, "a share from 0 to just under 1")]
    options: _OrchardSettings


class Reader(NamedTuple):
    source: str | Callable[..., Any]  # the path of a function, or a user's class
    offers: tuple[Needs, ...] = ("images",)  # `prepare` shows the first, and images can always be had
    formats: tuple[str, ...] = ()  # that data.format may choose from
    root: str | None = None  # what data.root must hold, if it must be given
    built_in: bool = False  # its images are not the user's files, and need no search for copies


_MASK_FORMATS = ("masks", "coco", "voc", "labelme", "cvat", "yolo")
ORCHARD = Reader("ganzoo.data.named.orchard", ("images", "maps", "boxes", "domains"), built_in=True)
MNIST = CIFAR10 = Reader("ganzoo.data.named.benchmark", built_in=True)
FOLDER = Reader("ganzoo.data.named.folder", formats=("folders",), root="images")
MOTORBIKE = Reader("ganzoo.data.named.folder", formats=("folders",))
MASKS = Reader("ganzoo.data.named.labelled", ("maps", "boxes"), _MASK_FORMATS, "images with masks")
FRUIT = Reader("ganzoo.data.named.labelled", ("maps", "boxes"), _MASK_FORMATS)
BOXES = Reader("ganzoo.data.named.labelled", ("boxes", "maps"), OBJECT_FORMATS, "images with annotation files")
DOMAINS = Reader("ganzoo.data.named.domains", ("domains",))


def reader_of(data: Config, trust: registry.Trust = None) -> Reader:
    if "_target_" in data:
        found = registry.resolve("data", data, "data", trust)
    else:
        found = registry.lookup("data", data.get("reader"), "data.reader")
    return found if isinstance(found, Reader) else Reader(found, found.offers)


def is_conditional(data: Config) -> bool:
    return bool(data["classes"]) or len(data.get("keep") or []) > 1


def check_paths(data: Config) -> None:
    """Find a wrong path now, before the slow imports. MNIST and CIFAR-10 may be downloaded to a new folder."""
    reader = reader_of(data)
    if reader.root is not None and data["root"] is None:
        raise UserError(f"data={data['reader']} needs data.root=PATH: a folder or a zip of {reader.root}.")
    if reader is DOMAINS and (data["root"] is None) == (data["a"] is None or data["b"] is None):
        raise UserError("data=domains needs data.a=PATH and data.b=PATH, or else a data.root with trainA/ and trainB/.")
    for key in ("format", "images", "annotations", "masks", "keep", "resplit"):
        if data[key] and not reader.formats and (key, reader) != ("resplit", DOMAINS):
            raise UserError(f"data.{key} means nothing for data={data['name']}. Leave it out.")
    if data["format"] is not None:
        check_choice("data.format", data["format"], reader.formats)
    if reader is ORCHARD and data["root"] is not None:
        raise UserError("data=orchard is built in, and does not read data.root. For your own images, add data=folder.")
    for key in ("a", "b", "extra", *["root"] * (not reader.built_in)):
        if data.get(key) is not None:
            existing(f"data.{key}", data[key])


def check_offers(data: Config, needs: Needs, model: str, trust: registry.Trust = None) -> None:
    """Refuse a set that cannot give the `model` what it `needs`."""
    if needs == "images":
        return
    if needs not in reader_of(data, trust).offers:
        others = (f"data={name}" for name in registry.names("data") if needs in reader_of({"reader": name}).offers)
        lacking, choices = "masks" if needs == "maps" else needs, ", ".join(others)
        raise UserError(f"model={model} needs {lacking}, and data={data['name']} has none. Use one of {choices}.")
    if needs == "domains" and data["extra"] is not None:
        raise UserError("data.extra does not say which domain it is of. Put its images in that domain's folder.")
    if key := next((key for key in ("classes", "keep") if data[key]), None):
        raise UserError(f"model={model} takes its classes from its labels. Leave out data.{key}.")
    if needs == "boxes" and data["fit"] == "crop":
        raise UserError("A detector must see the whole photo. Use data.fit=stretch or data.fit=pad.")
