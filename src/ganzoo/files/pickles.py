"""Reads pickles of tensors as plain data, with no global but the few that describe a tensor.

torch's own safe loader takes only its zip format. Most published weights are older than that, or are plain pickles.
"""

import io
import pickle
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import IO, Any

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C  # the first pickle of torch's format before version 1.6
_TYPES = {"Float": torch.float32, "Double": torch.float64, "Half": torch.float16, "BFloat16": torch.bfloat16}
_TYPES |= {"Long": torch.int64, "Int": torch.int32, "Byte": torch.uint8, "Bool": torch.bool}
_STORAGES = {f"torch.{where}{name}Storage": dtype for name, dtype in _TYPES.items() for where in ("", "cuda.")}
NUMPY = [f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")]
NUMPY += ["numpy.dtype", "numpy.ndarray"]


class Forbidden(Exception):
    """A pickle names a global that is not allowed. The message is that name."""


class Inert:
    """Stands for an object that a file describes and no one needs, such as a NumPy number."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _tensor(storage: Tensor, offset: int, size: tuple[int, ...], stride: tuple[int, ...], *_: object) -> Tensor:
    return torch.as_strided(storage, size, stride, offset)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"], _tensor),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.storage._load_from_bytes": lambda content: _torch_format(io.BytesIO(content), {}),
    "collections.OrderedDict": OrderedDict,
    **dict.fromkeys(["builtins.set", "__builtin__.set", "_codecs.encode"], Inert),
}
STAND_INS = ["argparse.Namespace", *NUMPY]  # what training scripts save beside their weights


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], classes: Mapping[str, type]) -> None:
        super().__init__(file, encoding="latin-1")  # for the strings of Python 2
        self.classes = dict.fromkeys(STAND_INS, Inert) | dict(classes)
        self.storages: dict[str, Tensor] = {}
        place, self.room = file.tell(), file.seek(0, io.SEEK_END)
        file.seek(place)

    def find_class(self, module: str, name: str) -> Any:
        """A pickle can set the attributes of whatever it names, so it is given an object that nothing else uses."""
        path = f"{module}.{name}"
        if path in self.classes:
            return type(name, (self.classes[path],), {})
        if path in _FUNCTIONS:
            return lambda *arguments: _FUNCTIONS[path](*arguments)
        if path in _STORAGES:
            return path
        raise Forbidden(path)

    def persistent_load(self, saved: Any) -> Tensor:
        """A storage, whose bytes follow the pickle."""
        _, kind, key, _, length, part = saved
        if part is not None:
            raise pickle.UnpicklingError("a view of a storage")
        if key not in self.storages:
            self.room -= length * _STORAGES[kind].itemsize
            if self.room < 0:
                raise EOFError
            self.storages[key] = torch.zeros(length, dtype=_STORAGES[kind])
        return self.storages[key]


def _torch_format(file: IO[bytes], classes: Mapping[str, type]) -> Any:
    """Three pickles of preamble, the contents, the order of the storages, and then each one's length and bytes."""
    magic, _, _ = (_Unpickler(file, {}).load() for _ in range(3))
    content, order = (unpickler := _Unpickler(file, classes)).load(), _Unpickler(file, {}).load()
    if magic != _MAGIC or sorted(order) != sorted(unpickler.storages):
        raise pickle.UnpicklingError("it is not in torch's format")
    for storage in map(unpickler.storages.__getitem__, order):
        length, values = int.from_bytes(file.read(8), "little"), storage.view(torch.uint8).numpy()
        if length != len(storage) or file.readinto(values) != len(values):  # type: ignore[attr-defined]
            raise EOFError
    return content


def unpickled(file: IO[bytes], classes: Mapping[str, type] | None = None) -> Any:
    """A plain pickle, or a file in torch's older format. `classes` stand for further globals, by their paths."""
    first = _Unpickler(file, classes or {}).load()
    if type(first) is not int:
        return first
    file.seek(0)
    return _torch_format(file, classes or {})
