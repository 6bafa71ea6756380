"""Right and wrong kernels in float8 and float4."""

import functools

import difftest
import pytest
from conftest import IS_SAMPLE
from float8_kernels import KERNELS

FAULTS = [(name, fault) for name, (*_, faults) in KERNELS.items() for fault in faults]


@pytest.mark.parametrize("name", KERNELS)
def test_a_right_kernel(name):
    kernel, reference, arguments, _ = KERNELS[name]
    difftest.assert_agrees(kernel, reference, arguments())


@pytest.mark.parametrize(("name", "fault"), FAULTS[:: 3 if IS_SAMPLE else 1])
def test_a_fault(name, fault):
    kernel, reference, arguments, _ = KERNELS[name]
    result = difftest.check(functools.partial(kernel, fault=fault), reference, arguments())
    assert result.verdict == "diverge", result


@pytest.mark.parametrize("name", ["mxfp8", "mxfp4", "nvfp4"])
def test_a_reference_that_works_on_bits(name):
    on_bits, plain, arguments, _ = KERNELS[name]
    args = arguments()
    difftest.assert_agrees(plain, on_bits, args)
    result = difftest.check(functools.partial(on_bits, fault="truncates"), on_bits, args)
    assert result.verdict == "diverge", result


@pytest.mark.parametrize("name", list(KERNELS)[:: 4 if IS_SAMPLE else 1])
def test_a_right_kernel_passes_fuzzing(name):
    kernel, reference, arguments, _ = KERNELS[name]
    shapes = {"x": {0: "rows"}} if name not in ("decode", "blockwise") else None
    cases = 10 if IS_SAMPLE else 40
    result = difftest.fuzz(kernel, reference, arguments(), dynamic_shapes=shapes, cases=cases)
    assert result, result
