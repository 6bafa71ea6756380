"""Shows each bug of docs/reference/findings.md under torch.compile, with no part of difftest.

    python confirm_inductor.py [NAME...]

The right result is eager PyTorch's.
"""

import sys
from collections.abc import Callable

import torch
import torch.ao.quantization.fx._decomposed  # It registers quantized_decomposed.

Call = Callable[[torch.Tensor], torch.Tensor]
aten = torch.ops.aten


def quantize(x: torch.Tensor) -> torch.Tensor:
    return torch.ops.quantized_decomposed.quantize_per_tensor(x, 1.0, 0, -128, 127, torch.int8)


def saved_mean(x: torch.Tensor) -> torch.Tensor:
    return torch.native_batch_norm(x, None, None, torch.zeros(1), torch.ones(1), False, 0, 1e-5)[1]


def quantize_to_int32(x: torch.Tensor) -> torch.Tensor:
    return torch.ops.quantized_decomposed.quantize_per_tensor.tensor(
        x, torch.tensor(1.0), torch.tensor(0), -(2**31), 2**31 - 1, torch.int32
    )


def resize(x: torch.Tensor) -> torch.Tensor:
    return aten.upsample_bilinear2d(x, [3, 2], False, 1.1)[..., 1, :]


def fake_quantize(x: torch.Tensor) -> torch.Tensor:
    zero_point = torch.ones(1, dtype=torch.int32)
    return torch.fake_quantize_per_channel_affine(x, torch.ones(1), zero_point, 0, 1, 255)


def shift_rows(x: torch.Tensor) -> torch.Tensor:
    x[1:].copy_(x[:-1].clone())
    return x[-1]


def add_scaled_product(x: torch.Tensor) -> torch.Tensor:
    return torch.add(x[0], x @ x, alpha=6)


BUGS: dict[str, tuple[Call, torch.Tensor]] = {
    "add-scalar-with-alpha-fails": (lambda x: aten.add.Scalar(x, 1, 2), torch.ones(1)),
    "atanh-cancels-near-zero": (torch.atanh, torch.full([16], 1e-6)),
    "remainder-is-inexact": (lambda x: torch.remainder(x, 0.7), torch.full([16], 1e7)),
    "quantize-refuses-f16": (quantize, torch.ones(1, dtype=torch.float16)),
    "batch-norm-statistics-dtype": (saved_mean, torch.ones(1, 1, dtype=torch.bfloat16)),
    "clone-dropped-before-copy": (shift_rows, torch.arange(256.0).view(4, 64)),
    "alpha-lost-in-fused-product": (add_scaled_product, torch.ones(2, 2)),
    "erf-cancels-near-zero": (torch.erf, torch.full([16], 1e-6)),
    "any-of-uint8-is-bool": (lambda x: x.any(1), torch.ones(1, 1, dtype=torch.uint8)),
    "bmm-int32-gives-int64": (lambda x: x[:, :1].bmm(x), torch.ones(1, 2, 2, dtype=torch.int32)),
    "quantize-to-int32-truncates": (quantize_to_int32, torch.tensor(0.75)),
    "resize-to-same-size-scales": (resize, torch.arange(15.0).view(1, 1, 3, 5)),
    "fake-quantize-reads-zero-point": (fake_quantize, torch.ones(1)),
}


def compare(call: Call, x: torch.Tensor) -> str:
    right = call(x.clone())
    try:
        given = torch.compile(call, fullgraph=True)(x)
    except Exception as error:
        return "reproduces: it fails with " + " ".join(str(error).split())[:120]
    if given.dtype == right.dtype and torch.allclose(given, right, 1e-3, 0, equal_nan=True):
        return "does not reproduce"
    shown = [f"{y.flatten()[:2].tolist()} in {y.dtype}" for y in (given, right)]
    return f"reproduces: {shown[0]}, not {shown[1]}"


if __name__ == "__main__":
    print("PyTorch", torch.__version__)
    for name in sys.argv[1:] or BUGS:
        print(f"{name}: {compare(*BUGS[name])}", flush=True)
