"""Real Triton kernels. Its interpreter runs them on a CPU, but has no arithmetic in bf16."""

import functools

import difftest
import pytest
import torch

pytest.importorskip("triton")
from triton_kernels import KERNELS, softmax, swiglu

CASES = [(kernel, fault) for kernel, (_, _, faults) in KERNELS.items() for fault in ["", *faults]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize(("kernel", "fault"), CASES, ids=lambda x: getattr(x, "__name__", x))
def test_a_kernel(kernel, fault, dtype):
    reference, shapes, _ = KERNELS[kernel]
    args = [torch.randn(shape).add(0.25).to(dtype) for shape in shapes]
    if kernel is softmax:
        args = [args[0].repeat(1, 2)[:, :200]]
    subject = functools.partial(kernel, fault=fault)
    result = difftest.check(subject, reference, args, backward=kernel is swiglu)
    assert result.verdict == ("diverge" if fault else "agree"), result


def test_a_kernel_is_no_reference():
    result = difftest.check(lambda x: x.softmax(-1), softmax, (torch.randn(4, 30),))
    assert result.verdict == "unsupported"
