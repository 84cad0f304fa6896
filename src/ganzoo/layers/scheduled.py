"""Parts whose behaviour changes as training goes on."""

from collections.abc import Hashable

from torch import nn


class Scheduled(nn.Module):
    """The model sets `progress` before each step: the share of its schedule that is done, which may pass 1."""

    progress = 0.0

    def set_progress(self, progress: float) -> None:
        self.progress = progress

    def variant(self, step: int) -> Hashable:
        """What it makes of the step's number and of `progress` on the host. Steps that agree in this are replayed."""
        return self.progress


class Growing(Scheduled):
    """Its progress stops at `growing`, so that from then on it needs compiling only once."""

    growing: float

    def set_progress(self, progress: float) -> None:
        self.progress = min(progress, self.growing)
