"""What custom autograd functions share."""

from typing import Any

import torch

# It is private to torch. Should a release drop it, every gradient is computed, which is slower and just as right.
_will_execute = getattr(torch._C, "_will_engine_execute_node", lambda node: True)


def wanted(ctx: Any) -> list[bool]:
    """For each tensor input, none of which may be a leaf, whether this backward pass needs its gradient.

    `needs_input_grad` is true even for the weights of the network that an update does not train.
    """
    return [node is not None and _will_execute(node) for node, _ in ctx.next_functions]
