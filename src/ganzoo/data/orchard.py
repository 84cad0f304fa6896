"""Synthetic fruit, drawn from a seed, so that everything can be tried without a download."""

from hashlib import sha256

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


class _Canvas:
    """Coordinates run from -1 to 1, with y downward, so that a picture is the same scene at any resolution."""

    def __init__(self, side: int, rng: np.random.Generator) -> None:
        axis = (np.arange(side, dtype=np.float32) + 0.5) * (2 / side) - 1
        self.x, self.y = np.meshgrid(axis, axis)
        self.side, self.rng = side, rng
        self.pixels = np.zeros((side, side, 3), np.float32)

    def local(self, x: float, y: float, width: float, height: float, turn: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates in which the given ellipse is the unit circle."""
        dx, dy, cos, sin = self.x - x, self.y - y, np.cos(turn), np.sin(turn)
        return (cos * dx + sin * dy) / width, (cos * dy - sin * dx) / height

    def within(self, radius: np.ndarray, size: float) -> np.ndarray:
        """The share of each pixel that lies where `radius` < 1, for a shape about `size` across."""
        return np.clip((1 - radius) * size * self.side / 2 + 0.5, 0, 1)

    def wobble(self, u: np.ndarray, v: np.ndarray, amount: float) -> np.ndarray:
        """The distance from the origin, bent so that its level lines are lumpy."""
        angle = np.arctan2(v, u)
        waves = sum(self.rng.uniform(0.3, 1) * np.cos(k * angle + self.rng.uniform(0, 7)) for k in (2, 3, 5))
        return np.hypot(u, v) * (1 + amount * waves)

    def paint(self, color: np.ndarray | tuple[float, ...], cover: np.ndarray) -> None:
        self.pixels += (np.asarray(color, np.float32) - self.pixels) * cover[..., None]


def draw(species: str, side: int, rng: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """A photo, and its map of the labels in LEGEND."""
    skin, blush, aspect = SPECIES[species]
    canvas = _Canvas(side, rng)
    canvas.pixels += rng.uniform(0.72, 0.92) + rng.uniform(-0.05, 0.05, 3) - 0.08 * canvas.y[..., None]

    x, y, turn = rng.uniform(-0.16, 0.16), rng.uniform(-0.02, 0.16), rng.uniform(-0.5, 0.5)
    width = rng.uniform(0.46, 0.62) / aspect**0.5
    height = width * aspect
    shadow = np.hypot(*canvas.local(x + 0.1, y + 0.9 * height, width, 0.22 * height))
    canvas.paint((0.1, 0.1, 0.1), 0.45 * np.exp(-(shadow**2) * 1.5))

    top_x, top_y = x + np.sin(turn) * height, y - np.cos(turn) * height
    canvas.paint(STEM, canvas.within(np.hypot(*canvas.local(top_x, top_y, 0.03, 0.17, turn)), 0.03))
    if rng.random() < 0.5:
        way = rng.choice([-1, 1])
        leaf = canvas.local(top_x + 0.17 * way, top_y - 0.07, 0.19, 0.075, turn - 0.4 * way)
        canvas.paint(LEAF, canvas.within(np.hypot(*leaf), 0.075))

    u, v = canvas.local(x, y, width, height, turn)
    radius = canvas.wobble(u, v, 0.015)
    surface = _Canvas(side, rng)
    surface.pixels += np.add(skin, rng.uniform(-0.04, 0.04, 3))
    surface.paint(
        blush, rng.uniform(0, 0.8) * np.clip(0.4 + 0.5 * (rng.uniform(-1, 1) * u + rng.uniform(-1, 1) * v), 0, 1)
    )
    labels = np.full((side, side), LEGEND.names.index(species), np.uint8)
    for _ in range(rng.choice([0, 0, 1, 2])):
        size = rng.uniform(0.25, 0.5)
        spot = canvas.wobble((u - rng.uniform(-0.55, 0.55)) / size, (v - rng.uniform(-0.55, 0.55)) / size, 0.09)
        surface.paint(ROT, np.clip((1 - spot) * 5, 0, 0.92))
        labels[spot < 0.9] = LEGEND.names.index("rot")
        if rng.random() < 0.5:
            surface.paint(MOULD, np.clip((0.6 - spot) * 7, 0, 1))
            labels[spot < 0.53] = LEGEND.names.index("mould")

    depth = np.sqrt(np.clip(1 - radius**2, 0, 1))
    light = np.clip(-0.45 * (canvas.x - x) / width - 0.5 * (canvas.y - y) / height + 0.74 * depth, 0, 1)[..., None]
    canvas.paint(surface.pixels * (0.42 + 0.62 * light) + 0.35 * light**40, canvas.within(radius, width))
    photo = np.rint(canvas.pixels.clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(photo), Image.fromarray(labels * (radius < 1))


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

    def _draw(self, index: int, side: int) -> tuple[Image.Image, Image.Image]:
        return draw(self.names[index].partition("/")[0], side, stream(self.seed, index, "orchard"))

    def read(self, index: int, resolution: int | None) -> Image.Image:
        return self._draw(index, resolution or SIDE)[0]

    def read_map(self, index: int, resolution: int) -> Image.Image:
        return self._draw(index, resolution)[1]

    def domains(self) -> Domains:
        """Fresh fruit, and spoiled."""
        spoiled = [
            np.isin(np.asarray(self.read_map(index, 32)), LEGEND.defects).any() for index in range(len(self.names))
        ]
        members = ([index for index, own in enumerate(spoiled) if own == wanted] for wanted in (False, True))
        return Domains(self.title, ["fresh", "spoiled"], [(self, own) for own in members])

    def identity(self, index: int) -> Identity:
        return sha256(f"orchard {self.seed} {index}".encode()).digest()[:8], []
