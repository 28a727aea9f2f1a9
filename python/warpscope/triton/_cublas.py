"""Triton's handle to cuBLAS, from which its tests and tutorials take their expected products."""

import contextlib
from typing import Any
from unittest import mock

from triton._C.libtriton import nvidia


class CublasLt:
    """Computes with PyTorch, in single precision. As in Triton, `b` is given transposed."""

    def __init__(self, workspace: object) -> None:
        pass

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        out.copy_(a.float() @ b.float().T)

    def gemm(self, a: Any, b: Any, c: Any, out: Any, alpha: float, beta: float) -> None:
        out.copy_(c.float().addmm(a.float(), b.float().T, alpha=alpha, beta=beta))


def on_the_cpu() -> contextlib.AbstractContextManager[object]:
    return mock.patch.object(nvidia.cublas, "CublasLt", CublasLt)
