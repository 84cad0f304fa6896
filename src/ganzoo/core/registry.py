"""The one registry: the names by which a config chooses models, networks, losses, data sources and callbacks.

An entry is an import path, so names can be listed and checked without importing torch. Wherever a config takes a name,
it also takes the path of a class of the user's own as `_target_`. Checkpoints store the names, so these never change.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from importlib import import_module
from typing import Any

from ganzoo.core.errors import UserError, check_choice

Trust = Collection[str] | None
"""The modules from which a `_target_` may be imported. None allows any, and is only for the user's own config."""


_MODULE, _TERM = "torch.nn.Module", "ganzoo.losses.LossTerm"
BASES = dict.fromkeys(("generator", "painter", "translator", "discriminator", "network"), _MODULE)
"""By group, the class that a user's own must derive from."""
BASES |= {"model": "ganzoo.models.ZooModule", "task": "ganzoo.tasks.Task", "trunk": "ganzoo.networks.trunks.Trunk"}
BASES |= {"adversarial": "ganzoo.losses.AdversarialLoss", "loss": _TERM, "attachment": _TERM}
BASES |= {"data": "ganzoo.data.Source", "callback": "pytorch_lightning.Callback"}
REGISTRY: dict[str, dict[str, Any]] = {group: {} for group in BASES}


def _add(group: str, module: str, **entries: str) -> None:
    REGISTRY[group] |= {name: f"ganzoo.{module}.{path}" for name, path in entries.items()}


_MODELS = "GAN DCGAN SAGAN YLG BigGAN FQGAN StyleGAN StyleGAN2 R3GAN FastGAN BiGAN BigBiGAN AAE AlphaGAN VAEGAN"
_MODELS += " GauGAN SYGAN Pix2PixHD CRN SIMS CycleGAN UNIT UGATIT UNet SSD"
_add("model", "models", projected="ProjectedGAN", **{name.lower(): name for name in _MODELS.split()})
_add("task", "tasks", gan="generate.Generate", paint="paint.Paint", translate="translate.Translate")
_add("model", "models.inpainting", inpainting="InpaintingSYGAN")
_add("task", "tasks", inpaint="inpaint.Inpaint", segment="segment.Segment", detect="detect.Detect")

_add("generator", "networks.generators", mlp="MlpGenerator", conv="ConvGenerator")
_add("generator", "networks.stylegan", adaptive="AdaptiveGenerator", modulated="ModulatedGenerator")
_add("generator", "networks", r3="r3gan.R3Generator", fast="fastgan.FastGenerator")
_add("painter", "networks.painters", spade="SpadeGenerator", resnet="ResnetGenerator")
_add("painter", "networks.painters", cascade="CascadeGenerator", refiner="Refiner")
_add("translator", "networks.translators", cycle="CycleGenerators", shared_code="SharedCodeGenerators")
_add("translator", "networks.translators", attentive="AttentiveGenerators")
for _group in ("trunk", "discriminator"):  # as a discriminator, a trunk is given a head that makes logits
    _add(_group, "networks.trunks", mlp="mlp_trunk", conv="conv_trunk")
    _add(_group, "networks.stylegan", growing="GrowingTrunk", modulated="modulated_trunk")
_add("discriminator", "networks", patch="patches.PatchDiscriminator", attentive="translators.AttentiveDiscriminator")
_add("discriminator", "networks", r3="r3gan.R3Discriminator", fast="fastgan.FastDiscriminator")
_add("discriminator", "networks.projected", projected="ProjectedDiscriminator")
# Each of these networks is the default for the section of its name.
_add("network", "networks", encoder="encoders.Encoder", aid="projected.ProjectedDiscriminator")
_add("network", "networks.discriminators", joint="JointDiscriminator", critic="CodeCritic")
_add("network", "networks", upsampler="upsampler.Upsampler", upsampler_discriminator="projected.ProjectedDiscriminator")
_add("network", "networks", backbone="backbones.backbone", decoder="unet.UNet")

_add("adversarial", "losses.adversarial", minimax="Minimax", nonsaturating="NonSaturating")
_add("adversarial", "losses.adversarial", least_squares="LeastSquares", hinge="Hinge", wasserstein="Wasserstein")
_add("adversarial", "losses.adversarial", relativistic="Relativistic", relativistic_average="RelativisticAverage")
# A model has each of these losses that is a section of its config, and computes them in this order.
_add("loss", "models.autoencoder", rebuilt="ReconstructionAdversarial")
_add("loss", "losses.reconstruction", matching="FeatureMatching", kl="KLDivergence")
_add("loss", "models", likeness="vaegan.FeatureReconstruction", codes="autoencoder.CodeAdversarial")
_add("loss", "losses.reconstruction", perceptual="Perceptual")
_add("loss", "models.fastgan", decoders="SelfSupervision")
_add("loss", "models.translation", cycle="CycleConsistency", identity="Identity", outline="Outline")
_add("loss", "models.translation", energy="CodeEnergy", cam="ClassActivation")
# Attachments come after them, and only if model.attached or add= names them.
_add("attachment", "losses.penalties", gp="GradientPenalty", r1="R1", r2="R2")
_add("attachment", "models.stylegan", pl="PathLength")
_add("attachment", "losses.penalties", ortho="Orthogonal")
_add("attachment", "losses.consistency", cr="Consistency", bcr="BalancedConsistency", zcr="LatentConsistency")
_add("attachment", "losses", lecam="adaptive.LeCam", aided="frozen_features.VisionAided")
_add("attachment", "losses.quantization", fq="FeatureQuantization", gfq="GeneratorQuantization")
_add("attachment", "losses", diffaug="diffaugment.DiffAugment", ada="adaptive.ADA")
_add("attachment", "models.ema", ema="EMA")

_READERS = ("orchard", "mnist", "cifar10", "folder", "motorbike", "masks", "fruit", "boxes", "domains")
_add("data", "data.readers", **{name: name.upper() for name in _READERS})
_add("callback", "callbacks", seed="SeedEachStep", budget="Budget", schedule="ScheduleFromTime", signals="StopOnSignal")
_add("callback", "callbacks", divergence="StopOnDivergence", progress="ProgressBar", fid_kid="FIDKID")
_add("callback", "callbacks", label_scores="LabelScores", sample_grids="SampleGrids", losses="LogLosses")
_add("callback", "callbacks", best="BestCheckpoint", last="LastCheckpoint", final="FinalEvaluation")


def names(group: str) -> list[str]:
    return list(REGISTRY[group])


def register(group: str, name: str, component: type) -> None:
    """Let configs in this process choose `component` by `name`."""
    check_choice("group", group, REGISTRY)
    if REGISTRY[group].setdefault(name, component) is not component:
        raise UserError(f"There is a {group} called {name} already. Choose another name.")


def imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def lazily(modules: dict[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each of ganzoo's `modules` once one of the names beside it is used."""

    def attribute(name: str) -> Any:
        for module in (module for module, names in modules.items() if name in names.split()):
            return imported(f"ganzoo.{module}.{name}")
        raise AttributeError(f"This package has no attribute {name}.")

    return attribute


def lookup(group: str, name: object, key: str) -> Any:
    """The component of that name. `key` is where the config gave the name."""
    check_choice(key, name, names(group))
    entry = REGISTRY[group][str(name)]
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
    base = BASES[group]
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
