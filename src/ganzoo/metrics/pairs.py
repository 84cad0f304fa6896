"""The products of all pairs of two sets of features, on which KID and the nearest-neighbour scores rest."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch
from torch import Tensor

from ganzoo.runtime import ranks
from ganzoo.runtime.hardware import full_precision

BLOCK_ENTRIES = 2**23
MANY = 5000**2  # pairs. Most GPUs are 32 times as slow in float64, or more


class Pairs:
    """It serves one set of real features, and keeps what is computed of them alone.

    Past `MANY` pairs, products are in float32, and if the work is `shared`, each rank takes some of the rows. All ranks
    must then call it with the same features.
    """

    def __init__(self, shared: bool = False) -> None:
        self.shared = shared
        self._of_reals: dict[Hashable, Any] = {}

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._of_reals:
            self._of_reals[key] = make()
        return self._of_reals[key]

    def _shares(self, a: Tensor, b: Tensor) -> bool:
        return self.shared and len(a) * len(b) > MANY

    def products(self, a: Tensor, b: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """This rank's rows of a·bᵀ, a block at a time, so that memory stays flat however many images there are."""
        own = ranks.share(len(a)) if self._shares(a, b) else range(len(a))
        a, b = (a.float(), b.float()) if len(a) * len(b) > MANY else (a, b)
        length = max(1, BLOCK_ENTRIES // len(b))
        for first in own[::length]:
            rows = slice(first, min(first + length, own.stop))
            with full_precision(a.device):
                block = a[rows] @ b.T
            yield rows, block

    def total(self, a: Tensor, b: Tensor, own: Tensor) -> Tensor:
        """The sum of what each rank has made of its `products(a, b)`."""
        return ranks.summed(own) if self._shares(a, b) else own

    def by_row(self, a: Tensor, b: Tensor, reduce: Callable[[slice, Tensor], Tensor]) -> Tensor:
        """A number for each row of a·bᵀ."""
        found = torch.zeros(len(a), dtype=a.dtype, device=a.device)
        for rows, block in self.products(a, b):
            found[rows] = reduce(rows, block)
        return self.total(a, b, found)
