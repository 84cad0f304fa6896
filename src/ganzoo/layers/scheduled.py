"""Parts whose behaviour changes as training goes on."""

from torch import nn


class Scheduled(nn.Module):
    """The model sets `progress` before each step: the share of its schedule that is done, which may pass 1."""

    progress = 0.0
