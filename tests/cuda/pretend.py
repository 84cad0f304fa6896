"""A stand-in for a CUDA device, on which a machine without one can run ganzoo's GPU branches.

Its tensors claim to be on cuda:0 and keep their values in CPU tensors. So torch applies CUDA's autocast rules to them.
It raises where CUDA would, and also where a release of torch that we allow would give a wrong result. It runs no CUDA
kernel, and so tells nothing of cuDNN, NCCL or speed. `tracing` gives its operations, waits, uploads and memory.

`pretending` changes torch for good, so it needs a process of its own. It needs a CUDA build of torch, on Linux.
"""

import ctypes
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from weakref import ref

import pytorch_lightning as pl
import torch
from torch.nn import functional as F
from torch.utils import _foreach_utils
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode

aten, CUDA = torch.ops.aten, torch.device("cuda", 0)
TAKE_HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
NEVER_DETERMINISTIC = {
    aten.grid_sampler_2d_backward,
    aten._adaptive_avg_pool2d_backward,
    aten.upsample_bicubic2d_backward,
    aten.nll_loss2d_forward,
    aten.histc,
}


WAITING = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select, aten._unique2}
RANDOM = {aten.randn, aten.rand, aten.randint}
CUDA_ONLY = {  # SyncBatchNorm's forward pass, as far as its shapes go
    aten.batch_norm_stats: lambda x, eps: (x.mean((0, 2, 3)), x.std((0, 2, 3)).reciprocal()),
    aten.batch_norm_gather_stats_with_counts: lambda x, means, scales, *_: (means.mean(0), scales.mean(0)),
    aten.batch_norm_elemt: lambda x, *_: x.clone(),
}
# Tensor cores add in float32 too, and most processors take many times as long over bfloat16 itself.
PRODUCTS = {aten.convolution, aten.convolution_backward, aten.mm, aten.addmm, aten.bmm, aten.baddbmm}
SCALARS = {int, float, bool, type(None)}
VALUES_ON = "cpu"  # or meta, which keeps only shapes, and so can follow the memory of a step of any size
GENERATOR = torch.Generator()  # the device's own


def mapped(change, value):
    """With each tensor in it changed. An operation's arguments are plain, so this is much quicker than a pytree."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, (list, tuple)):
        return type(value)([own if type(own) in SCALARS else mapped(change, own) for own in value])
    return {key: mapped(change, own) for key, own in value.items()} if isinstance(value, dict) else value


def tensors_in(value):
    mapped((found := []).append, value)
    return found


@dataclass
class Trace:
    """What has been asked of the device. Its calls are the operations that are not views."""

    calls: list = field(default_factory=list)
    waits: list = field(default_factory=list)  # each is the operation at which the host waited
    uploads: int = 0
    peak_bytes: int = 0


_traces = []
_held = SimpleNamespace(bytes=0, sizes={})  # the sizes are by a weak reference to each storage


@contextmanager
def tracing():
    _traces.append(trace := Trace())
    try:
        yield trace
    finally:
        _traces.pop()


def held_bytes():
    return _held.bytes


def _freed(reference):
    _held.bytes -= _held.sizes.pop(reference)


def _record(trace, op, args, kwargs, leaves_device):
    name, copied = op.overloadpacket, args[op.overloadpacket is aten.copy_] if args else None
    if name in (aten._to_copy, aten.copy_) and not isinstance(copied, DeviceTensor):
        trace.uploads += 1
        trace.waits += [op] * (not kwargs.get("non_blocking") and args[2:] != (True,))
    indices = [own for own in args[1] if own is not None] if name in TAKE_HOST_INDICES else []
    if leaves_device or name in WAITING or any(i.dtype == torch.bool or i.device != CUDA for i in indices):
        trace.waits.append(op)
    if not op.is_view:
        trace.calls.append(op)


class Graph:
    """A CUDA graph. Its operations run as they are captured, so its first replay has nothing left to do."""

    capturing = None

    def __init__(self):
        self.operations, self.replays = [], 0

    def note(self, op, args, kwargs, result):
        if not op.is_view and torch.Tag.inplace_view not in op.tags:
            self.operations.append((op, *mapped(torch.detach, (args, kwargs, result))))

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        with torch._C._DisableTorchDispatch(), torch.autocast("cpu", enabled=False):
            for op, args, kwargs, result in self.operations if self.replays > 1 else []:
                for place, new in zip(tensors_in(result), tensors_in(_on_host(op, args, kwargs)), strict=True):
                    if not op._schema.is_mutable:
                        place.copy_(new)


@contextmanager
def _capturing(graph, *_, **__):
    Graph.capturing = graph
    try:
        with tracing() as trace:
            yield
    finally:
        Graph.capturing = None
    assert not trace.waits and not trace.uploads, "A graph can hold neither a wait nor a copy from the host."


def _set_sync_debug_mode(mode):
    if mode == "warn":
        _traces.append(Trace())
    elif _traces.pop().waits:
        warnings.warn("called a synchronizing CUDA operation", stacklevel=1)


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        self = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=CUDA
        )
        self.host = host
        if (reference := ref(storage := host.untyped_storage(), _freed)) not in _held.sizes:
            _held.sizes[reference] = storage.nbytes()
            _held.bytes += storage.nbytes()
        for trace in _traces:
            trace.peak_bytes = max(trace.peak_bytes, _held.bytes)
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _dispatch(op, args, kwargs or {})

    def tolist(self):
        for trace in _traces:
            trace.waits.append("tolist")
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


def _on_host(op, args, kwargs):
    if (name := op.overloadpacket) in RANDOM:
        return getattr(torch, name.__name__)(*args, **kwargs | {"generator": GENERATOR})
    if name in PRODUCTS and {own.dtype for own in tensors_in(args)} == {torch.bfloat16}:
        return mapped(torch.Tensor.bfloat16, op(*mapped(torch.Tensor.float, args), **kwargs))
    return CUDA_ONLY.get(name, op)(*args, **kwargs)


def _dispatch(op, args, kwargs):
    tensors = []

    def on_host(tensor):
        tensors.append(tensor)
        return tensor.host if isinstance(tensor, DeviceTensor) else tensor

    host_args, host_kwargs = mapped(on_host, args), mapped(on_host, kwargs) if kwargs else {}
    wrappers = {id(own.host): own for own in tensors if isinstance(own, DeviceTensor)}
    asked = kwargs.get("device") and torch.device(kwargs["device"]).type
    if not wrappers and asked != "cuda":
        return op(*args, **kwargs | ({"pin_memory": False} if kwargs.get("pin_memory") else {}))
    _check(op, args, kwargs, tensors)
    host_kwargs |= {"device": VALUES_ON} if asked == "cuda" else {}
    name, result = op.overloadpacket, _on_host(op, host_args, host_kwargs)
    if Graph.capturing:
        Graph.capturing.note(op, host_args, host_kwargs, result)
    leaves = asked not in (None, "cuda") or (name is aten.copy_ and not isinstance(args[0], DeviceTensor))
    for trace in _traces:
        _record(trace, op, args, kwargs, leaves)
    if leaves:
        return result

    def on_device(host):
        if op._schema.is_mutable and id(host) in wrappers:
            _follow_layout(wrappers[id(host)], op, args, kwargs)
            return wrappers[id(host)]
        result = DeviceTensor(host)
        if op.is_view and isinstance(args[0], DeviceTensor):
            torch._functionalize_unsafe_set(result, args[0])  # so that views of one tensor have one storage
        return result

    return mapped(on_device, result)


class _Factories(TorchDispatchMode):
    """It also sees the operations that make a tensor on the device from none."""

    _should_skip_dynamo = classmethod(lambda _: False)  # nothing is compiled here, and that guard is slow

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
    facts |= {"manual_seed_all": None, "get_device_name": card.name, "reset_peak_memory_stats": None}
    facts |= {"get_sync_debug_mode": 0, "graph_pool_handle": (0, 1)}
    with (
        mock.patch.multiple(torch.cuda, CUDAGraph=Graph, graph=_capturing, set_sync_debug_mode=_set_sync_debug_mode),
        mock.patch.multiple(torch.cuda, **{name: lambda *_, own=own, **__: own for name, own in facts.items()}),
        mock.patch.multiple(torch.cuda, manual_seed=GENERATOR.manual_seed, memory_allocated=lambda _: held_bytes()),
        mock.patch.object(torch.accelerator, "synchronize"),
        mock.patch.object(torch._C, "_cuda_clearCublasWorkspaces", create=True),
        mock.patch.object(F, "scaled_dot_product_attention", _attention),
        _with_a_primary_context(),
        _Factories(),
    ):
        yield card


class Steps(pl.Callback):
    """Traces each step from the second on, with the callbacks after it and the next batch."""

    def __init__(self):
        self.traces, self._tracing = [], None

    def on_train_batch_start(self, trainer, model, *_):
        if not model.pending and model.steps:
            self.teardown()
            self._tracing = tracing()
            self.traces.append(self._tracing.__enter__())

    def teardown(self, *_, **__):
        if self._tracing:
            self._tracing.__exit__(None, None, None)
        self._tracing = None
