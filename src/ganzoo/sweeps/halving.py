"""Asynchronous successive halving (Li et al. 2020): many trials train briefly, and the best third of them go on."""

from dataclasses import dataclass, field
from math import inf

from ganzoo.core import Config

RUNGS = (0.2, 0.5, 1.0)  # shares of a finalist's training, at which trials are compared
KEPT = 3  # one in this many goes on


@dataclass
class Trial:
    name: str
    model: str
    settings: Config  # those that differ from the model's defaults
    rung: int = 0  # the one that it has been told to reach
    standings: list[list[float]] = field(default_factory=list)  # at each rung so far; lower is better
    scores: list[float] = field(default_factory=list)
    failure: str = ""

    @property
    def pending(self) -> bool:
        return not self.failure and len(self.standings) <= self.rung

    def standing(self, rung: int) -> list[float]:
        return self.standings[rung] if rung < len(self.standings) else [inf]


def best_first(trials: list[Trial], rung: int) -> list[Trial]:
    """Those that have a result at this rung. Any that failed on their way to it come last."""
    done = (own for own in trials if len(own.standings) > rung or (own.failure and own.rung == rung))
    return sorted(done, key=lambda own: own.standing(rung))


def promotable(trials: list[Trial]) -> list[Trial]:
    """Among one model's trials, the best of each rung that has earned a place at the next. The highest comes first."""
    found = []
    for rung in reversed(range(len(RUNGS) - 1)):
        ranked = best_first(trials, rung)
        found += [own for own in ranked[: len(ranked) // KEPT] if own.rung == rung and not own.failure][:1]
    return found


def finalist(trials: list[Trial]) -> Trial | None:
    """The best at the highest rung that any reached. One that has neither failed nor been flagged comes before all."""
    scored = [own for own in trials if own.standings and not own.failure]
    return min(scored, key=lambda own: (own.standings[-1][0], -len(own.standings), own.standings[-1]), default=None)
