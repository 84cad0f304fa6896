"""Makes networks from their settings: ours by a stable `kind`, and a user's own by `_target_`."""

import inspect
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any

from torch import nn

from ganzoo.core.errors import UserError, check_choice, suggestion
from ganzoo.layers.weights import initialise
from ganzoo.networks.backbones import Backbone, backbone
from ganzoo.networks.discriminators import CodeCritic, Discriminator, JointDiscriminator
from ganzoo.networks.encoders import Encoder
from ganzoo.networks.fastgan import FastDiscriminator, FastGenerator
from ganzoo.networks.generators import ConvGenerator, MlpGenerator
from ganzoo.networks.painters import CascadeGenerator, Refiner, ResnetGenerator, SpadeGenerator
from ganzoo.networks.patches import PatchDiscriminator
from ganzoo.networks.projected import ProjectedDiscriminator
from ganzoo.networks.r3gan import R3Discriminator, R3Generator
from ganzoo.networks.ssd import SSD, TopDown, VggPyramid
from ganzoo.networks.stylegan import AdaptiveGenerator, GrowingTrunk, ModulatedGenerator, modulated_trunk
from ganzoo.networks.translators import (
    AttentiveDiscriminator,
    AttentiveGenerators,
    CycleGenerators,
    SharedCodeGenerators,
)
from ganzoo.networks.trunks import conv_trunk, mlp_trunk
from ganzoo.networks.unet import UNet

Settings = dict[str, Any]

GENERATORS: dict[str, Callable[..., nn.Module]] = {
    "mlp": MlpGenerator,
    "conv": ConvGenerator,
    "adaptive": AdaptiveGenerator,
    "modulated": ModulatedGenerator,
    "r3": R3Generator,
    "fast": FastGenerator,
}
PAINTERS: dict[str, Callable[..., nn.Module]] = {
    "spade": SpadeGenerator,
    "resnet": ResnetGenerator,
    "cascade": CascadeGenerator,
    "refiner": Refiner,
}
TRANSLATORS: dict[str, Callable[..., nn.Module]] = {
    "cycle": CycleGenerators,
    "shared_code": SharedCodeGenerators,
    "attentive": AttentiveGenerators,
}
TRUNKS: dict[str, Callable[..., nn.Module]] = {
    "mlp": mlp_trunk,
    "conv": conv_trunk,
    "growing": GrowingTrunk,
    "modulated": modulated_trunk,
}
DISCRIMINATORS: dict[str, Callable[..., nn.Module]] = {  # those that are more than a score on a trunk
    "patch": PatchDiscriminator,
    "attentive": AttentiveDiscriminator,
    "r3": R3Discriminator,
    "fast": FastDiscriminator,
    "projected": ProjectedDiscriminator,
}


def construct(key: str, maker: Callable[..., Any], settings: Settings, facts: Settings) -> Any:
    """Call `maker` with `settings`, and with those `facts` about the data that it asks for."""
    signature = inspect.signature(maker)
    arguments = {name: value for name, value in facts.items() if name in signature.parameters} | settings
    try:
        signature.bind(**arguments)
    except TypeError as error:
        unknown = [name for name in settings if name not in signature.parameters]
        hint = f" {suggestion(unknown[0], signature.parameters)}" if unknown else ""
        raise UserError(f"model.{key} has settings that do not fit: {error}.{hint}") from None
    return maker(**arguments)


class Parts:
    """`trust` names the modules from which a `_target_` may be imported; None allows any."""

    def __init__(self, facts: Settings, init: str, trust: Collection[str] | None) -> None:
        self.facts, self.init, self.trust = facts, init, trust

    def generator(self, settings: Settings, kinds: dict[str, Callable[..., nn.Module]] = GENERATORS) -> nn.Module:
        return self._own("generator", settings) or self._ready(self._by_kind("generator", kinds, settings))

    def critic(self, settings: Settings) -> nn.Module:
        return self._own("critic", settings) or self._ready(construct("critic", CodeCritic, settings, self.facts))

    def aid(self, settings: Settings) -> nn.Module:
        plain = {"classes": 0, "pixels": 0, "norm": None, "key": "model.aid"}
        return self._ready(construct("aid", ProjectedDiscriminator, settings, self.facts | plain))

    def unet(self, encoder: Settings, decoder: Settings) -> nn.Module:
        facts = {"backbone": construct("backbone", backbone, encoder, self.facts), "outputs": self.facts["classes"]}
        return construct("decoder", UNet, decoder, facts)

    def ssd(self, settings: Settings, neck: int | None, sizes: list[list[float]] | None) -> nn.Module:
        """Without a `neck`, it is the paper's VGG."""
        features: Backbone
        if neck is None:
            features = VggPyramid(
                self.facts["resolution"], self.facts["fresh"], settings["pretrained"], settings["weights"]
            )
        else:
            features = TopDown(construct("backbone", backbone, settings, self.facts), neck)
        return SSD(features, resolution=self.facts["resolution"], classes=self.facts["classes"], sizes=sizes)

    def discriminator(self, settings: Settings, joint: Settings | None) -> nn.Module:
        if own := self._own("discriminator", settings):
            return own
        settings = dict(settings)
        if settings.pop("plain", False):
            sizes = {name: settings.get(name) for name in ("width", "max_width")}
            settings = {"kind": "conv", "blocks": "plain", "spectral": True, **sizes}
        trunk = self._by_kind("discriminator", TRUNKS | DISCRIMINATORS, settings)
        if settings["kind"] in DISCRIMINATORS:
            return self._ready(trunk)
        head = Discriminator if joint is None else JointDiscriminator
        return self._ready(construct("joint", head, joint or {}, self.facts | {"trunk": trunk}))

    def encoder(self, settings: Settings) -> nn.Module:
        if own := self._own("encoder", settings):
            return own
        head = {name: value for name, value in settings.items() if name != "trunk"}
        head["resolution"] = min(head["resolution"], self.facts["resolution"])
        trunk = self._by_kind("encoder.trunk", TRUNKS, settings["trunk"] | {"resolution": head["resolution"]})
        return self._ready(construct("encoder", Encoder, head, self.facts | {"trunk": trunk}))

    def _ready(self, network: nn.Module) -> nn.Module:
        initialise(network, self.init)
        return network

    def _by_kind(self, key: str, kinds: dict[str, Callable[..., nn.Module]], settings: Settings) -> nn.Module:
        check_choice(f"model.{key}.kind", settings.get("kind"), kinds)
        rest = {name: value for name, value in settings.items() if name != "kind"}
        return construct(key, kinds[settings["kind"]], rest, self.facts)

    def _own(self, key: str, settings: Settings) -> nn.Module | None:
        if "_target_" not in settings:
            return None
        target = str(settings["_target_"])
        module, _, name = target.rpartition(".")
        if self.trust is not None and module not in self.trust:
            raise UserError(
                f"This checkpoint's {key} is {target}, and loading it would run that code. "
                f'If you trust it, add trust={module} (in Python, trust=["{module}"]).'
            )
        try:
            maker = getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(f"model.{key}._target_={target} cannot be imported: {error}. Check PYTHONPATH.") from None
        if not (isinstance(maker, type) and issubclass(maker, nn.Module) and maker.__module__.startswith(module)):
            raise UserError(f"model.{key}._target_={target} must be a torch.nn.Module class defined in {module}.")
        # Settings inherited from the zoo's model that this one extends are not meant for the user's class.
        wanted = inspect.signature(maker).parameters
        inherited = "kind" in settings or "trunk" in settings
        rest = {k: v for k, v in settings.items() if k != "_target_" and (k in wanted or not inherited)}
        return construct(key, maker, rest, self.facts)
