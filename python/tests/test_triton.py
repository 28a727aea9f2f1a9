"""Triton launches on the emulated GPU. Expected values come from PyTorch."""

import gc
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import warpscope
from warpscope.triton import DeviceAssertion, LaunchFailed


def verdicts(gpu):
    return [launch.verdict for launch in gpu.launches]


@triton.jit
def scale(x, out, factor, x_stride, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at * x_stride).to(tl.float32) * factor)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn])
def test_views_of_one_tensor_share_its_memory(gpu, dtype):
    whole = torch.arange(16.0).to(dtype)
    expected = torch.cat([whole[:12].float(), whole[1:9:2].float() / 2])
    scale[(1,)](whole[1:9:2], whole[12:], 0.5, 2, BLOCK=4)
    assert torch.equal(whole.float(), expected)
    assert [(launch.kernel, launch.verdict) for launch in gpu.launches] == [("scale", "agree")]


def test_each_architecture_gets_its_own_code():
    x = torch.ones(4)
    for number in [80, 120, 80]:
        with warpscope.triton.device(f"sm_{number}") as gpu:
            compiled = scale[(1,)](x, x, 2.0, 1, BLOCK=4)
        assert f".target sm_{number}" in compiled.asm["ptx"]
        assert verdicts(gpu) == ["agree"]
    assert x.tolist() == [8] * 4


@pytest.mark.filterwarnings("error")
def test_a_kernel_can_outlive_the_gpu():
    with warpscope.triton.device("sm_90"):
        kernel = triton.jit(scale.fn)
        kernel[(1,)](torch.ones(4), torch.ones(4), 2.0, 1, BLOCK=4)
    del kernel
    gc.collect()


def test_an_empty_grid_is_no_launch(gpu):
    scale[(0,)](torch.ones(4), torch.ones(4), 2.0, 1, BLOCK=4)
    assert gpu.launches == []


def test_scalars_and_tuples_arrive(gpu):
    @triton.jit
    def store(out, values, half: tl.float16, brain: tl.bfloat16, wide: tl.float64, flag):
        for index in tl.static_range(3):
            tl.store(out + index, values[index])
        tl.store(out + 3, half)
        tl.store(out + 4, brain)
        tl.store(out + 5, wide)
        tl.store(out + 6, flag)

    out = torch.zeros(7, dtype=torch.float64)
    store[(1,)](out, (-3, 1, 2**40), 1.5, -2.25, 0.1, True)
    assert out.tolist() == [-3, 1, 2**40, 1.5, -2.25, 0.1, 1]


def test_a_table_of_pointers_is_followed(gpu):
    @triton.jit
    def fill(table):
        target = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
        tl.store(target, tl.program_id(0) + 1)

    for _ in range(2):
        tensors = [torch.zeros(1, dtype=torch.int32) for _ in range(3)]
        fill[(3,)](torch.tensor([tensor.data_ptr() for tensor in tensors]))
        assert torch.cat(tensors).tolist() == [1, 2, 3]
    assert verdicts(gpu) == ["agree"] * 2


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90"], indirect=True)
def test_tensor_descriptors_from_the_host_and_from_scratch_memory(gpu):
    @triton.jit
    def copy(source, out):
        target = tl.make_tensor_descriptor(out, [8, 32], [32, 1], [8, 32])
        target.store([0, 0], source.load([4, 16]))

    x, out = torch.randn(16, 32), torch.empty(8, 32)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    copy[(1,)](TensorDescriptor.from_tensor(x, [8, 32]), out)
    assert torch.equal(out, torch.cat([x[4:12, 16:], torch.zeros(8, 16)], dim=1))
    assert verdicts(gpu) == ["agree"]


def test_a_cluster_shares_the_work(gpu):
    @triton.jit
    def total(x, out):
        tl.store(out, tl.sum(tl.load(x + tl.arange(0, 1024))))

    x, out = torch.arange(1024, dtype=torch.int32), torch.zeros(1, dtype=torch.int32)
    total[(1,)](x, out, num_ctas=2)
    assert out.item() == x.sum() and verdicts(gpu) == ["agree"]


def test_printing_and_assertions(gpu, capsys):
    @triton.jit(debug=True)
    def positive(x):
        values = tl.load(x + tl.arange(0, 32))
        tl.device_print("x", values)
        tl.device_assert(values > 0, "not positive")

    positive[(1,)](torch.arange(1, 33, dtype=torch.int32), num_warps=1)
    expected = [f"pid (0, 0, 0) idx ({index:2}) x: {index + 1}" for index in range(32)]
    assert sorted(capsys.readouterr().out.splitlines()) == expected
    with pytest.raises(DeviceAssertion, match="device-side assert.*not positive"):
        positive[(1,)](torch.arange(32, dtype=torch.int32), num_warps=1)
    assert not any(launch.failed for launch in gpu.launches)


def test_autotuning_checks_each_configuration_once_and_keeps_nothing(tmp_path):
    configs = [triton.Config({"BLOCK": block}) for block in (2, 4, 8)]
    timer = mock.Mock()
    tuned = triton.autotune(configs, key=[], do_bench=timer, cache_results=True)(scale)
    x = torch.ones(8)
    for most_configs, checked in [(None, 3), (None, 3), (2, 2)]:
        with warpscope.triton.device("sm_90", configs=most_configs) as gpu:
            for _ in range(2):
                tuned[(1,)](x, torch.empty(8), 2.0, 1)
        assert verdicts(gpu) == ["agree"] * (checked + 2)
    assert tuned.cache == {} and tuned.do_bench is timer and not timer.called

    with pytest.raises(LaunchFailed), warpscope.triton.device("sm_90", out=tmp_path):
        tuned[(1,)](x, torch.empty(4), 2.0, 1)


def test_a_crash_of_ptxas_is_a_verdict(gpu, tmp_path, monkeypatch):
    real = triton.backends.nvidia.compiler.get_ptxas(90).path
    crashing = tmp_path / "ptxas"
    crashing.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec {real} "$1"\nkill -SEGV $$\n')
    crashing.chmod(0o755)
    for name in ["TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"]:
        monkeypatch.setenv(name, str(crashing))
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    configs = [triton.Config({"BLOCK": block}) for block in (2, 4)]
    tuned = triton.autotune(configs, key=[])(triton.jit(scale.fn))
    with pytest.raises(LaunchFailed):
        tuned[(1,)](torch.ones(4), torch.ones(4), 2.0, 1)
    assert verdicts(gpu) == ["compiler-crash"]
    assert ".entry scale" in (gpu.launches[0].dir / "program.ptx").read_text()


def test_ctrl_c_stops_a_launch_and_spares_the_kernel(gpu):
    # A shell starts background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    @triton.jit(do_not_specialize=["rounds"])
    def spin(out, rounds):
        value = 1
        for _ in range(rounds):
            value = value * 3 + 1
        tl.store(out + tl.program_id(0), value)

    out = torch.zeros(50_000, dtype=torch.int32)
    spin[(1,)](out, 1)
    # This thread can run only because the launch releases the GIL.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        spin[(len(out),)](out, 100_000)
    spin[(1,)](out, 2)
    assert out[:2].tolist() == [13, 0]


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda patch: patch.setattr(triton, "__version__", "3.2.0"), "3.2.0 is not supported"),
        (lambda patch: patch.setitem(sys.modules, "triton", None), "Triton is not installed"),
        (lambda patch: patch.setenv("TRITON_INTERPRET", "1"), "TRITON_INTERPRET"),
    ],
)
def test_what_cannot_work_is_refused(monkeypatch, spoil, message):
    spoil(monkeypatch)
    with pytest.raises(warpscope.Error, match=message), warpscope.triton.device("sm_90"):
        pass


@pytest.mark.parametrize("arch", ["H100", "sm_35"])
def test_an_unknown_architecture_is_refused(arch):
    with pytest.raises(warpscope.Error, match=arch), warpscope.triton.device(arch):
        pass


@triton.jit
def count(row, total, BLOCK: tl.constexpr):
    tl.store(row + tl.arange(0, BLOCK), tl.load(row + tl.arange(0, BLOCK)) + 1)
    tl.atomic_add(total, 1)


def test_threads_share_the_gpu(gpu):
    rows, total = torch.zeros(4, 2, 128, device="cuda"), torch.zeros(1, device="cuda")

    def work(pair):
        for _ in range(10):
            count[(1,)](pair[0], total, BLOCK=128)
            pair[1] += torch.ones(128, device="cuda")
        return pair.is_cuda

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, rows))
    assert (rows == 10).all() and total.item() == 40
    assert verdicts(gpu) == ["agree"] * 40


def test_tritons_cublas_gives_expected_products(gpu):
    a, b = torch.randint(4, (2, 16, 32), device="cuda").to(torch.float8_e4m3fn)
    out = torch.empty(16, 16, dtype=torch.float16, device="cuda")
    triton.testing.cublas().matmul(a, b, out)
    assert torch.equal(out.double(), torch.einsum("ik,jk->ij", a.double(), b.double()))
