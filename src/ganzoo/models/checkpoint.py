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


def is_safetensors(head: bytes) -> bool:
    return head[7:9] == b"\0{"


def load(path: Path) -> Any:
    """What a file of torch's or of safetensors holds. An export comes as a checkpoint."""
    with path.open("rb") as file:
        if not is_safetensors(file.read(9)):
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
    with safetensors.safe_open(path, "pt") as opened:
        header = (opened.metadata() or {}).get("ganzoo")
    state = safetensors.torch.load_file(path)
    if header is None:
        return state
    return json.loads(header) | {"seen": state.pop("seen", None), "state_dict": state, "inference": True}


def damaged(path: Path) -> str:
    return f"{path} is damaged, cut short, or not a checkpoint. If it is a copy or a download, fetch it again."


def read(path: Path) -> Checkpoint:
    """One of our own. `published.read` also takes those of others."""
    try:
        checkpoint = load(path)
    except pickle.UnpicklingError:
        raise UserError(f"{path} is not a ganzoo checkpoint: it holds more than tensors and values.") from None
    except PermissionError:
        raise
    except Exception:  # a damaged file fails in as many ways as there are parsers under torch.load
        raise UserError(damaged(path)) from None
    migrate(checkpoint, path)
    return checkpoint


def trusted(trust: Collection[str]) -> list[str]:
    return [trust] if isinstance(trust, str) else list(trust)


def restore(checkpoint: Checkpoint, trust: Collection[str] = ()) -> "ZooModule":
    try:
        spec = checkpoint["ganzoo"]["spec"]
        state = checkpoint["state_dict"]
        loaded = {name.split(".")[1] for name in state if name.startswith(("networks.", "average."))}
        model = model_class(spec, trusted(trust))(spec, trust=trusted(trust), pretrained=False, loaded=loaded)
        if checkpoint.get("inference"):
            own = {
                name: x for name, x in model.state_dict().items() if name.startswith((*TRAINING_ONLY, TRAINING_DATA))
            }
            state = {name: state.get(name.replace("networks.", "average.", 1), x) for name, x in own.items()} | state
        model.load_state_dict(state)
        model.load_counters(checkpoint)
    except (KeyError, TypeError, RuntimeError, AttributeError) as error:
        raise UserError(f"The checkpoint does not fit the model that it describes: {str(error)[:300]}") from None
    return model.eval()
