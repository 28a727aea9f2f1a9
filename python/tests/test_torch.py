"""What PyTorch says while the emulated GPU is on. The expectations are those of a CUDA machine."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
from torch.utils.checkpoint import checkpoint

import warpscope

CUDA = torch.device("cuda", 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(3, device="cuda"),
        lambda: torch.ones(3, device=0),
        lambda: torch.ones(3).cuda(),
        lambda: torch.ones(3).to("cuda:0", torch.float16),
        lambda: torch.ones(3).to(device=CUDA),
        lambda: torch.ones(3).to(torch.zeros(1, device="cuda")),
        lambda: torch.tensor([1, 1, 1], device="cuda"),
        lambda: torch.ones_like(torch.zeros(3, device="cuda")),
        lambda: torch.cat([torch.ones(1, device="cuda")] * 3),
        lambda: torch.ones(3, 2, device="cuda").max(dim=1).values,
        lambda: copy.deepcopy(torch.ones(3, device="cuda")),
        lambda: torch.ones(3, pin_memory=True).pin_memory().cuda(non_blocking=True),
    ],
)
def test_a_tensor_on_the_gpu_says_so(gpu, make):
    tensor = make()
    assert (tensor.is_cuda, tensor.device, tensor.get_device()) == (True, CUDA, 0)
    assert tensor[1:].is_cuda and (tensor + 1).is_cuda
    assert not tensor.cpu().is_cuda
    assert tensor.cpu().tolist() == [1, 1, 1]


def test_other_tensors_stay_on_the_cpu(gpu):
    host = torch.zeros(3)
    host.copy_(torch.ones(3, device="cuda"))
    for tensor in [host, host * 2, torch.from_numpy(np.ones(3))]:
        assert not tensor.is_cuda and tensor.device.type == "cpu"


def test_a_move_copies_and_staying_does_not(gpu):
    array = np.zeros(3, np.float32)
    host = torch.from_numpy(array)
    for moved in [host.cuda(), torch.as_tensor(array, device="cuda")]:
        assert moved.cuda() is moved and moved.to("cuda") is moved
        before = moved.cpu()
        moved += 1
        assert before.sum() == 0 and array.sum() == 0
    assert host.cpu() is host


def test_the_default_device_can_be_the_gpu(gpu):
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda and not torch.ones(1, device="cpu").is_cuda
    assert not torch.ones(1).is_cuda


@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_gradients_are_where_their_tensors_are(gpu, place):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return 2 * x

        @staticmethod
        def backward(context, gradient):
            assert gradient.device.type == place
            return gradient * torch.full((1,), 2.0, device=place)

    layer = torch.nn.Linear(2, 2).to(place)
    Double.apply(layer(torch.ones(2, device=place))).sum().backward()
    assert layer.bias.grad.device.type == place
    assert layer.bias.grad.tolist() == [2, 2]


def test_an_operator_for_cuda_alone_runs(gpu):
    @torch.library.custom_op("warpscope_tests::shift", mutates_args=(), device_types="cuda")
    def shift(x: torch.Tensor) -> torch.Tensor:
        assert x.is_cuda
        return x + torch.ones(1, device="cuda")

    shift.register_autograd(lambda context, gradient: 3 * gradient)
    x = torch.zeros(1, device="cuda", requires_grad=True)
    for call in [shift, torch.ops.warpscope_tests.shift]:
        y = call(x)
        y.backward()
        assert y.is_cuda and y.item() == 1
    assert x.grad.item() == 6
    with pytest.raises(NotImplementedError):
        shift(torch.zeros(1))


def test_autocast_for_cuda_applies(gpu):
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.float16
    assert (x @ x).dtype == torch.float32


def test_seeds_repeat(gpu):
    def draw():
        torch.cuda.manual_seed(1)
        generator = torch.Generator(device="cuda").manual_seed(2)
        assert isinstance(generator, torch.Generator)
        return torch.rand(2, device="cuda") + torch.rand(2, device="cuda", generator=generator)

    assert torch.equal(draw(), draw())


@pytest.mark.parametrize(
    "arch, capability, shared_kibibytes", [("sm_80", (8, 0), 163), ("SM_120a", (12, 0), 99)]
)
def test_the_gpu_is_the_emulated_one(arch, capability, shared_kibibytes):
    with warpscope.triton.device(arch):
        assert torch.cuda.is_available() and torch.cuda.device_count() == 1
        assert torch.cuda.get_device_capability() == capability
        assert "sm_{}{}".format(*capability) in torch.cuda.get_device_name(0)
        properties = torch.cuda.get_device_properties("cuda")
        assert properties.shared_memory_per_block_optin == shared_kibibytes * 1024


def test_nothing_stays_patched():
    from triton.backends.nvidia.compiler import CUDABackend
    from triton.compiler import CompiledKernel

    holders = [torch, torch.cuda, torch.cuda.nvtx, torch.accelerator, torch.version, torch.autograd]
    holders += [triton.runtime.driver, triton.runtime.Autotuner, CompiledKernel, CUDABackend]
    holders += [threading.Thread]
    before = [dict(vars(holder)) for holder in holders]
    with pytest.raises(ZeroDivisionError), warpscope.triton.device("sm_90"):
        with warpscope.triton.device("sm_80"):
            tensor = torch.ones(1, device="cuda")
            assert tensor.cuda() is tensor
        assert torch.cuda.get_device_capability() == (9, 0)
        raise ZeroDivisionError
    for holder, attributes in zip(holders, before, strict=True):
        assert all(vars(holder)[name] is value for name, value in attributes.items()), holder
    assert "cache" not in vars(triton.runtime.Autotuner)
    assert not tensor.is_cuda and not torch.cuda.is_available()


def test_a_thread_has_the_gpu_while_it_is_on():
    def place(**options):
        return pool.submit(lambda: torch.ones(1, **options).device).result()

    with ThreadPoolExecutor(1) as pool:
        with warpscope.triton.device("sm_90"):
            assert place(device="cuda") == CUDA
            with torch.device("cuda"):
                assert place().type == "cpu"
        with pytest.raises(AssertionError, match="not compiled with CUDA"):
            place(device="cuda")


def test_products_take_an_output_type(gpu):
    # 257 is no bfloat16.
    a = torch.tensor([[256.0, 1.0]], dtype=torch.bfloat16, device="cuda")
    b = torch.ones(2, 1, dtype=torch.bfloat16, device="cuda")
    with torch.autocast("cuda"):
        product = torch.mm(a, b, out_dtype=torch.float32)
    assert (product.item(), product.dtype, product.device) == (257, torch.float32, CUDA)
    torch.addmm(product, a, b, out_dtype=torch.float32, alpha=2, out=product)
    assert product.item() == 3 * 257
    assert torch.bmm(a[None], b[None], torch.float32).item() == 257


def test_activations_can_be_checkpointed(gpu):
    x = torch.full((2,), 3.0, device="cuda", requires_grad=True)
    checkpoint(lambda x: x * x * x, x, use_reentrant=False).sum().backward()
    assert x.grad.tolist() == [27, 27]


def test_vmap_keeps_the_place(gpu):
    assert torch.vmap(lambda row: row > 1)(torch.ones(2, 2, device="cuda")).device == CUDA
    assert torch.vmap(lambda row: row > 1)(torch.ones(2, 2)).is_cpu
