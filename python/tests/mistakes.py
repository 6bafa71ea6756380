"""Kernels with one mistake each, and what the cause has to say of it."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

MISTAKES = {}


def add(name, reference, subject, inputs, says):
    MISTAKES[name] = (reference, subject, inputs, says)


def fused(kernel):
    """Computes in f32, and rounds once."""

    def run(*args):
        result = kernel(*(x.float() if x.is_floating_point() else x for x in args))
        return result.to(args[0].dtype)

    return run


def normal(*shapes):
    return lambda dtype: tuple(torch.randn(shape).to(dtype) for shape in shapes)


def band(rows, columns, window=None, ahead=0):
    distance = torch.arange(columns - rows, columns)[:, None] - torch.arange(columns)
    return (distance >= -ahead) & (distance < (window or columns))


def attention(q, k, v, scale=None, window=None, ahead=0, keys=None, padding=0, turns=False, cap=0):
    copies = q.shape[1] // k.shape[1]
    k, v = (x.repeat(1, copies, 1, 1) if turns else x.repeat_interleave(copies, 1) for x in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    if cap:
        scores = torch.tanh(scores / cap) * cap
    scores = scores.masked_fill(~band(*scores.shape[-2:], window, ahead), -math.inf)[..., :keys]
    weights = (F.pad(scores, (0, padding)) if padding else scores).softmax(-1)
    weights = weights[..., : scores.shape[-1]]
    return weights @ v[:, :, :keys]


def online(q, k, v, tile, rescales_sum=True, rescales_values=True):
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    top, total, out = torch.full_like(q[..., :1], -math.inf), 0, 0
    for keys, values in zip(k.split(tile, 2), v.split(tile, 2), strict=True):
        scores = q @ keys.mT * q.shape[-1] ** -0.5
        old, top = top, torch.maximum(top, scores.amax(-1, True))
        weights, decay = (scores - top).exp(), (old - top).exp()
        total = total * (decay if rescales_sum else 1) + weights.sum(-1, True)
        out = out * (decay if rescales_values else 1) + weights @ values
    return out / total


HEADS = normal((1, 4, 72, 32), (1, 2, 100, 32), (1, 2, 100, 32))
sdpa = partial(F.scaled_dot_product_attention, enable_gqa=True)
windowed = partial(attention, window=24)
open_attention = partial(attention, ahead=100)
for name, reference, subject, says in [
    ("scale", attention, partial(attention, scale=0.125), r"scores is 0\.125, not 0\.176"),
    ("fused scale", sdpa, partial(open_attention, scale=1), r"scores is 1, not|'scale'"),
    ("mask ahead", attention, partial(attention, ahead=1), "off by 1: it shows 1 key too many"),
    ("mask behind", attention, partial(attention, ahead=-1), "off by 1: it shows 1 key too few"),
    ("mask ignored", attention, open_attention, "mask is ignored|'mask'|masked_fill"),
    ("mask aligned", attention, partial(attention, ahead=-28), "aligned with the first key"),
    ("window", windowed, partial(attention, window=25), "window holds 25 keys, not 24"),
    ("window ignored", windowed, attention, "window is ignored"),
    ("window added", attention, partial(attention, window=64), "window of 64 keys"),
    ("dropped keys", sdpa, partial(open_attention, keys=96), "last 4 of 100 keys are dropped"),
    ("unmasked keys", sdpa, partial(open_attention, padding=28), "28 more keys"),
    ("stale values", sdpa, partial(online, tile=32, rescales_values=False), "weighted sum.*of 32"),
    ("stale sum", sdpa, partial(online, tile=64, rescales_sum=False), "softmax's sum is not.*64"),
    ("heads", attention, partial(attention, turns=True), "heads are grouped wrongly"),
    ("fused heads", sdpa, partial(open_attention, turns=True), "heads are grouped wrongly"),
    ("cap", partial(attention, cap=2), attention, "tanh is skipped"),
]:
    add(name, reference, subject, HEADS, says)


def rotary(x, base=10000, pairs=False, start=0, sign=1, rounds=False):
    size = x.shape[-1]
    places = torch.arange(start, start + x.shape[-2]).float()
    places = places.bfloat16().float() if rounds else places
    angles = places[:, None] * base ** -(torch.arange(0, size, 2) / size)
    cos, sin = angles.cos().to(x.dtype), sign * angles.sin().to(x.dtype)
    a, b = (x[..., 0::2], x[..., 1::2]) if pairs else x.chunk(2, -1)
    parts = [a * cos - b * sin, a * sin + b * cos]
    return torch.stack(parts, -1).flatten(-2) if pairs else torch.cat(parts, -1)


def complex_rotary(x):
    size = x.shape[-1]
    angles = torch.outer(torch.arange(x.shape[-2]), 10000 ** -(torch.arange(0, size, 2) / size))
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    turned = pairs * torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(turned).flatten(-2).to(x.dtype)


for name, reference, subject, says in [
    ("base", rotary, partial(rotary, base=500000), "base is 500000, not 10000"),
    ("pairs", rotary, partial(rotary, pairs=True), "rotary embedding pairs neighbours"),
    ("halves", partial(rotary, pairs=True), rotary, "rotary embedding pairs halves"),
    ("complex halves", complex_rotary, rotary, "rotary embedding pairs halves"),
    ("start", rotary, partial(rotary, start=7), r"off by \+7"),
    ("direction", rotary, partial(rotary, sign=-1), "sign"),
    ("rounded places", rotary, partial(rotary, rounds=True), "rounded to bf16"),
]:
    add(name, reference, subject, normal((2, 300, 32)), says)


def block(x, gain, gate, up, down, eps=1e-5, act=F.silu, one=0, residual=1, terms=None):
    x = x / 64
    h = (
        x
        * torch.rsqrt(x.float().pow(2).mean(-1, True) + eps).to(x.dtype)
        * (gain + one if one else gain)
    )
    h = act(h @ gate / 8) * (h @ up / 8)
    return 64 * residual * x + h[:, :terms] @ down[:terms] / 16


for name, subject, says in [
    ("epsilon", partial(block, eps=1e-3), r"epsilon is 0\.001, not 1e-05"),
    ("activation", partial(block, act=F.gelu), "activation is (the exact gelu|gelu with tanh)"),
    ("gain plus one", partial(block, one=1), r"%gain is off by \+1"),
    ("gate and up", lambda x, g, gate, up, down: block(x, g, up, gate, down), "swapped"),
    ("no residual", partial(block, residual=0), "ignored|is 0"),
    ("flipped residual", partial(block, residual=-1), "sign|-64"),
    ("short sum", partial(block, terms=192), "last 8 of its 200|whole vectors of 16"),
]:
    add(name, block, subject, normal((48, 64), (64,), (64, 200), (64, 200), (200, 64)), says)


def stem(x, kernel, mean, spread, last, training=False, pads=None):
    h = F.conv2d(F.pad(x, pads), kernel) if pads else F.conv2d(x, kernel, padding=1)
    statistics = (None, None) if training else (mean, spread.abs() + 1)
    return F.conv2d(F.batch_norm(h, *statistics, training=training).relu(), last)


IMAGES = normal((2, 4, 12, 12), (8, 4, 3, 3), (8,), (8,), (6, 8, 1, 1))
add("batch statistics", stem, partial(stem, training=True), IMAGES, "statistics of the batch")
add("padding", stem, partial(stem, pads=(0, 2, 0, 2)), IMAGES, "padding .* is dropped")


def by_rows(x, w):
    return (x @ w).relu() * (1 + 0.1 * torch.arange(len(x)).sin()[:, None])


add("rows", lambda x, w: (x @ w).relu(), by_rows, normal((40, 32), (32, 48)), "each row is scaled")


def filled(x, w):
    out = torch.empty_like(x)
    for i in range(len(x)):
        out[i] = nn.functional.layer_norm(x[i], w.shape, w)
    return out


add(
    "writes",
    filled,
    lambda x, w: F.rms_norm(x, w.shape, w, 1e-5),
    normal((3, 20, 32), (32,)),
    "subtraction of the mean .* is skipped",
)
