"""Unpaired translation: CycleGAN (Zhu et al. 2017), UNIT (Liu et al. 2017) and U-GAT-IT (Kim et al. 2020).

Each domain has a discriminator. For the direction G from domain a into domain b, with F as the way back:

    L_D = E (D_b(b) - 1)² + E D_b(G(a))²
    L_G = E (D_b(G(a)) - 1)² + cycle.weight · |F(G(a)) - a|₁ + identity.weight · |G(b) - b|₁

The other direction adds the same with a and b swapped. There is no pool of old fakes. Below size=paper each generator
paints over its input through a mask of its own, and at size=small the term `outline` keeps the shapes.
"""

from functools import cached_property
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import Batch, Component, Config, Draws, UserError, to_bytes
from ganzoo.layers.norm import LayerInstanceNorm
from ganzoo.layers.tiles import joined, resized_in_bands, size_of
from ganzoo.losses import GeneratorPass, LossContext, LossTerm
from ganzoo.losses.generator_pass import own_noise
from ganzoo.losses.objective import Objective
from ganzoo.losses.reconstruction import l1_loss
from ganzoo.models.adversarial import AdversarialModule
from ganzoo.models.builder import Builder
from ganzoo.models.scaling import in_tiles
from ganzoo.networks.translators import Translated

DOMAINS = ("a", "b")


class Direction(GeneratorPass):
    """Translation into the domain `target`, whose images are the reals.

    Both directions share the cache of the pass that they belong to, in which UNIT keeps the codes of each domain.
    """

    def __init__(self, both: GeneratorPass, objective: Objective, target: int) -> None:
        assert both.batch.images_b is not None
        self.domains, self.source, self.target = [both.batch.images, both.batch.images_b], 1 - target, target
        draws = both.draws.within(DOMAINS[target])
        super().__init__(objective.networks, both.prior, Batch(self.domains[target]), draws, both.differentiable)
        self.inputs, self._codes = self.domains[self.source], both.cache.setdefault("codes", {})
        self.uses_identity = any(getattr(term, "uses_identity", False) for term in objective.terms.values())

    def _pass(self, name: str, images: Tensor, source: int, target: int, **known: Tensor) -> Translated:
        generator = self.networks["generator"]
        with torch.set_grad_enabled(self.differentiable):
            return generator(images, source, target, **own_noise(generator, self.draws.within(name)), **known)

    def _from(self, name: str, domain: int) -> Translated:
        known = {"code": self._codes[domain]} if domain in self._codes else {}
        found = self._pass(name, self.domains[domain], domain, self.target, **known)
        if found.code is not None:
            self._codes[domain] = found.code
        return found

    @cached_property
    def _together(self) -> list[Translated] | None:
        """`there` and `identity` from one pass, if both will be wanted and the generator need not know its source."""
        any_source = getattr(self.networks["generator"], "any_source", False)
        if not (self.differentiable and self.uses_identity and any_source):
            return None
        both = self._pass("there", torch.cat([self.inputs, self.batch.images]), self.source, self.target)
        halves = ((None, None) if part is None else part.chunk(2) for part in both)
        return [Translated(*half) for half in zip(*halves, strict=True)]

    @cached_property
    def there(self) -> Translated:
        return self._together[0] if self._together else self._from("there", self.source)

    @cached_property
    def back(self) -> Translated:
        return self._pass("back", self.there.images, self.target, self.source)

    @cached_property
    def identity(self) -> Translated:
        """Images that are in the target domain already, sent into it."""
        return self._together[1] if self._together else self._from("kept", self.target)

    @cached_property
    def fakes(self) -> Tensor:
        return self.there.images


class TranslationTerm(LossTerm):
    works_on = Direction

    def cost(self, direction: Direction) -> Tensor:
        raise NotImplementedError

    def generator(self, ctx: LossContext) -> Tensor:
        assert isinstance(ctx.generated, Direction)
        return self.cost(ctx.generated).float()


class CycleConsistency(TranslationTerm):
    def cost(self, direction: Direction) -> Tensor:
        return l1_loss(direction.back.images, direction.inputs)


class Identity(TranslationTerm):
    uses_identity = True

    def cost(self, direction: Direction) -> Tensor:
        return l1_loss(direction.identity.images, direction.batch.images)


class Outline(TranslationTerm):
    """The squared change of a translation's coarse colours. It lets a surface change, but not where things end."""

    def cost(self, direction: Direction) -> Tensor:
        change = direction.there.images - direction.inputs
        return F.avg_pool2d(change, change.shape[-1] // 16).square().mean()


class CodeEnergy(TranslationTerm):
    """UNIT's KL terms, for codes of unit variance: on the first code, and on that of the translation."""

    def cost(self, direction: Direction) -> Tensor:
        assert direction.there.code is not None and direction.back.code is not None
        return direction.there.code.square().mean() + direction.back.code.square().mean()


class ClassActivation(TranslationTerm):
    """U-GAT-IT's CAM loss: the generator must tell which domain its input is of."""

    uses_identity = True

    def cost(self, direction: Direction) -> Tensor:
        source, target = direction.there.logits, direction.identity.logits
        assert source is not None and target is not None
        return F.softplus(-source.float()).mean() + F.softplus(target.float()).mean()


class BothDirections(nn.ModuleDict):
    """The sum of an objective for each target domain. Each has terms of its own, since some keep running state."""

    def forward(self, both: GeneratorPass, draws: Draws, discriminating: bool) -> dict[str, Tensor]:
        values = []
        for target, name in enumerate(DOMAINS):
            if name not in both.cache:
                both.cache[name] = Direction(both, self[name], target)  # type: ignore[arg-type]
            values.append(self[name](both.cache[name], draws.within(name), discriminating))
        return {name: value + values[1][name] for name, value in values[0].items()}

    def after_update(self) -> dict[str, Tensor]:
        return {f"{key}_{name}": value for name in DOMAINS for key, value in self[name].after_update().items()}  # type: ignore[operator]


class Translator(AdversarialModule):
    needs, pass_class = "domains", Direction

    class Settings(AdversarialModule.Settings):
        generator: Annotated[Config, Component("translator")]

    def build(self, builder: Builder) -> None:
        builder.facts |= {"labels": 0, "classes": 0}
        super().build(builder)
        self._rhos = [own.rho for own in self.networks["generator"].modules() if isinstance(own, LayerInstanceNorm)]

    def build_terms(self, builder: Builder) -> nn.Module:
        sides = {name: self.build_objective(builder) for name in DOMAINS}
        for role in (role for role in sides["a"].networks if role != "generator"):
            self.networks[role] = nn.ModuleList(side.networks[role] for side in sides.values())
        return BothDirections(sides)

    def generator_pass(self, batch: Batch, draws: Draws, differentiable: bool) -> GeneratorPass:
        return GeneratorPass({}, self.prior, batch, draws, differentiable)

    def after_update(self) -> dict[str, Tensor]:
        for rho in self._rhos:
            rho.data.clamp_(0, 1)  # after D's update this changes nothing, and must not spoil the graph that G's reuses
        return super().after_update()

    @property
    def targets(self) -> list[int]:
        """The domains that it translates into. A published generator may have come without the way back."""
        return [self.spec["only_into"]] if self.imported and "only_into" in self.spec else [0, 1]

    def domain(self, name: str) -> int:
        """0 or 1, for a, b or the name of a domain's folder."""
        for names in (DOMAINS, self.classes):
            if (folded := str(name).casefold()) in (own := [known.casefold() for known in names]):
                return own.index(folded)
        raise UserError(
            f"to={name} is not one of this model's domains. Give a ({self.classes[0]}) or b ({self.classes[1]})."
        )

    def forward(self, images: Tensor, to: str = "b") -> Tensor:
        """For square images in [-1, 1] of the generator's own side."""
        if self.domain(to) not in self.targets:
            only = DOMAINS[self.targets[0]]
            raise UserError(
                f"This file has only the generator into {only}. Give to={only}, or keep both generators in one folder, "
                "under names that end in G_A.pth and G_B.pth."
            )
        self.prepare_for_inference()
        return self.average["generator"](images, 1 - self.domain(to), self.domain(to)).images

    def translate(self, images: Tensor, to: str = "b") -> Tensor:
        """uint8 (N, C, H, W) on the CPU, for images of any size.

        The change is worked out at the scale of training, and then enlarged and added, so a large photo stays sharp.
        """
        found = torch.empty(len(images), self.channels, *images.shape[2:], dtype=torch.uint8)
        with self.exact_inference():
            for part, own in zip(images.split(self.chunk), found.split(self.chunk), strict=True):
                changes = in_tiles(self, lambda tiles: self(tiles, to) - tiles, part)
                if self.geometry.scaled(size_of(part), self.spec["fit"]) != size_of(part):
                    changes = resized_in_bands(joined(changes).cpu(), size_of(part))
                for rows, band in changes:
                    own[:, :, rows] = to_bytes(band.cpu().add(self.adapter.signed(part[:, :, rows].cpu())))
        return found


class CycleGAN(Translator):
    """One generator into each domain. Below size=paper they enlarge by resizing, and not by transposed convolutions."""


class UNIT(Translator):
    """An encoder and a decoder for each domain, which meet in one space of codes.

    `identity` is then the reconstruction through a domain's own pair, and `energy` keeps the codes near the prior. It
    resamples with 3×3 kernels, and has CycleGAN's discriminator at several scales.
    """


class UGATIT(Translator):
    """Class activation maps in all networks, the loss `cam` on them, and a learned mix of instance and layer norm.

    Its global discriminator stops at 4×4. Below size=paper its variances are biased, and it pads with zeros.
    """
