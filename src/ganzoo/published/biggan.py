"""BigGAN's and SAGAN's residual networks, as three projects name their parts."""

from dataclasses import dataclass

from ganzoo.core import Config
from ganzoo.published.files import Files
from ganzoo.published.weights import Converted, State, Weights, below, cells_first, numbered, place_of


@dataclass(frozen=True)
class Layout:
    """Each field but the last three is the project's name for a layer, or a pattern of such names."""

    first: str
    convs: tuple[str, str, str]  # of a block: the first, the second and the skip
    norms: tuple[str, str]
    attention: tuple[str, str, str, str, str]  # the queries, the keys, the values, the output and the gain
    last_norm: str
    last_conv: str
    score: str
    projection: str
    preset: str
    generator_settings: Config
    discriminator_settings: Config

    def _blocks(self, weights: Weights) -> list[str]:
        return weights.matching(rf"(block[s.\d]+)\.{self.convs[0]}\.bias")

    def _convs(self, weights: Weights, block: str) -> State:
        ours = zip(("conv1", "conv2", "skip"), self.convs, strict=True)
        present = {own: f"{block}.{name}" for own, name in ours if f"{block}.{name}.bias" in weights}
        return {key: x for own, name in present.items() for key, x in below(own, weights.layer(name)).items()}

    def _attention(self, weights: Weights, blocks: list[str], fixed: int) -> tuple[State, int | None]:
        """The layer, and the number of blocks before it. That is `fixed` where the layer's name does not say."""
        if not (names := weights.matching(rf"(.*)\.{self.attention[4]}")):
            return {}, None
        state = {"gamma": weights[f"{names[0]}.{self.attention[4]}"].reshape(())}
        for own, name in zip(("query", "key", "value", "out"), self.attention, strict=False):
            state |= below(own, weights.layer(f"{names[0]}.{name}"))
        return below("attention", state), sum(place_of(block) < place_of(names[0]) for block in blocks) or fixed

    def generator(self, files: Files) -> Converted:
        weights = files.network
        blocks, first = self._blocks(weights), weights.layer(self.first)
        state, before = self._attention(weights, blocks, 2 if len(blocks) == 3 else 3)
        state |= below("first", {name: cells_first(tensor) for name, tensor in first.items()})
        for index, block in enumerate(blocks):
            state |= below(f"stages.{index}", self._convs(weights, block))
            for own, name in zip(("norm1", "norm2"), self.norms, strict=True):
                state |= below(f"stages.{index}.{own}", _conditional_norm(weights, f"{block}.{name}"))
        norm, conv = (weights.matching(rf"({name})\.bias")[0] for name in (self.last_norm, self.last_conv))
        state |= below("head.0", weights.batch_norm(norm, ("gain" if f"{norm}.gain" in weights else "weight", "bias")))
        state |= below("head.2", weights.layer(conv))

        gain, classes, embedding, chunk = state["stages.0.norm1.gain.weight"], 0, 0, 0
        if "shared.weight" in weights:
            state["conditioner.embedding.weight"] = weights["shared.weight"]
            classes, embedding = weights["shared.weight"].shape
            chunk = gain.shape[1] - embedding
        elif "stages.0.norm1.gain.u" in state or self.first == "linear0":  # linear layers, and not tables
            chunk = gain.shape[1]
        else:
            classes = len(gain)
        widths = [len(first["bias"]) // 16, *(len(state[f"stages.{i}.conv2.bias"]) for i in range(len(blocks)))]
        generator = {"width": widths[-1], "max_width": None, "stage_widths": widths, "spectral": "u" in first}
        generator |= {"attention": before and 4 << before, "split": chunk > 0, "embedding": embedding}
        settings = {
            "latent": {"size": first["weight"].shape[1] + chunk * len(blocks)},
            "generator": generator | self.generator_settings,
            "discriminator": {"width": max(widths[0] // (4 if len(blocks) == 3 else 16), 8)},  # if the files have none
        }
        shape = 4 << len(blocks), len(state["head.2.bias"])
        return Converted(settings, below("networks.generator", state), self.preset, *shape, numbered(classes))

    def discriminator(self, model: Converted, weights: Weights) -> Converted:
        blocks = self._blocks(weights)
        trunk, before = self._attention(weights, blocks, 2)
        for index, block in enumerate(blocks):
            trunk |= below(f"blocks.{index}", self._convs(weights, block))
        state = below("trunk", trunk) | below(
            "score.linear", weights.layer(weights.matching(rf"({self.score})\.bias")[0])
        )
        if model.classes:
            state |= below("score.embedding", weights.layer(self.projection))
        inner, outer = ([len(trunk[f"blocks.{i}.conv{n}.bias"]) for i in range(len(blocks))] for n in (1, 2))
        settings = {"stage_widths": outer, "inner_widths": inner, "spectral": "score.linear.u" in state}
        settings |= {"attention": before and model.resolution >> before, **self.discriminator_settings}
        converted = Converted({"discriminator": settings}, below("networks.discriminator", state))
        return _with_dictionaries(weights, converted)


def _conditional_norm(weights: Weights, name: str) -> State:
    state = below("norm", weights.batch_norm(name, None))
    if f"{name}.embed.weight" in weights:  # one table for both, in which the gain has its 1 already
        gain, shift = weights[f"{name}.embed.weight"].chunk(2, 1)
        return state | {"gain.weight": gain - 1, "shift.weight": shift}
    return state | below("gain", weights.layer(f"{name}.gain")) | below("shift", weights.layer(f"{name}.bias"))


def _with_dictionaries(weights: Weights, converted: Converted) -> Converted:
    """Those of FQ-GAN's fork, which make the model an fqgan."""
    names = weights.matching(r"(blocks\.\d+\.\d+)\.cluster_size")
    if not names:
        return converted
    layers = [place_of(name)[0] for name in names]
    for layer, name in zip(layers, names, strict=True):
        own = {"codes": weights[f"{name}.embed"].T, "sums": weights[f"{name}.embed_avg"].T}
        converted.state |= below(f"terms.fq.quantizers.{layer}", own | {"counts": weights[f"{name}.cluster_size"]})
    converted.settings["fq"] = {"layers": layers, "codes": [len(weights[f"{name}.cluster_size"]) for name in names]}
    converted.preset = "fqgan"
    return converted


BIGGAN_PYTORCH = Layout(
    first="linear",
    convs=("conv1", "conv2", "conv_sc"),
    norms=("bn1", "bn2"),
    attention=("theta", "phi", "g", "o", "gamma"),
    last_norm=r"output_layer\.0",
    last_conv=r"output_layer\.2",
    score="linear",
    projection="embed",
    preset="biggan",
    generator_settings={},
    discriminator_settings={},
)
STUDIOGAN = Layout(
    first="linear0",
    convs=("conv2d1", "conv2d2", "conv2d0"),
    norms=("bn1", "bn2"),
    attention=("conv1x1_theta", "conv1x1_phi", "conv1x1_g", "conv1x1_attn", "sigma"),
    last_norm="bn4",
    last_conv="conv2d5",
    score="linear1",
    projection="embedding",
    preset="biggan",
    generator_settings={"eps": 1e-4},
    discriminator_settings={"activated_skip": True},
)
MIMICRY = Layout(
    first="l1",
    convs=("c1", "c2", "c_sc"),
    norms=("b1", "b2"),
    attention=("theta", "phi", "g", "o", "gamma"),
    last_norm=r"b\d",
    last_conv=r"c\d",
    score=r"l\d",
    projection="l_y",
    preset="sagan",
    generator_settings={"upsampling": "bilinear"},
    discriminator_settings={"activated_skip": True},
)
