"""StyleGAN2, as NVlabs' stylegan2-ada-pytorch and stylegan3 pickle it, and as rosinality/stylegan2-pytorch saves it.

They multiply by √2 after each activation. Ours have that factor in the weights before it, and so in biases and noise.
"""

import torch
from torch import Tensor

from ganzoo.core import Config, Draws
from ganzoo.layers.style import GAIN, MAPPING_RATE, NOISE_RATE, Mapping
from ganzoo.published.files import Files
from ganzoo.published.weights import Converted, Mismatch, State, Weights, below, cells_first, numbered

_USUAL = {"activation": ("lrelu", "linear"), "num_channels": (1,)}


def _check_filters(weights: Weights) -> None:
    taps = torch.tensor([1.0, 3.0, 3.0, 1.0]) / 8
    for name in weights.matching(r"(.*\.(?:resample_filter|kernel))"):
        if not torch.allclose((own := weights[name]) / own.sum(), torch.outer(taps, taps).to(own)):
            raise Mismatch(f"{name} is not the filter [1, 3, 3, 1]")
    for name, value in weights.attributes.items():
        if (usual := _USUAL.get(name.rpartition(".")[2])) and value not in usual:
            raise Mismatch(f"{name} is {value!r:.40}")


def _mapping(weights: Weights, layers: list[str], embedding: str | None = None) -> State:
    state: State = {}
    for index, name in enumerate(layers):
        rate = weights.attributes.get(f"{name}.bias_gain", MAPPING_RATE) / MAPPING_RATE
        own = {"weight": weights[f"{name}.weight"] * rate, "bias": weights[f"{name}.bias"] * (rate * GAIN)}
        state |= below(f"layers.{index}", own)
    if embedding is not None and f"{embedding}.weight" in weights:  # a linear layer on a one-hot vector
        weight = weights[f"{embedding}.weight"]
        state["embedding.weight"] = (weight.T / weight.shape[1] ** 0.5 + weights[f"{embedding}.bias"]) * len(
            weight
        ) ** 0.5
    return state


def _modulated(weights: Weights, weight: Tensor, affine: str, bias: Tensor) -> State:
    """Their style's bias starts at 1, and we add that 1 to it."""
    style = {"weight": weights[f"{affine}.weight"], "bias": weights[f"{affine}.bias"] - 1}
    return below("conv", {"weight": weight, "bias": bias}) | below("affine", style)


def _layer(convolution: State, strength: Tensor, noise: Tensor) -> State:
    gain, fixed = strength.view(1, 1, 1) * (GAIN / NOISE_RATE), noise.view(1, 1, *noise.shape[-2:])
    return below("conv", convolution) | {"noise.gain": gain, "noise.fixed": fixed}


def _generator(
    mapping: State, constant: Tensor, layers: list[State], to_rgb: list[State], mean: Tensor, clamp: float | None
) -> Converted:
    classes, (channels, width) = len(mapping.get("embedding.weight", [])), to_rgb[-1]["conv.weight"].shape[:2]
    state = below("mapping", mapping) | {"constant": constant.movedim(0, -1)[None]}
    state["centres"] = mean.expand(max(classes, 1), -1)
    for index, layer in enumerate(layers):
        state |= below(f"layers.{index}", layer)
    for index, layer in enumerate(to_rgb):
        state |= below(f"rgb.{index}", layer | {"conv.weight": layer["conv.weight"] * len(to_rgb)})
    generator = {"width": width, "max_width": len(constant), "mapping": len(mapping) // 2, "clamp": clamp}
    settings = {"latent": {"size": len(mean)}, "generator": generator, "discriminator": {"mapping": None}}
    return Converted(
        settings, below("networks.generator", state), "stylegan2", 2 << len(to_rgb), channels, numbered(classes)
    )


def _activated(weight: Tensor, bias: Tensor, gain: float = GAIN) -> State:
    return {"weight": weight, "bias": bias * gain}


def _discriminator(
    first: State, blocks: list[tuple[State, State, State]], conv: State, linear: State, score: State, **settings: object
) -> Converted:
    """Each block is its two convolutions and any skip."""
    state = below("blocks.0.0.0", _activated(**first))  # type: ignore[arg-type]
    for index, (same, halving, skip) in enumerate(blocks):
        own = below("first.0", _activated(same["weight"], same["bias"])) | below("skip", skip)
        own |= below("second", _activated(halving["weight"], halving["bias"], 1 if skip else GAIN))
        state |= below(f"blocks.{index}" if index else "blocks.0.1", own)
    state |= below("pool.1.0", _activated(conv["weight"], conv["bias"]))
    state |= below("pool.3.0", _activated(cells_first(linear["weight"], 1), linear["bias"]))
    shape: Config = {"width": len(first["weight"]), "max_width": len(conv["weight"]), "residual": bool(blocks[0][2])}
    state = below("trunk", state) | below("score", score)
    return Converted({"discriminator": shape | settings}, below("networks.discriminator", state))


def _nvlabs_mapping(weights: Weights) -> State:
    return _mapping(weights, weights.matching(r"(mapping\.fc\d+)\.weight"), "mapping.embed")


def nvlabs_generator(files: Files) -> Converted:
    weights = files.network
    _check_filters(weights)

    def modulated(name: str) -> State:
        return _modulated(weights, weights[f"{name}.weight"], f"{name}.affine", weights[f"{name}.bias"])

    layers = [
        _layer(modulated(name), weights[f"{name}.noise_strength"], weights[f"{name}.noise_const"])
        for name in weights.matching(r"(synthesis\.b\d+\.conv[01])\.weight")
    ]
    to_rgb = [modulated(f"{block}.torgb") for block in weights.matching(r"(synthesis\.b\d+)\.conv1\.weight")]
    constant, clamp = weights["synthesis.b4.const"], weights.attributes.get("synthesis.b4.conv1.conv_clamp")
    return _generator(_nvlabs_mapping(weights), constant, layers, to_rgb, weights["mapping.w_avg"], clamp)


def nvlabs_discriminator(model: Converted, weights: Weights) -> Converted:
    _check_filters(weights)
    blocks = []
    for name in reversed(weights.matching(r"(b\d+)\.conv0\.weight")):
        skip = weights.layer(f"{name}.skip") if f"{name}.skip.weight" in weights else {}
        blocks.append((weights.layer(f"{name}.conv0"), weights.layer(f"{name}.conv1"), skip))
    mapping = _nvlabs_mapping(weights)
    return _discriminator(
        weights.layer(f"b{model.resolution}.fromrgb"),
        blocks,
        weights.layer("b4.conv"),
        weights.layer("b4.fc"),
        below("linear", weights.layer("b4.out")) | below("mapping", mapping),
        clamp=weights.attributes.get("b4.conv.conv_clamp"),
        group=weights.attributes.get("b4.mbstd.group_size") or 65536,  # without a size, the group is the whole batch
        mapping=len(mapping) // 2 or None,
    )


@torch.no_grad()
def _mean_style(mapping: State) -> Tensor:
    size = len(mapping["layers.0.bias"])
    with torch.device("meta"):
        network = Mapping(size, 0, len(mapping) // 2)
    network.load_state_dict(mapping, assign=True)
    return network(Draws.for_rank(0, 0, 4096, torch.device("cpu")).normal("latent", size), None).mean(0)


def rosinality_generator(files: Files) -> Converted:
    """Only a file that was converted from TensorFlow has a mean style."""
    weights = files.network
    _check_filters(weights)

    def modulated(name: str, bias: str) -> State:
        return _modulated(
            weights, weights[f"{name}.conv.weight"][0], f"{name}.conv.modulation", weights[bias].flatten()
        )

    layers = [
        _layer(modulated(name, f"{name}.activate.bias"), weights[f"{name}.noise.weight"], weights[f"noises.noise_{i}"])
        for i, name in enumerate(["conv1", *weights.matching(r"(convs\.\d+)\.conv\.weight")])
    ]
    to_rgb = [modulated(name, f"{name}.bias") for name in ("to_rgb1", *weights.matching(r"(to_rgbs\.\d+)\.bias"))]
    mapping, mean = _mapping(weights, weights.matching(r"(style\.\d+)\.weight")), files.content.get("latent_avg")
    mean = mean.flatten().float() if isinstance(mean, Tensor) else _mean_style(mapping)
    return _generator(mapping, weights["input.input"][0], layers, to_rgb, mean, None)


def rosinality_discriminator(model: Converted, weights: Weights) -> Converted:
    _check_filters(weights)

    def activated(name: str, place: int = 0) -> State:
        """The bias is that of the activation, which comes next."""
        return {"weight": weights[f"{name}.{place}.weight"], "bias": weights[f"{name}.{place + 1}.bias"]}

    blocks = [
        (activated(f"{name}.conv1"), activated(f"{name}.conv2", 1), weights.layer(f"{name}.skip.1"))
        for name in weights.matching(r"(convs\.\d+)\.conv1\.0\.weight")
    ]
    score = below("linear", weights.layer("final_linear.1"))
    return _discriminator(activated("convs.0"), blocks, activated("final_conv"), weights.layer("final_linear.0"), score)
