"""The update rule of models whose objective is a list of terms on a generator's proposal."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.core.errors import UserError
from ganzoo.layers.kernel_cache import holding_kernels
from ganzoo.losses.context import Round
from ganzoo.losses.generator_pass import Players, Proposal
from ganzoo.losses.term import Term
from ganzoo.models.base import Phase, ZooModule
from ganzoo.models.ema import Average, Ema


def term_values(terms: nn.Module, this: Round) -> dict[str, Tensor]:
    """Those of the children of `terms` that have a part in this update."""
    own = {}
    for name, term in terms.named_children():
        assert isinstance(term, Term)
        own[name] = term
        if this.detach:
            term.prepare(this)
    values = {name: term.discriminator(this) if this.detach else term.generator(this) for name, term in own.items()}
    return {name: value for name, value in values.items() if value is not None}


class Game(ZooModule):
    """The discriminator's updates, then one of the generator and the encoder together.

    With `shared_pass`, the generator's update reuses the images of the discriminator's last one, as DCGAN's usual code
    does. That saves a pass of the generator. Without it every update draws fresh latents, as SAGAN's does.
    """

    def __init__(
        self,
        spec: dict[str, Any],
        players: Players,
        terms: dict[str, Term],
        phases: list[Phase],
        *,
        ema: Ema | None,
        shared_pass: bool,
    ) -> None:
        makers = {"generator": players.generator} | ({} if players.encoder is None else {"encoder": players.encoder})
        networks: dict[str, nn.Module] = dict(makers)
        judges = {"discriminator": players.discriminator, "critic": players.critic, "aid": players.aid}
        networks |= {name: network for name, network in judges.items() if network is not None}
        super().__init__(spec, networks, terms, phases, Average(makers, ema))
        self.players, self.shared_pass = players, shared_pass
        self.has_encoder = players.encoder is not None
        self._shared: Proposal | None = None

    def chunks(self, which: range, seed: int, purpose: str) -> Iterator[tuple[Draws, slice]]:
        """The draws of each chunk that holds any of the samples numbered `which`, and their rows in it."""
        if seed < 0:
            raise UserError(f"seed cannot be negative, but it is {seed}.")
        for first in range(which.start - which.start % self.chunk, which.stop if which else 0, self.chunk):
            draws = Draws.for_rank(seed, first // self.chunk, self.chunk, self.device).within(purpose)
            yield draws, slice(max(which.start - first, 0), which.stop - first)

    def propose(self, batch: Batch, draws: Draws, track: bool) -> Proposal:
        return Proposal(self.players, batch, draws, track)

    def losses(self, phase: Phase, repeat: int, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        judging = phase.name == "d"
        own = draws.within(f"{phase.name}{repeat}")
        shared = self.shared_pass and repeat == phase.repeats - 1
        keep = shared and judging and self.accumulate == 1  # keeping all micro-batches' graphs would save no memory
        proposal = self._shared or self.propose(batch, draws.within("shared") if shared else own, keep or not judging)
        self._shared = proposal if keep else None
        with holding_kernels(self.weighted.values()):
            return self.values(proposal, own, judging)

    def values(self, proposal: Proposal, draws: Draws, judging: bool) -> dict[str, Tensor]:
        return term_values(self.terms, Round(proposal, draws, detach=judging))
