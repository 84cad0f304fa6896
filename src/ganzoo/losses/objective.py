"""An objective: named loss terms, and the networks that they act on."""

from functools import reduce
from operator import or_

from torch import Tensor, nn

from ganzoo.core import Draws, UserError
from ganzoo.layers.norm import batch_norms
from ganzoo.losses.context import LossContext
from ganzoo.losses.generator_pass import GeneratorPass, takes
from ganzoo.losses.term import DiscriminatorAugmentation, LossTerm, Requires

_FEATURES_OF = {
    "discriminator": Requires.REAL_FEATURES | Requires.FAKE_FEATURES,
    "generator": Requires.GENERATOR_FEATURES,
}


class Objective(nn.Module):
    """It computes the terms in order, and arranges the passes as they require. The model owns the networks."""

    def __init__(self, terms: dict[str, LossTerm], networks: dict[str, nn.Module], context: type[LossContext]) -> None:
        super().__init__()
        self.terms, self.networks = terms, networks
        self.requires = reduce(or_, (term.requires for term in terms.values()), Requires(0))
        self.context = next((term.context for term in terms.values() if term.context is not LossContext), context)
        self.augmentations = [term for term in terms.values() if isinstance(term, DiscriminatorAugmentation)]
        self.joins_extra_inputs = Requires.SEPARATE_EXTRAS not in self.requires
        discriminator = networks.get("discriminator", nn.Identity())
        groups = (getattr(layer, "samples_mixed", 1) for layer in discriminator.modules())
        self.samples_mixed = None if batch_norms(discriminator) else max(groups)  # None stands for a whole batch
        for name, term in terms.items():
            self._check(name, term)
            self.add_module(name, term)

    def _check(self, name: str, term: LossTerm) -> None:
        if hasattr(self, name):
            raise UserError(f"model.{name} is a name that ganzoo uses itself. Give the term another.")
        if any(parameter.requires_grad for parameter in term.parameters()):
            raise UserError(
                f"model.{name} has parameters that no update would train. Freeze them with requires_grad_(False), or "
                "make them a network with a section of its own, which the term's `network` attribute names."
            )
        if Requires.INDEPENDENT_SAMPLES in term.requires and self.samples_mixed is None:
            raise UserError(f"{name} is per sample, but this discriminator has BatchNorm. Use GroupNorm in it.")
        for role, features in _FEATURES_OF.items():
            if term.requires & features and not takes(type(self.networks.get(role, self)).forward, "hidden"):
                raise UserError(f"model.{name} needs a {role} that adds its hidden layers to a list called `hidden`.")

    def keeps_features(self, discriminating: bool) -> bool:
        return (Requires.REAL_FEATURES if discriminating else Requires.FAKE_FEATURES) in self.requires

    def joins(self, rows: int) -> bool:
        """Whether batches of `rows` get the same logits in one pass as in a pass each."""
        return self.samples_mixed is not None and rows % self.samples_mixed == 0

    def forward(self, generated: GeneratorPass, draws: Draws, discriminating: bool) -> dict[str, Tensor]:
        """The weighted values of the terms that have a part in this update."""
        ctx = self.context(self, generated, draws, discriminating)
        if Requires.GENERATOR_FEATURES in self.requires and generated.features is None:
            generated.features = []
        for term in self.terms.values() if discriminating else []:
            if draws.step % term.every == 0 and (inputs := term.extra_inputs(ctx)):
                ctx.extra_inputs[term] = inputs
        values = {name: value for name, term in self.terms.items() if (value := term.value(ctx)) is not None}
        if odd := next((name for name, value in values.items() if getattr(value, "shape", None) != ()), None):
            raise UserError(f"model.{odd} must return a tensor of one value, such as a mean over the batch.")
        return values

    def after_update(self) -> dict[str, Tensor]:
        return {key: value for term in self.terms.values() for key, value in term.after_update().items()}
