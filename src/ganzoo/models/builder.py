"""Builds the networks and the loss terms that a model's spec names, through the registry.

A spec is the `model` section of a resolved config, together with facts about the data. Checkpoints hold it.
"""

from collections.abc import Collection
from typing import Annotated, Any

from torch import nn

from ganzoo.core import UserError, registry, suggestion
from ganzoo.core.settings import Component, Config, annotations_of, check, component_in, construct
from ganzoo.layers.weights import drawing_weights, initialise
from ganzoo.losses import LossTerm

TERM_KEYS = ("weight", "every", "optional")  # every term takes these, whether or not its constructor does
COMMON_KEYS = ("name", "kind", "_target_", "family", "recipe", "attached")


def model_class(model: Config, trust: registry.Trust) -> Any:
    return registry.resolve("model", model, "model", trust)


def term_classes(model: Config, declared: Config, trust: registry.Trust) -> dict[str, type[LossTerm]]:
    """Those of the sections that are loss terms, in the order in which they are computed: ours, then the user's."""
    sections = {name: section for name, section in model.items() if isinstance(section, dict) and name not in declared}
    groups = ("loss", "attachment")
    ours = {name: Component(group, name) for group in groups for name in registry.names(group) if name in sections}
    own = [name for name, section in sections.items() if {"_target_", "kind"} & section.keys() and name not in ours]
    terms = ours | dict.fromkeys(own, Component("loss"))
    classes: dict[str, type[LossTerm]] = {}
    for name, component in terms.items():  # a term's own network has a section too, which comes after the term's
        if name not in (term.network for term in classes.values()):
            classes[name] = component.resolve(model[name], f"model.{name}", trust)
    return classes


def check_model(owner: Any, model: Config, trust: registry.Trust, strict: bool = True) -> None:
    """Refuse a value that its component does not take, and if `strict` a key that no part of `owner` would read."""
    declared = annotations_of(owner.Settings)
    check(declared, model, "model.", trust)
    known: set[str | None] = {*COMMON_KEYS, *declared}
    for name, term in term_classes(model, declared, trust).items() if owner.takes_terms else []:
        for settings in (LossTerm, term):
            check(settings, model[name], f"model.{name}.", trust)
        if term.network:
            check({term.network: Annotated[Config, Component("network", term.network)]}, model, "model.", trust)
        known |= {name, term.network}
    if strict and (unknown := next((name for name in model if name not in known), None)):
        choices = [*declared, *(registry.names("loss") + registry.names("attachment")) * owner.takes_terms]
        hint = " A loss term of your own needs a _target_." * (isinstance(model[unknown], dict) and owner.takes_terms)
        raise UserError(f"model.{unknown} is not a setting of a {owner.__name__}. {suggestion(unknown, choices)}{hint}")


class Builder:
    """The networks are built for images of `side`, and `declared` is the model's `Settings` class.

    A model that is not `fresh` is about to be given weights. The networks that are `loaded` get all of theirs, and so
    skip their initialisation, which can take many seconds.
    """

    def __init__(
        self, spec: Config, side: int, declared: type, trust: registry.Trust, fresh: bool, loaded: Collection[str] = ()
    ) -> None:
        self.loaded = loaded
        self.spec, self.declared, self.trust = spec, annotations_of(declared), trust
        self.facts: Config = {"resolution": side, "channels": spec["channels"], "fresh": fresh}
        self.facts |= {"classes": len(spec["classes"]), "latent": spec.get("latent", {}).get("size", 0)}

    def part(self, name: str, settings: Config | None = None, **facts: Any) -> Any:
        """What the section `name` describes, or `settings` in its place. It is given the facts that it names."""
        component = component_in(self.declared.get(name)) or Component("network", name)
        if name not in self.spec:
            raise UserError(f"This model needs the section model.{name}. Add it to the model's file.")
        settings, facts = dict(self.spec[name] if settings is None else settings), self.facts | facts
        nested = annotations_of(component.resolve(settings, f"model.{name}", self.trust))
        with drawing_weights(name not in self.loaded):
            for key, annotation in nested.items():
                if inner := component_in(annotation):
                    own = facts | {fact: settings[fact] for fact in facts if fact in settings}
                    settings[key] = inner.build(settings[key], f"model.{name}.{key}", self.trust, own)
            return component.build(settings, f"model.{name}", self.trust, facts)

    def initialised(self, name: str, network: nn.Module) -> nn.Module:
        """By the scheme `model.init`, unless the section `name` is a class of the user's, which sees to that itself."""
        if "_target_" not in self.spec[name] and name not in self.loaded:
            scheme = self.spec.get("init", "xavier")
            # An export's missing discriminator is seldom trained, and a large orthogonal one takes many seconds.
            initialise(network, "xavier" if self.loaded and scheme == "orthogonal" else scheme)
        return network

    def network(self, name: str, settings: Config | None = None, **facts: Any) -> nn.Module:
        return self.initialised(name, self.part(name, settings, **facts))

    def term_classes(self) -> dict[str, type[LossTerm]]:
        """A weight of 0 leaves a term out, unless it is an attachment or the model has no adversarial loss."""
        spec, classes = self.spec, term_classes(self.spec, self.declared, self.trust)
        always = spec["attached"] if "discriminator" in spec else classes
        return {name: term for name, term in classes.items() if name in always or spec[name].get("weight", 1)}

    def term(self, name: str, kind: Any, **facts: Any) -> LossTerm:
        section, named = self.spec[name], annotations_of(kind)
        settings = {key: value for key, value in section.items() if key in named or key not in TERM_KEYS}
        inherited = name in registry.names("loss") + registry.names("attachment")
        term = construct(f"model.{name}", kind, settings, self.facts | facts | {"key": f"model.{name}"}, inherited)
        term.weight, term.every = section.get("weight", term.weight), section.get("every", term.every)
        return term
