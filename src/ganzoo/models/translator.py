"""Unpaired translation between two domains."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ganzoo.core.batch import Batch, to_bytes
from ganzoo.core.draws import Draws
from ganzoo.core.errors import UserError
from ganzoo.layers.norm import LayerInstanceNorm
from ganzoo.layers.tiles import resized_in_bands, tiled
from ganzoo.losses.context import Round
from ganzoo.losses.generator_pass import Players, Proposal
from ganzoo.losses.term import Term, advanced
from ganzoo.losses.translating import Direction
from ganzoo.models.adversarial import Game, term_values
from ganzoo.models.base import Phase
from ganzoo.models.ema import Ema

DOMAINS = ("a", "b")


class _Side(Term):
    """The terms of the direction into one domain. Each side has its own, since some keep running state."""

    def __init__(self, name: str, terms: dict[str, Term]) -> None:
        super().__init__()
        self.name, self.terms = name, nn.ModuleDict(terms)

    def after_update(self) -> dict[str, Tensor]:
        return {f"{key}_{self.name}": value for key, value in advanced(self.terms).items()}


class _BothWays(Proposal):
    def __init__(self, sides: list[Players], batch: Batch, draws: Draws, track: bool) -> None:
        super().__init__(sides[0], batch, draws, track)
        assert batch.labels is not None
        codes: dict[int, Tensor] = {}
        self.directions = [
            Direction(players, [batch.images, batch.labels], target, draws.within(DOMAINS[target]), track, codes)
            for target, players in enumerate(sides)
        ]


class Translator(Game):
    """A batch's `images` are of domain a, and its `labels` are as many unrelated images of domain b."""

    needs = "domains"

    def __init__(
        self,
        spec: dict[str, Any],
        sides: list[tuple[Players, dict[str, Term]]],
        phases: list[Phase],
        *,
        ema: Ema | None,
        shared_pass: bool,
    ) -> None:
        judges = nn.ModuleList(players.discriminator for players, _ in sides if players.discriminator is not None)
        terms: dict[str, Term] = {name: _Side(name, own) for name, (_, own) in zip(DOMAINS, sides, strict=True)}
        aids = nn.ModuleList(players.aid for players, _ in sides if players.aid is not None)
        players = replace(sides[0][0], discriminator=judges, aid=aids or None)
        super().__init__(spec, players, terms, phases, ema=ema, shared_pass=shared_pass)
        self.sides = [players for players, _ in sides]
        self._mixes = [layer.rho for layer in players.generator.modules() if isinstance(layer, LayerInstanceNorm)]

    def propose(self, batch: Batch, draws: Draws, track: bool) -> Proposal:
        return _BothWays(self.sides, batch, draws, track)

    def values(self, proposal: Proposal, draws: Draws, judging: bool) -> dict[str, Tensor]:
        assert isinstance(proposal, _BothWays)
        first, second = (
            term_values(self.terms[name].get_submodule("terms"), Round(direction, draws.within(name), judging))
            for name, direction in zip(DOMAINS, proposal.directions, strict=True)
        )
        return {name: value + second[name] for name, value in first.items()}

    def after_update(self) -> dict[str, Tensor]:
        for rho in self._mixes:
            rho.data.clamp_(0, 1)  # after D's update this changes nothing, and must not spoil the graph that G's reuses
        return super().after_update()

    def domain(self, name: str) -> int:
        """0 or 1, for a, b or the name of a domain's folder."""
        for names in (DOMAINS, self.classes):
            if (folded := str(name).casefold()) in (own := [known.casefold() for known in names]):
                return own.index(folded)
        raise UserError(
            f"to={name} is not one of this model's domains. Give a ({self.classes[0]}) or b ({self.classes[1]})."
        )

    def forward(self, images: Tensor, to: str = "b") -> Tensor:
        """For square images in [-1, 1] at the model's resolution."""
        self.settle()
        return self.average["generator"](images, 1 - self.domain(to), self.domain(to)).images

    def translate(self, images: Tensor, to: str = "b") -> Tensor:
        """uint8 (N, C, H, W) on the CPU, for images of any size.

        The change is worked out at the scale of training, and then enlarged and added, so a large photo stays sharp.
        """
        found = torch.empty(len(images), self.channels, *images.shape[2:], dtype=torch.uint8)
        with self.exact_inference():
            for part, own in zip(images.split(self.chunk), found.split(self.chunk), strict=True):
                small = self.scaled(part)
                change = tiled(lambda tile: self(tile, to), small, self.resolution, fill=1.0) - small
                for rows, band in resized_in_bands(change.cpu(), (part.shape[2], part.shape[3])):
                    own[:, :, rows] = to_bytes(band.add_(self.intake.signed(part[:, :, rows].cpu())))
        return found
