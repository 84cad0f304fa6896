"""By default glibc hands each large tensor back to the kernel, and every step then faults its pages in again."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
KEEPING = {M_MMAP_MAX: 0, M_TRIM_THRESHOLD: 2**31 - 1}
# Once any of these has been set, glibc no longer adapts them. These are where it would end among large tensors.
USUAL = {M_MMAP_MAX: 65536, M_MMAP_THRESHOLD: 32 << 20, M_TRIM_THRESHOLD: 64 << 20}

_keepers: set[str] = set()


def _set(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in options.items():
            libc.mallopt(option, value)
        if options is USUAL:
            libc.malloc_trim(0)


def keep_freed_memory(keeper: str = "command") -> None:
    """A command keeps it until its process ends."""
    _keepers.add(keeper)
    _set(KEEPING)


def return_freed_memory(keeper: str) -> None:
    """Undo `keep_freed_memory`, unless there is another keeper."""
    if _keepers == {keeper}:
        _set(USUAL)
    _keepers.discard(keeper)
