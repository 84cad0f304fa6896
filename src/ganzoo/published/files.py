"""Opens a checkpoint of any origin without running it, and finds the networks that were saved in it or beside it."""

import pickle
import re
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ganzoo.core import UserError
from ganzoo.core.errors import out_of_memory
from ganzoo.files.pickles import STAND_INS, Forbidden, Inert, unpickled
from ganzoo.models import checkpoint
from ganzoo.published.nvlabs import CLASSES, Module, weights_of
from ganzoo.published.weights import Weights

_STAND_INS = [(type("Inert", (Inert,), {}), name) for name in STAND_INS]
_GENERATOR = re.compile(r"(?:(?<![A-Za-z])|(?<=net))G(?:_ema)?(?![A-Za-z])")  # in a file's name
_CONVERT = "Convert it with legacy.py of NVlabs/stylegan2-ada-pytorch, which writes a .pkl that ganzoo reads."


def load(path: Path) -> Any:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        head = file.read(32)
        file.seek(0)
        if head.startswith(b"version https://git-lfs"):
            raise UserError(f"{path} is only a Git LFS pointer. Fetch the file itself with git lfs pull.")
        if not (head.startswith((b"PK", b"\x80")) or checkpoint.is_safetensors(head)):
            raise UserError(checkpoint.damaged(path))
        try:
            if head.startswith(b"\x80") and not checkpoint.is_safetensors(head):
                return unpickled(file, CLASSES)
            with torch.serialization.safe_globals(_STAND_INS):  # type: ignore[arg-type]
                return checkpoint.load(path)
        except Forbidden as error:
            raise UserError(_refusal(path, str(error))) from None
        except pickle.UnpicklingError as error:
            named = re.search(r"GLOBAL ([\w.]+)", str(error))
            raise UserError(_refusal(path, named[1]) if named else checkpoint.damaged(path)) from None
        except Exception as error:  # a damaged file fails in as many ways as there are parsers under it
            if out_of_memory(error) and not isinstance(error, MemoryError):
                raise
            raise UserError(checkpoint.damaged(path)) from None


def _refusal(path: Path, name: str) -> str:
    if name.startswith(("dnnlib.tflib.", "tfutil.")):
        return f"{path} is a TensorFlow pickle. {_CONVERT}"
    return (
        f"{path} holds more than tensors and values: it names {name[:80]!r}, which ganzoo will not run. "
        "If it is a whole model that you trust, save its state_dict()."
    )


def _weights(content: Any, *keys: str) -> Weights | None:
    """The network under the first of `keys` that the content has."""
    if not isinstance(content, Mapping):
        return None
    network = next((content[key] for key in keys if isinstance(content.get(key), Mapping)), None)
    if isinstance(network, Module):
        return weights_of(network)
    tensors = {key: own for key, own in (network or {}).items() if isinstance(own, Tensor)}
    return Weights(tensors) if tensors else None


class Files:
    """The file that the user named, and those that the same training saved beside it."""

    def __init__(self, path: Path, content: Any) -> None:
        self.path, self.content = path, content

    @cached_property
    def network(self) -> Weights:
        """The averaged generator if there is one, or else the file's only network."""
        found = _weights(self.content, "G_ema", "g_ema", "G", "g", "state_dict", "model_state_dict", "model")
        return found or _weights({"": self.content}, "") or Weights({})

    def beside(self, name: str, folder: str | None = None) -> Weights | None:
        """The network in another file, which may be in a neighbouring folder."""
        path = (self.path.parent if folder is None else self.path.absolute().parent.parent / folder) / name
        return Files(path, load(path)).network if name != self.path.name and path.is_file() else None

    def discriminator(self, name: str | None = None) -> Weights | None:
        """That of this file, or else of the one with D for G in its name, or in the `name` of another generator's."""
        if inside := _weights(self.content, "D", "d"):
            return inside
        name = name or self.path.name
        if not (marks := list(_GENERATOR.finditer(name))):
            return None
        other = f"{name[: marks[-1].start()]}D{name[marks[-1].end() :]}"
        return self.beside(other) or (
            self.beside(other, "netD") if self.path.absolute().parent.name == "netG" else None
        )
