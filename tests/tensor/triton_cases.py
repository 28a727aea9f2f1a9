"""The kernels of triton_kernels.py, compiled ahead of time for each architecture."""

import re
from functools import partial
from importlib.metadata import version
from math import ceil, log2, prod
from pathlib import Path

import numpy as np

from .case import ARCHES, Case, Launch, Out, Scratch, TensorMap, cached, number
from .formats import random_values, to_bytes

SOURCE = Path(__file__).with_name("triton_kernels.py")
TYPES = {"f16": "fp16", "bf16": "bf16", "tf32": "fp32", "s8": "i8", "e4m3": "fp8e4nv"}
# Of the largest result. fp8 products keep 13 bits on sm_89 and sm_90.
TOLERANCES = {"f16": 1e-5, "bf16": 1e-5, "tf32": 1e-5, "s8": 0, "e4m3": 2e-3}
HALF_TOLERANCE = 2e-3


def compile_kernel(name, sm, types, constants, options):
    import triton
    from triton.backends.compiler import GPUTarget

    from . import triton_kernels

    kernel = getattr(triton_kernels, name)
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    is_aligned = [kind == "i32" or kind.startswith("*") for kind in types]
    attributes = {(at,): [["tt.divisibility", 16]] for at in range(len(types)) if is_aligned[at]}
    source = triton.compiler.ASTSource(kernel, signature, constants, attributes)
    compiled = triton.compile(source, target=GPUTarget("cuda", sm, 32), options=options)
    facts = compiled.metadata
    return {
        "ptx": compiled.asm["ptx"],
        "shared": facts.shared,
        "warps": facts.num_warps,
        "scratch": facts.global_scratch_size,
        "maps": getattr(facts, "tensordesc_meta", None),
    }


def launch(folder, name, arch, grid, arguments, constants, **options):
    """`arguments` pairs each of Triton's types with a value."""
    recipe = (name, number(arch), [kind for kind, _ in arguments], constants, options)
    sources = (SOURCE.read_text(), version("triton"), recipe)
    code = cached(folder, f"{name}-{arch}", sources, lambda: compile_kernel(*recipe))
    maps = iter(code["maps"] or [])
    values = []
    for kind, value in arguments:
        values += spread_map(*value, next(maps)) if kind.startswith("tensordesc") else [value]
    blocks = options.get("num_ctas", 1)
    # Triton adds a pointer to its scratch space, and one for a profiler.
    scratch_bytes = code["scratch"] * prod(grid) * blocks
    values.append(Scratch(scratch_bytes) if scratch_bytes else "u64:0")
    values += ["u64:0"] * (len(set(re.findall(rf"{name}_param_\d+", code["ptx"]))) - len(values))
    sizes = ",".join(map(str, [grid[0] * blocks, *grid[1:]]))
    return Launch(code["ptx"], name, values, sizes, 32 * code["warps"], code["shared"])


def spread_map(buffer, shape, facts):
    """The parameters that Triton passes for a descriptor of a matrix of halves."""
    rows, columns = shape
    swizzle = [0, 32, 64, 128][facts["swizzle"]]
    made = TensorMap(buffer, "f16", [columns, rows], facts["block_size"][::-1], swizzle)
    return [made, f"s32:{rows}", f"s32:{columns}", f"s64:{columns}", "s64:1"]


def integers(*values):
    return [("i32", f"s32:{value}") for value in values]


def matmul(arch, element, shape, tiles, rng, folder, **options):
    m, n, k = shape
    a, b = random_values(rng, (m, k), element), random_values(rng, (k, n), element)
    is_transposed = element in ("s8", "e4m3")
    kind, dtype = ("*i32", np.int32) if element == "s8" else ("*fp32", np.float32)
    arguments = [
        (f"*{TYPES[element]}", to_bytes(a, element)),
        (f"*{TYPES[element]}", to_bytes(b.T if is_transposed else b, element)),
        (kind, Out((a @ b).astype(dtype), TOLERANCES[element])),
        *integers(m, n, k),
    ]
    constants = dict(zip(["BM", "BN", "BK"], tiles, strict=True), B_IS_TRANSPOSED=is_transposed)
    grid = [ceil(m / tiles[0]), ceil(n / tiles[1])]
    return launch(folder, "matmul", arch, grid, arguments, constants, **options)


def tma_matmul(arch, kernel, specialises, rng, folder, **options):
    # No size is a multiple of its tile's, so loads are filled and stores are cut.
    m, n, k = 240, 208, 304
    a, b = (rng.normal(size=(rows, k)).astype(np.float16) for rows in (m, n))
    result = Out((a.astype(float) @ b.T.astype(float)).astype(np.float16), HALF_TOLERANCE)
    if kernel == "matmul_making_maps":
        arguments = [("*fp16", a), ("*fp16", b), ("*fp16", result)]
    else:
        arguments = [("tensordesc<fp16[128, 64]>", (matrix, matrix.shape)) for matrix in (a, b)]
        arguments.append(("tensordesc<fp16[128, 128]>", (result, (m, n))))
    arguments += integers(k) if kernel == "matmul_of_maps" else integers(m, n, k)
    constants = {"BM": 128, "BN": 128, "BK": 64, "SPECIALISES": specialises}
    grid = [2] if kernel == "persistent_matmul" else [2, 2]
    stages = 2 if arch == "sm_120a" else 3
    return launch(folder, kernel, arch, grid, arguments, constants, num_stages=stages, **options)


def scaled_matmul(arch, element, rng, folder):
    depth, arguments, factors = 256, [], []
    for _ in range(2):
        values = random_values(rng, (128, depth), element)
        scales = rng.integers(124, 130, (128, depth // 32), np.uint8)
        kind = "*u8" if element == "e2m1" else f"*{TYPES[element]}"
        arguments += [(kind, to_bytes(values, element)), ("*u8", scales)]
        factors.append(values * np.repeat(2.0 ** (scales - 127.0), 32, axis=1))
    arguments.append(("*fp32", Out((factors[0] @ factors[1].T).astype(np.float32), 1e-5)))
    constants = {"K": depth, "FORMAT": element, "PER_BYTE": 2 if element == "e2m1" else 1}
    return launch(folder, "scaled_matmul", arch, [1], arguments, constants, num_stages=2)


def attention(arch, is_backward, rng, folder):
    length, depth = 256, 64
    inputs = [rng.normal(size=(length, depth)).astype(np.float16) for _ in range(4)]
    q, k, v, d_out = (matrix.astype(float) for matrix in inputs)
    scale = depth**-0.5
    powers = np.tril(np.exp(q @ k.T * scale))
    log_sums = np.log2(powers.sum(axis=1)).astype(np.float32)
    powers /= powers.sum(axis=1, keepdims=True)
    out = powers @ v

    def halves(expected):
        return ("*fp16", Out(expected.astype(np.float16), HALF_TOLERANCE))

    last = [*integers(length), ("fp32", f"f32:{scale * log2(np.e)}")]
    inputs = [("*fp16", matrix) for matrix in inputs]
    if not is_backward:
        arguments = [*inputs[:3], halves(out), ("*fp32", Out(log_sums, 1e-5)), *last]
        return launch(folder, "attention", arch, [2], arguments, {"BM": 128, "BN": 64, "D": depth})
    deltas = (out * d_out).sum(axis=1)
    gradients = powers * (d_out @ v.T - deltas[:, None]) * scale
    arguments = [*inputs, ("*fp32", log_sums), ("*fp32", deltas.astype(np.float32))]
    arguments += [halves(gradients @ k), halves(gradients.T @ q), halves(powers.T @ d_out), *last]
    return launch(folder, "attention_backward", arch, [4], arguments, {"B": 64, "D": depth})


def attention_of_maps(arch, rng, folder):
    length, depth = 384, 64
    inputs = [rng.normal(size=(length, depth)).astype(np.float16) for _ in range(3)]
    q, k, v = (matrix.astype(float) for matrix in inputs)
    powers = np.exp2(q @ k.T / 8)
    out = Out((powers @ v / powers.sum(axis=1, keepdims=True)).astype(np.float16), HALF_TOLERANCE)
    arguments = [("tensordesc<fp16[128, 64]>", (it, q.shape)) for it in [*inputs, out]]
    arguments += [*integers(length), ("fp32", "f32:0.125")]
    constants = {"B": 128, "D": depth}
    return launch(folder, "attention_of_maps", arch, [3], arguments, constants, num_stages=2)


def shuffle_rows(arch, rng, folder):
    source = rng.normal(size=(64, 32)).astype(np.float32)
    taken, places = rng.integers(0, 64, 32), rng.permutation(32)
    order = np.concatenate([taken, places]).astype(np.int32)
    out = Out(source[taken[np.argsort(places)]])
    arguments = [("*fp32", source), ("*i32", order), ("*fp32", out)]
    return launch(folder, "shuffle_rows", arch, [1], arguments, {})


def sum_tiles(arch, rng, folder):
    tiles = rng.normal(size=(3, 32, 32)).astype(np.float32)
    arguments = [("*fp32", tiles), ("*fp32", Out(tiles.sum(axis=0), 1e-6))]
    return launch(folder, "sum_tiles", arch, [3], arguments, {})


def softmax(arch, rng, folder):
    source = rng.normal(size=(4, 784)).astype(np.float32)
    powers = np.exp(source.astype(float))
    out = Out((powers / powers.sum(axis=1, keepdims=True)).astype(np.float32), 1e-5)
    arguments = [("*fp32", source), ("*fp32", out), *integers(784)]
    return launch(folder, "softmax", arch, [4], arguments, {"B": 1024})


def layernorm(arch, rng, folder):
    source = rng.normal(-2, 0.5, (4, 784)).astype(np.float32)
    weights, biases = rng.random((2, 784), np.float32)
    centred = source - source.mean(axis=1, keepdims=True, dtype=float)
    normal = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5)
    out = Out((normal * weights + biases).astype(np.float32), 1e-5)
    arguments = [("*fp32", it) for it in (source, weights, biases, out)]
    arguments += [*integers(784), ("fp32", "f32:1e-5")]
    return launch(folder, "layernorm", arch, [4], arguments, {"B": 1024})


def recipes(arch):
    sm = number(arch)
    for element in TYPES:
        if element != "e4m3" or sm >= 89:
            yield f"matmul-{element}", partial(matmul, arch, element, (112, 96, 272), (64, 64, 64))
    large = partial(matmul, arch, "f16", (256, 128, 160), (128, 128, 32))
    yield "matmul-f16-large-tiles", partial(large, num_warps=8)
    yield "attention-forward", partial(attention, arch, False)
    yield "attention-backward", partial(attention, arch, True)
    yield "tma-device", partial(tma_matmul, arch, "matmul_making_maps", False)
    if sm == 80:
        yield "softmax", partial(softmax, arch)
        yield "layernorm", partial(layernorm, arch)
    if sm >= 90:
        yield "tma-host", partial(tma_matmul, arch, "matmul_of_maps", False)
        yield "specialised-device", partial(tma_matmul, arch, "matmul_making_maps", True)
        yield "persistent", partial(tma_matmul, arch, "persistent_matmul", sm >= 100)
        yield "sum-tiles", partial(sum_tiles, arch)
    if sm == 100:
        yield "attention-specialised", partial(attention_of_maps, arch)
        yield "shuffle-rows", partial(shuffle_rows, arch)
    if sm in (90, 100):
        yield "cluster", partial(large, num_ctas=2)
    if sm == 90:
        yield "matmul-f16-512", partial(matmul, arch, "f16", (512, 512, 512), (128, 128, 64))
    if sm >= 100:
        # Triton 3.9 cannot compile this one for sm_90.
        yield "specialised-host", partial(tma_matmul, arch, "matmul_of_maps", True)
        for element in ("e4m3", "e2m1"):
            yield f"scaled-{element}", partial(scaled_matmul, arch, element)


def cases():
    for arch in ARCHES:
        for name, prepare in recipes(arch):
            yield Case(f"triton-{name}-{arch}", prepare)
