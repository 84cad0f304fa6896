"""Choices that depend on the machine. Commands make them; importing ganzoo never does."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from ganzoo.core import UserError
from ganzoo.runtime.precision import no_autocast

ONLY_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"  # as in most laptops. Other kernels are then the fastest


def _has_kernels(capability: tuple[int, int]) -> bool:
    """A card runs the machine code of earlier cards of its own generation, and the PTX of any earlier card."""
    built_for = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))  # none under ROCm
    return not built_for or any(
        (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in built_for
    )


def unsupported_card() -> str | None:
    """What is wrong, if the first CUDA device is one on which this build of torch can run nothing."""
    if not torch.cuda.is_available() or _has_kernels(torch.cuda.get_device_capability(0)):
        return None
    fix = "To use it, install a build that has, from pytorch.org/get-started."
    return f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(0)}. {fix}"


def pick_device(name: str) -> torch.device:
    fault = unsupported_card() if name != "cpu" else None
    present = {"cuda": torch.cuda.is_available() and not fault, "mps": torch.backends.mps.is_available(), "cpu": True}
    candidates = {"auto": list(present), "gpu": ["cuda", "mps"]}.get(name, [name])
    if found := next((kind for kind in candidates if present[kind]), None):
        return torch.device(found)
    raise UserError(fault or f"{name} was asked for, but torch finds no such device here. Use auto or cpu.")


def best_precision(device: torch.device) -> str:
    """bf16 only where the hardware multiplies it natively: emulated, it is many times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native else "32-true"


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No autocast, TF32 or gradients, so that scores are the same on any hardware."""
    before = torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32
    allow_tf32(False)
    try:
        with torch.no_grad(), no_autocast(device):
            yield
    finally:
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = before


def memory_in_use(device: torch.device) -> int:
    """Bytes: the most that CUDA has held, or else the process's resident size, in which freed memory stays."""
    return torch.cuda.max_memory_allocated(device) if device.type == "cuda" else psutil.Process().memory_info().rss
