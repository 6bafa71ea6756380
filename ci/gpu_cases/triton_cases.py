"""Kernels in Triton, and its intrinsics."""
# mypy: disable-error-code="import-not-found, import-untyped, untyped-decorator"

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice

from gpu_cases.case import (
    ADA,
    AMPERE,
    BF16,
    CPU,
    E4M3,
    F16,
    F32,
    HOPPER,
    VOLTA,
    Arguments,
    Case,
    drawn,
    factors,
    widened_product,
)


@triton.jit
def _function(x: tl.tensor, y: tl.tensor, name: tl.constexpr) -> None:
    places = tl.program_id(0) * 256 + tl.arange(0, 256)
    values = tl.load(x + places)
    if name == "exp":
        values = tl.exp(values)
    elif name == "log":
        values = tl.log(values)
    elif name == "sin":
        values = tl.sin(values)
    elif name == "sigmoid":
        values = tl.sigmoid(values)
    elif name == "rsqrt":
        values = tl.rsqrt(values)
    elif name == "reciprocal":
        values = 1.0 / values
    elif name == "fast-exp":
        values = libdevice.fast_expf(values)
    elif name == "fast-log":
        values = libdevice.fast_logf(values)
    else:
        values = libdevice.fast_sinf(values)
    tl.store(y + places, values)


def triton_function(name: str, x: Tensor) -> Tensor:
    y = torch.empty_like(x)
    _function[(len(x) // 256,)](x, y, name)
    return y


def between(low: float, high: float) -> Callable[[], Arguments]:
    return lambda: (torch.empty(1024).uniform_(low, high),)


def intrinsics() -> Iterator[Case]:
    ranges = {"exp": (-40, 40), "log": (0.01, 4), "sin": (-math.pi, math.pi), "sigmoid": (-20, 20)}
    for name, limits in (ranges | {"rsqrt": (0.01, 99), "reciprocal": (0.01, 99)}).items():
        plain, args = getattr(torch, name), between(*limits)
        yield Case(f"agree-pytorch-{name}", plain, plain, args)
        yield Case(f"agree-triton-{name}", partial(triton_function, name), plain, args)
        if name in ("exp", "log", "sin"):
            fast = partial(triton_function, f"fast-{name}")
            yield Case(f"agree-triton-fast-{name}", fast, plain, args, VOLTA)
    yield Case("diverge-exp-in-f16", lambda x: x.half().exp().float(), torch.exp, between(-4, 4))


@triton.jit
def _product(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, terms: tl.constexpr, how: tl.constexpr
) -> None:
    rows, columns, inner = tl.arange(0, 64)[:, None], tl.arange(0, 16)[None, :], tl.arange(0, 64)
    total = tl.zeros((64, 16), tl.float32)
    for tile in range(terms // 64 - (how == "lost-tile")):
        # It takes 64 rows to get Hopper's own instruction.
        left = tl.load(a + rows % 16 * terms + tile * 64 + inner[None, :])
        right = tl.load(b + (tile * 64 + inner[:, None]) * 16 + columns)
        if how == "ieee":
            total = tl.dot(left, right, total, input_precision="ieee")
        elif how == "promoted":
            total = tl.dot(left, right, total, max_num_imprecise_acc=64)
        else:
            total = tl.dot(left, right, total)
        if how == "sum-in-f16":
            total = total.to(tl.float16).to(tl.float32)
    tl.store(c + rows * 16 + columns, total, rows < 16)


def triton_product(how: str, a: Tensor, b: Tensor) -> Tensor:
    c = a.new_empty(16, 16, dtype=F32)
    _product[(1,)](a, b, c, len(b), how)
    return c


@triton.jit
def _softmax(x: tl.tensor, y: tl.tensor, columns: tl.constexpr, padding: tl.constexpr) -> None:
    start, places = tl.program_id(0) * columns, tl.arange(0, 256)
    values = tl.load(x + start + places, places < columns, padding).to(tl.float32)
    weights = tl.exp(values - tl.max(values))
    tl.store(y + start + places, weights / tl.sum(weights), places < columns)


def triton_softmax(padding: float, x: Tensor) -> Tensor:
    y = torch.empty_like(x)
    _softmax[(len(x),)](x, y, x.size(1), padding)
    return y


@triton.jit
def _column_sums(x: tl.tensor, y: tl.tensor) -> None:
    rows, columns = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, 16)
    tl.atomic_add(y + columns, tl.sum(tl.load(x + rows * 16 + columns[None, :]), 0))


def triton_column_sums(x: Tensor) -> Tensor:
    y = x.new_zeros(16)
    _column_sums[(len(x) // 16,)](x, y)
    return y


@triton.jit
def _quantize(x: tl.tensor, y: tl.tensor, scales: tl.tensor, top: tl.constexpr) -> None:
    places = tl.program_id(0) * 256 + tl.arange(0, 256)
    values = tl.load(x + places).to(tl.float32)
    scale = tl.max(tl.abs(values)) / top
    tl.store(y + places, (values / scale).to(tl.float8e4nv))
    tl.store(scales + tl.program_id(0), scale)


def triton_quantize(top: float, x: Tensor) -> Arguments:
    y, scales = torch.empty_like(x, dtype=E4M3), x.new_empty(len(x), 1, dtype=F32)
    _quantize[(len(x),)](x, y, scales, top)
    return y, scales


def plain_quantize(x: Tensor) -> Arguments:
    scales = x.float().abs().amax(1, keepdim=True) / 448
    return (x / scales).to(E4M3), scales


def triton_kernels() -> Iterator[Case]:
    products: list[tuple[str, str, Callable[[], Arguments], tuple[int, int], str | None]] = [
        ("agree-triton-f16", "long", factors("unit", F16, 16, 8192), CPU, None),
        ("agree-triton-bf16", "long", factors("unit", BF16, 16, 4096), AMPERE, None),
        ("agree-triton-f32", "ieee", factors("normal", F32, 16, 256), CPU, None),
        ("agree-triton-tf32", "declared", factors("unit", F32, 16, 1024), AMPERE, "tf32"),
        ("diverge-triton-tf32", "undeclared", factors("normal", F32, 16, 256), AMPERE, None),
        ("diverge-triton-f16", "lost-tile", factors("unit", F16, 16, 1024), CPU, None),
        ("diverge-triton-f16", "sum-in-f16", factors("unit", F16, 16, 1024), CPU, None),
        ("agree-triton-float8", "promoted", factors("unit", E4M3, 16, 2048), HOPPER, None),
        ("agree-triton-float8", "fast", factors("unit", E4M3, 16, 2048), ADA, "fast-accumulation"),
    ]
    for name, how, args, needs, profile in products:
        kernel = partial(triton_product, how)
        yield Case(f"{name}-{how}", kernel, widened_product, args, needs, profile=profile)

    softmax, args = partial(torch.softmax, dim=1), drawn("normal", F32, (16, 200))
    yield Case("agree-triton-softmax", partial(triton_softmax, -math.inf), softmax, args)
    yield Case("diverge-triton-softmax-pads-with-0", partial(triton_softmax, 0.0), softmax, args)
    args = drawn("unit", F32, (1024, 16))
    yield Case("agree-triton-atomics", triton_column_sums, partial(torch.sum, dim=0), args)
    args = drawn("normal", BF16, (32, 256))
    for name, top in ("agree-triton-quantizer", 448.0), ("diverge-triton-quantizer-to-240", 240.0):
        yield Case(name, partial(triton_quantize, top), plain_quantize, args, ADA)
