"""Products, attention and normalisations, as Triton's users write them."""

import triton
import triton.language as tl


@triton.jit
def matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    B_IS_TRANSPOSED: tl.constexpr,
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    depths = tl.arange(0, BK)
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, k, BK):
        across, down = start + depths[None, :], start + depths[:, None]
        left = tl.load(a + rows * k + across, mask=(rows < m) & (across < k), other=0.0)
        at = columns * k + down if B_IS_TRANSPOSED else down * n + columns
        right = tl.load(b + at, mask=(columns < n) & (down < k), other=0.0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def matmul_of_maps(
    a, b, c, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPECIALISES: tl.constexpr
):
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for step in tl.range(tl.cdiv(k, BK), warp_specialize=SPECIALISES):
        total = tl.dot(a.load([row, step * BK]), b.load([column, step * BK]).T, total)
    c.store([row, column], total.to(tl.float16))


@triton.jit
def matmul_making_maps(
    a,
    b,
    c,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    SPECIALISES: tl.constexpr,
):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [BN, BK])
    result = tl.make_tensor_descriptor(c, [m, n], [n, 1], [BM, BN])
    matmul_of_maps(left, right, result, k, BM, BN, BK, SPECIALISES)


@triton.jit
def persistent_matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    SPECIALISES: tl.constexpr,
):
    across = tl.cdiv(n, BN)
    tiles = tl.cdiv(m, BM) * across
    for tile in tl.range(tl.program_id(0), tiles, 2, flatten=True, warp_specialize=SPECIALISES):
        row, column = tile // across * BM, tile % across * BN
        total = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(k, BK)):
            total = tl.dot(a.load([row, step * BK]), b.load([column, step * BK]).T, total)
        c.store([row, column], total.to(tl.float16))


@triton.jit
def scaled_matmul(
    a, a_scales, b, b_scales, c, K: tl.constexpr, FORMAT: tl.constexpr, PER_BYTE: tl.constexpr
):
    lines = tl.arange(0, 128)[:, None]
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, K, 128):
        at = (lines * K + start) // PER_BYTE + tl.arange(0, 128 // PER_BYTE)[None, :]
        scale_at = (lines * K + start) // 32 + tl.arange(0, 4)[None, :]
        left, right = tl.load(a + at), tl.load(b + at)
        left_scales, right_scales = tl.load(a_scales + scale_at), tl.load(b_scales + scale_at)
        total = tl.dot_scaled(left, left_scales, FORMAT, right.T, right_scales, FORMAT, total)
    tl.store(c + lines * 128 + tl.arange(0, 128)[None, :], total)


@triton.jit
def tile(source, start, ROWS: tl.constexpr, D: tl.constexpr):
    return source + (start + tl.arange(0, ROWS)[:, None]) * D + tl.arange(0, D)[None, :]


@triton.jit
def attention(
    q, k, v, out, log_sums, length, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr
):
    """Causal. `scale` includes log2(e)."""
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    queries = tl.load(tile(q, first, BM, D))
    peak = tl.full((BM,), float("-inf"), tl.float32)
    weight = tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, D), tl.float32)
    for start in range(0, tl.minimum(first + BM, length), BN):
        scores = tl.dot(queries, tl.load(tile(k, start, BN, D)).T) * scale
        scores = tl.where(rows[:, None] >= start + tl.arange(0, BN)[None, :], scores, -1.0e6)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        weight = weight * decay + tl.sum(powers, 1)
        values = tl.load(tile(v, start, BN, D))
        total = tl.dot(powers.to(tl.float16), values, total * decay[:, None])
        peak = new_peak
    tl.store(tile(out, first, BM, D), (total / weight[:, None]).to(tl.float16))
    tl.store(log_sums + rows, peak + tl.log2(weight))


@triton.jit
def score_gradients(q, k, v, d_out, log_sums, deltas, row, column, scale, B: tl.constexpr):
    rows, columns = row + tl.arange(0, B), column + tl.arange(0, B)
    powers = tl.exp2(tl.dot(q, k.T) * scale - tl.load(log_sums + rows)[:, None])
    powers = tl.where(rows[:, None] >= columns[None, :], powers, 0.0)
    gradients = powers * (tl.dot(d_out, v.T) - tl.load(deltas + rows)[:, None])
    return powers.to(tl.float16), gradients.to(tl.float16)


@triton.jit
def attention_backward(
    q, k, v, d_out, log_sums, deltas, dq, dk, dv, length, scale, B: tl.constexpr, D: tl.constexpr
):
    first = tl.program_id(0) * B
    keys, values = tl.load(tile(k, first, B, D)), tl.load(tile(v, first, B, D))
    key_total, value_total = tl.zeros((B, D), tl.float32), tl.zeros((B, D), tl.float32)
    for row in range(first, length, B):
        queries, upstream = tl.load(tile(q, row, B, D)), tl.load(tile(d_out, row, B, D))
        powers, gradients = score_gradients(
            queries, keys, values, upstream, log_sums, deltas, row, first, scale, B
        )
        value_total = tl.dot(powers.T, upstream, value_total)
        key_total = tl.dot(gradients.T, queries, key_total)
    ln_2 = 0.6931471805599453
    tl.store(tile(dv, first, B, D), value_total.to(tl.float16))
    tl.store(tile(dk, first, B, D), (key_total * (scale * ln_2)).to(tl.float16))

    queries, upstream = tl.load(tile(q, first, B, D)), tl.load(tile(d_out, first, B, D))
    query_total = tl.zeros((B, D), tl.float32)
    for column in range(0, first + B, B):
        keys, values = tl.load(tile(k, column, B, D)), tl.load(tile(v, column, B, D))
        _, gradients = score_gradients(
            queries, keys, values, upstream, log_sums, deltas, first, column, scale, B
        )
        query_total = tl.dot(gradients, keys, query_total)
    tl.store(tile(dq, first, B, D), (query_total * (scale * ln_2)).to(tl.float16))


@triton.jit
def attention_of_maps(q, k, v, out, length, scale, B: tl.constexpr, D: tl.constexpr):
    """Not causal, and specialised into warps that load, multiply and take powers."""
    first = tl.program_id(0) * B
    queries = q.load([first, 0])
    peak = tl.full((B,), float("-inf"), tl.float32)
    weight = tl.zeros((B,), tl.float32)
    total = tl.zeros((B, D), tl.float32)
    for start in tl.range(0, length, B, warp_specialize=True):
        scores = tl.dot(queries, k.load([start, 0]).T)
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        powers = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = tl.dot(powers.to(tl.float16), v.load([start, 0]), total * decay[:, None])
        weight = weight * decay + tl.sum(powers, 1)
        peak = new_peak
    out.store([first, 0], (total / weight[:, None]).to(tl.float16))


@triton.jit
def shuffle_rows(source, order, out):
    """out[order[32 + i]] = source[order[i]]."""
    from_map = tl.make_tensor_descriptor(source, [64, 32], [32, 1], [1, 32])
    to_map = tl.make_tensor_descriptor(out, [32, 32], [32, 1], [1, 32])
    rows = from_map.gather(tl.load(order + tl.arange(0, 32)), 0)
    to_map.scatter(rows, tl.load(order + 32 + tl.arange(0, 32)), 0)


@triton.jit
def sum_tiles(source, out):
    at = tl.program_id(0) * 1024 + tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    to_map = tl.make_tensor_descriptor(out, [32, 32], [32, 1], [32, 32])
    to_map.atomic_add([0, 0], tl.load(source + at))


@triton.jit
def softmax(source, out, width, B: tl.constexpr):
    inside = tl.arange(0, B) < width
    at = tl.program_id(0) * width + tl.arange(0, B)
    row = tl.load(source + at, inside, float("-inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), inside)


@triton.jit
def layernorm(source, weights, biases, out, width, epsilon, B: tl.constexpr):
    columns = tl.arange(0, B)
    inside = columns < width
    at = tl.program_id(0) * width + columns
    row = tl.load(source + at, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred) / width + epsilon)
    scaled = centred * scale * tl.load(weights + columns, inside)
    tl.store(out + at, scaled + tl.load(biases + columns, inside), inside)
