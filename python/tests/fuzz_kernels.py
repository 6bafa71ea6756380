"""Fused kernels in tiles, with f32 inside. No fault of theirs shows on their example."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch.export import Dim

LOG2E = math.log2(math.e)


class Kernel(NamedTuple):
    subject: Callable
    reference: Callable
    example: Callable  # Gives the arguments for a dtype.
    shapes: object
    faults: list[str]  # One that names a dtype, as "f16: ...", is a fault only in that.


KERNELS = {}


def kernel(reference, example, shapes, faults):
    def register(subject):
        KERNELS[subject.__name__] = Kernel(subject, reference, example, shapes, faults)
        return subject

    return register


def randn(dtype, *shapes, std=1.0):
    return tuple((torch.randn(shape) * std).to(dtype) for shape in shapes)


def tiles(size, width):
    return [slice(start, min(start + width, size)) for start in range(0, size, width)]


def as_if_contiguous(x):
    return x.as_strided(x.shape, torch.empty(x.shape, device="meta").stride())


def dot(a, b):
    return a.float() @ b.float()


def plain_attention(q, k, v, window=96):
    k, v = (x.repeat_interleave(q.size(1) // k.size(1), 1) for x in (k, v))
    behind = torch.arange(q.size(2))[:, None] - torch.arange(k.size(2))
    scores = q @ k.mT / q.size(-1) ** 0.5
    return scores.masked_fill((behind < 0) | (behind >= window), -torch.inf).softmax(-1) @ v


@kernel(
    plain_attention,
    lambda dtype: randn(dtype, (1, 4, 64, 16), (1, 2, 64, 16), (1, 2, 64, 16)),
    [{0: Dim("batch", max=3), 2: Dim("tokens", max=300)}] * 3,
    [
        "misses a rescale",
        "subtracts no maximum",
        "has a window one too wide",
        "clamps the scores",
        "takes the keys of the first batch",
    ],
)
def flash_attention(q, k, v, window=96, fault=""):
    """Causal, with a window and grouped queries."""
    if fault == "takes the keys of the first batch":
        k = k[:1]
    k, v = (x[:, torch.arange(q.size(1)) // (q.size(1) // x.size(1))] for x in (k, v))
    width = window + (fault == "has a window one too wide")
    places = torch.arange(q.size(2))
    highest, total = torch.full([*q.shape[:3], 1], -1e30), torch.zeros(*q.shape[:3], 1)
    weighted = torch.zeros(q.shape)
    for tile in tiles(k.size(2), 64):
        scores = dot(q, k[:, :, tile].mT) * (q.size(-1) ** -0.5 * LOG2E)
        if fault == "clamps the scores":
            scores = scores.clamp(-72, 72)
        behind = places[:, None] - places[tile]
        scores = scores.masked_fill((behind < 0) | (behind >= width), -torch.inf)
        raised = torch.maximum(highest, scores.amax(-1, keepdim=True))
        if fault == "subtracts no maximum":
            raised = torch.zeros_like(raised)
        weights, rescale = (scores - raised).exp2(), (highest - raised).exp2()
        total = total * rescale + weights.sum(-1, keepdim=True)
        if fault != "misses a rescale":
            weighted = weighted * rescale
        if fault != "subtracts no maximum":
            weights = weights.to(v.dtype)
        weighted, highest = weighted + dot(weights, v[:, :, tile]), raised
    return (weighted / total).to(q.dtype)


def plain_decode(q, k, v, lengths):
    scores = (k @ q[..., None])[..., 0] / q.size(-1) ** 0.5
    is_past_end = torch.arange(k.size(1)) >= lengths[:, None]
    return (scores.masked_fill(is_past_end, -torch.inf).softmax(-1)[:, None] @ v)[:, 0]


@kernel(
    plain_decode,
    lambda dtype: (
        *randn(dtype, (3, 32), (3, 128, 32), (3, 128, 32)),
        torch.tensor([128, 96, 128]),
    ),
    {"k": {1: Dim("cache")}, "v": {1: Dim("cache")}},
    ["rounds the length up", "joins splits without their maximum", "has at most 8 splits"],
)
def split_decode(q, k, v, lengths, fault=""):
    rows = []
    for query, keys, values, length in zip(q, k, v, lengths.tolist(), strict=True):
        if fault == "rounds the length up":
            length = min(-(-length // 16) * 16, len(keys))
        parts, logs = [], []
        for tile in tiles(length, 64)[: 8 if fault == "has at most 8 splits" else None]:
            scores = dot(keys[tile], query) * len(query) ** -0.5
            weights = (scores - scores.max()).exp()
            parts.append(dot(weights.to(v.dtype), values[tile]) / weights.sum())
            logs.append(scores.max() + weights.sum().log())
        logs = torch.stack(logs)
        shares = (logs - (0 if fault == "joins splits without their maximum" else logs.max())).exp()
        rows.append(shares @ torch.stack(parts) / shares.sum())
    return torch.stack(rows).to(q.dtype)


def plain_rms_norm(x, weight):
    wide = x.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight).to(x.dtype)


ROWS, WIDTH = Dim("rows"), Dim("width")


@kernel(
    plain_rms_norm,
    lambda dtype: (*randn(dtype, (8, 128), std=4), *randn(dtype, (128,))),
    ((ROWS, WIDTH), (WIDTH,)),
    [
        "has an epsilon of 1e-5",
        "has no epsilon",
        "divides by the padded width",
        "assumes contiguous rows",
        "f16: squares in f16",
    ],
)
def rms_norm(x, weight, fault=""):
    x = as_if_contiguous(x) if fault == "assumes contiguous rows" else x
    width = -(-x.size(1) // 32) * 32 if fault == "divides by the padded width" else x.size(1)
    epsilon = {"has an epsilon of 1e-5": 1e-5, "has no epsilon": 0}.get(fault, 1e-6)
    squares = x.float() ** 2
    if fault == "f16: squares in f16":
        squares = squares.where(squares < 65520, torch.inf)
    total = sum(squares[:, tile].sum(1, keepdim=True) for tile in tiles(x.size(1), 128))
    return (x.float() / (total / width + epsilon).sqrt() * weight.float()).to(x.dtype)


@kernel(
    lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
    lambda dtype: randn(dtype, (8, 128), (128,), (128,)),
    ((ROWS, WIDTH), (WIDTH,), (WIDTH,)),
    ["takes the variance in one pass", "joins tiles as if they were whole", "squeezes its result"],
)
def layer_norm(x, weight, bias, fault=""):
    """Welford's, from tile to tile."""
    wide, count, mean, spread = x.float(), 0, 0.0, 0.0
    for tile in tiles(x.size(1), 64):
        part = wide[:, tile]
        size = 64 if fault == "joins tiles as if they were whole" else part.size(1)
        own = part.mean(1, keepdim=True)
        step, share = own - mean, size / (count + size)
        spread = spread + (part - own).square().sum(1, keepdim=True) + step**2 * (count * share)
        mean, count = mean + step * share, count + size
    variance = spread / count
    if fault == "takes the variance in one pass":
        variance = (wide.square().mean(1, keepdim=True) - mean**2).clamp(min=0)
    y = ((wide - mean) * (variance + 1e-5).rsqrt() * weight + bias).to(x.dtype)
    return y.squeeze() if fault == "squeezes its result" else y


@kernel(
    lambda x, gate, up, down: (F.silu(x @ gate) * (x @ up)) @ down,
    lambda dtype: (*randn(dtype, (16, 32)), *randn(dtype, (32, 64), (32, 64), (64, 32), std=0.15)),
    {"x": {0: ROWS}, "gate": {1: WIDTH}, "up": {1: WIDTH}, "down": {0: WIDTH}},
    ["clamps the gate", "overflows in the sigmoid", "skips the last rows"],
)
def gated_mlp(x, gate, up, down, fault=""):
    y = torch.zeros(len(x), down.size(1))
    rows = len(x) // 8 * 8 if fault == "skips the last rows" else len(x)
    for tile in tiles(len(down), 64):
        g = dot(x[:rows], gate[:, tile])
        g = g.clamp(max=30) if fault == "clamps the gate" else g
        if fault == "overflows in the sigmoid":
            active = g * g.exp() / (1 + g.exp())
        else:
            active = g / (1 + (-g).exp())
        y[:rows] += dot((active * dot(x[:rows], up[:, tile])).to(x.dtype), down[tile])
    return y.to(x.dtype)


@kernel(
    torch.mm,
    lambda dtype: randn(dtype, (32, 64), (64, 32)),
    (("m", "k"), ("k", "n")),
    ["drops the tail of k", "loses a term between splits", "takes b for row-major"],
)
def matmul(a, b, fault=""):
    b = as_if_contiguous(b) if fault == "takes b for row-major" else b
    depth = len(b) // 16 * 16 if fault == "drops the tail of k" else len(b)
    c = torch.zeros(len(a), b.size(1))
    for split in tiles(depth, 512):
        start = split.start + (split.start > 0 and fault == "loses a term between splits")
        c += dot(a[:, start : split.stop], b[start : split.stop])
    return c.to(a.dtype)


def plain_cross_entropy(logits, targets):
    return F.cross_entropy(logits.float(), targets, reduction="none")


def cross_entropy_example(dtype):
    targets = torch.randint(128, (16,))
    return *randn(dtype, (16, 128)), targets.index_fill(0, torch.tensor([3, 4]), -100)


@kernel(
    plain_cross_entropy,
    cross_entropy_example,
    ((ROWS, Dim("classes", min=2)), (ROWS,)),
    ["pads with zeros", "starts its maximum at 0", "keeps the first tile's maximum"],
)
def cross_entropy(logits, targets, fault=""):
    wide = logits.float()
    if fault == "pads with zeros":
        wide = F.pad(wide, (0, -wide.size(1) % 64))
    highest = torch.full([len(wide)], 0.0 if fault == "starts its maximum at 0" else -torch.inf)
    total = torch.zeros(len(wide))
    for tile in tiles(wide.size(1), 64):
        raised = torch.maximum(highest, wide[:, tile].amax(1))
        if fault == "keeps the first tile's maximum" and tile.start:
            raised = highest
        total = total * (highest - raised).exp() + (wide[:, tile] - raised[:, None]).exp().sum(1)
        highest = raised
    chosen = wide.gather(1, targets.clamp(min=0)[:, None])[:, 0]
    return torch.where(targets == -100, 0.0, highest + total.log() - chosen)


def plain_rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos[:, None] + torch.cat([-second, first], -1) * sin[:, None]


def rope_example(dtype):
    angles = (torch.arange(32)[:, None] * 1e4 ** -torch.linspace(0, 1, 16)).repeat(1, 2)
    return *randn(dtype, (32, 2, 32)), angles.cos().to(dtype), angles.sin().to(dtype)


@kernel(
    plain_rope,
    rope_example,
    [{0: ROWS, -1: 2 * Dim("half", max=64)}] * 3,
    ["wraps positions at 128", "ignores the stride of heads"],
)
def rope(x, cos, sin, fault=""):
    """It reads only the first half of each table."""
    if fault == "ignores the stride of heads":
        x = x.as_strided(x.shape, (x.stride(0), x.size(2) * x.stride(2), x.stride(2)))
    places = torch.arange(len(x)) % (128 if fault == "wraps positions at 128" else len(x))
    cos, sin = (table[places, None, : x.size(-1) // 2].float() for table in (cos, sin))
    first, second = x.float().chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


def plain_bags(table, indices, offsets):
    return torch.stack([x.sum(0) for x in table[indices].split(offsets.diff().tolist())])


@kernel(
    plain_bags,
    lambda dtype: (*randn(dtype, (50, 16)), torch.randint(50, (64,)), torch.arange(0, 65, 16)),
    ({0: Dim("entries")}, {0: Dim("count")}, {0: Dim("bags", max=20) + 1}),
    ["unrolls by 4 without a tail", "holds indices in 8 bits"],
)
def embedding_bag(table, indices, offsets, fault=""):
    ends = offsets.tolist()
    assert ends[0] == 0 and ends[-1] == len(indices) and indices.max() < len(table)
    indices = indices % 256 if fault == "holds indices in 8 bits" else indices
    y = torch.empty(len(ends) - 1, table.size(1), dtype=table.dtype)
    for bag, (start, end) in enumerate(itertools.pairwise(ends)):
        end -= (end - start) % 4 if fault == "unrolls by 4 without a tail" else 0
        y[bag] = table[indices[start:end]].float().sum(0)
    return y


@kernel(
    lambda x: x.sum(-1),
    lambda dtype: (torch.rand(4, 4096).add(0.5).to(dtype),),
    None,
    ["bf16: loses one term", "f16: loses one term"],
)
def long_sum(x, fault=""):
    lanes = x.float()
    if "loses one term" in fault:
        lanes = lanes.index_fill(1, torch.tensor([1023]), 0)
    return lanes.unflatten(1, (-1, 128)).sum(1).sum(1).to(x.dtype)
