"""A stand-in for a CUDA device, on which a machine without one can run ganzoo's GPU branches.

Its tensors claim to be on cuda:0 and keep their values in CPU tensors. So torch applies CUDA's autocast rules to them.
It raises where CUDA would, and also where a release of torch that we allow would give a wrong result. It runs no CUDA
kernel, and so tells nothing of cuDNN, NCCL, memory or speed.

`pretending` changes torch for good, so it needs a process of its own. It needs a CUDA build of torch, on Linux.
"""

import ctypes
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
from torch.nn import functional as F
from torch.utils import _foreach_utils
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten, CUDA = torch.ops.aten, torch.device("cuda", 0)
TAKE_HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
NEVER_DETERMINISTIC = {
    aten.grid_sampler_2d_backward,
    aten._adaptive_avg_pool2d_backward,
    aten.upsample_bilinear2d_backward,
    aten.upsample_bicubic2d_backward,
    aten.nll_loss2d_forward,
    aten.histc,
}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        self = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=CUDA
        )
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _dispatch(op, args, kwargs or {})

    def tolist(self):
        return self.host.tolist()

    def numpy(self, **_):
        raise TypeError("A tensor on the device must be copied to the host before it becomes an array.")

    def __reduce_ex__(self, protocol):
        return self.host.__reduce_ex__(protocol)

    def __repr__(self):
        return f"cuda:{self.host}"


def _check(op, args, kwargs, tensors):
    """Of an operation that involves the device."""
    name = op.overloadpacket
    if name in TAKE_HOST_INDICES:
        if not isinstance(args[0], DeviceTensor):
            raise RuntimeError("Indices on the device cannot index a tensor on the host.")
    elif name is not aten.copy_ and len({isinstance(own, DeviceTensor) for own in tensors if own.ndim}) > 1:
        raise RuntimeError(f"{op} has tensors on both the device and the host.")
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{op} cannot fill a tensor on the device from a generator on the host.")
    if name in NEVER_DETERMINISTIC and torch.are_deterministic_algorithms_enabled():
        raise RuntimeError(f"{op} has no deterministic kernel on CUDA.")
    if name is aten.avg_pool2d_backward and any(args[4]):
        raise RuntimeError("Channels-last, a padded avg_pool2d had wrong gradients on CUDA: pytorch/pytorch#188344.")


def _follow_layout(tensor, op, args, kwargs):
    """After an operation such as `unsqueeze_`, run it on the wrapper's own sizes too."""
    if (tensor.shape, tensor.stride()) != (tensor.host.shape, tensor.host.stride()):
        with no_dispatch(), torch._C._PreserveDispatchKeyGuard():
            torch._C._set_meta_in_tls_dispatch_include(True)
            op(*args, **kwargs)


def _dispatch(op, args, kwargs):
    tensors = [own for own in tree_leaves((args, kwargs)) if isinstance(own, torch.Tensor)]
    wrappers = {id(own.host): own for own in tensors if isinstance(own, DeviceTensor)}
    asked = kwargs.get("device") and torch.device(kwargs["device"]).type
    if not wrappers and asked != "cuda":
        return op(*args, **kwargs)
    _check(op, args, kwargs, tensors)
    host_args, host_kwargs = tree_map_only(DeviceTensor, lambda own: own.host, (args, kwargs))
    result = op(*host_args, **host_kwargs | ({"device": "cpu"} if asked == "cuda" else {}))
    if asked not in (None, "cuda") or (op.overloadpacket is aten.copy_ and not isinstance(args[0], DeviceTensor)):
        return result

    def on_device(host):
        if op._schema.is_mutable and id(host) in wrappers:
            _follow_layout(wrappers[id(host)], op, args, kwargs)
            return wrappers[id(host)]
        return DeviceTensor(host)

    return tree_map_only(torch.Tensor, on_device, result)


class _Factories(TorchDispatchMode):
    """It also sees the operations that make a tensor on the device from none."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return _dispatch(op, args, kwargs or {})


@contextmanager
def _with_a_primary_context():
    """Autograd's engine asks the driver whether the device has a context, through a C++ virtual method.

    Python has no hook for that, so the object is pointed at a copy of its method table in which the answer is yes.
    """
    header, methods, has_primary_context = 2, 90, 4
    library = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libtorch_cpu.so"))
    get_hooks = ctypes.CFUNCTYPE(ctypes.c_void_p)(("_ZN2at6detail12getCUDAHooksEv", library))
    pointer, word = ctypes.c_void_p.from_address(get_hooks()), ctypes.sizeof(ctypes.c_void_p)
    original, table = pointer.value, (ctypes.c_void_p * (header + methods))()
    ctypes.memmove(table, original - header * word, ctypes.sizeof(table))
    answer = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_int8)(lambda *_: True)
    table[header + has_primary_context] = ctypes.cast(answer, ctypes.c_void_p)
    pointer.value = ctypes.addressof(table) + header * word
    try:
        yield
    finally:
        pointer.value = original


def _attention(queries, keys, values, scale=None):
    """torch's own would ask the card which kernels it has."""
    return ((queries @ keys.mT) * (scale or queries.shape[-1] ** -0.5)).softmax(-1) @ values


@contextmanager
def pretending(capability=(8, 0)):
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)  # torch.tensor(…, device=) then makes it on the host, and copies it
    torch.__future__.set_swap_module_params_on_conversion(True)
    torch.autograd.set_multithreading_enabled(False)
    torch.backends.cudnn.enabled = False
    _foreach_utils._foreach_supported_types.append(DeviceTensor)
    card = SimpleNamespace(name="Pretend", major=capability[0], minor=capability[1], total_memory=15 << 30)
    facts = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_properties": card}
    facts |= {"get_arch_list": ["sm_75", "sm_80"], "is_current_stream_capturing": False}
    facts |= {"max_memory_allocated": 0, "get_rng_state_all": []}
    facts |= dict.fromkeys(["_lazy_init", "set_device", "synchronize", "empty_cache", "set_rng_state_all"])
    facts |= dict.fromkeys(["manual_seed", "manual_seed_all"])
    with (
        mock.patch.multiple(torch.cuda, **{name: lambda *_, own=own, **__: own for name, own in facts.items()}),
        mock.patch.object(torch.accelerator, "synchronize"),
        mock.patch.object(torch._C, "_cuda_clearCublasWorkspaces", create=True),
        mock.patch.object(F, "scaled_dot_product_attention", _attention),
        _with_a_primary_context(),
        _Factories(),
    ):
        yield
