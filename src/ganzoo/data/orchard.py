"""Synthetic fruit, drawn from a seed, so that everything can be tried without a download."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from PIL import Image

from ganzoo.core import stream
from ganzoo.data.domains import Domains
from ganzoo.data.labelled import Labelled
from ganzoo.data.legend import Legend
from ganzoo.data.manifest import Manifest, Photo
from ganzoo.data.provenance import Identity

# Skin colour, blush colour, and height over width.
SPECIES = {
    "apple": ((0.80, 0.12, 0.10), (0.90, 0.70, 0.20), 0.95),
    "lemon": ((0.97, 0.86, 0.16), (0.80, 0.85, 0.22), 0.72),
    "orange": ((0.98, 0.52, 0.06), (0.98, 0.66, 0.12), 1.00),
    "plum": ((0.34, 0.12, 0.44), (0.56, 0.16, 0.34), 1.12),
}
SIDE = 128  # of a photo, unless another is asked for
ROT, MOULD, STEM, LEAF = (0.27, 0.15, 0.07), (0.72, 0.82, 0.76), (0.30, 0.20, 0.10), (0.20, 0.50, 0.16)
LEGEND = Legend(
    ["background", *SPECIES, "rot", "mould"],
    colors=[0x000000, 0xFF0000, 0xFFFF00, 0xFF8000, 0xA000C0, 0x0000FF, 0x00FFFF],
    defects=[5, 6],
)


WOBBLE = 0.015  # of a fruit's outline, for each of its waves at full height
Waves = list[tuple[int, float, float]]  # each one's frequency, height and phase


class _Ellipse(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    turn: float = 0


class _Spot(NamedTuple):
    """Of rot. Its place and its size are in the coordinates in which the fruit is the unit circle."""

    size: float
    u: float
    v: float
    outline: Waves
    mouldy: bool


def _waves(rng: np.random.Generator) -> Waves:
    return [(frequency, rng.uniform(0.3, 1), rng.uniform(0, 7)) for frequency in (2, 3, 5)]


def _spot(rng: np.random.Generator) -> _Spot:
    size, u, v = rng.uniform(0.25, 0.5), rng.uniform(-0.55, 0.55), rng.uniform(-0.55, 0.55)
    return _Spot(size, u, v, _waves(rng), rng.random() < 0.5)


def _wobbled(u: np.ndarray, v: np.ndarray, waves: Waves, amount: float) -> np.ndarray:
    """The distance from the origin, bent so that its level lines are lumpy."""
    angle = np.arctan2(v, u)
    return np.hypot(u, v) * (1 + amount * sum(height * np.cos(k * angle + phase) for k, height, phase in waves))


class _Canvas:
    """Coordinates run from -1 to 1, with y downward, so that a picture is the same scene at any resolution."""

    def __init__(self, side: int) -> None:
        axis = (np.arange(side, dtype=np.float32) + 0.5) * (2 / side) - 1
        self.x, self.y, self.side = axis, axis[:, None], side
        self.pixels = np.zeros((side, side, 3), np.float32)

    def local(self, shape: _Ellipse) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates in which the ellipse is the unit circle."""
        dx, dy, cos, sin = self.x - shape.x, self.y - shape.y, np.cos(shape.turn), np.sin(shape.turn)
        return (cos * dx + sin * dy) / shape.width, (cos * dy - sin * dx) / shape.height

    def within(self, radius: np.ndarray, size: float) -> np.ndarray:
        """The share of each pixel that lies where `radius` < 1, for a shape about `size` across."""
        return np.clip((1 - radius) * size * self.side / 2 + 0.5, 0, 1)

    def paint(self, color: np.ndarray | tuple[float, ...], cover: np.ndarray) -> None:
        self.pixels += (np.asarray(color, np.float32) - self.pixels) * cover[..., None]


class _Scene:
    """All that is random about one fruit. It can be drawn as a photo, or as a map of the labels in LEGEND."""

    def __init__(self, species: str, rng: np.random.Generator) -> None:
        (skin, self.blush, aspect), self.species = SPECIES[species], species
        self.backdrop = rng.uniform(0.72, 0.92) + rng.uniform(-0.05, 0.05, 3)
        x, y, turn = rng.uniform(-0.16, 0.16), rng.uniform(-0.02, 0.16), rng.uniform(-0.5, 0.5)
        width = rng.uniform(0.46, 0.62) / aspect**0.5
        self.fruit = _Ellipse(x, y, width, width * aspect, turn)
        self.leaf_side = rng.choice([-1, 1]) if rng.random() < 0.5 else 0
        self.outline, self.skin = _waves(rng), np.add(skin, rng.uniform(-0.04, 0.04, 3))
        self.blushing = rng.uniform(0, 0.8), rng.uniform(-1, 1), rng.uniform(-1, 1)  # how much, and toward where
        self.spots = [_spot(rng) for _ in range(rng.choice([0, 0, 1, 2]))]

    def _spot_radii(self, u: np.ndarray, v: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
        for own in self.spots:
            yield _wobbled((u - own.u) / own.size, (v - own.v) / own.size, own.outline, 0.09), own.mouldy

    def labels(self, side: int) -> Image.Image:
        (u, v), labels = _Canvas(side).local(self.fruit), np.zeros((side, side), np.uint8)
        near = u * u + v * v < (1 - len(self.outline) * WOBBLE) ** -2  # as far as the outline can stray
        u, v = u[near], v[near]
        found = np.full(len(u), LEGEND.names.index(self.species), np.uint8)
        for radius, mouldy in self._spot_radii(u, v):
            found[radius < 0.9] = LEGEND.names.index("rot")
            found[mouldy & (radius < 0.53)] = LEGEND.names.index("mould")
        labels[near] = found * (_wobbled(u, v, self.outline, WOBBLE) < 1)
        return Image.fromarray(labels)

    def _behind(self, side: int) -> _Canvas:
        """The backdrop, the shadow, the stem and any leaf."""
        canvas, (x, y, width, height, turn) = _Canvas(side), self.fruit
        canvas.pixels += self.backdrop - 0.08 * canvas.y[..., None]
        shadow = np.hypot(*canvas.local(_Ellipse(x + 0.1, y + 0.9 * height, width, 0.22 * height)))
        canvas.paint((0.1, 0.1, 0.1), 0.45 * np.exp(-(shadow**2) * 1.5))
        x, y = x + np.sin(turn) * height, y - np.cos(turn) * height
        canvas.paint(STEM, canvas.within(np.hypot(*canvas.local(_Ellipse(x, y, 0.03, 0.17, turn))), 0.03))
        if way := self.leaf_side:
            leaf = canvas.local(_Ellipse(x + 0.17 * way, y - 0.07, 0.19, 0.075, turn - 0.4 * way))
            canvas.paint(LEAF, canvas.within(np.hypot(*leaf), 0.075))
        return canvas

    def photo(self, side: int) -> Image.Image:
        canvas, surface, (x, y, width, height, _) = self._behind(side), _Canvas(side), self.fruit
        (u, v), (strength, along_u, along_v) = canvas.local(self.fruit), self.blushing
        surface.pixels += self.skin
        surface.paint(self.blush, strength * np.clip(0.4 + 0.5 * (along_u * u + along_v * v), 0, 1))
        for radius, mouldy in self._spot_radii(u, v):
            surface.paint(ROT, np.clip((1 - radius) * 5, 0, 0.92))
            if mouldy:
                surface.paint(MOULD, np.clip((0.6 - radius) * 7, 0, 1))
        radius = _wobbled(u, v, self.outline, WOBBLE)
        depth = np.sqrt(np.clip(1 - radius**2, 0, 1))
        light = np.clip(-0.45 * (canvas.x - x) / width - 0.5 * (canvas.y - y) / height + 0.74 * depth, 0, 1)[..., None]
        canvas.paint(surface.pixels * (0.42 + 0.62 * light) + 0.35 * light**40, canvas.within(radius, width))
        return Image.fromarray(np.rint(canvas.pixels.clip(0, 1) * 255).astype(np.uint8))


class Orchard(Labelled):
    """Shaded fruit of four species, half with rot and some with mould: `count` to train on, then `held_out` more."""

    def __init__(self, count: int, seed: int, held_out: int = 0) -> None:
        species = list(SPECIES)
        self.title = self.origin = "orchard (synthetic)"
        self.seed, self.legend = seed, LEGEND
        self.names = [f"{species[index % len(species)]}/{index:06d}.png" for index in range(count + held_out)]
        splits = ["train"] * count + ["val"] * held_out
        photos = [
            Photo(name, split=split, frame=(SIDE, SIDE, 1)) for name, split in zip(self.names, splits, strict=True)
        ]
        self.manifest = Manifest(photos, LEGEND.names, legend=LEGEND)
        self.version = f"orchard 1 {count + held_out} {seed}"

    def _scene(self, index: int) -> _Scene:
        return _Scene(self.names[index].partition("/")[0], stream(self.seed, index, "orchard"))

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return self._scene(index).photo(resolution or SIDE)

    def read_map(self, index: int, resolution: int) -> Image.Image:
        return self._scene(index).labels(resolution)

    def domains(self) -> Domains:
        """Fresh fruit, and spoiled."""
        spoiled = [
            np.isin(np.asarray(self.read_map(index, 32)), LEGEND.defects).any() for index in range(len(self.names))
        ]
        members = ([index for index, own in enumerate(spoiled) if own == wanted] for wanted in (False, True))
        return Domains(self.title, ["fresh", "spoiled"], [(self, own) for own in members])

    def identity(self, index: int) -> Identity:
        return sha256(f"orchard {self.seed} {index}".encode()).digest()[:8], []
