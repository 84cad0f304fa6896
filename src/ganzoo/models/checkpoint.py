"""Checkpoints: tensors and plain values only, so that opening one runs no code."""

import json
import pickle
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.torch
import torch

from ganzoo.core import UserError
from ganzoo.files.atomic import atomic
from ganzoo.models.builder import model_class
from ganzoo.models.migration import migrate

if TYPE_CHECKING:
    from ganzoo.models.base import ZooModule

Checkpoint = dict[str, Any]
TRAINING_ONLY = ("networks.", "terms.")
TRAINING_DATA = "memory."  # a painter's


def write(checkpoint: Checkpoint, path: Path) -> None:
    """A kill or a full disk leaves any earlier file at `path` whole."""
    with atomic(path) as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # torch reports a failed write as a fault of its own, raised while closing
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def inference_bytes(model: "ZooModule", training_data: bool) -> bytes:
    """As safetensors, without the networks and state that only training needs, and without local paths."""
    checkpoint: Checkpoint = {}
    model.on_save_checkpoint(checkpoint)
    state = checkpoint.pop("state_dict") | {"seen": checkpoint.pop("seen")}
    tensors = {name: own.contiguous() for name, own in state.items() if not name.startswith(TRAINING_ONLY)}
    tensors |= {name: torch.empty(0) for name in tensors if name.startswith(TRAINING_DATA) and not training_data}
    files = {k: own | {"weights": None} for k, own in model.spec.items() if isinstance(own, dict) and "weights" in own}
    checkpoint["ganzoo"]["spec"] = model.spec | files
    return safetensors.torch.save(tensors, {"ganzoo": json.dumps(checkpoint)})


def _read_inference(path: Path) -> Checkpoint:
    with safetensors.safe_open(path, "pt") as file:
        header = (file.metadata() or {}).get("ganzoo", "{}")
    state = safetensors.torch.load_file(path)
    return json.loads(header) | {"seen": state.pop("seen", None), "state_dict": state, "inference": True}


def read(path: Path) -> Checkpoint:
    exported = path.suffix == ".safetensors"
    with path.open("rb") as file:
        try:
            checkpoint = _read_inference(path) if exported else torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise UserError(f"{path} is not a ganzoo checkpoint: it holds more than tensors and values.") from None
        except Exception:  # a damaged file fails in as many ways as there are parsers under torch.load
            raise UserError(f"{path} is damaged or is not a checkpoint. If it is a copy, copy it again.") from None
    migrate(checkpoint, path)
    return checkpoint


def trusted(trust: Collection[str]) -> list[str]:
    return [trust] if isinstance(trust, str) else list(trust)


def restore(checkpoint: Checkpoint, trust: Collection[str] = ()) -> "ZooModule":
    try:
        spec = checkpoint["ganzoo"]["spec"]
        model = model_class(spec, trusted(trust))(spec, trust=trusted(trust), pretrained=False)
        state = checkpoint["state_dict"]
        if checkpoint.get("inference"):
            own = {name: tensor for name, tensor in model.state_dict().items() if name.startswith(TRAINING_ONLY)}
            state = {name: state.get(name.replace("networks.", "average.", 1), x) for name, x in own.items()} | state
        model.load_state_dict(state)
        model.load_counters(checkpoint)
    except (KeyError, TypeError, RuntimeError, AttributeError) as error:
        raise UserError(f"The checkpoint does not fit the model that it describes: {str(error)[:300]}") from None
    return model.eval()


def copy_weights(checkpoint: Checkpoint, model: "ZooModule") -> list[str]:
    """Start `model` from a checkpoint, and return the names of the tensors that it could not supply.

    Networks that are averaged start from their average, which is what the run's samples showed.
    """
    saved, own = checkpoint["state_dict"], model.state_dict()
    taken = {}
    for name, tensor in own.items():
        source = saved.get(name.replace("networks.", "average.", 1), saved.get(name))
        if source is not None and source.shape == tensor.shape:
            taken[name] = source
    model.load_state_dict(taken, strict=False)
    model.seen = checkpoint["seen"]
    return [name for name in own if name not in taken and name.startswith("networks.")]
