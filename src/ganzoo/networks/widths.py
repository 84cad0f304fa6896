"""How many channels each stage of a network has."""

from ganzoo.core.errors import UserError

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


def doubling(resolution: int, width: int, max_width: int | None) -> list[int]:
    """DCGAN's layout: `width` at half the resolution, doubling down to 4×4."""
    return scaled([1 << stage for stage in range(resolution.bit_length() - 3)], width, max_width)


def by_side(resolution: int, width: int, max_width: int | None) -> list[int]:
    """For each side from 4 up: `width` at the resolution, and twice as many at half the side."""
    return scaled([resolution >> level for level in range(2, resolution.bit_length())], width, max_width)


def scaled(units: tuple[int, ...] | list[int], width: int, max_width: int | None) -> list[int]:
    return [min(unit * width, max_width or unit * width) for unit in units]


def attention_stage(attention: int | None, sides: list[int]) -> int | None:
    """The first stage whose output has the side at which attention is wanted."""
    if attention is None:
        return None
    if attention not in sides:
        choices = ", ".join(map(str, sorted(set(sides))))
        raise UserError(f"attention={attention} is not the side of a feature map here. Choose from: {choices}, null.")
    return sides.index(attention)
