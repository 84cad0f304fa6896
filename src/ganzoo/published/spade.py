"""The generator and the discriminator of NVlabs/SPADE.

Their maps have a channel for each label, then one for void if the set has that, and then one for the objects' edges.
"""

import re
from typing import NamedTuple

import torch
from torch import Tensor

from ganzoo.core import VOID, Config, UserError
from ganzoo.published.files import Files
from ganzoo.published.weights import Converted, Mismatch, State, Weights, below

BLOCKS = ("head_0", "G_middle_0", "G_middle_1", "up_0", "up_1", "up_2", "up_3", "up_4")


class Options(NamedTuple):
    """Those of their training options that the weights do not tell."""

    label_nc: int
    contain_dontcare_label: bool = False
    no_instance: bool = False
    crop_size: int = 256
    aspect_ratio: float = 1.0
    num_upsampling_layers: str = "normal"
    dataset_mode: str = "custom"

    @property
    def inputs(self) -> int:
        return self.label_nc + self.contain_dontcare_label + (not self.no_instance)


_PUBLISHED = (
    Options(150, True, True, dataset_mode="ade20k"),
    Options(182, True, dataset_mode="coco"),
    Options(35, crop_size=512, aspect_ratio=2.0, num_upsampling_layers="more", dataset_mode="cityscapes"),
)


def _options(files: Files, inputs: int) -> Options:
    """From the opt.txt that their training writes. Without one, the three published models are known by their maps."""
    if not (path := files.path.with_name("opt.txt")).is_file():
        if known := next((own for own in _PUBLISHED if own.inputs == inputs), None):
            return known
        raise UserError(
            f"{files.path} is a SPADE generator, whose labels and size its weights do not tell. Put its opt.txt beside "
            f"it, or one with a line such as 'label_nc: {inputs - 1}' for each of {', '.join(Options._fields)}."
        )
    lines = dict(re.findall(r"^[ \t]*(\w+):[ \t]*(\S+)", path.read_text("utf-8-sig", "replace"), re.MULTILINE))
    kinds: Config = Options.__annotations__ | dict.fromkeys(("contain_dontcare_label", "no_instance"), _truth)
    try:
        options = Options(**{name: kind(lines[name]) for name, kind in kinds.items() if name in lines})
    except (TypeError, ValueError, KeyError):
        raise UserError(f"{path} needs label_nc, and values such as SPADE's training writes. Mend it.") from None
    if options.inputs != inputs:
        raise UserError(f"{path} gives maps of {options.inputs} channels, and the weights take {inputs}. Mend it.")
    return options


def _truth(word: str) -> bool:
    return {"true": True, "false": False}[word.casefold()]


def _with_void(weight: Tensor, labels: int, inputs: int) -> Tensor:
    """Our maps, of `inputs` channels, always have one for void. Where theirs have not, it adds nothing."""
    void = weight.new_zeros(len(weight), inputs - weight.shape[1], *weight.shape[2:])
    return torch.cat([weight[:, :labels], void, weight[:, labels:]], 1)


def generator(files: Files) -> Converted:
    weights = files.network
    hidden, inputs = weights["head_0.norm_0.mlp_shared.0.weight"].shape[:2]
    options = _options(files, inputs)
    labels, edges, aspect = options.label_nc, not options.no_instance, options.aspect_ratio

    def on_maps(name: str) -> State:
        layer = weights.layer(name)
        return layer | {"weight": _with_void(layer["weight"], labels, labels + 1 + edges)}

    def modulation(name: str) -> State:
        heads = below("gain", weights.layer(f"{name}.mlp_gamma")) | below("shift", weights.layer(f"{name}.mlp_beta"))
        return below("shared", on_maps(f"{name}.mlp_shared.0")) | heads

    blocks, state = (
        [name for name in BLOCKS if f"{name}.conv_0.bias" in weights],
        below("head", weights.layer("conv_img")),
    )
    for index, block in enumerate(blocks):
        own: State = {}
        for place in (0, 1):
            norm = weights.batch_norm(f"{block}.norm_{place}.param_free_norm", None)
            own |= below(f"norm{place + 1}", modulation(f"{block}.norm_{place}") | below("norm", norm))
            own |= below(f"conv{place + 1}", weights.layer(f"{block}.conv_{place}"))
        if f"{block}.norm_s.mlp_beta.bias" in weights:
            own |= below("skip", weights.layer(f"{block}.conv_s")) | below("skip_norm", modulation(f"{block}.norm_s"))
        state |= below(f"blocks.{index}", own)
    weights.ignore(r".*\.norm_s\.param_free_norm\.running_\w+")  # it sees what norm_0 sees, and so has its statistics

    styled, widest = weights["fc.weight"].ndim == 2, len(state["blocks.0.conv1.bias"])
    if aspect < 1 or aspect % 1 or (styled and aspect != 1) or labels >= VOID:
        raise Mismatch(f"it has {labels} labels, an aspect_ratio of {aspect:g} and {'a' if styled else 'no'} latent")
    first = weights.layer("fc") if styled else on_maps("fc")
    if styled:
        first = {name: x.unflatten(0, (widest, -1)).transpose(0, 1).flatten(0, 1) for name, x in first.items()}
    channels, width = state["head.weight"].shape[:2]
    shape: Config = {"depth": len(blocks), "width": width, "max_width": widest, "hidden": hidden, "smallest": 1}
    shape |= {"upsampling": options.num_upsampling_layers, "edges": edges, "styled": styled}
    settings = {"generator": shape | {"spectral": "blocks.0.conv1.u" in state}}
    settings |= {"latent": {"size": first["weight"].shape[1]}} if styled else {}
    values = [*range(1, labels + 1), 0] if options.dataset_mode == "ade20k" else [*range(labels), VOID]
    names = [str(value) for value in values[:-1]]
    facts = {"legend": {"names": names, "values": values, "defects": []}, "aspect": int(aspect)}
    state = below("networks.generator", state | below("first", first))
    return Converted(settings, state, "gaugan", int(options.crop_size / aspect), channels, names, facts)


def discriminator(model: Converted, weights: Weights) -> Converted:
    scales, labels, state = weights.matching(r"(discriminator_\d+)\..*"), len(model.classes), State()
    for index, scale in enumerate(scales):
        *blocks, head = map(weights.layer, weights.matching(rf"({scale}\.model\d+(?:\.0)+)\.weight(?:_orig)?"))
        maps, image = blocks[0]["weight"].tensor_split([-model.channels], 1)  # ours sees the image first
        maps = _with_void(maps, labels, labels + 1 + model.settings["generator"]["edges"])
        blocks[0]["weight"] = torch.cat([image, maps], 1)
        for own, layer in {"pool": head, **{f"blocks.{i}.0": block for i, block in enumerate(blocks)}}.items():
            state |= below(f"networks.discriminator.trunks.{index}.{own}", layer)
    widths = {"width": len(blocks[0]["weight"]), "max_width": len(blocks[-1]["weight"])}
    return Converted({"discriminator": widths | {"scales": len(scales), "depth": len(blocks) - 1}}, state)
