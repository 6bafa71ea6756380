"""Subjects whose bits change from call to call: rightly, as atomic sums do, or by a race."""

import itertools

import difftest
import pytest
import torch
from torch import randn


def column_sums(x, workspace=None):
    return x.sum(0)


def atomic(spoil=lambda call, y: y):
    """It adds the rows in another order in each call, as atomics would."""
    calls = itertools.count()

    def kernel(x, workspace=None):
        call = next(calls)
        total = torch.zeros(x.size(1))
        for row in x[torch.randperm(len(x), generator=torch.Generator().manual_seed(call))]:
            total += row
        return spoil(call, total)

    return kernel


def test_another_order_in_each_call_is_no_fault():
    x, kernel = randn(40, 32), atomic()
    assert not torch.equal(kernel(x), kernel(x))
    difftest.assert_agrees(kernel, column_sums, (x,))


@pytest.mark.parametrize("unlucky", range(5))
def test_an_update_that_is_lost_in_any_call_on_the_same_data(unlucky):
    x = randn(40, 32)
    kernel = atomic(lambda call, y: y - x[7] * (call == unlucky))
    result = difftest.check(kernel, column_sums, (x,))
    assert result.verdict == "diverge"
    assert ("a race" in result.cause) == (unlucky > 0) and "uninitialized" not in result.cause


def test_a_race_in_the_poisoned_call_of_a_steady_kernel():
    calls = itertools.count()
    result = difftest.check(
        lambda x: x[int(next(calls) == 1) :].sum(0), column_sums, (randn(9, 8),)
    )
    assert result.verdict == "diverge" and "a race" in result.cause


def test_a_steady_fault_is_not_blamed_on_fresh_memory():
    result = difftest.check(atomic(lambda _, y: y * 2), column_sums, (randn(40, 32),))
    assert "is scaled by 2" in result.cause and "uninitialized" not in result.cause


def test_atomic_sums_into_memory_that_is_not_cleared():
    def uncleared(_, y):
        return y + (torch.empty_like(y) if torch.are_deterministic_algorithms_enabled() else 0)

    result = difftest.check(atomic(uncleared), column_sums, (randn(40, 32),))
    assert result.verdict == "diverge" and "uninitialized" in result.cause


def test_fuzz_tells_changing_bits_from_reading_an_argument():
    args = randn(40, 32), randn(32)
    assert difftest.fuzz(atomic(), column_sums, args, cases=6)

    kernel = atomic()
    args = args[0], args[0][0].clone()
    result = difftest.fuzz(lambda x, first: kernel(x[1:]) + first, column_sums, args, cases=6)
    assert result.verdict == "inconclusive" and "only the subject reads" in result.cause
