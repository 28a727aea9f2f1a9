"""The memory behind NumPy arrays and CPU tensors. Neither library is imported here."""

import bisect
import ctypes
import gc
import math
import operator
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from warpscope._requests import Memory

POINTER_BYTES = 8
_NONZERO_RUN = re.compile(rb"[^\0]+")

# PyTorch, NumPy and ml_dtypes agree on these names.
_ELEMENTS = {
    "bool": "u8",
    **{f"int{bits}": f"s{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "complex64": "f32",
    "complex128": "f64",
}


@dataclass(frozen=True, eq=False)
class Region:
    """A whole allocation. A view of it may reach all of it, as on a GPU."""

    name: str
    address: int
    size_bytes: int
    element: str | None
    is_writable: bool
    owner: object
    """Keeps the memory alive."""

    @property
    def end(self) -> int:
        return self.address + self.size_bytes

    def holds(self, address: int) -> bool:
        return self.address <= address < self.end

    def _view(self) -> memoryview:
        return memoryview((ctypes.c_ubyte * self.size_bytes).from_address(self.address)).cast("B")

    def memory(self) -> Memory:
        return Memory(self.name, self.address, self.size_bytes, self.element, bytes(self._view()))

    def write(self, offset: int, data: bytes) -> None:
        target = self._view()[offset : offset + len(data)]
        if self.is_writable:
            target[:] = data
        elif target != data:
            raise ValueError(f"the kernel wrote to {self.name}, which is read-only")

    def update(self, offset: int, snapshot: bytes, data: bytes) -> None:
        """Writes `data`, but keeps what other threads stored beside it since `snapshot`."""
        span = slice(offset, offset + len(data))
        old = snapshot[span]
        if bytes(self._view()[span]) == old:
            self.write(offset, data)
            return
        for run in _NONZERO_RUN.finditer(bytes(map(operator.xor, old, data))):
            self.write(offset + run.start(), data[run.start() : run.end()])

    def words(self) -> memoryview:
        """The contents as pointers."""
        return self._view()[: self.size_bytes - self.size_bytes % POINTER_BYTES].cast("Q")


@dataclass(frozen=True)
class Pointer:
    """The address of an array's first element."""

    address: int
    region: Region


def pointer_to(value: Any, name: str) -> Pointer | None:
    """`None` if `value` is neither an array nor a tensor."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _tensor_pointer(value, name)
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.ndarray):
        return _array_pointer(value, name)
    return None


def _tensor_pointer(tensor: Any, name: str) -> Pointer:
    storage = tensor.untyped_storage()
    if storage.device.type != "cpu":
        raise ValueError(f"{name} is on {storage.device}, and warpscope needs it on the CPU")
    element = _ELEMENTS.get(str(tensor.dtype).removeprefix("torch."))
    region = Region(name, storage.data_ptr(), storage.nbytes(), element, True, storage)
    return Pointer(tensor.data_ptr(), region)


def _array_pointer(array: Any, name: str) -> Pointer:
    if array.dtype.hasobject or not array.dtype.isnative:
        raise TypeError(f"{name} has the type {array.dtype}, which a GPU cannot read")
    # `as_strided` and its relatives put a stand-in object between a view and its base.
    whole = link = array
    while (link := getattr(link, "base", None)) is not None:
        if isinstance(link, sys.modules["numpy"].ndarray):
            whole = link
    reaches = [(size - 1) * step for size, step in zip(whole.shape, whole.strides, strict=True)]
    start = whole.ctypes.data + sum(min(reach, 0) for reach in reaches)
    size_bytes = sum(map(abs, reaches)) + whole.itemsize if math.prod(whole.shape) else 0
    element = _ELEMENTS.get(array.dtype.name)
    region = Region(name, start, size_bytes, element, array.flags.writeable, whole)
    return Pointer(array.ctypes.data, region)


def merged(regions: Iterable[Region]) -> list[Region]:
    """The same memory, with regions that overlap made one, so that aliases see each other."""
    result: list[Region] = []
    for region in sorted(regions, key=lambda region: region.address):
        last = result[-1] if result else None
        if last is not None and last.holds(region.address):
            result[-1] = replace(
                last,
                size_bytes=max(last.end, region.end) - last.address,
                element=last.element if last.element == region.element else None,
                is_writable=last.is_writable or region.is_writable,
                owner=(last.owner, region.owner),
            )
        elif region.size_bytes > 0:
            result.append(region)
    return result


def holder(regions: Sequence[Region], address: int) -> Region | None:
    """Among regions that `merged` gave."""
    index = bisect.bisect_right(regions, address, key=lambda region: region.address) - 1
    return regions[index] if index >= 0 and regions[index].holds(address) else None


def live_tensors() -> Iterator[Region]:
    """The memory of every CPU tensor in the process. Finding them takes a tenth of a second."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    for value in gc.get_objects():
        # `isinstance` would ask proxies for their class, which may have effects.
        if issubclass(type(value), torch.Tensor):
            try:
                name = f"a tensor of shape {tuple(value.shape)}"
                yield _tensor_pointer(value, name).region
            except (RuntimeError, ValueError):  # It has no storage, or none on the CPU.
                continue
