"""Chooses how many micro-batches an update needs to fit a GPU, from a trial on a few images that changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from weakref import WeakSet

import torch
from torch import Tensor

from ganzoo.core import Batch, Draws
from ganzoo.runtime import ranks
from ganzoo.runtime.precision import no_autocast

if TYPE_CHECKING:
    from ganzoo.models.base import ZooModule

USABLE_SHARE = 0.85  # of the card. The rest is for CUDA's context, cuDNN's workspace and gaps between allocations
PEAK_OVER_SAVED = 1.3  # the backward pass has tensors of its own, beside those that the forward pass saved for it
COPIES_OF_WEIGHTS = 4  # Adam's two moments, the gradient, and the gradient of a further micro-batch


@contextmanager
def _as_a_trial(model: "ZooModule") -> Iterator[None]:
    """At full size, and without cuDNN's search for shapes that training will not have."""
    buffers, progress = [(own, own.clone()) for own in model.buffers()], model.progress
    searching, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    model.set_progress(1.0)
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = searching
    with torch.no_grad(), no_autocast(model.device):
        model.after_update()  # which takes whatever the terms have gathered
        for buffer, before in buffers:
            buffer.copy_(before)
    model.zero_grad()
    model.set_progress(progress)


def saved_bytes(model: "ZooModule", batch: Batch) -> int:
    """The most that any update saves for its backward pass. It is that of step 0, on which every lazy term runs."""
    saved, most = WeakSet[torch.UntypedStorage](), 0

    def note(tensor: Tensor) -> tuple[Tensor, torch.UntypedStorage]:
        """The tensor itself would keep alive for good any part of the graph that no backward pass frees."""
        saved.add(storage := (tensor if tensor._base is None else tensor._base).untyped_storage())
        return tensor.detach(), storage

    with _as_a_trial(model):
        for phase in model.phases:
            draws = Draws.for_rank(model.seed, 0, len(batch.images), model.device)
            with torch.autograd.graph.saved_tensors_hooks(note, lambda noted: noted[0]):
                terms = model.losses(phase, phase.repeats - 1, batch, draws)
            most = max(most, sum(storage.nbytes() for storage in saved))
            with no_autocast(model.device):
                torch.autograd.backward(list(terms.values()), inputs=model.trained_in(phase))
    return most


def micro_batches(model: "ZooModule", batch: Batch) -> int:
    """The least power of two that is expected to fit every rank's card, or else one for each image."""
    device, rows = model.device, len(batch.images)
    taken = torch.cuda.memory_allocated(device) + COPIES_OF_WEIGHTS * 4 * model.trained_parameters()
    room = USABLE_SHARE * torch.cuda.get_device_properties(device).total_memory - taken
    room = ranks.lowest(room / PEAK_OVER_SAVED, device)
    two = saved_bytes(model, batch.rows(0, 2))
    each = two / 2  # too much, since some of what is saved does not grow with the batch
    if rows > 4 and rows * each > room >= 4 * each:
        each = (saved_bytes(model, batch.rows(0, 4)) - two) / 2
    pieces = 1
    while pieces < rows and two + (-(-rows // pieces) - 2) * each > room:
        pieces *= 2
    return min(pieces, rows)
