#!/usr/bin/env python3
"""Records what a GPU's kernels compute, as cases for `difftest replay` to judge elsewhere.

    PYTHONPATH=python python ci/record-gpu.py FOLDER [--device cpu] [--only PATTERN]

It needs PyTorch and Triton, but not the program. A case's name starts with the verdict that it
should get. A case that this machine cannot run is reported and left out.
"""
# mypy: disable-error-code="import-not-found, import-untyped, untyped-decorator"

import argparse
import contextlib
import dataclasses
import fnmatch
import itertools
import math
import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import difftest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from triton.language.extra import libdevice

Function = Callable[..., Any]
Arguments = tuple[Tensor, ...]
Switch = tuple[object, str, object]  # An attribute of `torch.backends`, with its value.

# Compute capabilities.
CPU, VOLTA, AMPERE, ADA, HOPPER, BLACKWELL = (0, 0), (7, 0), (8, 0), (8, 9), (9, 0), (10, 0)
F16, BF16, F32, E4M3 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn
DTYPES = {"f16": F16, "bf16": BF16, "f32": F32}
DATA = {"normal": torch.randn, "unit": torch.rand}
MATMUL = torch.backends.cuda.matmul
TF32: Switch = (MATMUL, "fp32_precision", "tf32")


@dataclasses.dataclass
class Case:
    """Its reference runs on the CPU where it can, so that the GPU is not its own measure."""

    name: str
    subject: Function
    reference: Function
    arguments: Callable[[], Arguments]
    needs: tuple[int, int] = CPU
    switches: tuple[Switch, ...] = ()  # For the whole recording.
    profile: str | None = None
    backward: bool = False
    is_reference_on_device: bool = False


@contextlib.contextmanager
def switched(*switches: Switch) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for owner, name, value in switches:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def drawn(data: str, dtype: torch.dtype, *shapes: tuple[int, ...]) -> Callable[[], Arguments]:
    return lambda: tuple(DATA[data](shape).to(dtype) for shape in shapes)


def factors(data: str, dtype: torch.dtype, size: int, terms: int) -> Callable[[], Arguments]:
    return drawn(data, dtype, (size, terms), (terms, size))


def widened_product(a: Tensor, b: Tensor) -> Tensor:
    return a.float() @ b.float()


def in_large_matrices(a: Tensor, b: Tensor, **options: torch.dtype) -> Tensor:
    """A corner of a product that fills the GPU, so that cuBLAS does not split its sums."""
    copies = 1 if a.is_cpu else 2048 // len(a)
    return torch.mm(a.repeat(copies, 1), b.repeat(1, copies), **options)[: len(a), : b.size(1)]


def with_tf32(a: Tensor, b: Tensor) -> Tensor:
    with switched(TF32):
        return in_large_matrices(a, b)


def cublas() -> Iterator[Case]:
    shapes: dict[str, tuple[Function, int, int]] = {
        "short": (torch.mm, 32, 256),
        "split": (torch.mm, 8, 4096),
        "long": (in_large_matrices, 4, 4096),
    }
    for data, (shape, (product, size, terms)) in itertools.product(DATA, shapes.items()):
        for kind, dtype in DTYPES.items():
            args = factors(data, dtype, size, terms)
            yield Case(f"agree-cublas-{kind}-{data}-{shape}", product, torch.mm, args)
        args = factors(data, F32, size, terms)
        yield Case(f"agree-cublas-tf32-{data}-{shape}", product, torch.mm, args, AMPERE, (TF32,))

    for kind, theirs in ("f16", "fp16"), ("bf16", "bf16"):
        into_f32 = partial(in_large_matrices, out_dtype=F32)
        args = factors("unit", DTYPES[kind], 4, 16384)
        yield Case(f"agree-cublas-{kind}-into-f32", into_f32, widened_product, args, AMPERE)
        switch = MATMUL, f"allow_{theirs}_reduced_precision_reduction", False
        args = factors("normal", DTYPES[kind], 8, 4096)
        yield Case(f"agree-cublas-{kind}-wide-parts", torch.mm, torch.mm, args, VOLTA, (switch,))
    switches = ((MATMUL, "allow_fp16_accumulation", True),)
    args = factors("normal", F16, 8, 1024)
    yield Case("agree-cublas-f16-accumulation", in_large_matrices, torch.mm, args, VOLTA, switches)

    args = factors("normal", F32, 32, 256)
    yield Case("diverge-cublas-tf32-where-it-is-off", with_tf32, torch.mm, args, AMPERE)
    for kind, dtype in DTYPES.items():
        args = factors("normal", dtype, 32, 256)
        yield Case(
            f"diverge-cublas-{kind}-lost-term", lambda a, b: a[:, 1:] @ b[1:], torch.mm, args
        )


def cudnn() -> Iterator[Case]:
    same = partial(F.conv2d, padding=1)
    shapes = (1, 64, 10, 10), (16, 64, 3, 3)

    def channels_last(x: Tensor, w: Tensor) -> Tensor:
        return same(x.contiguous(memory_format=torch.channels_last), w)

    def wrapping(x: Tensor, w: Tensor) -> Tensor:
        return F.conv2d(F.pad(x, [1] * 4, "circular"), w)

    for data, (kind, dtype) in itertools.product(DATA, DTYPES.items()):
        yield Case(f"agree-cudnn-{kind}-{data}", channels_last, same, drawn(data, dtype, *shapes))
    args = drawn("normal", F32, *shapes)
    ieee = ((torch.backends.cudnn.conv, "fp32_precision", "ieee"),)
    yield Case("agree-cudnn-f32-without-tf32", same, same, args, switches=ieee)
    yield Case("agree-cudnn-f32-backward", same, same, args, backward=True)
    yield Case("diverge-cudnn-f32-wrong-padding", wrapping, same, args)


def fused_attention(backend: SDPBackend, *args: Tensor, scale: float | None = None) -> Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(*args, is_causal=True, scale=scale)


def attention() -> Iterator[Case]:
    plain = partial(F.scaled_dot_product_attention, is_causal=True)
    backends = {
        "math": (SDPBackend.MATH, CPU),
        "flash": (SDPBackend.FLASH_ATTENTION, CPU),
        "efficient": (SDPBackend.EFFICIENT_ATTENTION, VOLTA),
        "cudnn": (SDPBackend.CUDNN_ATTENTION, AMPERE),
    }
    shapes = [(1, 1, 136, 32)] * 3
    for name, (backend, needs) in backends.items():
        fused = partial(fused_attention, backend)
        args = drawn("unit", F16, *shapes)
        yield Case(f"agree-attention-{name}-f16-unit", fused, plain, args, needs)
        args = drawn("normal", BF16, *shapes)
        yield Case(
            f"agree-attention-{name}-bf16-backward", fused, plain, args, needs, backward=True
        )
        wrong = partial(fused, scale=1 / 5)
        yield Case(f"diverge-attention-{name}-wrong-scale", wrong, plain, args, needs)
    efficient = partial(fused_attention, SDPBackend.EFFICIENT_ATTENTION)
    args = drawn("normal", F32, *shapes)
    yield Case("agree-attention-efficient-f32", efficient, plain, args, VOLTA)


def quantized(data: str, terms: int, by_row: bool) -> Arguments:
    a, b = (DATA[data](16, terms) for _ in "ab")
    of_a, of_b = (x.abs().amax(1 if by_row else (0, 1), keepdim=True) / 448 for x in (a, b))
    return (a / of_a).to(E4M3), (b / of_b).to(E4M3).t(), of_a, of_b.t()


def in_blocks() -> Arguments:
    a, b = ((torch.randn(rows, 512) * 64).to(E4M3) for rows in (16, 128))
    return a, b.t(), torch.rand(4, 16).t() + 0.5, torch.rand(1, 4).t() + 0.5


def microscaled(dtype: torch.dtype, scale: torch.dtype, block: int) -> Arguments:
    """Any scales are valid in cuBLAS's order, if there are as many as whole tiles have."""
    if dtype == E4M3:
        a, b = (torch.randn(2, 128, 256) * 64).to(dtype).unbind()
    else:
        a, b = torch.randint(256, (2, 128, 128), dtype=torch.uint8).view(dtype).unbind()
    scales = ((torch.rand(128 * 256 // block) * 4 - 2).exp2().to(scale) for _ in "ab")
    return a, b.t(), *scales


def dequantized_product(a: Tensor, b: Tensor, of_a: Tensor, of_b: Tensor) -> Tensor:
    return ((a.float() * of_a) @ (b.float() * of_b)).bfloat16()


def float8() -> Iterator[Case]:
    sums = [("normal", 2048), ("unit", 2048), ("unit", 8192)]
    for (data, terms), is_fast in itertools.product(sums, [False, True]):
        name = f"{data}-{terms}{'-fast' * is_fast}"
        product = partial(torch._scaled_mm, out_dtype=F32, use_fast_accum=is_fast)
        args = partial(quantized, data, terms, False)
        yield Case(f"agree-float8-by-tensor-{name}", product, product, args)
        yield Case(
            f"agree-float8-by-row-{name}",
            partial(product, out_dtype=BF16),
            dequantized_product,  # Not every release takes such scales on a CPU.
            partial(quantized, data, terms, True),
            ADA,
            profile="fast-accumulation" if is_fast else None,
        )

    product = partial(torch._scaled_mm, out_dtype=BF16)

    def off_by_2_percent(a: Tensor, b: Tensor, of_a: Tensor, of_b: Tensor) -> object:
        return product(a, b, of_a * 1.02, of_b)

    args = partial(quantized, "normal", 256, False)
    yield Case("diverge-float8-wrong-scale", off_by_2_percent, product, args)

    e8m0, e2m1 = torch.float8_e8m0fnu, torch.float4_e2m1fn_x2
    kinds: dict[str, tuple[Callable[[], Arguments], tuple[int, int]]] = {
        "blocks": (in_blocks, HOPPER),
        "mxfp8": (partial(microscaled, E4M3, e8m0, 32), BLACKWELL),
        "mxfp4": (partial(microscaled, e2m1, e8m0, 32), BLACKWELL),
        "nvfp4": (partial(microscaled, e2m1, E4M3, 16), BLACKWELL),
    }
    for kind, (made, needs) in kinds.items():
        yield Case(
            f"agree-float8-{kind}", product, product, made, needs, is_reference_on_device=True
        )


def atomics() -> Iterator[Case]:
    def totals(x: Tensor, bins: Tensor) -> Tensor:
        return x.new_zeros(4, x.size(1)).index_add_(0, bins, x)

    def binned(data: str) -> Arguments:
        return DATA[data](2048, 8), torch.randint(4, (2048,))

    for data in DATA:
        yield Case(f"agree-atomics-{data}", totals, totals, partial(binned, data))
    args = partial(binned, "normal")
    yield Case("diverge-atomics-lost-update", lambda x, i: totals(x[1:], i[1:]), totals, args)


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


def all_cases() -> dict[str, Case]:
    groups = cublas, cudnn, attention, float8, atomics, intrinsics, triton_kernels
    return {case.name: case for group in groups for case in group()}


def record(name: str, folder: Path, device: str) -> str:
    """Gives the reason if the device is too old for it."""
    case = all_cases()[name]
    if case.needs > (CPU if device == "cpu" else torch.cuda.get_device_capability()):
        return "it needs compute capability {}.{}".format(*case.needs)

    def subject(*args: Tensor) -> object:
        return case.subject(*(x.to(device) for x in args))

    subject.__qualname__ = name.partition("-")[2]
    torch.manual_seed(0)
    args = tuple(x.to(device if case.is_reference_on_device else "cpu") for x in case.arguments())
    with switched(*case.switches):
        subject(*args)  # What it raises would be recorded as a crash.
        options: dict[str, Any] = {"profile": case.profile, "backward": case.backward}
        difftest.record(folder / name, subject, case.reference, args, **options)
    return ""


def record_all(names: list[str], folder: Path, device: str) -> int:
    """Gives how many were recorded. An error may spoil CUDA for its process, which is replaced."""
    waiting, count = list(names), 0
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while waiting:
                name = waiting.pop(0)
                try:
                    why = worker.submit(record, name, folder, device).result()
                except Exception as error:
                    print(f"failed    {name}: {error!r:.300}", flush=True)
                    break
                print(f"skipped   {name}: {why}" if why else f"recorded  {name}", flush=True)
                count += not why
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description="Record what a GPU's kernels compute.")
    parser.add_argument("folder", type=Path, help="it gets a folder for each case")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="such as '*-cublas-*'")
    arguments = parser.parse_args()
    names = fnmatch.filter(all_cases(), arguments.only)
    if not names:
        parser.error(f"no case is named like {arguments.only}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --device cpu records what a CPU can")
    # The worker reads it when it imports Triton.
    os.environ["TRITON_INTERPRET"] = str(int(arguments.device == "cpu"))
    count = record_all(names, arguments.folder, arguments.device)
    size = sum(x.stat().st_size for x in arguments.folder.rglob("*") if x.is_file())
    print(f"{count} of {len(names)} cases are in {arguments.folder}, which has {size / 1e6:.1f} MB")
    raise SystemExit(0 if count else 1)


if __name__ == "__main__":
    main()
