"""Triton kernels, each with the faults that its `fault` switches on, and their references."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl


@triton.jit
def _softmax(x, y, columns, stride, block: tl.constexpr, fault: tl.constexpr):
    row, offsets = tl.program_id(0), tl.arange(0, block)
    inside = offsets < columns
    padding = 0.0 if fault == "pads with zeros" else float("-inf")
    step = columns if fault == "ignores the stride" else stride
    values = tl.load(x + row * step + offsets, inside, padding).to(tl.float32)
    weights = tl.exp(values - tl.max(values))
    stored = offsets < columns - 1 if fault == "skips a column" else inside
    tl.store(y + row * columns + offsets, weights / tl.sum(weights), stored)


def softmax(x, fault=""):
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    _softmax[(len(x),)](x, y, x.size(1), x.stride(0), triton.next_power_of_2(x.size(1)), fault)
    return y


@triton.jit
def _layer_norm(x, w, b, y, columns, block: tl.constexpr, fault: tl.constexpr):
    row, offsets = tl.program_id(0), tl.arange(0, block)
    inside = offsets < columns
    values = tl.load(x + row * columns + offsets, inside, 0.0).to(tl.float32)
    centered = values - tl.sum(values) / columns
    if fault != "counts the padding":
        centered = tl.where(inside, centered, 0.0)
    variance = tl.sum(centered * centered) / (columns - 1 if fault == "unbiased" else columns)
    scaled = centered / tl.sqrt(variance + 1e-5) * tl.load(w + offsets, inside).to(tl.float32)
    tl.store(y + row * columns + offsets, scaled + tl.load(b + offsets, inside), inside)
    if fault == "writes its input":
        tl.store(x + row * columns + offsets, centered, inside)


def layer_norm(x, w, b, fault=""):
    y = torch.empty_like(x)
    _layer_norm[(len(x),)](x, w, b, y, x.size(1), triton.next_power_of_2(x.size(1)), fault)
    return y


@triton.jit
def _matmul(a, b, c, m, n, k: tl.constexpr, block: tl.constexpr, fault: tl.constexpr):
    rows = tl.program_id(0) * block + tl.arange(0, block)[:, None]
    columns = tl.program_id(1) * block + tl.arange(0, block)[None, :]
    total = tl.zeros((block, block), tl.float32)
    for tile in range(k // block if fault == "drops the tail" else (k + block - 1) // block):
        inner = tile * block + tl.arange(0, block)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0.0)
        total += tl.dot(left, right, input_precision="ieee")
        if fault == "sums in f16":
            total = total.to(tl.float16).to(tl.float32)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


def matmul(a, b, fault=""):
    (m, k), n = a.shape, b.size(1)
    c = a.new_empty(m, n)
    tiles = triton.cdiv(m, 32), n // 32 if fault == "rounds the grid down" else triton.cdiv(n, 32)
    _matmul[tiles](a, b, c, m, n, k, 32, fault)
    return c


@triton.jit
def _attention(
    q,
    k,
    v,
    y,
    tokens: tl.constexpr,
    scale,
    width: tl.constexpr,
    block: tl.constexpr,
    fault: tl.constexpr,
):
    head = tl.program_id(1) * tokens * width + tl.arange(0, width)[None, :]
    rows = tl.program_id(0) * block + tl.arange(0, block)[:, None]
    queries = tl.load(q + head + rows * width, rows < tokens, 0.0)
    highest = tl.full((block,), float("-inf"), tl.float32)
    total, weighted = tl.zeros((block,), tl.float32), tl.zeros((block, width), tl.float32)
    for tile in range((tokens + block - 1) // block):
        places = tile * block + tl.arange(0, block)
        keys = tl.load(k + head + places[:, None] * width, places[:, None] < tokens, 0.0)
        values = tl.load(v + head + places[:, None] * width, places[:, None] < tokens, 0.0)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * scale
        last = rows + 1 if fault == "sees one ahead" else rows
        scores = tl.where(places[None, :] <= last, scores, float("-inf"))
        raised = tl.maximum(highest, tl.max(scores, 1))
        weights, rescale = tl.exp(scores - raised[:, None]), tl.exp(highest - raised)
        total = total * rescale + tl.sum(weights, 1)
        if fault != "misses a rescale":
            weighted *= rescale[:, None]
        weighted += tl.dot(weights.to(values.dtype), values, input_precision="ieee")
        highest = raised
    tl.store(y + head + rows * width, weighted / total[:, None], rows < tokens)


def attention(q, k, v, fault=""):
    heads, tokens, width = q.shape
    y = torch.empty_like(q)
    scale = (width - 1 if fault == "scale" else width) ** -0.5
    _attention[triton.cdiv(tokens, 64), heads](q, k, v, y, tokens, scale, width, 64, fault)
    return y


def plain_attention(q, k, v):
    future = torch.ones(q.size(1), k.size(1), dtype=torch.bool, device=q.device).triu(1)
    return (q @ k.mT / q.size(-1) ** 0.5).masked_fill(future, -torch.inf).softmax(-1) @ v


@triton.jit
def _swiglu(
    gate, up, upstream, first, second, count, is_backward: tl.constexpr, fault: tl.constexpr
):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    inside = offsets < count
    a, b = (
        tl.load(gate + offsets, inside).to(tl.float32),
        tl.load(up + offsets, inside).to(tl.float32),
    )
    sigmoid = tl.sigmoid(a)
    if is_backward:
        g = tl.load(upstream + offsets, inside).to(tl.float32)
        slope = sigmoid if fault == "half a derivative" else sigmoid * (1 + a * (1 - sigmoid))
        tl.store(first + offsets, g * b * slope, inside)
        tl.store(second + offsets, g * a * sigmoid, inside)
    else:
        tl.store(first + offsets, a * sigmoid * b, inside)


class _SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up, fault):
        ctx.save_for_backward(gate, up)
        ctx.fault, y = fault, torch.empty_like(gate)
        _swiglu[(triton.cdiv(y.numel(), 1024),)](gate, up, y, y, y, y.numel(), False, fault)
        return y

    @staticmethod
    def backward(ctx, upstream):
        gradients = torch.empty_like(upstream), torch.empty_like(upstream)
        count = upstream.numel()
        _swiglu[(triton.cdiv(count, 1024),)](
            *ctx.saved_tensors, upstream, *gradients, count, True, ctx.fault
        )
        return *gradients, None


def swiglu(gate, up, fault=""):
    return _SwiGlu.apply(gate, up, fault)


@triton.jit
def _column_sums(x, y, rows, columns: tl.constexpr):
    places = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    values = tl.load(x + places * columns + tl.arange(0, columns)[None, :], places < rows, 0.0)
    tl.atomic_add(y + tl.arange(0, columns), tl.sum(values.to(tl.float32), 0))


def column_sums(x, fault=""):
    allocate = torch.empty if fault == "does not clear" else torch.zeros
    y = allocate(x.size(1), dtype=torch.float32, device=x.device)
    _column_sums[(triton.cdiv(len(x), 64),)](x, y, *x.shape)
    return y.to(x.dtype)


# Each with its reference, the shapes of its arguments, and its faults.
KERNELS = {
    softmax: (
        lambda x: x.softmax(-1),
        [(24, 200)],
        ["pads with zeros", "ignores the stride", "skips a column"],
    ),
    layer_norm: (
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
        [(24, 200), (200,), (200,)],
        ["counts the padding", "unbiased", "writes its input"],
    ),
    matmul: (
        torch.mm,
        [(50, 500), (500, 70)],
        ["drops the tail", "sums in f16", "rounds the grid down"],
    ),
    attention: (
        plain_attention,
        [(2, 200, 64)] * 3,
        ["sees one ahead", "misses a rescale", "scale"],
    ),
    swiglu: (lambda gate, up: F.silu(gate) * up, [(30, 100)] * 2, ["half a derivative"]),
    column_sums: (lambda x: x.sum(0), [(1000, 32)], ["does not clear"]),
}
