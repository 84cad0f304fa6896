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
from ganzoo.models.gan import GAN
from ganzoo.models.parts import Parts, Settings, construct
from ganzoo.networks.prior import Prior
from ganzoo.objectives.consistency import Consistency, LatentConsistency
from ganzoo.objectives.diffaugment import DiffAugment
from ganzoo.objectives.losses import LOSSES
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


def _attachments(spec: Settings, discriminator: nn.Module) -> Settings:
    tap_channels = getattr(getattr(discriminator, "trunk", discriminator), "tap_channels", None)
    if "fq" in spec["attached"] and tap_channels is None:
        raise UserError("fq needs a discriminator that has `tap_channels` and takes a `tap`. Add them, or drop=fq.")
    for name in spec["attached"]:
        check_choice("add", name, ATTACHMENTS)
    facts = {"tap_channels": tap_channels}
    return {name: construct(name, ATTACHMENTS[name], spec[name], facts) for name in spec["attached"]}


def _gan(spec: Settings, parts: Parts) -> GAN:
    check_choice("model.loss", spec["loss"], LOSSES)
    penalised = {"gp", "r1"} & set(spec["attached"])
    judge = spec["discriminator"]
    if penalised and judge.get("norm") == "batch":
        judge = judge | {"norm": "layer"}  # these penalties are per sample, and BatchNorm mixes samples
    generator, discriminator = parts.generator(spec["generator"]), parts.discriminator(judge, spec.get("joint"))
    encoder = parts.encoder(spec["encoder"]) if "encoder" in spec else None
    separable = not batch_norms(discriminator)
    if penalised and not separable:
        raise UserError(f"{min(penalised)} is per sample, but this discriminator has BatchNorm. Use GroupNorm in it.")

    attached = _attachments(spec, discriminator)
    prior = Prior(**spec["latent"])
    players = Players(generator, discriminator, encoder, prior, attached.get("diffaug"), attached.get("fq"), separable)
    terms: dict[str, Term] = {"adversarial": Adversarial(LOSSES[spec["loss"]])}
    terms |= {name: part for name, part in attached.items() if isinstance(part, Term)}
    rates, betas = spec["lr"], (float(spec["betas"][0]), float(spec["betas"][1]))
    makers = ["generator"] if encoder is None else ["generator", "encoder"]
    phases = [
        Phase("d", {"discriminator": rates["discriminator"]}, betas, spec["d_steps"]),
        Phase("g", {name: rates[name] for name in makers}, betas),
    ]
    return GAN(spec, players, terms, phases, ema=attached.get("ema"), shared_pass=spec["shared_pass"])


FAMILIES: dict[str, Callable[[Settings, Parts], ZooModule]] = {"gan": _gan}


def build(spec: Settings, seed: int = 0, trust: Collection[str] | None = None) -> ZooModule:
    """The initial weights depend on `seed` alone. A spec from a file must come with a `trust`: see `Parts`."""
    check_choice("model.family", spec["family"], FAMILIES)
    check_choice("model.init", spec["init"], INITS)
    facts = {
        "resolution": spec["resolution"],
        "channels": spec["channels"],
        "classes": len(spec["classes"]),
        "latent": spec["latent"]["size"],
    }
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = FAMILIES[spec["family"]](spec, Parts(facts, spec["init"], trust))
    model.seed = seed
    return model
