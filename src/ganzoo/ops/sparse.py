"""Products of a fixed sparse matrix and a dense one, which pick, pad, mix and reorder rows in one pass on a CPU."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


class Sparse:
    """The matrix of `shape` that has `values` at `rows` and `columns`. Without values, it has ones there."""

    def __init__(self, shape: tuple[int, int], rows: Tensor, columns: Tensor, values: Tensor | None = None) -> None:
        self.shape, self.rows, self.columns, self.values = shape, rows.int(), columns.int(), values

    @classmethod
    def along(cls, matrix: Tensor, sources: Tensor, targets: Tensor) -> "Sparse":
        """Takes each line of rows numbered `sources` (..., K) to the rows `targets` (..., R), by `matrix` (R, K)."""
        down, across = matrix.nonzero().unbind(1)
        rows, columns = targets[..., down], sources[..., across]
        values = matrix[down, across].expand(rows.shape)
        return cls((targets.numel(), sources.numel()), rows.flatten(), columns.flatten(), values.flatten())

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse((self.shape[1], self.shape[0]), self.columns, self.rows, self.values)

    @cached_property
    def bags(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """The columns in order of their rows, where each row's start, and their values."""
        narrow = self.rows.numpy().astype(np.min_scalar_type(self.shape[0]))  # NumPy sorts 16 bits by radix
        order, counts = torch.from_numpy(narrow.argsort(kind="stable")), self.rows.bincount(minlength=self.shape[0])
        starts = (counts.cumsum(0) - counts).int()
        return self.columns[order], starts, None if self.values is None else self.values[order]

    def times(self, dense: Tensor) -> Tensor:
        """embedding_bag is torch's fastest such product on a CPU, and sums in float32. Its own gradient is slow."""
        columns, starts, values = self.bags
        return F.embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(dense, self)


class Picking(Sparse):
    """Takes the rows `numbers` of a table that has `count`."""

    def __init__(self, numbers: Tensor, count: int) -> None:
        super().__init__((numbers.numel(), count), torch.arange(numbers.numel()), numbers.flatten())

    def times(self, dense: Tensor) -> Tensor:
        return dense.index_select(0, self.columns)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, sparse: Sparse) -> Tensor:
        ctx.sparse = sparse
        return sparse.times(dense.detach().contiguous())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.sparse.transposed @ gradient, None
