"""Makes a model from its spec: the resolved `model` section of the config, plus the facts about its data."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from ganzoo.core.errors import UserError, check_choice
from ganzoo.layers.norm import batch_norms
from ganzoo.layers.style import GROUP, MinibatchDeviation
from ganzoo.layers.weights import INITS
from ganzoo.losses.adaptive import Ada, LeCam
from ganzoo.losses.adversarial import LOSSES
from ganzoo.losses.consistency import Consistency, LatentConsistency
from ganzoo.losses.diffaugment import DiffAugment
from ganzoo.losses.generator_pass import Players
from ganzoo.losses.painting import FeatureMatching
from ganzoo.losses.penalties import R1, R2, GradientPenalty, Orthogonal, PathLength
from ganzoo.losses.quantization import FeatureQuantization, GeneratorQuantization
from ganzoo.losses.reconstruction import CodeAdversarial, Perceptual, RebuiltAdversarial, SelfSupervision
from ganzoo.losses.term import Adversarial, Aided, Term
from ganzoo.losses.translating import Activation, CodeEnergy, Cycle, Identity, Outline
from ganzoo.losses.variational import Divergence, Likeness
from ganzoo.models.base import Phase, ZooModule
from ganzoo.models.ema import Ema
from ganzoo.models.gan import GAN
from ganzoo.models.painter import Painter
from ganzoo.models.parts import PAINTERS, TRANSLATORS, Parts, Settings, construct
from ganzoo.models.supervised import Detector, Segmenter
from ganzoo.models.translator import Translator
from ganzoo.networks.prior import Prior

ATTACHMENTS: dict[str, Callable[..., object]] = {
    "gp": GradientPenalty,
    "r1": R1,
    "r2": R2,
    "pl": PathLength,
    "ortho": Orthogonal,
    "cr": Consistency,
    "bcr": partial(Consistency, balanced=True),
    "zcr": LatentConsistency,
    "lecam": LeCam,
    "aided": Aided,
    "fq": FeatureQuantization,
    "gfq": GeneratorQuantization,
    "diffaug": DiffAugment,
    "ada": Ada,
    "ema": Ema,
}
# A model has each of these terms whose name is a section of its config, with a weight above 0.
TERMS: dict[str, Callable[..., Term]] = {
    "rebuilt": RebuiltAdversarial,
    "matching": FeatureMatching,
    "kl": Divergence,
    "likeness": Likeness,
    "codes": CodeAdversarial,
    "perceptual": Perceptual,
    "decoders": SelfSupervision,
    "cycle": Cycle,
    "identity": Identity,
    "outline": Outline,
    "energy": CodeEnergy,
    "cam": Activation,
}
PER_SAMPLE = {"gp", "r1", "r2"}


def _ema(spec: Settings) -> Ema | None:
    return construct("ema", Ema, spec["ema"], {}) if "ema" in spec["attached"] else None


def _judge(spec: Settings, parts: Parts, **changes: object) -> nn.Module | None:
    if "discriminator" not in spec:
        return None
    settings = spec["discriminator"] | changes
    if (penalised := PER_SAMPLE & set(spec["attached"])) and settings.get("norm") == "batch":
        settings["norm"] = "layer"  # BatchNorm mixes samples
    judge = parts.discriminator(settings, spec.get("joint"))
    if penalised and batch_norms(judge):
        raise UserError(f"{min(penalised)} is per sample, but this discriminator has BatchNorm. Use GroupNorm in it.")
    return judge


def _side(
    spec: Settings, parts: Parts, generator: nn.Module, judge: nn.Module | None, encoder: nn.Module | None = None
) -> tuple[Players, dict[str, Term]]:
    """The players, and their terms in the order in which they are computed."""
    facts: Settings = {"generator": generator, "discriminator": judge}
    terms: dict[str, Term] = {}
    if judge is not None:
        check_choice("model.loss", spec["loss"], LOSSES)
        loss, tap_channels = LOSSES[spec["loss"]], getattr(getattr(judge, "trunk", judge), "tap_channels", None)
        if "fq" in spec["attached"] and tap_channels is None:
            raise UserError("fq needs a discriminator that has `tap_channels` and takes a `tap`. Add them, or drop=fq.")
        facts |= {"tap_channels": tap_channels, "loss": loss, "boundary": loss.boundary}
        facts["scales"] = spec["discriminator"].get("scales", 1)
        terms["adversarial"] = Adversarial(loss, spec["loss_weight"])
    wanted = [name for name in TERMS if name in spec and (spec[name]["weight"] or judge is None)]
    terms |= {name: construct(name, TERMS[name], spec[name], facts) for name in wanted}
    for name in spec["attached"]:
        check_choice("add", name, ATTACHMENTS)
    names = (name for name in spec["attached"] if name != "ema")  # that is the model's, and not one side's
    attached = {name: construct(name, ATTACHMENTS[name], spec[name], facts) for name in names}
    deviates = judge is not None and any(isinstance(part, MinibatchDeviation) for part in judge.modules())
    players = Players(
        generator,
        judge,
        encoder,
        Prior(**spec.get("latent", {"size": 0, "kind": "normal"})),
        augment=attached.get("ada", attached.get("diffaug")),
        quantization=attached.get("fq"),
        group=None if judge and batch_norms(judge) else GROUP if deviates else 1,
        joint="joint" in spec,
        watched="fake" if "matching" in terms else "real" if "decoders" in terms else None,
        watches_generator="gfq" in attached,
        keeps_images="identity" in terms or "cam" in terms,
        aid=parts.aid(spec["aid"]) if "aided" in attached else None,
    )
    return players, terms | {name: part for name, part in attached.items() if isinstance(part, Term)}


def _phases(spec: Settings, players: Players) -> list[Phase]:
    def rates(*names: str) -> dict[str, float]:
        return {name: spec["lr"][name] for name in names if getattr(players, name) is not None}

    betas, decay = (float(spec["betas"][0]), float(spec["betas"][1])), spec.get("weight_decay", 0.0)
    making = Phase("g", rates("generator", "encoder"), betas, decay=decay)
    if not (judges := rates("discriminator", "critic", "aid")):
        return [making]
    return [Phase("d", judges, betas, spec["d_steps"], decay, spec["d_every"]), making]


def _options(spec: Settings) -> Settings:
    return {"ema": _ema(spec), "shared_pass": spec.get("shared_pass", False)}


def _gan(spec: Settings, parts: Parts) -> GAN:
    generator, judge = parts.generator(spec["generator"]), _judge(spec, parts)
    players, terms = _side(spec, parts, generator, judge, parts.encoder(spec["encoder"]) if "encoder" in spec else None)
    if "critic" in spec:
        players = replace(players, critic=parts.critic(spec["critic"]))
    return GAN(spec, players, terms, _phases(spec, players), **_options(spec))


def _painter(spec: Settings, parts: Parts) -> Painter:
    parts.facts |= {"labels": len(spec["classes"]) + 1, "styled": "encoder" in spec, "spade": spec.get("spade", True)}
    plain = {"attention": None} if spec.get("ylg") is False else {}
    generator, judge = parts.generator(spec["generator"] | plain, PAINTERS), _judge(spec, parts, **plain)
    encoder = parts.encoder(spec["encoder"] | {"stochastic": True}) if "encoder" in spec else None
    players, terms = _side(spec, parts, generator, judge, encoder)
    return Painter(spec, players, terms, _phases(spec, players), **_options(spec))


def _translator(spec: Settings, parts: Parts) -> Translator:
    parts.facts |= {"labels": 0, "classes": 0}
    generator = parts.generator(spec["generator"], TRANSLATORS)
    sides = [_side(spec, parts, generator, _judge(spec, parts)) for _ in range(2)]
    return Translator(spec, sides, _phases(spec, sides[0][0]), **_options(spec))


def _segmenter(spec: Settings, parts: Parts) -> Segmenter:
    return Segmenter(spec, parts.unet(spec["backbone"], spec["decoder"]), _ema(spec))


def _detector(spec: Settings, parts: Parts) -> Detector:
    return Detector(spec, parts.ssd(spec["backbone"], spec["neck"], spec["box_sizes"]), _ema(spec))


FAMILIES: dict[str, Callable[[Settings, Parts], ZooModule]] = {
    "gan": _gan,
    "paint": _painter,
    "translate": _translator,
    "segment": _segmenter,
    "detect": _detector,
}


def build(spec: Settings, seed: int = 0, trust: Collection[str] | None = None, fresh: bool = True) -> ZooModule:
    """The initial weights depend on `seed` alone. A spec from a file must come with a `trust`: see `Parts`.

    A model that is not `fresh` is about to be given weights, so it downloads none.
    """
    check_choice("model.family", spec["family"], FAMILIES)
    check_choice("model.init", init := spec.get("init", "xavier"), INITS)
    facts = {
        "resolution": spec["resolution"],
        "channels": spec["channels"],
        "classes": len(spec["classes"]),
        "fresh": fresh,
    }
    facts |= {"growing": spec.get("growing")}
    facts |= {"latent": spec["latent"]["size"]} if "latent" in spec else {}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = FAMILIES[spec["family"]](spec, Parts(facts, init, trust))
    model.seed = seed
    return model
