"""The driver that Triton is given in place of CUDA's."""

import contextlib
import contextvars
import weakref
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.backends.nvidia.driver import ty_to_cpp
from triton.compiler import CompiledKernel
from triton.runtime import driver as drivers

from warpscope._model import MOST_BLOCK_THREADS, WARP_THREADS, GpuModel
from warpscope.triton import _autotuning, _compiler, _cublas, _tensor_maps
from warpscope.triton._launcher import Launcher
from warpscope.triton.gpu import Gpu

REGISTER_BYTES = 4
# A thread's registers are granted in multiples of this.
REGISTER_GRANULE = 8
MEMORY_BUS_BITS = 1024

# The `CompiledKernel` that this thread is loading. Triton passes its cubin, and not its PTX.
_loading: contextvars.ContextVar[Any] = contextvars.ContextVar("loading")


class DeviceIndex(int):
    """Device 0, under a hash of its own.

    Triton caches kernels and limits by device. This keeps those of each emulated architecture apart
    from the others', and from a real GPU's.
    """

    _arch: str

    @classmethod
    def of(cls, model: GpuModel) -> "DeviceIndex":
        index = cls(0)
        index._arch = model.target
        return index

    def __hash__(self) -> int:
        return hash(self._arch)


class Utilities:
    """What Triton calls as `driver.active.utils`."""

    fill_tma_descriptor = staticmethod(_tensor_maps.encode)  # Its name in 3.6.
    fill_tma_descriptor_tiled = staticmethod(_tensor_maps.encode)
    fill_tma_descriptor_im2col = staticmethod(_tensor_maps.encode)

    def __init__(self, model: GpuModel) -> None:
        self._model = model

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": self._model.most_shared_bytes_per_block,
            "max_num_regs": self._model.registers_per_multiprocessor,
            "multiprocessor_count": self._model.multiprocessors,
            "warpSize": WARP_THREADS,
            "sm_clock_rate": self._model.clock_kilohertz,
            "mem_clock_rate": self._model.clock_kilohertz,
            "mem_bus_width": MEMORY_BUS_BITS,
        }

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[object, ...]:
        function = _compiler.load(_loading.get())
        registers = function.kernel.registers or REGISTER_GRANULE
        granted = -(-registers // REGISTER_GRANULE) * REGISTER_GRANULE
        warps = self._model.registers_per_multiprocessor // (granted * WARP_THREADS)
        most_threads = min(warps * WARP_THREADS, MOST_BLOCK_THREADS)
        spills = (function.kernel.stack_bytes or 0) // REGISTER_BYTES
        return id(function), function, registers, spills, most_threads

    def unload_module(self, module: int) -> None:
        """A kernel is freed with the last reference to it."""

    def set_printf_fifo_size(self, size_bytes: int) -> None:
        """The emulated GPU has no such buffer."""

    def cuOccupancyMaxActiveClusters(self, function: object, shared: int, blocks: int) -> int:
        return self._model.multiprocessors // blocks


class Driver(DriverBase):  # type: ignore[misc]
    launcher_cls = Launcher

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.utils = Utilities(gpu.model)
        self._index = DeviceIndex.of(gpu.model)
        self._loaded: weakref.WeakSet[Any] = weakref.WeakSet()

    @contextlib.contextmanager
    def activated(self, most_configs: int | None) -> Iterator[None]:
        init_handles = CompiledKernel._init_handles

        def init_handles_noted(kernel: Any) -> None:
            if kernel.module is None:
                self._loaded.add(kernel)
                token = _loading.set(kernel)
                try:
                    init_handles(kernel)
                finally:
                    _loading.reset(token)

        # This is `set_active`, undone at the end. `reset_active` would look for a real GPU.
        with (
            mock.patch.multiple(drivers, _active=self, _default=self),
            mock.patch.object(CompiledKernel, "_init_handles", init_handles_noted),
            _compiler.catching_crashes(self.gpu),
            _autotuning.untimed(most_configs),
            _cublas.on_the_cpu(),
        ):
            try:
                yield
            finally:
                # Otherwise Triton would hand our handles to the next driver.
                for kernel in self._loaded:
                    kernel.module = kernel.function = kernel._run = None

    @classmethod
    def is_active(cls) -> bool:
        return isinstance(drivers._active, cls)

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.gpu.model.number, WARP_THREADS)

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return self.gpu.model.capability

    def get_current_device(self) -> int:
        return self._index

    def set_current_device(self, device: int) -> None:
        """There is only one."""

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Callable[..., _autotuning.Timing]:
        return _autotuning.run_once

    def get_empty_cache_for_benchmark(self) -> None:
        """The emulated GPU has no cache to flush."""

    def clear_cache(self, cache: None) -> None:
        pass
