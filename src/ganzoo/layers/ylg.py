"""Your Local GAN's sparse attention (Daras et al. 2020), computed on the allowed pairs alone.

Keys are ranked by their distance from the top left corner (ESA), and cut into blocks of s = √n. Of the eight heads,
four look within the query's block, and four at one key of every block and at the query's own. As in the original, the
i-th query takes the mask row of key i mod n.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.ops.constants import constant

HEADS = 8


def esa_order(side: int) -> Tensor:
    """The cells of a square grid by row + column, with ties going to the smaller row."""
    cells = torch.arange(side**2)
    return ((cells // side + cells % side) * side + cells // side).argsort()


def _picked(x: Tensor, places: Tensor) -> Tensor:
    """x[..., places], which torch gathers several times as fast as it indexes."""
    return x.gather(-1, places.expand(*x.shape[:-1], -1))


@constant
def _corner(rows: int, columns: int, dtype: torch.dtype) -> Tensor:
    return F.pad(torch.ones(1, 1, dtype=dtype), (columns, 0, rows, 0))


def _bordered(matrices: Tensor) -> Tensor:
    """With a further row and column, through which the last row of a factor passes unchanged."""
    return F.pad(matrices, (0, 1, 0, 1)) + _corner(matrices.device, *matrices.shape[-2:], matrices.dtype)


class SparsePattern(nn.Module):
    """Heads 0 to 3 are right-to-left and 4 to 7 left-to-right. Even heads make the first step, and odd the second.

    Heads are only a few channels wide, so all work runs along the cells, which are kept last.
    """

    keys: Tensor
    queries: Tensor
    cells: Tensor
    ends: Tensor
    within: Tensor
    across: Tensor

    def __init__(self, side: int) -> None:
        """`side` is that of the pooled keys, which is half that of the queries."""
        super().__init__()
        keys, place = esa_order(side), torch.arange(side)
        queries = (keys[:, None] + side**2 * torch.arange(4)).flatten()  # by rank, so by block
        asking = place.repeat_interleave(4)  # each query's place in its block
        leftward = torch.arange(4)[:, None, None] >= 2
        # Right-to-left heads see each block's first key, and left-to-right ones its last.
        ends = keys[place * side + leftward * (side - 1)]  # (4, 1, s)
        # Masks are added to scores that are laid out as (keys, queries), with the heads of one step in front.
        within = torch.where(leftward, place[:, None] > asking, place[:, None] < asking)  # (4, s, 4s)
        among_ends = (torch.arange(side**2) == ends.mT).any(1, keepdim=True)  # (4, 1, n)
        buffers = {"keys": keys, "queries": queries, "cells": queries.argsort(), "ends": ends}
        buffers |= {"within": within[:, None] * -1e9, "across": among_ends * -1e9}
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        self.side = side

    def _within_blocks(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (
            _picked(x, order).unflatten(3, (self.side, -1)).transpose(2, 3)  # (B, 4, block, width, ·)
            for x, order in ((queries, self.queries), (keys, self.keys), (values, self.keys))
        )
        weights = (k.mT @ q + self.within.to(q.dtype)).softmax(-2)  # (B, 4, block, s, 4s)
        return _picked((v @ weights).transpose(2, 3).flatten(3), self.cells)

    def _across_blocks(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        k, v = (_bordered(_picked(x, self.ends)) for x in (keys, values))
        own = (queries.unflatten(3, (4, -1)) * keys[:, :, :, None]).sum(2) + self.across.to(keys.dtype)  # (B, 4, 4, n)
        weights = (k.mT @ torch.cat([queries, own.flatten(2)[:, :, None].to(queries.dtype)], 2)).softmax(2)
        mixed, to_own = (v @ weights).unflatten(3, (4, -1)).split(values.shape[2], 2)  # (B, 4, e or 1, 4, n)
        return (mixed + to_own * values[:, :, :, None]).flatten(3)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Queries (B, 4n, 8d), keys (B, n, 8d) and values (B, n, 8e) to (B, 4n, 8e)."""
        heads = (x.mT.contiguous().unflatten(1, (4, 2, -1)).unbind(2) for x in (queries, keys, values))
        first, second = zip(*heads, strict=True)  # each part is (B, 4, width, cells)
        steps = [x.movedim(0, 2) for x in (self._within_blocks(*first), self._across_blocks(*second))]
        return torch.stack(steps, 1).flatten(0, 2).movedim(0, 2)  # a matrix product takes it without transposing it
