"""Keeps track of which tensors the program believes to be on the GPU.

They say `cuda` when asked, and moving a tensor either way copies it, as it would over the bus.
"""

import contextlib
import contextvars
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
import torch.utils._device as default_device
from torch import Tensor
from torch._C import _functorch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import checkpoint

from warpscope._torch import operators, products

GPU = torch.device("cuda", 0)
HOST = torch.device("cpu")

# Views share their storage, and so their place.
_is_on_gpu: weakref.WeakKeyDictionary[torch.UntypedStorage, bool] = weakref.WeakKeyDictionary()
# The autograd engine makes gradients out of our sight. They are where the loss is.
_unseen_is_on_gpu = contextvars.ContextVar("unseen_is_on_gpu", default=False)
# A thread keeps its mode until it ends, which may be after the last GPU is turned off.
_gpus_on: set[object] = set()

_ANSWERS_ON_GPU: dict[object, object] = {
    vars(torch._C.TensorBase)["device"].__get__: GPU,
    vars(torch._C.TensorBase)["is_cuda"].__get__: True,
    vars(torch._C.TensorBase)["is_cpu"].__get__: False,
    Tensor.get_device: GPU.index,
    Tensor.record_stream: None,
}
_MOVES: dict[object, torch.device] = {Tensor.cuda: GPU, Tensor.cpu: HOST}
# These take a device only to describe it.
_DESCRIBERS = {torch.device, torch._C._nn._parse_to}


def _storage(tensor: Tensor) -> torch.UntypedStorage | None:
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    try:
        return tensor.untyped_storage()
    except RuntimeError:  # Sparse tensors have none.
        return None


def _storages(values: Iterable[object]) -> Iterator[torch.UntypedStorage]:
    for value in values:
        if isinstance(value, Tensor):
            if (storage := _storage(value)) is not None:
                yield storage
        elif isinstance(value, list | tuple):
            yield from _storages(value)


def _any_on_gpu(storages: Iterable[torch.UntypedStorage]) -> bool:
    unseen = _unseen_is_on_gpu.get()
    return any(_is_on_gpu.get(storage, unseen) for storage in storages)


def _redirect(
    func: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]
) -> torch.device | None:
    """The device that a call names, if any. Where that is the GPU, the call is given the CPU."""
    if func is Tensor.to and len(args) > 1 and isinstance(args[1], Tensor):
        return GPU if _any_on_gpu(_storages(args[1:2])) else args[1].device
    if func is Tensor.to and len(args) > 1 and isinstance(args[1], str | int | torch.device):
        named = as_device(args[1])
        args[1] = HOST if named.type == "cuda" else named
        return named
    requested = kwargs.get("device")
    if requested is None and func in default_device._device_constructors():
        requested = _default_device()
    if not isinstance(requested, str | int | torch.device):
        return None
    named = as_device(requested)
    kwargs["device"] = HOST if named.type == "cuda" else named
    return named


def _default_device() -> torch.device | None:
    """Each thread has its own."""
    for mode in reversed(_get_current_function_mode_stack()):
        if isinstance(mode, default_device.DeviceContext):
            return mode.device
    return None


def as_device(device: str | int | torch.device) -> torch.device:
    return torch.device("cuda", device) if isinstance(device, int) else torch.device(device)


def _call(func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if not torch.is_autocast_enabled("cuda"):
        return func(*args, **kwargs)
    with torch.autocast("cpu", dtype=torch.get_autocast_dtype("cuda")):
        return func(*args, **kwargs)


class _Placement(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        __tracebackhide__ = True
        args = list(args)
        kwargs = dict(kwargs or {})
        if func in _DESCRIBERS or not _gpus_on:
            return func(*args, **kwargs)
        if func in _ANSWERS_ON_GPU and _any_on_gpu(_storages(args[:1])):
            return _ANSWERS_ON_GPU[func]
        if func is Tensor.pin_memory:
            return args[0].clone()
        if func in _MOVES:
            kwargs.pop("device", None)
            args[1:] = [_MOVES[func]]
            func = Tensor.to
        kwargs.pop("pin_memory", None)

        destination = _redirect(func, args, kwargs)
        if products.has_output_type(func, args, kwargs):
            func = products.with_output_type(func)
        if operators.is_custom(func) and _any_on_gpu(_storages(args)):
            result = self._call_custom(func, types, args, kwargs)
        else:
            result = _call(func, args, kwargs)
        outputs = list(_storages([result]))
        if not outputs:
            return result

        inputs = list(_storages([args, list(kwargs.values())]))
        if destination is None:
            is_on_gpu = _any_on_gpu(inputs)
        else:
            is_on_gpu = destination.type == "cuda"
            # A storage that cannot be resized is borrowed, as from NumPy.
            is_old = outputs[0] in inputs or not outputs[0].resizable()
            if is_old and "out" not in kwargs and _any_on_gpu(outputs) != is_on_gpu:
                result = result.clone()
                outputs = list(_storages([result]))
        for storage in outputs:
            if storage not in inputs:
                _is_on_gpu[storage] = is_on_gpu
        return result

    def _call_custom(
        self, func: Callable[..., Any], types: object, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        """Its body is the user's code, which must see the GPU too. Older PyTorch cannot do that."""
        redispatch = getattr(torch.overrides, "redispatch_function", None)
        with operators.cuda_kernels_on_cpu(func):
            if redispatch is None:
                return func(*args, **kwargs)
            with self:
                return redispatch(func, types, tuple(args), kwargs)


def _mode() -> contextlib.AbstractContextManager[object]:
    """One at most is active, since a second would take the first's use of the CPU for a move."""
    is_active = any(isinstance(mode, _Placement) for mode in _get_current_function_mode_stack())
    return contextlib.nullcontext() if is_active else _Placement()


@contextlib.contextmanager
def tracking() -> Iterator[None]:
    run_engine = vars(torch.autograd)["_engine_run_backward"]
    bootstrap = vars(threading.Thread)["_bootstrap"]

    # PyTorch suspends a mode during each call that it handles, and `backward` is one.
    def run_backward(roots: Sequence[object], *args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        with torch._C.DisableTorchFunction():
            before = _unseen_is_on_gpu.set(_any_on_gpu(_storages(roots)))
        try:
            with _mode():
                return run_engine(roots, *args, **kwargs)
        finally:
            _unseen_is_on_gpu.reset(before)

    # PyTorch keeps a mode for each thread. A subclass of `Thread` may replace `run`, but not this.
    def run_thread(thread: threading.Thread) -> None:
        with _mode():
            bootstrap(thread)

    # It is asked in the middle of an operator at first, and outside one after the recomputation.
    def describe_saved(tensor: Tensor) -> object:
        with torch._C.DisableTorchFunction():
            return checkpoint._default_meta_extractor(tensor)

    gpu = object()
    _gpus_on.add(gpu)
    try:
        with (
            _mode(),
            mock.patch.object(torch.autograd, "_engine_run_backward", run_backward),
            mock.patch.object(threading.Thread, "_bootstrap", run_thread),
            mock.patch.dict(checkpoint._allowed_determinism_checks_to_fns, default=describe_saved),
        ):
            yield
    finally:
        _gpus_on.remove(gpu)
