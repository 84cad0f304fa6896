"""The networks in NVlabs' pickles. Each module there holds Python source, which their loader runs and ours ignores."""

from typing import Any

from torch import Tensor

from ganzoo.published.weights import State, Weights

MOST_MODULES = 1000


class Module(dict[str, Any]):
    """What one of their modules was made of: `class_name`, and its attributes as `state`."""


CLASSES = {"torch_utils.persistence._reconstruct_persistent_obj": Module, "dnnlib.util.EasyDict": dict}


def weights_of(network: Module) -> Weights:
    """Its tensors and its plain attributes, under the names of a state dict. Each module also has its `class_name`."""
    tensors: State = {}
    attributes: dict[str, Any] = {}
    pending = [("", network)]
    for _ in range(MOST_MODULES):  # a pickle can hold a module within itself
        if not pending:
            return Weights(tensors, attributes)
        prefix, module = pending.pop()
        state = module["state"] | {"class_name": module["class_name"]}
        own = {**state["_parameters"], **state["_buffers"]}
        tensors |= {prefix + name: tensor for name, tensor in own.items() if isinstance(tensor, Tensor)}
        attributes |= {prefix + name: value for name, value in state.items()}
        pending += [(f"{prefix}{name}.", child) for name, child in state["_modules"].items() if child is not None]
    raise ValueError("too many modules")
