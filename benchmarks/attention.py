"""YLG, forward and backward, beside its dense-masked form and beside SAGAN's fused attention. All are in float32.

A layer has 1×1 projections, which every form must make. The attention alone is what lies between them.
"""

from contextlib import nullcontext
from functools import partial

import textbook
import torch
from race import Turns, race, row, start
from torch import Tensor, nn

from ganzoo.layers.attention import SelfAttention

SHAPES = ((64, 32, 16), (128, 32, 16), (256, 32, 16), (128, 64, 4), (128, 128, 1))  # channels, side, batch
CASES = {f"{channels}x{side}": (channels, side, batch) for channels, side, batch in SHAPES}
WARM_UP = 4  # steps, in which the heap grows


def layer_and_map(form: str, channels: int, side: int, batch: int, device: torch.device) -> tuple[nn.Module, Tensor]:
    layer = SelfAttention(channels, spectral=True, sparse=None if form == "fused" else side).to(device)
    layout = torch.contiguous_format if form == "dense" else torch.channels_last
    return layer, torch.randn(batch, channels, side, side, device=device).to(memory_format=layout).requires_grad_()


def whole(form: str, shape: tuple[int, int, int], turns: Turns) -> None:
    layer, x = layer_and_map(form, *shape, turns.device)
    with textbook.textbook_forms(layer) if form == "dense" else nullcontext():
        turns.repeat(lambda: torch.autograd.grad(layer(x), [x, *layer.parameters()], x))


def alone(form: str, shape: tuple[int, int, int], turns: Turns) -> None:
    (channels, side, batch), (layer, _) = shape, layer_and_map(form, *shape, turns.device)
    sizes = (channels // 8, side**2), (channels // 8, side**2 // 4), (channels // 2, side**2 // 4)
    parts = [torch.randn(batch, *size, device=turns.device, requires_grad=True) for size in sizes]

    def step() -> None:
        mixed = (
            textbook.dense_attention(*parts, side // 2) if form == "dense" else layer.pattern(*(x.mT for x in parts))
        )
        torch.autograd.grad(mixed, parts, mixed)

    turns.repeat(step)


def kept_megabytes(form: str, channels: int, side: int) -> float:
    """What the forward pass keeps for the backward one, per image."""
    (layer, x), kept = layer_and_map(form, channels, side, 1, torch.device("cpu")), {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    hooks = torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor)
    with hooks, textbook.textbook_forms(layer) if form == "dense" else nullcontext():
        layer(x)
    return sum(kept.values()) / 1e6


def main() -> None:
    columns = [
        "Channels",
        "Map",
        "Batch",
        "ms",
        "× dense",
        "vs tuned",
        "Alone, vs tuned",
        "× fused, tuned",
        "MB; dense",
    ]
    options = start(__doc__, CASES, columns)
    for shape in map(CASES.get, options.names):
        _, fused, ours = race(partial(whole, "fused", shape), [partial(whole, "ylg", shape)], options, 1, WARM_UP)
        gains, memory = ["", "", "", ours.gain(fused)], f"{kept_megabytes('ylg', *shape[:2]):.1f}"
        if shape[1] <= 64:  # at 128 the dense scores alone are 2 GB
            memory += f"; {kept_megabytes('dense', *shape[:2]):.1f}"
        if shape[1] == 32:
            layers, parts = (
                race(partial(part, "dense", shape), [partial(part, "ylg", shape)], options, 1, WARM_UP)
                for part in (whole, alone)
            )
            gains[:3] = layers[2].gain(layers[0]), layers[2].gain(layers[1]), parts[2].gain(parts[1])
        row([*shape, f"{1000 * ours.typical:.0f}", *gains, memory])


if __name__ == "__main__":
    main()
