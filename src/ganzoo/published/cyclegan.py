"""The ResNet generators and the PatchGANs of junyanz/pytorch-CycleGAN-and-pix2pix. G_A translates into b."""

import re

from ganzoo.published.files import Files
from ganzoo.published.weights import Converted, State, Weights, below

RESOLUTION = 256  # the files do not say, and it is that of all the published ones
_STATISTICS = r".*\.running_(mean|var)"  # old versions of torch saved them for instance norm, which never reads them


def _names(files: Files) -> dict[int, str]:
    """The file of each generator, by the domain that it translates into."""
    if not (found := re.fullmatch(r"(.*G_)[AB](\.\w+)", files.path.name)):
        return {1: files.path.name}
    return {target: f"{found[1]}{letter}{found[2]}" for target, letter in enumerate("BA")}


def _resnet(weights: Weights) -> State:
    weights.ignore(_STATISTICS)
    blocks = weights.matching(r"(model\.\d+)\.conv_block\.1\.weight")
    after = 3 + len(blocks)
    names = {"0.0": "model.1", "1.0": "model.4", "2.0": "model.7"}
    for index, block in enumerate(blocks, 3):
        names |= {f"{index}.0": f"{block}.conv_block.1", f"{index}.3": f"{block}.conv_block.5"}
    names |= {f"{after}.0": f"model.{after + 7}", f"{after + 1}.0": f"model.{after + 10}"}
    names[str(after + 2)] = f"model.{after + 14}"
    state = {key: x for own, name in names.items() for key, x in below(own, weights.layer(name)).items()}
    weights.check_all_read()
    return state


def generators(files: Files) -> Converted:
    """A generator that comes alone also stands in for the way back, which only training can then use."""
    each = {
        own: files.network if name == files.path.name else files.beside(name) for own, name in _names(files).items()
    }
    states = {target: _resnet(weights) for target, weights in each.items() if weights is not None}
    first, state = next(iter(states.values())), State()
    for target in (0, 1):
        state |= below(f"networks.generator.into.{target}", states.get(target, first))
    width, channels = first["0.0.weight"].shape[:2]
    generator = {
        "width": width,
        "max_width": 4 * width,
        "depth": files.network.count("model.{}.conv_block.1.weight", 10),
    }
    facts = {} if len(states) == 2 else {"only_into": next(iter(states))}
    return Converted({"generator": generator}, state, "cyclegan", RESOLUTION, channels, ["a", "b"], facts)


def discriminator_files(files: Files) -> list[Weights | None]:
    """By domain. D_A judges what G_A makes."""
    names = _names(files)
    return [files.discriminator(names[target]) if target in names else None for target in (0, 1)]


def discriminators(model: Converted, *each: Weights) -> Converted:
    state: State = {}
    for domain, weights in enumerate(each):
        weights.ignore(_STATISTICS)
        *blocks, head = (weights.layer(name) for name in weights.matching(r"(model\.\d+)\.weight"))
        for own, layer in {"pool": head, **{f"blocks.{i}.0": block for i, block in enumerate(blocks)}}.items():
            state |= below(f"networks.discriminator.{domain}.trunks.0.{own}", layer)
    settings = {"width": len(blocks[0]["weight"]), "max_width": len(blocks[-1]["weight"]), "depth": len(blocks) - 1}
    return Converted({"discriminator": settings}, state)
