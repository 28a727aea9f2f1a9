"""Probes of tcgen05. Each fills tensor memory, runs one instruction, and writes it all out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from . import fragments
from .arithmetic import product
from .case import Case, Out
from .copy_cases import CLUSTER_SYNC
from .formats import bits, encode, pack, random_values, to_bytes
from .fragments import GROUP, LANES, PLACE
from .ptx import await_phase, fill_shared, load_registers, probe, store_registers, vector, words
from .shared_matrix import OPERAND_BYTES, make_descriptor, place
from .warp_cases import random_scales, small_integers

COLUMNS = 64
IMAGE_BYTES = 2 * OPERAND_BYTES
BARRIER, SLOT = f"[base+{IMAGE_BYTES}]", f"[base+{IMAGE_BYTES + 8}]"
# The first column of each operand. D starts at zero.
A_AT, METADATA_AT, A_SCALES_AT, B_SCALES_AT = 32, 40, 48, 56
CODES = {"f16": 0, "bf16": 1, "tf32": 2, "u8": 0, "s8": 1}
CODES |= {"e4m3": 0, "e5m2": 1, "e2m3": 3, "e3m2": 4, "e2m1": 5}


def around(body, before, after, arguments):
    """`before` and `after` are the words of each block, by lane and column."""
    blocks = len(before)
    group = f"cta_group::{blocks}"
    synchronise = [
        "tcgen05.fence::before_thread_sync;",
        CLUSTER_SYNC if blocks == 2 else "bar.sync 0;",
        "tcgen05.fence::after_thread_sync;",
    ]
    everything = vector("t", COLUMNS)
    lines = [
        ".reg .pred leads; .reg .b32 cells, own; setp.lt.u32 leads, thread, 32;",
        f"@first mbarrier.init.shared::cta.b64 {BARRIER}, 1;",
        f"@leads tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 {SLOT}, {COLUMNS};",
        f"@leads tcgen05.relinquish_alloc_permit.{group}.sync.aligned;",
        *synchronise,
        f"ld.shared.b32 cells, {SLOT}; and.b32 own, thread, 96; mad.lo.u32 own, own, 65536, cells;",
        *load_registers("t", "before", COLUMNS),
        f"tcgen05.st.sync.aligned.32x32b.x{COLUMNS}.b32 [own], {everything};",
        "tcgen05.wait::st.sync.aligned;",
        "fence.proxy.async;",
        *synchronise,
        *body,
        f"tcgen05.ld.sync.aligned.32x32b.x{COLUMNS}.b32 {everything}, [own];",
        "tcgen05.wait::ld.sync.aligned;",
        *store_registers("t", "after", COLUMNS),
        *synchronise,
        f"@leads tcgen05.dealloc.{group}.sync.aligned.b32 cells, {COLUMNS};",
    ]
    lines = (fill_shared("image", IMAGE_BYTES) if "image" in arguments else []) + lines
    geometry = {"grid": "2", "cluster": "2"} if blocks == 2 else {}
    arguments = {"before": before, "after": Out(after)} | arguments
    return probe("sm_100a", arguments, lines, block=128, shared=IMAGE_BYTES + 16, **geometry)


def issue(instruction, blocks):
    commit = f"tcgen05.commit.cta_group::{blocks}.mbarrier::arrive::one"
    if blocks == 2:
        commit += f".shared::cluster.multicast::cluster.b64 {BARRIER}, both;"
    else:
        # As Triton 3.6 writes it: a shared address, where the manual asks for a generic one.
        commit = f".reg .b64 far; cvt.u64.u32 far, base;\n{commit}.b64 [far+{IMAGE_BYTES}];"
    return [
        ".reg .b16 both; mov.b16 both, 3;",
        "or.b32 word, thread, block; setp.ne.u32 p, word, 0; @p bra issued;",
        instruction,
        commit,
        "issued:",
        await_phase(BARRIER),
        "tcgen05.fence::after_thread_sync;",
    ]


def random_cells(rng, blocks):
    return rng.integers(0, 2**32, (blocks, 128, COLUMNS), np.uint32)


@dataclass
class Form:
    kind: str = "f16"
    a: str = "f16"
    b: str = "f16"
    d: str = "f32"
    m: int = 128
    blocks: int = 1
    swizzle: int = 128
    a_in_tensor_memory: bool = False
    transposes: bool = False
    accumulates: bool = True
    is_sparse: bool = False
    # The type of the scales, and how many there are to a row.
    scales: tuple[str, int] | None = None


def place_operand(matrix, name, form):
    if form.kind.endswith("f8f6f4") and bits(name) < 8:
        # Sixteen elements are packed, and then padded to sixteen bytes.
        packed = to_bytes(matrix, name).reshape(len(matrix), -1, 2 * bits(name))
        padded = np.pad(packed, [(0, 0), (0, 0), (0, 16 - 2 * bits(name))])
        matrix, name = padded.reshape(len(matrix), -1).astype(float), "u8"
    return place(matrix, name, form.swizzle, not form.transposes)


def cells_of_d(form, n):
    """The block, lane and column of each element."""
    row, column = np.indices((form.m, n))
    block, row = np.divmod(row, form.m // form.blocks)
    if form.m // form.blocks == 128:
        return block, row, column
    if form.blocks == 2:
        return block, row + 64 * (column // (n // 2)), column % (n // 2)
    return block, row // 16 * 32 + row % 16, column


def put_metadata(cells, nibbles, name):
    if bits(name) <= 8:
        cells[:, METADATA_AT : METADATA_AT + 2] = words(pack(nibbles, 4))
    else:
        # Lanes l and l + 8 share two rows, and each has half of their chunks.
        mixed = nibbles.reshape(8, 2, 8, 2, 4).transpose(0, 3, 2, 1, 4).reshape(128, 8)
        cells[:, METADATA_AT] = words(pack(mixed, 4))[:, 0]


def put_scales(rng, cells, column, lines, form):
    """Gives the scales of each line. Every quarter of the lanes has a copy of them all."""
    codes, values = random_scales(rng, (lines // 32, 32, 4), form.scales[0])
    cells[:, column : column + lines // 32] = np.tile(words(codes)[..., 0].T, (4, 1))
    return values.reshape(lines, 4)[:, 4 - form.scales[1] :]


def mma(form, rng, _):
    def draw(shape, name):
        return small_integers(rng, shape) if form.scales else random_values(rng, shape, name)

    n, width = 32, 8 if form.kind.endswith("f8f6f4") else bits(form.a)
    kept = 256 // width
    a, b = draw((form.m, kept), form.a), draw((n, kept * (1 + form.is_sparse)), form.b)
    c = draw((form.m, n), form.d)
    before, d_cells = random_cells(rng, form.blocks), cells_of_d(form, n)
    before[d_cells] = encode(c, form.d)
    images = []
    for a_part, b_part in zip(np.split(a, form.blocks), np.split(b, form.blocks), strict=True):
        left, right = place_operand(a_part, form.a, form), place_operand(b_part, form.b, form)
        images += [left.image, right.image]
    operands = ["[cells]", "left", "right"]
    if form.a_in_tensor_memory:
        rows = words(pack(fragments.codes_in_registers(a, form.a, width), width))
        before[d_cells[0][:, 0], d_cells[1][:, 0], A_AT : A_AT + 8] = rows
        operands[1] = f"[cells+{A_AT}]"
    if form.is_sparse:
        a, nibbles = fragments.sparsify(rng, a, form.a, width)
        put_metadata(before[0], nibbles, form.a)
        operands.append(f"[cells+{METADATA_AT}]")
    a_code, b_code = (1, 1) if width == 4 else (CODES[form.a], CODES[form.b])
    descriptor = form.is_sparse << 2 | a_code << 7 | b_code << 10 | 3 * form.transposes << 15
    descriptor |= n // 8 << 17 | form.m // 16 << 24
    mnemonic = f"tcgen05.mma{'.sp' * form.is_sparse}.cta_group::{form.blocks}.kind::{form.kind}"
    if form.scales:
        first = 4 - form.scales[1]
        descriptor |= first << 4 | (form.scales[0] == "ue8m0") << 23 | first << 29
        mnemonic += f".block_scale.scale_vec::{form.scales[1]}X"
        operands += ["shape", f"[cells+{A_SCALES_AT}]", f"[cells+{B_SCALES_AT}]"]
        run = b.shape[1] // form.scales[1]
        a = a * np.repeat(put_scales(rng, before[0], A_SCALES_AT, form.m, form), run, 1)
        d = c + a @ (b * np.repeat(put_scales(rng, before[0], B_SCALES_AT, n, form), run, 1)).T
    else:
        descriptor |= ["f16", "f32", "s32"].index(form.d) << 4
        operands.append("shape")
        types = (form.a, form.b, form.d)
        d = product(a, b, c * form.accumulates, types, 100, False, form.is_sparse)
    after = before.copy()
    after[d_cells] = encode(d, form.d)
    body = [
        make_descriptor("left", left.descriptor(0, True)),
        make_descriptor("right", right.descriptor(OPERAND_BYTES, True)),
        f".reg .b32 shape; mov.b32 shape, {descriptor:#x};",
        f".reg .pred adds; setp.{'ne' if form.accumulates else 'eq'}.u32 adds, threads, 0;",
        *issue(f"{mnemonic} {', '.join(operands)}, adds;", form.blocks),
    ]
    return around(body, before, after, {"image": np.concatenate(images)})


def mma_forms():
    for swizzle in (0, 32, 64, 128):
        yield f"swizzle{swizzle}", Form(swizzle=swizzle)
        yield f"swizzle{swizzle}-transposed", Form(swizzle=swizzle, transposes=True)
    for types in [
        ("f16", "bf16", "bf16", "f32"),
        ("f16", "f16", "f16", "f16"),
        ("tf32", "tf32", "tf32", "f32"),
        ("f8f6f4", "e4m3", "e5m2", "f32"),
        ("f8f6f4", "e2m1", "e3m2", "f32"),
        ("i8", "s8", "u8", "s32"),
    ]:
        name = "-".join(types[1:])
        yield name, Form(*types)
        yield f"{name}-tmem", Form(*types, a_in_tensor_memory=True)
        yield f"{name}-sparse", Form(*types, is_sparse=True)
    yield "fresh", Form(accumulates=False)
    yield "m64", Form(m=64)
    yield "m64-tmem", Form(m=64, a_in_tensor_memory=True)
    yield "pair-m128", Form(blocks=2)
    yield "pair-m256", Form(m=256, blocks=2)
    yield "pair-m256-tmem", Form(m=256, blocks=2, a_in_tensor_memory=True)
    yield "mxf8f6f4", Form("mxf8f6f4", "e4m3", "e2m1", scales=("ue8m0", 1))
    yield "mxf4", Form("mxf4", "e2m1", "e2m1", scales=("ue8m0", 2))
    yield "mxf4nvf4", Form("mxf4nvf4", "e2m1", "e2m1", scales=("ue4m3", 4))


def move(opcode, shape, packs, rng, _):
    """Four repeats of a shape, from lane 16 and column 8 of each warp's quarter."""
    register = np.arange(4 * {"16x128b": 2, "16x256b": 4}.get(shape, 1))
    lane, column = np.broadcast_arrays(
        *{
            "16x64b": (GROUP + 8 * (LANES % 2), 2 * register + LANES // 2 % 2),
            "16x128b": (GROUP + 8 * (register % 2), register // 2 * 4 + PLACE),
            "16x256b": (
                GROUP + register // 2 % 2 * 8,
                register // 4 * 8 + 2 * PLACE + register % 2,
            ),
            "16x32bx2": (LANES % 16, register + LANES // 16 * 10),
        }[shape]
    )
    lane = np.concatenate([lane + 16 + 32 * warp for warp in range(4)])
    column = 8 + np.tile(column, (4, 1)) * (1 + packs)
    before = random_cells(rng, 1)
    after, cells = before.copy(), before[0]
    address = "[index]" + (", 10" if shape == "16x32bx2" else "")
    mnemonic = f"tcgen05.{opcode}.sync.aligned.{shape}.x4{'.pack::16b' * packs}.b32"
    registers, wait = vector("r", len(register)), f"tcgen05.wait::{opcode}.sync.aligned;"
    if opcode == "ld":
        halves = cells[lane, column] & 0xFFFF | cells[lane, column + 1] << 16
        lanes = Out(halves if packs else cells[lane, column])
        body = [f".reg .b32 r<{len(register)}>;", "add.u32 index, own, 0x100008;"]
        body += [f"{mnemonic} {registers}, {address};", wait]
        body += store_registers("r", "lanes", len(register))
    else:
        lanes = after[0, lane, column] = rng.integers(0, 2**32, lane.shape, np.uint32)
        body = [*load_registers("r", "lanes", len(register)), "add.u32 index, own, 0x100008;"]
        body += [f"{mnemonic} {address}, {registers};", wait]
    return around(body, before, after, {"lanes": lanes})


def copy(shape, source_rows, rng, _):
    data = rng.integers(0, 256, (source_rows.max() + 1, 32 if "256b" in shape else 16), np.uint8)
    matrix = place(data.astype(float), "u8", 0)
    before = random_cells(rng, 1)
    after = before.copy()
    after[0, :, 8 : 8 + data.shape[1] // 4] = words(data)[source_rows]
    body = [make_descriptor("source", matrix.descriptor(0, True))]
    body += issue(f"tcgen05.cp.cta_group::1.{shape} [cells+8], source;", 1)
    return around(body, before, after, {"image": np.tile(matrix.image, 2)})


def recipes():
    yield from ((f"mma-{name}", partial(mma, form)) for name, form in mma_forms())
    for shape in ("16x64b", "16x128b", "16x256b", "16x32bx2"):
        yield from ((f"{it}-{shape}", partial(move, it, shape, False)) for it in ("ld", "st"))
    yield "ld-packed", partial(move, "ld", "16x128b", True)
    lane = np.arange(128)
    for shape, source_rows in {
        "128x256b": lane,
        "128x128b": lane,
        "32x128b.warpx4": lane % 32,
        "64x128b.warpx2::02_13": lane % 64,
        "64x128b.warpx2::01_23": lane % 32 + lane // 64 * 32,
    }.items():
        yield f"cp-{shape.replace('::', '.')}", partial(copy, shape, source_rows)


def cases():
    return (Case(f"tcgen05-{name}-sm_100a", prepare) for name, prepare in recipes())
