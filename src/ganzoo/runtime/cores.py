"""How many of the CPU's cores a process uses. Importing this module does not import torch."""

import os


def thread_limits(cores: int) -> dict[str, str]:
    """The environment in which a new process uses at most `cores`."""
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(min(cores, os.cpu_count() or 1)))


def use_cores(cores: int) -> None:
    """In this process, and in those that it starts. Lightning chooses for itself unless the environment says."""
    import torch

    os.environ.update(thread_limits(cores))
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))


def cores_in_use() -> int:
    """Unless it is told otherwise, torch takes all the physical cores that the process may use."""
    import torch

    return torch.get_num_threads()
