"""Maps U-GAT-IT's and R3GAN's tensors to ours. ganzoo does not load their files, so only the comparisons need this."""

import torch

from ganzoo.published.weights import Converted, Weights, below


def _layers(weights, names):
    return {key: x for own, name in names.items() for key, x in below(own, weights.layer(name)).items()}


def _class_activation(prefix):
    return {f"{prefix}.of_mean": "gap_fc", f"{prefix}.of_max": "gmp_fc", f"{prefix}.fuse": "conv1x1"}


def _ugatit_generator(weights):
    names = {f"encoder.{index}.0": f"DownBlock.{1 + 4 * index}" for index in range(3)} | _class_activation("attention")
    names |= {"affine.0": "FC.0", "affine.2": "FC.2", "decoder.2": "UpBlock2.11"}
    state = {"affine.4.weight": torch.cat([weights["gamma.weight"], weights["beta.weight"]])}
    for index in range(weights.count("UpBlock1_{}.conv1.weight", 1)):
        names |= {f"encoder.{3 + index}.{a}": f"DownBlock.{12 + index}.conv_block.{b}" for a, b in ((0, 1), (3, 5))}
        for number, own in enumerate(("first", "second"), 1):
            names[f"blocks.{index}.{own}"] = f"UpBlock1_{index + 1}.conv{number}"
            state[f"blocks.{index}.{own}_norm.rho"] = weights[f"UpBlock1_{index + 1}.norm{number}.rho"].flatten()
    for index in range(2):
        names[f"decoder.{index}.0"] = f"UpBlock2.{2 + 5 * index}"
        for own, name in (("rho", "rho"), ("gain", "gamma"), ("shift", "beta")):
            state[f"decoder.{index}.1.{own}"] = weights[f"UpBlock2.{3 + 5 * index}.{name}"].flatten()
    return state | _layers(weights, names)


def ugatit(states, case):
    state = {}
    for domain, (generator, letter) in enumerate((("genB2A", "A"), ("genA2B", "B"))):
        state |= below(f"generator.into.{domain}", _ugatit_generator(Weights(states[generator])))
        for index, weights in enumerate(Weights(states[f"dis{reach}{letter}"]) for reach in "GL"):
            names = {f"blocks.{i}.0": name for i, name in enumerate(weights.matching(r"(model\.\d+)\.bias"))}
            names |= _class_activation("pool.attention") | {"pool.conv": "conv"}
            state |= below(f"discriminator.{domain}.trunks.{index}", _layers(weights, names))
    return Converted(case["settings"], below("networks", state), "ugatit", case["side"], 3, ["a", "b"])


def _bottleneck(weights, name):
    state = {f"{2 * i}.weight": weights[f"{name}.LinearLayer{i + 1}.Layer.weight"] for i in range(3)}
    return state | {f"{2 * i}.bias": weights[f"{name}.NonLinearity{i + 1}.Bias"] for i in range(2)}


def r3gan(states, case):
    """With two blocks at each side."""
    made, judged, last = Weights(states["G"]), Weights(states["D"]), case["side"].bit_length() - 3
    state = {
        "generator.basis": made["MainLayers.0.Layers.0.Basis"].movedim(0, -1),
        "generator.first.weight": made["MainLayers.0.Layers.0.LinearLayer.weight"],
        "generator.embedding.weight": made["EmbeddingLayer.weight"].T,
        f"generator.stages.{last + 2}.weight": made["AggregationLayer.Layer.weight"],
        "discriminator.trunk.blocks.0.0.weight": judged["ExtractionLayer.Layer.weight"],
        "discriminator.basis": judged[f"MainLayers.{last}.Layers.2.Basis.weight"][:, 0],
        "discriminator.head.weight": judged[f"MainLayers.{last}.Layers.2.LinearLayer.weight"],
        "discriminator.embedding.weight": judged["EmbeddingLayer.weight"].T,
    }
    for stage in range(last + 1):
        for block in range(2):
            own = f"stages.{stage + 1}.{block + 1}" if stage else f"stages.{block}"
            state |= below(f"generator.{own}", _bottleneck(made, f"MainLayers.{stage}.Layers.{block + 1}"))
            own = f"pool.{block}" if stage == last else f"blocks.{stage}.{block + (not stage)}"
            state |= below(f"discriminator.trunk.{own}", _bottleneck(judged, f"MainLayers.{stage}.Layers.{block}"))
        if (name := f"MainLayers.{stage}.Layers.0.LinearLayer.Layer.weight") in made:
            state[f"generator.stages.{stage + 1}.0.conv.weight"] = made[name]
        if (name := f"MainLayers.{stage}.Layers.2.LinearLayer.Layer.weight") in judged:
            state[f"discriminator.trunk.blocks.{stage}.{2 + (not stage)}.conv.weight"] = judged[name]
    return Converted(case["settings"], below("networks", state), "r3gan", case["side"], 3, list("012"))
