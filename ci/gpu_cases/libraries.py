"""The kernels that PyTorch calls: cuBLAS, cuDNN, attention, float8 and atomics."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from gpu_cases.case import (
    ADA,
    AMPERE,
    BF16,
    BLACKWELL,
    CPU,
    DATA,
    DTYPES,
    E4M3,
    F16,
    F32,
    HOPPER,
    MATMUL,
    TF32,
    VOLTA,
    Arguments,
    Case,
    Function,
    drawn,
    factors,
    switched,
    widened_product,
)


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
