"""Reads NVlabs' pickles as plain data. They hold Python source, which their own loader runs and this one drops."""

import io
import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import torch
from torch import Tensor

from ganzoo.published.weights import State, Weights

MOST_MODULES = 1000


class Forbidden(Exception):
    """A pickle names a global that is not allowed. The message is that name."""


class Inert:
    """Stands for an object that a file describes and no conversion needs, such as a NumPy number."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


class Module(dict[str, Any]):
    """What one of their modules was made of: `class_name`, and its attributes as `state`."""

    __slots__ = ()


def _tensor(storage: Any, offset: int, size: tuple[int, ...], stride: tuple[int, ...], *_: object) -> Tensor:
    """Unlike torch's own function, it never makes a storage grow to the size that a file asks for."""
    return torch.empty(0, dtype=storage.dtype).set_(storage).as_strided(size, stride, offset)


def _storage(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


NUMPY = [f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")]
NUMPY += ["numpy.dtype", "numpy.ndarray"]
_ALLOWED: dict[str, Callable[..., Any]] = {
    "torch_utils.persistence._reconstruct_persistent_obj": Module,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.storage._load_from_bytes": _storage,
    "collections.OrderedDict": OrderedDict,
    **dict.fromkeys(["builtins.set", *NUMPY], Inert),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """A pickle can set the attributes of whatever it names, so it is given an object that nothing else uses."""
        path = f"{module}.{name}"
        if path == "dnnlib.util.EasyDict":
            return type(name, (dict,), {})
        if path not in _ALLOWED:
            raise Forbidden(path)
        return lambda *arguments: _ALLOWED[path](*arguments)


def unpickled(file: IO[bytes]) -> Any:
    return _Unpickler(file).load()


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
