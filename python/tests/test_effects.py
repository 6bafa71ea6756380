"""What kernels get wrong besides values."""

import gc
import itertools
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import difftest
import numpy as np
import pytest
import torch
from torch import nn, randn


def diverges(subject, reference, args, **options):
    result = difftest.check(subject, reference, args, **options)
    assert result.verdict == "diverge", result
    return result.cause


def softmax(x):
    return x.softmax(-1)


def test_a_changed_argument():
    def scratches(x):
        return x.sub_(x.amax(-1, keepdim=True)).softmax(-1)

    assert "changed the argument x" in diverges(scratches, softmax, (randn(4, 9),))


def test_a_write_beside_a_strided_argument():
    def overruns(x):
        x.as_strided([1], [1], 1).zero_()
        return x.exp()

    assert "1 of the elements" in diverges(overruns, torch.exp, (randn(20)[::2],))


def test_a_changed_weight_of_a_closure():
    w = randn(4, 4)
    before = w.clone()

    def spoils(x):
        y = x @ w
        w.zero_()
        return y

    assert "changed" in diverges(spoils, lambda x: x @ w, (randn(3, 4),))
    assert torch.equal(w, before)


def test_a_write_that_is_missing_or_wrong():
    def step(p, g):
        p.add_(g, alpha=-0.1)

    args = (randn(50), randn(50))
    assert difftest.check(lambda p, g: (p.copy_(p - 0.1 * g), None)[1], step, args)
    diverges(lambda p, g: None, step, args)
    diverges(lambda p, g: step(p, g * 1.001), step, args)


def test_aliases():
    x = (randn(4, 6),)
    assert "is an alias of the argument" in diverges(lambda x: x, torch.clone, x)
    assert "is an alias of the argument" in diverges(torch.Tensor.numpy, torch.clone, x)
    assert "is a copy" in diverges(lambda x: x.t().clone(), torch.t, x)
    assert "is an alias of result[0]" in diverges(
        lambda x: (x.exp(),) * 2, lambda x: (x.exp(), x.exp()), x
    )
    # Parts of one buffer share no element.
    assert difftest.check(
        lambda x: x.exp().chunk(2, 1), lambda x: (x[:, :3].exp(), x[:, 3:].exp()), x
    )


def test_results_that_are_missing_or_extra():
    both = lambda x: {"y": x.exp(), "n": x.sum()}  # noqa: E731
    one = lambda x: {"y": x.exp()}  # noqa: E731
    assert "the reference gives result['n']" in diverges(one, both, (randn(5),))
    assert "the subject gives result['n']" in diverges(both, one, (randn(5),))
    assert "should be 5 f32" in diverges(lambda x: x.exp()[None], torch.exp, (randn(5),))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_unwritten_output_shows_even_where_the_memory_holds_the_right_values(dtype):
    x = (randn(100) * 9).to(dtype)

    def skips_the_tail(x):
        y = torch.empty_like(x)
        if not torch.are_deterministic_algorithms_enabled():
            y.copy_(x * 2)  # As an allocator may, which hands out an earlier result's memory.
        y[:96] = x[:96] * 2
        return y

    assert "left unwritten" in diverges(skips_the_tail, lambda x: x * 2, (x,))


def test_an_output_argument_that_held_the_right_values_already():
    def reference(x, out):
        torch.exp(x, out=out)

    def skips_the_tail(x, out):
        out[:96] = x[:96].exp()

    x = randn(100)
    assert "left unwritten" in diverges(skips_the_tail, reference, (x, x.exp()))
    assert difftest.check(reference, reference, (x, x.exp()))
    assert difftest.check(
        lambda x, out: (out.add_(x.exp()), None)[1], reference, (x, torch.zeros(100))
    )


@pytest.mark.parametrize("key", [lambda x: x.shape, torch.Tensor.data_ptr])
@pytest.mark.parametrize("x", [randn(4, 9), torch.arange(36.0).view(4, 9)])
def test_a_result_that_is_kept_from_the_last_call(key, x):
    cache = {}

    def remembers(x):
        return cache.setdefault(key(x), x.sin()).clone()

    assert "kept from the last call" in diverges(remembers, torch.sin, (x,))


def test_a_sum_that_is_not_cleared_between_calls():
    total = torch.zeros(9)
    assert "from call to call" in diverges(
        lambda x: total.add_(x.sum(0)).clone(), lambda x: x.sum(0), (randn(4, 9),)
    )
    assert not total.any()


def test_a_fault_of_the_first_call_alone():
    calls = []
    diverges(
        lambda x: (calls.append(1), x.exp() * (2 if len(calls) == 1 else 1))[1],
        torch.exp,
        (randn(9),),
    )


def test_a_buffer_that_is_used_again_and_weights_that_are_packed_once_are_right():
    out, packed = torch.empty(4, 4), []

    def kernel(x, w):
        packed[:] = packed or [w.t().clone()]
        return torch.mm(x, packed[0].t(), out=out)

    difftest.assert_agrees(kernel, torch.mm, (randn(4, 8), randn(8, 4)))
    difftest.assert_agrees(torch.sign, torch.sign, (randn(9),))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(8, 4))
        self.position, self.seen = 0, torch.zeros(0, 4)

    def forward(self, x):
        self.cache[self.position] = x.tanh()
        self.position += 1
        self.seen = torch.cat([self.seen, x[None]])
        return self.cache.sum(0) + self.seen.sum(0)


def test_state_that_both_sides_keep_is_no_fault_and_is_put_back():
    subject, reference = Decoder(), Decoder()
    difftest.assert_agrees(subject, reference, (randn(4),))
    difftest.assert_agrees(reference, reference, (randn(4),))
    for module in (subject, reference):
        assert (module.position, len(module.seen), bool(module.cache.any())) == (0, 0, False)


def test_the_users_tensors_and_random_state_stay():
    def noisy(x, xs):
        random.random(), np.random.rand(), torch.rand(1), xs.append(1)
        return x.mul_(2).t_()

    x, xs = randn(3, 4), []
    before = (
        x.clone(),
        x._version,
        torch.get_rng_state(),
        random.getstate(),
        np.random.get_state()[2],
    )
    difftest.assert_agrees(noisy, lambda x, xs: x.mul_(2).t_(), (x, xs))
    after = x, x._version, torch.get_rng_state(), random.getstate(), np.random.get_state()[2]
    assert all(
        torch.equal(a, b) if torch.is_tensor(a) else a == b
        for a, b in zip(before, after, strict=True)
    )
    assert not xs
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_subject_that_raises_has_crashed():
    def broken(x):
        raise ValueError("no such tile")

    assert difftest.check(broken, torch.exp, (randn(3),)).verdict == "crash"
    with pytest.raises(AssertionError, match="ValueError: no such tile") as raised:
        difftest.assert_agrees(broken, torch.exp, (randn(3),))
    assert isinstance(raised.value.__cause__, ValueError)


def test_a_write_that_the_subject_forgets_to_a_tensor_of_a_closure():
    total = torch.zeros(9)

    def reference(x):
        total.add_(x)
        return x * 2

    args = (randn(9),)
    assert difftest.check(lambda x: x * 2, reference, args).verdict == "inconclusive"
    diverges(lambda x: x * 2 + 0 * total, reference, args)
    assert difftest.check(lambda x: (total.copy_(total + x), x + x)[1], reference, args)


def test_strides_of_an_argument_that_are_changed():
    diverges(lambda x, w: x @ w.t_(), lambda x, w: x @ w.t(), (randn(4, 8), randn(8, 8)))


def test_a_later_call_that_raises_or_is_wrong():
    def in_turns(*factors):
        factors = itertools.cycle(factors)
        return lambda x: x * next(factors)

    args = (randn(9),)
    assert "from call to call" in diverges(in_turns(2, 7), in_turns(2), args)
    result = difftest.check(in_turns(2, *[None] * 9), in_turns(2), args)
    assert result.verdict == "crash"
    assert "this later one did" in result.cause


def test_memory_that_is_never_zeroed_and_leaves_no_nan():
    def zeros_by_luck(size, dtype):
        fresh = torch.empty(size, dtype=dtype)
        return fresh if torch.are_deterministic_algorithms_enabled() else fresh.zero_()

    def counts(i):
        return zeros_by_luck(4, torch.int32).index_add_(0, i, torch.ones_like(i, dtype=torch.int32))

    def heaviest_row(x):
        return (zeros_by_luck(8, x.dtype) + x.sum(1)).argmax()

    indices, x = torch.arange(32) % 4, randn(8, 16) + torch.arange(8.0)[:, None]
    assert "uninitialized" in diverges(counts, lambda i: i.bincount().int(), (indices,))
    assert "uninitialized" in diverges(heaviest_row, lambda x: x.sum(1).argmax(), (x,))


def test_poison_that_a_later_call_inherits_is_still_judged():
    def kernel(x):
        return x.exp() + (float("nan") if torch.are_deterministic_algorithms_enabled() else 0)

    assert "uninitialized" in diverges(kernel, torch.exp, (randn(8, 16),))


def test_a_row_that_is_kept_from_the_first_call():
    first = []

    def kernel(x):
        first[:] = first or [x[-1].exp()]
        return torch.cat([x[:-1].exp(), first[0][None]])

    assert "kept from the last call" in diverges(kernel, torch.exp, (randn(8, 16),))


def test_threads_take_turns():
    def verdict(factor):
        return difftest.check(lambda x: x.exp() * factor, torch.exp, (randn(64, 64),)).verdict

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(verdict, [1, 1.01] * 6)) == ["agree", "diverge"] * 6
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_copies_of_the_arguments_are_freed_without_a_collection():
    copies = []

    def kernel(x):
        copies.append(weakref.ref(x))
        return x.exp()

    difftest.assert_agrees(kernel, kernel, (randn(9),))  # The first imports much.
    gc.disable()
    try:
        copies.clear()
        difftest.assert_agrees(kernel, kernel, (randn(9),))
        assert {x() is None for x in copies} == {True}
    finally:
        gc.enable()
