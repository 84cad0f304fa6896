"""Replays training steps as CUDA graphs, which frees the GPU from waiting for Python to launch each kernel.

A step is cut into parts where the optimisers act, and those run as usual. So rates and Lightning's hooks need no care.
A replayed step draws the same random numbers as a launched one.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from ganzoo.core import Batch

Part = Callable[[Callable[[], Any]], Any]
"""Does one part of a step. It may not call the function again, and then refills the tensors that it gave before."""

TRIALS = 2  # ordinary steps of a kind before it is captured. They set up cuDNN, Adam and the constants
MOST_KINDS = 16
MOST_MEMORY = 0.4  # as a share of the card. Graphs keep their memory to themselves, and scoring needs as much again
_KNOWN = ("ganzoo.", "torch.", "timm.", "torchvision.", "builtins")


def launched(work: Callable[[], Any]) -> Any:
    return work()


def is_replayable(model: nn.Module) -> bool:
    """A user's class or hook may do things in Python at each step, which a replay would leave out."""
    modules = list(model.modules())
    parts = [*modules, *(getattr(module, "loss", None) for module in modules)]
    hooks = [own for m in modules for own in (m._forward_hooks, m._forward_pre_hooks, m._backward_hooks)]
    hooks += [parameter._backward_hooks or {} for parameter in model.parameters()]
    return all(type(part).__module__.startswith(_KNOWN) for part in parts) and not any(hooks)


def _with_room(batch: Batch) -> Batch:
    """Boxes are padded to one of a few counts, so that most batches have the same shape."""
    if batch.boxes is None:
        return batch
    count = batch.boxes.shape[1]
    return batch._replace(boxes=F.pad(batch.boxes, (0, 0, 0, max(16, 1 << (count - 1).bit_length()) - count)))


class _Captured:
    """One kind of step: the tensors from which it reads its batches, and each part's graph and result."""

    def __init__(self, batches: list[Batch], pool: Any) -> None:
        self.batches, self.pool = [batch.map(torch.clone) for batch in batches], pool
        self.parts: list[tuple[torch.cuda.CUDAGraph, Any]] = []
        self.done = 0

    def start(self, batches: list[Batch]) -> None:
        self.done = 0
        for own, given in zip(self.batches, batches, strict=True):
            for place, field in zip(own, given, strict=True):
                if place is not None and field is not None:
                    place.copy_(field)

    def part(self, work: Callable[[], Any]) -> Any:
        if self.done == len(self.parts):
            graph = torch.cuda.CUDAGraph()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The CUDA Graph is empty")  # a model may have no running state
                with torch.cuda.graph(graph, self.pool, capture_error_mode="thread_local"):
                    self.parts.append((graph, work()))
        graph, result = self.parts[self.done]
        graph.replay()
        self.done += 1
        return result


class StepGraphs:
    """All kinds share one pool of memory. So what a step gave must be read or copied before the next one."""

    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self.model, self.device, self.stopped = model, device, False
        self.captured: dict[Hashable, _Captured] = {}
        self._seen: Counter[Hashable] = Counter()
        self._pool: Any = None

    def _watched(self, work: Callable[[], Any]) -> Any:
        """What makes the host wait cannot be captured."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            mode = torch.cuda.get_sync_debug_mode()
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = work()
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        self.stopped |= any("called a synchronizing" in str(own.message) for own in caught)
        return result

    def _may_capture(self) -> bool:
        card = torch.cuda.get_device_properties(self.device).total_memory
        fits = torch.cuda.max_memory_allocated(self.device) < MOST_MEMORY * card
        self.stopped |= not (fits and len(self.captured) < MOST_KINDS and is_replayable(self.model))
        return not self.stopped

    def step(self, variant: Hashable, batches: list[Batch]) -> tuple[list[Batch], Part]:
        """The batches that a step is to read, and what does its parts. `variant` is all else that it depends on."""
        batches = [_with_room(batch) for batch in batches]
        layouts = (None if field is None else (field.shape, field.dtype) for batch in batches for field in batch)
        kind = variant, *layouts
        if kind not in self.captured:
            if len(self._seen) > MOST_KINDS**2:  # a weight that changes at every step makes each a kind of its own
                self._seen.clear()
            self._seen[kind] += 1
            if self.stopped or self._seen[kind] <= TRIALS or not self._may_capture():
                return batches, self._watched if self._seen[kind] == TRIALS else launched
            self._pool = self._pool or torch.cuda.graph_pool_handle()
            self.captured[kind] = _Captured(batches, self._pool)
        (captured := self.captured[kind]).start(batches)
        return captured.batches, captured.part
