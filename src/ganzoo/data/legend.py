"""What the values or colours of a set's masks mean, and how a mask file becomes a map of label indices and back."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ganzoo.core import VOID, UserError

if TYPE_CHECKING:
    from torch import Tensor

GREY = 0x010101  # colours are packed as 0xRRGGBB, and a grey value v is the colour v·GREY
BLUR_NEEDS_GAP = 48  # between the nearest two labels' colours; blends of closer ones cannot be told apart
NEAR = 40  # a colour this close to a label's is that label, as JPEG left it
FLAT_PIXELS = 16  # this many pixels of one colour, each amid its like, are a region and not a blurred edge

# For labels that have no colours of their own.
SHOWN = (0x000000, 0xE6194B, 0x4363D8, 0x3CB44B, 0xFFE119, 0xF58231, 0x911EB4, 0x42D4F4, 0xF032E6, 0xBFEF45, 0xFABED4)
SHOWN += (0x469990, 0xDCBEFF, 0x9A6324, 0xFFFAC8, 0x800000, 0xAAFFC3, 0x808000, 0xFFD8B1, 0x000075)  # type: ignore[assignment]


def rgb(codes: np.ndarray | list[int]) -> np.ndarray:
    """Packed colours as (..., 3)."""
    return (np.asarray(codes, np.int64)[..., None] >> [16, 8, 0]) & 255


def shown_color(index: int) -> int:
    return SHOWN[index] if index < len(SHOWN) else (index * 0x9E3779) & 0xFFFFFF


def describe(code: int) -> str:
    return str(code & 255) if code == (code & 255) * GREY else f"#{code:06x}"


def codes_of(mask: Image.Image, name: str) -> np.ndarray:
    """The packed colour of each pixel. Transparent pixels are black, and a mask that is only alpha is that alpha."""
    if mask.mode.startswith("I") or mask.mode == "F":
        values = np.asarray(mask).astype(np.int64)
        if values.max() > 255 and not (values % 257).any():
            values //= 257
        if values.max() > 255 or values.min() < 0:
            raise UserError(
                f"{name} has values from {values.min()} to {values.max()}. Use labels from 0 to 255, or if the values "
                "number its objects, give data.instances=true."
            )
        return values.astype(np.uint32) * GREY
    if mask.has_transparency_data:
        mask = mask.convert("RGBA")
        alpha = mask.getchannel("A")
        mask = Image.composite(mask.convert("RGB"), Image.new("RGB", mask.size), alpha)
        if mask.getbbox() is None and alpha.getextrema()[0] != 255:
            mask = alpha
    return np.frombuffer(mask.convert("RGB").tobytes("raw", "BGRX"), "<u4").reshape(mask.size[::-1]) & 0xFFFFFF


def flat_codes(codes: np.ndarray, reach: int = 2) -> np.ndarray:
    """The colours of the pixels that equal those `reach` away on all four sides."""
    centre, span = codes[reach:-reach, reach:-reach], 2 * reach
    sides = (
        codes[:-span, reach:-reach],
        codes[span:, reach:-reach],
        codes[reach:-reach, :-span],
        codes[reach:-reach, span:],
    )
    return centre[np.logical_and.reduce([centre == side for side in sides])]


def distinct(codes: np.ndarray) -> np.ndarray:
    """As np.unique, but it sorts only the pixels at which a run of one colour starts."""
    flat: np.ndarray = codes.ravel()
    starts = np.ones(len(flat), bool)
    starts[1:] = flat[1:] != flat[:-1]
    firsts: np.ndarray = flat[starts]
    return np.unique(firsts)


@dataclass(frozen=True)
class Legend:
    """Masks hold `values` (grey), `colors`, or both (a palette). In each, an entry after the last name's is void."""

    names: list[str]
    values: list[int] | None = None
    colors: list[int] | None = None
    defects: list[int] = field(default_factory=list)  # labels that lie on other things, and may be moved about
    shared: list[list[int]] = field(default_factory=list)  # further values or colours, each with its label or VOID

    @property
    def named_background(self) -> int | None:
        return next((index for index, name in enumerate(self.names) if name.casefold() == "background"), None)

    @property
    def background(self) -> int:
        return self.named_background or 0

    @property
    def objects(self) -> list[int]:
        """The labels that get boxes."""
        background = self.background
        return [index for index in range(len(self.names)) if index != background]

    @property
    def codes(self) -> list[int]:
        return self.colors or [value * GREY for value in self.values or range(len(self.names))]

    def __str__(self) -> str:
        spelt = map(str, self.values) if self.values else (f"#{code:06x}" for code in self.codes)
        pairs = zip([*self.names, "void"], spelt, strict=False)
        more: dict[int, str] = defaultdict(str)
        for code, label in self.shared:
            more[min(label, len(self.names))] += f", {describe(code)}"
        named = ((name, value + more[label]) for label, (name, value) in enumerate(pairs))
        return ", ".join(name if name == value else f"{name} ({value})" for name, value in named)

    def read(self, mask: Image.Image, name: str) -> np.ndarray:
        """uint8 (H, W): indices into `names`, and VOID."""
        others = [code for code, _ in self.shared]
        codes, known = codes_of(mask, name), self.codes + others
        found = distinct(codes)
        if self.values and not np.isin(found, known).all() and (mask.mode == "P" or _all_grey(found)):
            by_value = [value * GREY for value in self.values] + others
            indices = np.asarray(mask).astype(np.uint32) * GREY if mask.mode == "P" else codes
            if np.isin(distinct(indices), by_value).all() or not self.colors:
                use_indices = not _all_grey(found) or np.isin(distinct(indices), by_value).all()
                codes, known = indices if use_indices else codes, by_value
                found = distinct(codes)
        meanings = [*range(len(self.names)), VOID][: len(known) - len(others)] + [label for _, label in self.shared]
        return np.array(meanings, np.uint8)[self._snapped(codes, found, known, name)][np.searchsorted(found, codes)]

    def _snapped(self, codes: np.ndarray, found: np.ndarray, known: list[int], name: str) -> np.ndarray:
        """The place in `known` of each colour in `found`. A blend goes to the nearer of the two it lies between."""
        colors, anchors = rgb(found).astype(np.float32), rgb(known).astype(np.float32)
        apart = np.linalg.norm(anchors[:, None] - anchors, axis=2) + 1e9 * np.eye(len(known))
        distances = np.stack([np.linalg.norm(colors - anchor, axis=1) for anchor in anchors], 1)  # (U, K)
        labels, gap = distances.argmin(1), float(apart.min())
        odd = distances.min(1) > (min(NEAR, gap / 3) if gap >= BLUR_NEEDS_GAP else 0 if gap < 8 else gap / 3)
        if not odd.any():
            return labels
        flat, counts = np.unique(flat_codes(codes), return_counts=True)
        strangers = np.intersect1d(found[odd], flat[counts >= FLAT_PIXELS])
        if len(strangers) or odd.sum() <= 2 or odd.all() or gap < 8:  # blurring leaves many colours, and none flat
            value = describe(int([*strangers, *found[odd]][0]))
            raise UserError(
                f"{name} has the value {value}, which is none of the labels: {self}. "
                "Repaint it, or train with it in data.labels or as data.void."
            )
        least = np.full(odd.sum(), np.inf)
        for a, b in combinations_with_replacement(np.unique(labels[~odd]), 2):
            line, offsets = anchors[b] - anchors[a], colors[odd] - anchors[a]
            along = np.clip(offsets @ line / max(float(line @ line), 1), 0, 1)
            distance = np.linalg.norm(offsets - along[:, None] * line, axis=1)
            labels[odd] = np.where(distance < least, np.where(along < 0.5, a, b), labels[odd])
            least = np.minimum(least, distance)
        return labels

    def write(self, labels: np.ndarray) -> Image.Image:
        """A mask like the set's own. If they have no void, void becomes background."""
        void = len(self.names) if len(self.codes) > len(self.names) else self.background
        labels = np.where(labels < len(self.names), labels, void)
        if not self.values and self.colors:
            return Image.fromarray(rgb(self.colors).astype(np.uint8)[labels])
        mask = Image.fromarray(np.array(self.values or range(len(self.names)), np.uint8)[labels])
        if self.values and self.colors:
            palette = np.zeros((256, 3), np.uint8)
            palette[self.values] = rgb(self.colors)
            mask.putpalette(palette.tobytes())
        return mask

    def shown(self, maps: "Tensor") -> "Tensor":
        """Maps (N, H, W) as pictures (N, 3, H, W), in colours that the eye can tell apart. Void is grey."""
        import torch  # the processes that decode photos import this module

        table = np.full((256, 3), 128, np.uint8)
        table[: len(self.names)] = rgb(self.colors or list(map(shown_color, range(len(self.names)))))[: len(self.names)]
        return torch.from_numpy(table[maps.cpu().numpy()]).permute(0, 3, 1, 2)


def _all_grey(codes: np.ndarray) -> bool:
    return bool((codes == (codes & 255) * GREY).all())
