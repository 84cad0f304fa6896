"""The one registry: the names by which a config chooses models, networks, losses, data sources and callbacks.

An entry is an import path, so names can be listed and checked without importing torch. Wherever a config takes a name,
it also takes the path of a class of the user's own as `_target_`. Checkpoints store the names, so these never change.
"""

from collections.abc import Collection, Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from ganzoo.core.errors import UserError, check_choice

Trust = Collection[str] | None
"""The modules from which a `_target_` may be imported. None allows any, and is only for the user's own config."""


class Group(NamedTuple):
    base: str  # the class that a user's own must derive from
    entries: dict[str, Any]


def _within(package: str, **entries: str) -> dict[str, Any]:
    return {name: f"ganzoo.{package}.{path}" for name, path in entries.items()}


_TRUNKS = _within(
    "networks",
    mlp="trunks.mlp_trunk",
    conv="trunks.conv_trunk",
    growing="stylegan.GrowingTrunk",
    modulated="stylegan.modulated_trunk",
)
_MODELS = "GAN DCGAN SAGAN YLG BigGAN FQGAN StyleGAN StyleGAN2 R3GAN FastGAN BiGAN BigBiGAN AAE AlphaGAN VAEGAN"
_MODELS += " GauGAN SYGAN Pix2PixHD CRN SIMS CycleGAN UNIT UGATIT UNet SSD"
_NETWORK, _TERM = "torch.nn.Module", "ganzoo.losses.LossTerm"

REGISTRY = {
    "model": Group(
        "ganzoo.models.ZooModule",
        _within("models", projected="ProjectedGAN", **{name.lower(): name for name in _MODELS.split()}),
    ),
    "task": Group(
        "ganzoo.tasks.Task",
        _within(
            "tasks",
            gan="generate.Generate",
            paint="paint.Paint",
            translate="translate.Translate",
            segment="segment.Segment",
            detect="detect.Detect",
        ),
    ),
    "generator": Group(
        _NETWORK,
        _within(
            "networks",
            mlp="generators.MlpGenerator",
            conv="generators.ConvGenerator",
            adaptive="stylegan.AdaptiveGenerator",
            modulated="stylegan.ModulatedGenerator",
            r3="r3gan.R3Generator",
            fast="fastgan.FastGenerator",
        ),
    ),
    "painter": Group(
        _NETWORK,
        _within(
            "networks.painters",
            spade="SpadeGenerator",
            resnet="ResnetGenerator",
            cascade="CascadeGenerator",
            refiner="Refiner",
        ),
    ),
    "translator": Group(
        _NETWORK,
        _within(
            "networks.translators",
            cycle="CycleGenerators",
            shared_code="SharedCodeGenerators",
            attentive="AttentiveGenerators",
        ),
    ),
    "trunk": Group("ganzoo.networks.trunks.Trunk", _TRUNKS),
    "discriminator": Group(  # a trunk among these is given a head that turns its features into logits
        _NETWORK,
        _TRUNKS
        | _within(
            "networks",
            patch="patches.PatchDiscriminator",
            attentive="translators.AttentiveDiscriminator",
            r3="r3gan.R3Discriminator",
            fast="fastgan.FastDiscriminator",
            projected="projected.ProjectedDiscriminator",
        ),
    ),
    "network": Group(  # each of these is the default for the section of its name
        _NETWORK,
        _within(
            "networks",
            encoder="encoders.Encoder",
            joint="discriminators.JointDiscriminator",
            critic="discriminators.CodeCritic",
            aid="projected.vision_aided_discriminator",
            backbone="backbones.backbone",
            decoder="unet.UNet",
        ),
    ),
    "adversarial": Group(
        "ganzoo.losses.AdversarialLoss",
        _within(
            "losses.adversarial",
            minimax="Minimax",
            nonsaturating="NonSaturating",
            least_squares="LeastSquares",
            hinge="Hinge",
            wasserstein="Wasserstein",
            relativistic="Relativistic",
            relativistic_average="RelativisticAverage",
        ),
    ),
    "loss": Group(  # a model has each of these that is a section of its config, and computes them in this order
        _TERM,
        {
            "rebuilt": "ganzoo.models.autoencoder.ReconstructionAdversarial",
            "matching": "ganzoo.losses.reconstruction.FeatureMatching",
            "kl": "ganzoo.losses.reconstruction.KLDivergence",
            "likeness": "ganzoo.models.vaegan.FeatureReconstruction",
            "codes": "ganzoo.models.autoencoder.CodeAdversarial",
            "perceptual": "ganzoo.losses.reconstruction.Perceptual",
            "decoders": "ganzoo.models.fastgan.SelfSupervision",
            **_within(
                "models.translation",
                cycle="CycleConsistency",
                identity="Identity",
                outline="Outline",
                energy="CodeEnergy",
                cam="ClassActivation",
            ),
        },
    ),
    "attachment": Group(  # these come after them, and only if model.attached or add= names them
        _TERM,
        {
            **_within("losses.penalties", gp="GradientPenalty", r1="R1", r2="R2"),
            "pl": "ganzoo.models.stylegan.PathLength",
            **_within(
                "losses",
                ortho="penalties.Orthogonal",
                cr="consistency.Consistency",
                bcr="consistency.BalancedConsistency",
                zcr="consistency.LatentConsistency",
                lecam="adaptive.LeCam",
                aided="frozen_features.VisionAided",
                fq="quantization.FeatureQuantization",
                gfq="quantization.GeneratorQuantization",
                diffaug="diffaugment.DiffAugment",
                ada="adaptive.ADA",
            ),
            "ema": "ganzoo.models.ema.EMA",
        },
    ),
    "data": Group(
        "ganzoo.data.source.Source",
        {
            name: f"ganzoo.data.readers.{name.upper()}"
            for name in ("orchard", "mnist", "cifar10", "folder", "motorbike", "masks", "fruit", "boxes", "domains")
        },
    ),
    "callback": Group(
        "pytorch_lightning.Callback",
        _within(
            "callbacks",
            seed="SeedEachStep",
            budget="Budget",
            schedule="ScheduleFromTime",
            signals="StopOnSignal",
            divergence="StopOnDivergence",
            progress="ProgressBar",
            fid_kid="FIDKID",
            label_scores="LabelScores",
            sample_grids="SampleGrids",
            losses="LogLosses",
            best="BestCheckpoint",
            last="LastCheckpoint",
            final="FinalEvaluation",
        ),
    ),
}


def names(group: str) -> list[str]:
    return list(REGISTRY[group].entries)


def register(group: str, name: str, component: type) -> None:
    """Let configs in this process choose `component` by `name`."""
    check_choice("group", group, REGISTRY)
    if REGISTRY[group].entries.setdefault(name, component) is not component:
        raise UserError(f"There is a {group} called {name} already. Choose another name.")


def imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def lookup(group: str, name: object, key: str) -> Any:
    """The component of that name. `key` is where the config gave the name."""
    check_choice(key, name, names(group))
    entry = REGISTRY[group].entries[str(name)]
    return imported(entry) if isinstance(entry, str) else entry


def resolve(group: str, section: Mapping[str, Any], key: str, trust: Trust, default: str | None = None) -> Any:
    """The component that a section of a config means: its `_target_`, or else its `kind`, or else `default`."""
    if "_target_" not in section:
        return lookup(group, section.get("kind", default), f"{key}.kind")
    target = str(section["_target_"])
    module = target.rpartition(".")[0]
    if trust is not None and not any(f"{module}.".startswith(f"{trusted}.") for trusted in trust):
        raise UserError(
            f"This checkpoint's {key} is {target}, and loading it would run that code. "
            f'If you trust it, add trust={module} (in Python, trust=["{module}"]).'
        )
    try:
        found = imported(target)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UserError(f"{key}._target_={target} cannot be imported: {error}. Check PYTHONPATH.") from None
    base = REGISTRY[group].base
    if not (isinstance(found, type) and issubclass(found, imported(base)) and found.__module__.startswith(module)):
        raise UserError(f"{key}._target_={target} must be a {base} class defined in {module}.")
    return found


def target_modules(section: Mapping[str, Any]) -> Iterator[str]:
    """The modules of the user's own classes anywhere in a config."""
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from target_modules(value)
        elif key == "_target_":
            yield str(value).rpartition(".")[0]
