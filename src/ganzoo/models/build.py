"""Makes a model from its spec: the resolved `model` section of the config, plus the facts about its data."""

from collections.abc import Callable, Collection
from functools import partial

import torch
from torch import nn

from ganzoo.errors import UserError, check_choice
from ganzoo.layers.norm import batch_norms
from ganzoo.layers.weights import INITS
from ganzoo.models.average import Ema
from ganzoo.models.base import Phase, ZooModule
from ganzoo.models.game import Game
from ganzoo.models.gan import GAN
from ganzoo.models.painter import Painter
from ganzoo.models.parts import PAINTERS, Parts, Settings, construct
from ganzoo.models.supervised import Detector, Segmenter
from ganzoo.networks.prior import Prior
from ganzoo.objectives.consistency import Consistency, LatentConsistency
from ganzoo.objectives.diffaugment import DiffAugment
from ganzoo.objectives.losses import LOSSES
from ganzoo.objectives.painting import Divergence, FeatureMatching, Perceptual
from ganzoo.objectives.penalties import R1, GradientPenalty, Orthogonal
from ganzoo.objectives.quantization import FeatureQuantization
from ganzoo.objectives.round import Players
from ganzoo.objectives.term import Adversarial, Term

ATTACHMENTS: dict[str, Callable[..., object]] = {
    "gp": GradientPenalty,
    "r1": R1,
    "ortho": Orthogonal,
    "cr": Consistency,
    "bcr": partial(Consistency, balanced=True),
    "zcr": LatentConsistency,
    "fq": FeatureQuantization,
    "diffaug": DiffAugment,
    "ema": Ema,
}


def _attachments(spec: Settings, discriminator: nn.Module | None = None) -> Settings:
    tap_channels = getattr(getattr(discriminator, "trunk", discriminator), "tap_channels", None)
    if "fq" in spec["attached"] and tap_channels is None:
        raise UserError("fq needs a discriminator that has `tap_channels` and takes a `tap`. Add them, or drop=fq.")
    for name in spec["attached"]:
        check_choice("add", name, ATTACHMENTS)
    facts = {"tap_channels": tap_channels}
    return {name: construct(name, ATTACHMENTS[name], spec[name], facts) for name in spec["attached"]}


def _game(
    kind: type[Game],
    spec: Settings,
    generator: nn.Module,
    discriminator: nn.Module | None,
    encoder: nn.Module | None,
    own_terms: dict[str, Term],
) -> Game:
    penalised, separable = {"gp", "r1"} & set(spec["attached"]), discriminator is None or not batch_norms(discriminator)
    if penalised and not separable:
        raise UserError(f"{min(penalised)} is per sample, but this discriminator has BatchNorm. Use GroupNorm in it.")
    attached = _attachments(spec, discriminator)
    prior = Prior(**spec["latent"])
    players = Players(generator, discriminator, encoder, prior, attached.get("diffaug"), attached.get("fq"), separable)
    rates, betas = spec["lr"], (float(spec["betas"][0]), float(spec["betas"][1]))
    makers = ["generator"] if encoder is None else ["generator", "encoder"]
    phases = [Phase("g", {name: rates[name] for name in makers}, betas)]
    terms = own_terms | {name: part for name, part in attached.items() if isinstance(part, Term)}
    if discriminator is not None:
        check_choice("model.loss", spec["loss"], LOSSES)
        phases.insert(0, Phase("d", {"discriminator": rates["discriminator"]}, betas, spec["d_steps"]))
        terms = {"adversarial": Adversarial(LOSSES[spec["loss"]]), **terms}
    return kind(spec, players, terms, phases, ema=attached.get("ema"), shared_pass=spec.get("shared_pass", False))


def _gan(spec: Settings, parts: Parts) -> Game:
    judge = spec["discriminator"]
    if {"gp", "r1"} & set(spec["attached"]) and judge.get("norm") == "batch":
        judge = judge | {"norm": "layer"}  # these penalties are per sample, and BatchNorm mixes samples
    generator, discriminator = parts.generator(spec["generator"]), parts.discriminator(judge, spec.get("joint"))
    return _game(GAN, spec, generator, discriminator, parts.encoder(spec["encoder"]) if "encoder" in spec else None, {})


def _painter(spec: Settings, parts: Parts) -> Game:
    parts.facts |= {"labels": len(spec["classes"]) + 1, "styled": "encoder" in spec, "spade": spec.get("spade", True)}
    plain = {"attention": None} if spec.get("ylg") is False else {}
    generator, discriminator, encoder = parts.generator(spec["generator"] | plain, PAINTERS), None, None
    terms: dict[str, Term] = {}
    if "discriminator" in spec:
        discriminator = parts.patch_discriminator(spec["discriminator"] | plain)
        terms["matching"] = FeatureMatching(spec["matching"]["weight"], spec["discriminator"]["scales"])
    if "encoder" in spec:
        encoder = parts.encoder(spec["encoder"] | {"stochastic": True})
        terms["kl"] = Divergence(spec["kl"]["weight"])
    terms["perceptual"] = construct("perceptual", Perceptual, spec["perceptual"], {})
    weighty = {name: term for name, term in terms.items() if spec[name]["weight"] or discriminator is None}
    return _game(Painter, spec, generator, discriminator, encoder, weighty)


def _segmenter(spec: Settings, parts: Parts) -> Segmenter:
    return Segmenter(spec, parts.unet(spec["backbone"], spec["decoder"]), _attachments(spec).get("ema"))


def _detector(spec: Settings, parts: Parts) -> Detector:
    return Detector(spec, parts.ssd(spec["backbone"], spec["neck"], spec["box_sizes"]), _attachments(spec).get("ema"))


FAMILIES: dict[str, Callable[[Settings, Parts], ZooModule]] = {
    "gan": _gan,
    "paint": _painter,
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
    facts |= {"latent": spec["latent"]["size"]} if "latent" in spec else {}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = FAMILIES[spec["family"]](spec, Parts(facts, init, trust))
    model.seed = seed
    return model
