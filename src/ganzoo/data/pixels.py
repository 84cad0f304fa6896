"""The pixels of a cache entry: images of any sizes, one after another in a file."""

import weakref
from pathlib import Path

import numpy as np

from ganzoo.core.geometry import Shape


class Pixels:
    """Its file stays open, so that pruning the cache does not disturb a run that uses it."""

    def __init__(self, path: Path, origin: str, sizes: np.ndarray, channels: int) -> None:
        """`sizes` (N, 2) are heights and widths. `origin` is what the entry is listed under."""
        self.path, self.origin, self.sizes, self.channels = path, origin, sizes, channels
        self.shape: Shape | None = (int(sizes[0, 0]), int(sizes[0, 1])) if (sizes == sizes[0]).all() else None
        self._starts, self._file = np.cumsum(np.append(0, sizes.prod(1) * channels)), path.open("rb")
        weakref.finalize(self, self._file.close)

    @property
    def nbytes(self) -> int:
        return int(self._starts[-1])

    def _mapped(self) -> np.ndarray:
        """The file is mapped anew each time, because the pages of a lasting map would count as the run's memory."""
        return np.asarray(np.memmap(self._file, np.uint8, "r"))

    def each(self, rows: np.ndarray) -> list[np.ndarray]:
        mapped, starts = self._mapped(), self._starts
        return [mapped[starts[row] : starts[row + 1]].reshape(*self.sizes[row], -1) for row in rows]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """(N, H, W, C), for rows of one size."""
        if self.shape is None:
            return np.stack(self.each(rows))
        return self._mapped().reshape(-1, *self.shape, self.channels)[rows]

    def corners(self, rows: np.ndarray, side: int, places: np.ndarray) -> np.ndarray:
        """The top and the left of squares, whose `places` (N, 2) go from 0 at one edge to just under 1 at the other."""
        return (places.astype(np.float64) * (self.sizes[rows] - side + 1)).astype(int)

    def squares(self, rows: np.ndarray, side: int, places: np.ndarray) -> np.ndarray:
        """(N, side, side, C). No more of the file is read than these."""
        found = np.empty((len(rows), side, side, self.channels), np.uint8)
        for own, image, (top, left) in zip(found, self.each(rows), self.corners(rows, side, places), strict=True):
            own[:] = image[top : top + side, left : left + side]
        return found
