"""`fuzz` finds faults that `check` cannot see on the example, and blames no right kernel."""

import functools

import difftest
import fuzz_kernels_held_out  # noqa: F401  It adds to KERNELS.
import pytest
import torch
from conftest import IS_SAMPLE
from fuzz_kernels import KERNELS, randn
from torch.export import Dim

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
RIGHT = [(name, dtype) for name in KERNELS for dtype in DTYPES]
FAULTY = [
    (name, dtype, fault)
    for name, dtype in RIGHT
    for fault in KERNELS[name].faults
    if ":" not in fault or fault.startswith(f"{dtype}:")
]


@pytest.mark.parametrize(("name", "dtype"), RIGHT[::7] if IS_SAMPLE else RIGHT)
def test_a_right_kernel(name, dtype):
    subject, reference, example, shapes, _ = KERNELS[name]
    args, cases = example(DTYPES[dtype]), 20 if IS_SAMPLE else 100
    result = difftest.fuzz(subject, reference, args, dynamic_shapes=shapes, cases=cases)
    assert result, result


@pytest.mark.parametrize(("name", "dtype", "fault"), FAULTY[19::20] if IS_SAMPLE else FAULTY)
def test_a_fault(name, dtype, fault):
    right, reference, example, shapes, _ = KERNELS[name]
    subject, args = functools.partial(right, fault=fault), example(DTYPES[dtype])
    assert difftest.check(subject, reference, args)
    result = difftest.fuzz(subject, reference, args, dynamic_shapes=shapes)
    assert result.verdict == "diverge", result


M, N, K = (Dim(name, max=130) for name in "mnk")
TRITON = {
    "softmax": ([(4, 50)], [(Dim("rows", max=9), "width")]),
    "layer_norm": ([(4, 50), (50,), (50,)], [(Dim("rows", max=9), "n"), ("n",), ("n",)]),
    "matmul": ([(20, 40), (40, 20)], [(M, K), (K, N)]),
    "attention": ([(1, 70, 16)] * 3, [{1: N}] * 3),
    "swiglu": ([(8, 50)] * 2, [(M, N)] * 2),
    "column_sums": ([(100, 32)], [{0: "rows"}]),
}


@pytest.mark.parametrize("dtype", ["f16"] if IS_SAMPLE else ["f32", "f16"])
@pytest.mark.parametrize("name", ["softmax"] if IS_SAMPLE else TRITON)
def test_a_triton_kernel_lacks_only_strides(name, dtype):
    triton_kernels = pytest.importorskip("triton_kernels")
    kernel, (sizes, shapes) = getattr(triton_kernels, name), TRITON[name]

    def guarded(*args):
        assert all(x.is_contiguous() for x in args)
        return kernel(*args)

    fuzz = functools.partial(
        difftest.fuzz,
        reference=triton_kernels.KERNELS[kernel][0],
        args=randn(DTYPES[dtype], *sizes),
        dynamic_shapes=shapes,
        backward=name == "swiglu",
    )
    result = fuzz(guarded, cases=12 if IS_SAMPLE else 100)
    assert result and (IS_SAMPLE or result.cases["refused"]), result
    if not IS_SAMPLE:
        assert "the strides matter" in str(result := fuzz(kernel, cases=30)), result
