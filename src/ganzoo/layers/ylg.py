"""Your Local GAN's sparse attention (Daras et al. 2020), computed on the allowed pairs alone.

Keys are ranked by their distance from the top left corner (ESA), and cut into blocks of s = √n. Of the eight heads,
four look within the query's block, and four at one key of every block and at the query's own. As in the original, the
i-th query takes the mask row of key i mod n.
"""

import torch
from torch import Tensor, nn

HEADS = 8


def esa_order(side: int) -> Tensor:
    """The cells of a square grid by row + column, with ties going to the smaller row."""
    cells = torch.arange(side**2)
    return ((cells // side + cells % side) * side + cells // side).argsort()


class SparsePattern(nn.Module):
    """Heads 0 to 3 are right-to-left and 4 to 7 left-to-right. Even heads make the first step, and odd the second."""

    keys: Tensor
    queries: Tensor
    cells: Tensor
    within: Tensor
    across: Tensor

    def __init__(self, side: int) -> None:
        """`side` is that of the pooled keys, which is half that of the queries."""
        super().__init__()
        keys, place = esa_order(side), torch.arange(side)
        queries = (keys[:, None] + side**2 * torch.arange(4)).flatten()  # by rank, so by block
        asking = place.repeat_interleave(4)  # each query's place in its block
        leftward = torch.arange(4)[:, None, None] >= 2
        # Masks are added to scores that are laid out as (keys, queries), with the heads of one step in front.
        within = torch.where(leftward, place[:, None] > asking, place[:, None] < asking)  # (4, s, 4s)
        own = (torch.arange(4 * side**2) // 4 == place[:, None] * side + leftward * (side - 1)).any(1)  # (4, N)
        buffers = {"keys": keys, "queries": queries, "cells": queries.argsort()}
        buffers |= {"within": within[:, None] * -1e9, "across": own[:, None] * -1e9}
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        self.side = side

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Queries (B, 4n, 8d), keys (B, n, 8d) and values (B, n, 8e) to (B, 4n, 8e).

        Heads are only a few channels wide, so all work runs along the queries, which are kept last.
        """
        s = self.side

        def by_step(x: Tensor, order: Tensor) -> tuple[Tensor, ...]:
            heads = x.index_select(1, order).mT.unflatten(1, (4, 2, -1))  # (B, 4, step, width, cells)
            return heads.unbind(2)

        (q1, q2), (k1, k2), (v1, v2) = (
            by_step(queries, self.queries),
            by_step(keys, self.keys),
            by_step(values, self.keys),
        )

        q1, k1, v1 = (x.unflatten(3, (s, -1)).transpose(2, 3) for x in (q1, k1, v1))  # (B, 4, block, width, ·)
        weights = (k1.mT @ q1).add_(self.within).softmax(-2)  # (B, 4, block, s, 4s)
        first = (v1 @ weights).transpose(2, 3).flatten(3)  # (B, 4, e, 4n)

        # Right-to-left heads see each block's first key, and left-to-right ones its last.
        k_ends, v_ends = (torch.cat([x[:, :2, :, ::s], x[:, 2:, :, s - 1 :: s]], 1) for x in (k2, v2))
        own = (q2.unflatten(3, (-1, 4)) * k2[..., None]).sum(2, keepdim=True).flatten(3)  # (B, 4, 1, 4n)
        weights = torch.cat([k_ends.mT @ q2, own.add_(self.across).to(q2.dtype)], 2).softmax(2)  # (B, 4, s + 1, 4n)
        to_ends, to_own = weights.split([s, 1], 2)
        second = v_ends @ to_ends + (to_own.unflatten(3, (-1, 4)) * v2[..., None]).flatten(3)

        return torch.stack([first, second.to(first.dtype)], 2).flatten(1, 3).mT.index_select(1, self.cells)
