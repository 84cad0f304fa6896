"""Recognises a published file by its tensors' names, and makes a checkpoint of ours from it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from ganzoo.config.keys import assign, flattened
from ganzoo.core import Config, UserError
from ganzoo.core.console import warn
from ganzoo.core.errors import first_line
from ganzoo.models.builder import check_model, model_class
from ganzoo.models.checkpoint import Checkpoint
from ganzoo.models.migration import FORMAT_VERSION, migrate
from ganzoo.models.spec import preset_config, spec_without_data
from ganzoo.published import biggan, cyclegan, spade, ssd, stylegan2, tutorials
from ganzoo.published.files import Files, load
from ganzoo.published.weights import Converted, Mismatch, State, Weights

FORMATS_PAGE = "docs/published.md lists the formats that it reads."


class Format(NamedTuple):
    title: str
    marks: tuple[str, ...]  # names of tensors that its generator has, and no other format's
    generator: Callable[[Files], Converted]
    discriminator: Callable[..., Converted] | None = None  # is given the converted generator, and each one's weights
    discriminator_files: Callable[[Files], list[Weights | None]] = lambda files: [files.discriminator()]


FORMATS = (
    Format("NVlabs' StyleGAN2", ("synthesis.b4.const",), stylegan2.nvlabs_generator, stylegan2.nvlabs_discriminator),
    Format(
        "rosinality's StyleGAN2", ("input.input",), stylegan2.rosinality_generator, stylegan2.rosinality_discriminator
    ),
    Format(
        "BigGAN-PyTorch's BigGAN",
        ("output_layer.0.gain",),
        biggan.BIGGAN_PYTORCH.generator,
        biggan.BIGGAN_PYTORCH.discriminator,
    ),
    Format(
        "StudioGAN's BigGAN", ("linear0.bias", "bn4.bias"), biggan.STUDIOGAN.generator, biggan.STUDIOGAN.discriminator
    ),
    Format(
        "torch-mimicry's SAGAN", ("l1.bias", "attn_block.gamma"), biggan.MIMICRY.generator, biggan.MIMICRY.discriminator
    ),
    Format(
        "the DCGAN of PyTorch's examples",
        ("main.0.weight", "main.1.running_mean"),
        tutorials.dcgan_generator,
        tutorials.dcgan_discriminator,
    ),
    Format(
        "junyanz's CycleGAN",
        ("model.10.conv_block.1.weight",),
        cyclegan.generators,
        cyclegan.discriminators,
        cyclegan.discriminator_files,
    ),
    Format("NVlabs' SPADE", ("head_0.norm_0.mlp_shared.0.weight",), spade.generator, spade.discriminator),
    Format("torchvision's SSD300", ("backbone.scale_weight",), ssd.detector),
    Format(
        "the MNIST GAN of yunjey's tutorial",
        ("0.weight", "2.weight", "4.weight"),
        tutorials.mnist_generator,
        tutorials.mnist_discriminator,
    ),
)
_DISCRIMINATOR = "holds a discriminator. Give the generator's file, beside which ganzoo will find this one."
_OTHERS = {  # by the name of a tensor
    "synthesis.input.freqs": "is a StyleGAN3, which ganzoo does not have. It reads those made with --cfg=stylegan2.",
    "model.model.0.weight": "is a U-Net of pix2pix, which ganzoo does not have. It reads that project's CycleGAN.",
    **dict.fromkeys(("embed.weight", "linear1.bias", "l_y.weight_orig", "main.3.running_mean"), _DISCRIMINATOR),
    **dict.fromkeys(("model.0.weight", "discriminator_0.model0.0.weight"), _DISCRIMINATOR),
}


@contextmanager
def _converting() -> Iterator[None]:
    """A tensor of an unforeseen shape makes a conversion fail in any of these ways."""
    try:
        yield
    except UserError:
        raise
    except (IndexError, KeyError, ValueError, TypeError, AttributeError, RuntimeError, ZeroDivisionError) as error:
        raise Mismatch(f"its tensors do not fit together ({first_line(error, 100)})") from None


def spec_of(converted: Converted) -> Config:
    """That of the converted model, once its tensors are known to be exactly those that such a model has."""
    assert converted.preset is not None
    data = {"resolution": converted.resolution, "channels": converted.channels}
    try:
        config = preset_config(converted.preset, {"size": "paper", "data": data, "model": converted.settings})
        owner = model_class(config["model"], ())
        check_model(owner, config["model"], ())
        spec = spec_without_data(config, converted.classes, owner.needs) | converted.facts
        with torch.device("meta"):
            wanted = owner(spec, trust=(), pretrained=False, loaded=spec.keys()).state_dict()
    except UserError as error:
        raise Mismatch(str(error).partition(". ")[0].rstrip(".")) from None
    parts = tuple({".".join(name.split(".")[:2]) + "." for name in converted.state})
    for name in sorted({name for name in wanted if name.startswith(parts)} | converted.state.keys()):
        found, own = (tuple(state[name].shape) if name in state else "absent" for state in (converted.state, wanted))
        if found != own:
            raise Mismatch(f"what stands for {name.partition('.')[2]} is {found}, and not {own}")
    return spec


def _joined(model: Converted, discriminator: Converted) -> Converted:
    settings: Config = {}
    for key, value in (*flattened(model.settings), *flattened(discriminator.settings)):
        assign(settings, key, value)
    preset = discriminator.preset or model.preset
    return replace(model, settings=settings, state=model.state | discriminator.state, preset=preset)


def convert(files: Files, kind: Format) -> tuple[Config, Converted]:
    """The model's spec and its tensors. A discriminator that none of ours equals is left out."""
    with _converting():
        model = kind.generator(files)
        files.network.check_all_read()
        each = [] if kind.discriminator is None else kind.discriminator_files(files)
    mismatch = None
    if kind.discriminator is not None and len(found := [own for own in each if own is not None]) == len(each):
        try:
            with _converting():
                whole = _joined(model, kind.discriminator(model, *found))
                for weights in found:
                    weights.check_all_read()
                return spec_of(whole), whole
        except Mismatch as error:
            mismatch = error
    with _converting():
        spec = spec_of(model)
    if mismatch is not None:
        warn(f"the discriminator of {files.path} is left out, because {mismatch}.")
    return spec, model


def recognise(files: Files) -> Format:
    try:
        with _converting():
            names = files.network
    except Mismatch:
        names = Weights({})
    if kind := next((kind for kind in FORMATS if all(mark in names for mark in kind.marks)), None):
        return kind
    unknown = f"is not a ganzoo checkpoint, nor a published one that ganzoo knows. {FORMATS_PAGE}"
    raise UserError(f"{files.path} {next((text for mark, text in _OTHERS.items() if mark in names), unknown)}")


def as_checkpoint(spec: Config, state: State, title: str) -> Checkpoint:
    """Like an export, it has the networks that inference uses as the averaged ones alone."""
    main = ("networks.generator.", "networks.network.")
    state = {name.replace("networks", "average", 1) if name.startswith(main) else name: x for name, x in state.items()}
    header = {"format": FORMAT_VERSION, "spec": spec | {"published": title}, "steps": 0}
    return {"ganzoo": header, "state_dict": state, "seen": torch.empty(0).long(), "progress": 0.0, "inference": True}


def read(path: Path) -> Checkpoint:
    """One of our own checkpoints or exports, or what a published file converts to."""
    content = load(path)
    if isinstance(content, dict) and "ganzoo" in content:
        migrate(content, path)
        return content
    kind = recognise(files := Files(path, content))
    try:
        spec, converted = convert(files, kind)
    except Mismatch as error:
        raise UserError(f"{path} is a variant of {kind.title} that ganzoo cannot load: {error}.") from None
    return as_checkpoint(spec, converted.state, kind.title)
