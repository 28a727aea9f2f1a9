"""Lets an operator that Python code registered for CUDA alone take our tensors."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch

_CUDA = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
# A registration is for the whole process, so one thread must not end it under another.
_registering = threading.RLock()


def is_custom(function: object) -> bool:
    """Whether it is an operator from outside PyTorch, as `torch.library` makes."""
    if isinstance(function, torch._ops.OpOverload):
        return bool(function.namespace != "aten")
    return isinstance(function, torch._ops.OpOverloadPacket) and any(
        is_custom(getattr(function, name)) for name in function.overloads()
    )


@contextlib.contextmanager
def cuda_kernels_on_cpu(function: Any) -> Iterator[None]:
    is_packet = isinstance(function, torch._ops.OpOverloadPacket)
    overloads = [getattr(function, it) for it in function.overloads()] if is_packet else [function]
    with _registering, contextlib.ExitStack() as stack:
        for overload in overloads:
            # This lists only kernels in Python. One in C++ would launch real CUDA code.
            key = overload.name().replace("::", "/")
            if f"{key}/CUDA" in torch.library._impls and f"{key}/CPU" not in torch.library._impls:
                scope: Any = torch.library._scoped_library(overload.namespace, "FRAGMENT")
                stack.enter_context(scope).impl(overload, _as_cuda(overload), "CPU")
        yield


def _as_cuda(overload: Any) -> Any:
    return lambda *args, **kwargs: overload.redispatch(_CUDA, *args, **kwargs)
