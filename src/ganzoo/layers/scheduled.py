"""Parts whose behaviour changes as training goes on."""

from torch import nn


class Scheduled(nn.Module):
    """The model sets `progress` before each step: the share of its schedule that is done, which may pass 1."""

    progress = 0.0

    def set_progress(self, progress: float) -> None:
        self.progress = progress


class Growing(Scheduled):
    """Its progress stops at `growing`, so that from then on it needs compiling only once."""

    growing: float

    def set_progress(self, progress: float) -> None:
        self.progress = min(progress, self.growing)
