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


BUGS: dict[str, tuple[Call, torch.Tensor]] = {
    "add-scalar-with-alpha-fails": (lambda x: aten.add.Scalar(x, 1, 2), torch.ones(1)),
    "atanh-cancels-near-zero": (torch.atanh, torch.full([16], 1e-6)),
    "remainder-is-inexact": (lambda x: torch.remainder(x, 0.7), torch.full([16], 1e7)),
    "quantize-refuses-f16": (quantize, torch.ones(1, dtype=torch.float16)),
    "batch-norm-statistics-dtype": (saved_mean, torch.ones(1, 1, dtype=torch.bfloat16)),
}


def compare(call: Call, x: torch.Tensor) -> str:
    right = call(x)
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
