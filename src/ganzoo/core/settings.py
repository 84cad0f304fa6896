"""Typed settings. A component declares what its keys may hold in the annotations of its constructor.

A model, whose keys go to no one constructor, declares them as the annotated attributes of a class.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from math import isfinite
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from ganzoo.core import registry
from ganzoo.core.errors import UserError, suggestion

Config = dict[str, Any]
Rule = Callable[[Any], str | None]
"""Returns what is wrong with a value, if anything is."""


def rule(fits: Callable[[Any], object], wanted: str) -> Rule:
    return lambda value: None if fits(value) else f"Give {wanted}."


def whole(least: int, most: int = 10**9) -> Rule:
    return rule(lambda value: type(value) is int and least <= value <= most, f"a whole number from {least} to {most:,}")


def number(fits: Callable[[float], bool], wanted: str) -> Rule:
    return rule(lambda value: type(value) in (int, float) and isfinite(value) and fits(value), wanted)


def list_of(item: Any, wanted: str, length: int | None = None, or_one: bool = False) -> Rule:
    """For a list of values of the type `item`. With `or_one`, such a value alone will do."""

    def fits(value: Any) -> bool:
        items = listed_or_one(value) if or_one else value
        return isinstance(items, list) and length in (None, len(items)) and not any(_fault(item, x) for x in items)

    return rule(fits, wanted)


def listed_or_one(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Count = Annotated[int, whole(1)]
Seed = Annotated[int, whole(0, 2**63 - 1)]
Width = Annotated[int, whole(1, 65536)]
Depth = Annotated[int, whole(1, 100)]
Positive = Annotated[float, number(lambda value: value > 0, "a number above 0")]
NotNegative = Annotated[float, number(lambda value: value >= 0, "a number that is not negative")]
Share = Annotated[float, number(lambda value: 0 <= value <= 1, "a number from 0 to 1")]
Decay = Annotated[float, number(lambda value: 0 <= value < 1, "a number from 0 to just under 1")]
Device = Literal["auto", "cpu", "gpu", "cuda", "mps"]
Resolution = Literal[32, 64, 128, 256, 512, 1024]


@dataclass(frozen=True)
class Component:
    """Marks a section that chooses a component from `group` of the registry, and holds that component's settings."""

    group: str
    default: str | None = None
    shared: dict[str, Any] = field(default_factory=dict, hash=False)  # keys that the model reads, for any component

    def resolve(self, section: Mapping[str, Any], key: str, trust: registry.Trust) -> Any:
        return registry.resolve(self.group, section, key, trust, self.default)

    def build(self, section: Config, key: str, trust: registry.Trust, facts: Config) -> Any:
        return construct(key, self.resolve(section, key, trust), section, facts, inherited=self.default is not None)


def _bundle(component: Callable[..., Any]) -> Any:
    """The dataclass that it takes as a first, positional argument, if any. Its fields are settings like the rest."""
    parameters = inspect.signature(component).parameters.values()
    return next((p.annotation for p in parameters if p.kind is p.POSITIONAL_ONLY and is_dataclass(p.annotation)), None)


@cache
def _signature(component: Callable[..., Any]) -> inspect.Signature:
    own, bundle = inspect.signature(component), _bundle(component)
    fields = inspect.signature(bundle).parameters.values() if bundle else None
    return own if fields is None else own.replace(parameters=[*list(own.parameters.values())[1:], *fields])


@cache
def annotations_of(declared: Any) -> Config:
    """By name, for a function, a constructor, or a class that has only attributes."""
    if isinstance(declared, type) and not inspect.signature(declared).parameters:
        return get_type_hints(declared, include_extras=True) if declared.__init__ is object.__init__ else {}  # type: ignore[misc]
    return {name: parameter.annotation for name, parameter in _signature(declared).parameters.items()}


def component_in(annotation: Any) -> Component | None:
    return next((mark for mark in getattr(annotation, "__metadata__", ()) if isinstance(mark, Component)), None)


def _fault(annotation: Any, value: Any) -> str | None:
    kind, arguments = get_origin(annotation), get_args(annotation)
    if kind in (Union, UnionType) and arguments[1:] == (type(None),):
        return None if value is None else _fault(arguments[0], value)
    if kind is Annotated:
        return next(filter(None, (mark(value) for mark in arguments[1:] if inspect.isfunction(mark))), None)
    if kind is Literal and value not in arguments:
        return suggestion(value, ["null" if choice is None else choice for choice in arguments])
    return "Give true or false." if annotation is bool and not isinstance(value, bool) else None


def _is_settings_class(annotation: Any) -> bool:
    if not inspect.isclass(annotation):
        return False
    return is_dataclass(annotation) or (annotation.__init__ is object.__init__ and bool(get_type_hints(annotation)))


def check(declared: Any, values: Mapping[str, Any], prefix: str = "", trust: registry.Trust = None) -> None:
    """Refuse any of `values` that its annotation in `declared` does not allow, and likewise in nested sections."""
    for name, annotation in (declared if isinstance(declared, dict) else annotations_of(declared)).items():
        if name not in values:
            continue
        key, value, component = prefix + name, values[name], component_in(annotation)
        is_section = component or get_origin(annotation) is dict or _is_settings_class(annotation)
        if is_section and isinstance(value, Mapping):
            if get_origin(annotation) is dict:
                annotation = dict.fromkeys(value, get_args(annotation)[1])
            check(component.shared if component else {}, value, f"{key}.")
            check(component.resolve(value, key, trust) if component else annotation, value, f"{key}.", trust)
        elif fix := "It is a section. Set one of its keys." if is_section else _fault(annotation, value):
            raise UserError(f"{key}={'null' if value is None else value} is not valid. {fix}")


def construct(key: str, component: Callable[..., Any], section: Config, facts: Config, inherited: bool = False) -> Any:
    """Call `component` with the settings in a section, and with those `facts` about the run that it names.

    A user's class in a section that was `inherited` from one of ours is given only the settings that it names. A key
    that is null asks for nothing, so a section may inherit it from one of another kind.
    """
    signature = _signature(component)
    settings = {name: value for name, value in section.items() if name not in ("kind", "_target_")}
    settings = {name: value for name, value in settings.items() if value is not None or name in signature.parameters}
    if "_target_" in section and (inherited or "kind" in section):
        settings = {name: value for name, value in settings.items() if name in signature.parameters}
    arguments = {name: value for name, value in facts.items() if name in signature.parameters} | settings
    try:
        signature.bind(**arguments)
    except TypeError as error:
        unknown = [name for name in settings if name not in signature.parameters]
        hint = f" {suggestion(unknown[0], signature.parameters)}" if unknown else ""
        raise UserError(f"{key} has settings that do not fit: {error}.{hint}") from None
    if bundle := _bundle(component):
        fields = {name: arguments.pop(name) for name in annotations_of(bundle) if name in arguments}
        return component(bundle(**fields), **arguments)
    return component(**arguments)
