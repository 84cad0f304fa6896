"""YLG's layer, forward and backward, beside its dense-masked form and beside SAGAN's fused attention."""

import time

import torch
from race import machine, parser, ratio
from torch import Tensor, nn

from ganzoo import hardware
from ganzoo.layers.attention import SelfAttention
from ganzoo.layers.ylg import esa_order

CASES = ((64, 32, 16), (128, 32, 16), (256, 32, 16), (128, 64, 4), (128, 128, 1))  # channels, side, batch
WARM_UP = 3  # rounds, in which the heap grows


class DenseMasks(nn.Module):
    """All the scores, with -1000 added to those that are not allowed."""

    def __init__(self, side: int) -> None:
        super().__init__()
        k = esa_order(side).argsort()
        q = k.repeat(4)[:, None]
        block, own = q // side == k // side, q == k
        right, left = [block & (k >= q), (k % side == 0) | own], [block & (k <= q), (k % side == side - 1) | own]
        self.register_buffer("masks", ~torch.stack(2 * right + 2 * left) * -1000.0)

    def forward(self, *parts: Tensor) -> Tensor:
        queries, keys, values = (part.unflatten(2, (8, -1)).transpose(1, 2) for part in parts)
        return ((queries @ keys.mT + self.masks).softmax(-1) @ values).transpose(1, 2).flatten(2)


def seconds(layer: nn.Module, x: Tensor, repeats: int) -> float:
    started = time.perf_counter()
    for _ in range(repeats):
        layer(x).backward(x)
    if x.device.type != "cpu":
        torch.accelerator.synchronize()
    return (time.perf_counter() - started) / repeats


def kept_megabytes(layer: nn.Module, x: Tensor) -> float:
    """What the forward pass keeps for the backward one, per image."""
    kept = {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        layer(x)
    return sum(kept.values()) / len(x) / 1e6


def main() -> None:
    options = parser(__doc__).parse_args()
    device = hardware.pick_device(options.device)
    hardware.keep_freed_memory()
    print(f"{machine(device)}, float32")
    print(
        f"width{'map':>5}{'batch':>7}{'ms':>8}{'× dense (range)':>22}{'× fused (range)':>22}{'MB an image, dense':>22}"
    )
    for channels, side, batch in CASES:
        layers = {
            name: SelfAttention(channels, spectral=True, sparse=None if name == "fused" else side)
            for name in ("sparse", "fused", "dense")[: 3 if side <= 64 else 2]  # at 128 its scores alone are 2 GB
        }
        if "dense" in layers:
            layers["dense"].pattern = DenseMasks(side // 2)
        x = torch.randn(batch, channels, side, side, device=device).contiguous(memory_format=torch.channels_last)
        x.requires_grad_()
        ratios, least = {"dense": "", "fused": ""}, []
        for rival in list(layers)[1:]:  # one at a time: the dense form's gigabytes would disturb the other pair
            pair = [layers[name].to(device) for name in ("sparse", rival)]
            rounds = [[seconds(layer, x, options.steps) for layer in pair] for _ in range(options.rounds + WARM_UP)]
            own, theirs = map(list, zip(*rounds[WARM_UP:], strict=True))
            ratios[rival], least = ratio(own, theirs), least + own
        dense, fused = ratios.values()
        memory = ", ".join(f"{kept_megabytes(layers[name], x):.1f}" for name in ("sparse", "dense") if name in layers)
        print(f"{channels:5}{side:5}{batch:7}{1000 * min(least):8.1f}{dense:>22}{fused:>22}{memory:>22}", flush=True)


if __name__ == "__main__":
    main()
