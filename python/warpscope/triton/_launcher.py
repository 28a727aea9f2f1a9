"""One launch: tensors go to the emulated GPU, the kernel is checked, and results come back."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from triton.runtime import _allocation
from triton.runtime import driver as drivers

from warpscope import _host
from warpscope._host import Region
from warpscope._model import WARP_THREADS
from warpscope._native import Launched
from warpscope._requests import Memory, Shape
from warpscope.documents.check import Verdict
from warpscope.errors import Error
from warpscope.triton._arguments import Arguments
from warpscope.triton._compiler import Function

POINTER_ELEMENTS = ("s64", "u64")
# Linux puts nothing of a process here.
SCRATCH_ADDRESS = 1 << 46
NO_PROFILE_SCRATCH = 0


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        if metadata.profile_scratch_size > 0 or getattr(metadata, "instrumentation_mode", ""):
            raise Error("kernels with Triton's instrumentation or profiling cannot be checked")
        self._signature = dict(source.signature)
        self._metadata = metadata
        # A kernel that was compiled from IR has no such field.
        self._descriptors = getattr(metadata, "tensordesc_meta", None) or ()

    def __call__(
        self,
        grid_x: int,
        grid_y: int,
        grid_z: int,
        stream: int,
        function: Function,
        packed_metadata: object,
        launch_metadata: object,
        enter_hook: Any,
        exit_hook: Any,
        *values: object,
    ) -> None:
        __tracebackhide__ = True
        arguments = Arguments()
        descriptors = iter(self._descriptors)
        for (name, kind), value in zip(self._signature.items(), values, strict=True):
            arguments.add(str(name), kind, value, descriptors)
        grid = [operator.index(size) for size in (grid_x, grid_y, grid_z)]
        grid[0] *= self._metadata.num_ctas
        scratch_bytes = math.prod(grid) * self._metadata.global_scratch_size
        if scratch_bytes > 0:
            # The allocator is called so that a program without one fails as on a GPU. Its memory is
            # not used, since that of the CPU is not aligned enough.
            allocate = _allocation._allocator.get()
            allocate(scratch_bytes, self._metadata.global_scratch_align, stream)

        if enter_hook is not None:
            enter_hook(launch_metadata)
        if math.prod(grid) > 0:
            gpu = drivers.active.gpu
            with gpu._stream:
                launched = _launch(function, self._shape(grid), arguments, scratch_bytes)
                gpu._settle(function.name, function.ptx, launched)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _shape(self, grid: Sequence[int]) -> Shape:
        metadata = self._metadata
        return Shape(
            grid=grid,
            block=(metadata.num_warps * WARP_THREADS, 1, 1),
            cluster=(metadata.num_ctas, 1, 1) if metadata.num_ctas > 1 else None,
            cooperative=bool(metadata.launch_cooperative_grid),
            shared=metadata.shared,
        )


def _launch(function: Function, shape: Shape, arguments: Arguments, scratch_bytes: int) -> Launched:
    """Looking for other tensors is slow, so it waits until a kernel has seemed to stray."""
    regions = _host.merged(arguments.regions)
    if function.follows_pointers:
        regions = _with_pointees(regions, arguments)
    memory = [region.memory() for region in regions]
    before = {it.address: it.contents or b"" for it in memory}
    if scratch_bytes > 0:
        memory.append(Memory("Triton's scratch memory", SCRATCH_ADDRESS, scratch_bytes))
    scratch = [SCRATCH_ADDRESS if scratch_bytes > 0 else 0, NO_PROFILE_SCRATCH]
    parameters = arguments.packed(function.kernel.parameter_sizes, scratch)
    launched = function.kernel.launch(shape, parameters, memory)

    may_have_strayed = launched.verdict == Verdict.UNDEFINED or launched.stop is not None
    if may_have_strayed and not function.follows_pointers:
        function.follows_pointers = len(_with_pointees(regions, arguments)) > len(regions)
        if function.follows_pointers:
            return _launch(function, shape, arguments, scratch_bytes)
    for address, contents in launched.written():
        if (region := _host.holder(regions, address)) is not None:
            region.update(address - region.address, before[region.address], contents)
    return launched


def _with_pointees(regions: Sequence[Region], arguments: Arguments) -> list[Region]:
    """Adds the tensors whose addresses are among the integers that the kernel can read."""
    live = _host.merged(_host.live_tensors())
    found: dict[int, Region] = {}
    unread: list[Iterable[int]] = [[value for value in arguments.values if isinstance(value, int)]]
    unread += [region.words() for region in regions if region.element in POINTER_ELEMENTS]
    while unread:
        for address in set(unread.pop()):
            region = _host.holder(live, address)
            if region is not None and region.address not in found:
                found[region.address] = region
                if region.element in POINTER_ELEMENTS:
                    unread.append(region.words())
    return _host.merged([*regions, *found.values()])
