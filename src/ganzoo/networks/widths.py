"""How many channels each stage of a network has."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from ganzoo.core import UserError, Width, list_of

Widths = Annotated[list[int], list_of(Width, "the channels of each stage, such as [64,32]")]

# BigGAN's layouts in units of its `ch`: the generator's from 4×4 upward, the discriminator's from the image downward.
GENERATOR_UNITS = {
    32: (4, 4, 4, 4),
    64: (16, 16, 8, 4, 2),
    128: (16, 16, 8, 4, 2, 1),
    256: (16, 16, 8, 8, 4, 2, 1),
    512: (16, 16, 8, 8, 4, 2, 1, 1),
    1024: (16, 16, 8, 8, 4, 2, 1, 1, 1),
}
DISCRIMINATOR_UNITS = {
    32: (4, 4, 4, 4),
    64: (1, 2, 4, 8, 16),
    128: (1, 2, 4, 8, 16, 16),
    256: (1, 2, 4, 8, 8, 16, 16),
    512: (1, 1, 2, 4, 8, 8, 16, 16),
    1024: (1, 1, 1, 2, 4, 8, 8, 16, 16),
}


def scaled(units: Iterable[int], width: int, max_width: int | None) -> list[int]:
    return [min(unit * width, max_width or unit * width) for unit in units]


def replaced(usual: list[int], given: list[int] | None) -> list[int]:
    if given is not None and len(given) != len(usual):
        raise UserError(f"The widths {given} do not fit: at this resolution the network needs {len(usual)}.")
    return given or usual


@dataclass(frozen=True, kw_only=True)
class Dimensions:
    """What a convolutional network is told of its data, and its two settings of width."""

    resolution: int
    channels: int
    classes: int = 0
    labels: int = 0  # of a label map, with the void one
    latent: int = 0
    width: Width
    max_width: Width | None = None

    def widths(self, units: Iterable[int]) -> list[int]:
        return scaled(units, self.width, self.max_width)

    def doubling(self, stages: int) -> list[int]:
        """`width` for the first of `stages`, and twice as many for each of the next."""
        return self.widths(1 << stage for stage in range(stages))

    def halvings(self, most: int = 100) -> int:
        """How often the image's side can be halved without falling below 4."""
        return min(most, self.resolution.bit_length() - 3)

    def by_side(self) -> list[int]:
        """For each side from 4 up: `width` at the resolution, and twice as many at half the side."""
        return self.widths(self.resolution >> level for level in range(2, self.resolution.bit_length()))


def attention_stage(attention: int | None, sides: list[int]) -> int | None:
    """The first stage whose output has the side at which attention is wanted."""
    if attention is None:
        return None
    if attention not in sides:
        choices = ", ".join(map(str, sorted(set(sides))))
        raise UserError(f"attention={attention} is not the side of a feature map here. Choose from: {choices}, null.")
    return sides.index(attention)
