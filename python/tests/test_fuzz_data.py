"""What the example implies stays true in every case, so that a right kernel is not blamed."""

from unittest import mock

import difftest
import pytest
import torch
import torch.nn.functional as F
from conftest import IS_SAMPLE
from difftest._fuzz.example import Example
from torch.export import Dim

N = Dim("n", max=300)


def calls(reference, args, shapes):
    """The arguments of each case. `check` calls the subject on further data of its own."""
    seen, varied = [], Example.varied

    def noting(example, variation):
        seen.append(varied(example, variation))
        return seen[-1]

    with mock.patch.object(Example, "varied", noting):
        cases = 10 if IS_SAMPLE else 60
        result = difftest.fuzz(reference, reference, args, dynamic_shapes=shapes, cases=cases)
    assert result, result
    return [args for args, _ in seen]


def test_signs_and_ranges():
    args = torch.randn(8, 32).exp(), -torch.randn(8, 32).exp(), torch.rand(8, 32)
    args += (torch.rand(8, 32) * 0.09 + 0.9, torch.rand(8, 32) * 2 - 1)
    for positive, negative, unit, decay, signed in calls(lambda *x: sum(x), args, [{1: N}] * 5):
        assert (positive > 0).all() and (negative < 0).all()
        assert (unit > 0).all() and (unit < 1).all() and (signed.abs() <= 1).all()
        assert (decay >= 0.9).all() and (decay <= 0.99).all()


def test_norms():
    x = torch.randn(8, 32)
    args = x.softmax(1), x.log_softmax(1), F.normalize(x)
    for probabilities, logs, directions in calls(lambda *x: sum(x), args, [{1: N}] * 3):
        for total in probabilities.sum(1), logs.exp().sum(1), directions.norm(dim=1):
            torch.testing.assert_close(total, torch.ones(8))


def test_order():
    args = torch.randn(32), torch.linspace(-3, 3, 32)
    assert all((y.diff() >= 0).all() for _, y in calls(torch.add, args, [(N,)] * 2))


def test_whole_floats_and_constants():
    args = torch.randn(32), torch.randint(-8, 8, [32]).float(), torch.zeros(32)
    for _, codes, zeros in calls(lambda *x: sum(x), args, [{0: N}] * 3):
        assert torch.equal(codes, codes.round()) and codes.abs().max() <= 8 and not zeros.any()


def behind(size):
    return torch.arange(size)[:, None] - torch.arange(size)


MASKS = {
    "causal": lambda n: behind(n) >= 0,
    "future": lambda n: behind(n) < 0,
    "window": lambda n: (behind(n) >= 0) & (behind(n) < 5),
    "added": lambda n: torch.zeros(n, n).masked_fill(behind(n) < 0, -torch.inf),
    "finite": lambda n: torch.zeros(n, n).masked_fill(behind(n).abs() > 3, -1e9),
    "ones": lambda n: torch.ones(2, n, n).tril(),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_keeps_its_band(name):
    args = torch.randn(24, 24), MASKS[name](24)
    for x, mask in calls(lambda x, mask: x + mask, args, [{-1: N, -2: N}] * 2):
        assert torch.equal(mask, MASKS[name](len(x)))


def test_padding_stays_at_the_end_and_leaves_something():
    is_token = torch.arange(24) < torch.tensor([[24], [9], [17]])
    args = torch.randn(3, 24) * is_token, is_token, is_token.long()
    for x, *masks in calls(lambda x, a, b: x * a + b, args, [{0: Dim("b", max=9), 1: N}] * 3):
        assert (masks[1].diff() <= 0).all() and masks[0][:, 0].all()
        assert torch.equal(masks[0], masks[1] == 1) and not x[~masks[0]].any()


def test_a_causal_mask_with_padding():
    given = (behind(24) >= 0) & (torch.arange(24) < torch.tensor([24, 10])[:, None, None])
    for _, mask in calls(torch.mul, (torch.randn(24, 24), given), [{-1: N, -2: N}] * 2):
        assert torch.equal(mask, (behind(mask.size(1)) >= 0) & mask[:, -1:])


@pytest.mark.parametrize("is_interleaved", [False, True])
def test_rotary_tables(is_interleaved):
    angles = torch.arange(20)[:, None] * torch.rand(8)
    angles = angles.repeat_interleave(2, 1) if is_interleaved else angles.repeat(1, 2)
    args = torch.randn(20, 16), angles.cos(), angles.sin()
    for _, cos, sin in calls(torch.addcmul, args, [(N, 2 * Dim("d", max=40))] * 3):
        torch.testing.assert_close(cos**2 + sin**2, torch.ones_like(cos))
        assert torch.equal(*((cos[:, ::2], cos[:, 1::2]) if is_interleaved else cos.chunk(2, 1)))


def test_offsets_and_their_longest():
    def reference(x, ours, theirs, longest):
        return x.cumsum(0)[ours[1:] - 1] + x[theirs[:-1]]

    offsets = torch.tensor([0, 10, 35, 48], dtype=torch.int32)
    args = torch.randn(48, 64), offsets, offsets.clone(), 25
    batch = Dim("batch", max=8) + 1
    for x, ours, theirs, longest in calls(reference, args, ({0: N}, (batch,), (batch,), None)):
        assert ours[0] == 0 and ours[-1] == len(x) and torch.equal(ours, theirs)
        assert ours.diff().min() > 0 and ours.diff().max() == longest


def test_counts_add_up():
    def reference(x, counts):
        return torch.stack([part.sum() for part in x.split(counts.tolist())])

    args = torch.randn(40), torch.tensor([7, 21, 12])
    for x, counts in calls(reference, args, ({0: Dim("n", min=3, max=300)}, None)):
        assert counts.sum() == len(x) and counts.min() > 0


def test_lengths_stay_within_their_axis():
    def reference(x, lengths):
        return (x * (torch.arange(x.size(1)) < lengths[:, None])).sum(1)

    args = torch.randn(3, 100), torch.tensor([40, 7, 22])
    for x, lengths in calls(reference, args, ({1: N}, None)):
        assert lengths.min() >= 1 and lengths.max() <= x.size(1)


def test_permutations_positions_and_marks():
    def reference(x, order, positions, targets):
        return x[order] + x[positions] + x[targets.clamp(min=0)]

    targets = torch.randint(32, [32]).index_fill(0, torch.tensor([20, 21, 22]), -100)
    args = torch.randn(32, 64), torch.randperm(32), torch.arange(32), targets
    for x, order, positions, targets in calls(reference, args, [{0: N}] * 4):
        assert order.sort().values.tolist() == positions.tolist() == list(range(len(x)))
        assert ((targets == -100) | ((targets >= 0) & (targets < len(x)))).all()


def test_a_paged_cache():
    def reference(pages, table, lengths):
        rows = pages[table].flatten(1)
        return (rows * (torch.arange(rows.size(1)) < lengths[:, None])).sum(1)

    table = torch.tensor([[5, 90, 7, 33], [60, 2, -1, -1]])
    args = torch.randn(100, 16), table, torch.tensor([57, 20])
    for _, table, lengths in calls(reference, args, {"table": {1: Dim("pages", max=20)}}):
        assert (lengths <= (table >= 0).sum(1) * 16).all()
        assert len(table[table >= 0].unique()) == (table >= 0).sum()


def test_a_matrix_stays_definite():
    x = torch.randn(12, 12)
    args = x @ x.T + 12 * torch.eye(12), torch.randn(12)
    for matrix, _ in calls(torch.mv, args, [(N, N), (N,)]):
        assert torch.equal(matrix, matrix.T) and torch.linalg.eigvalsh(matrix).min() > 11


def test_integers_follow_the_size_that_they_equal():
    def reference(x, shape, n, block, other):
        return F.layer_norm(x, shape) / n

    args = torch.randn(4, 64), (64,), 64, 64, 64
    for x, shape, n, block, other in calls(reference, args, {"x": {1: N}, "other": Dim.STATIC}):
        assert shape == (n,) == x.shape[1:] and block == other == 64


def test_integers_stay_within_an_axis():
    def reference(x, length, position):
        return x[:length].sum() + x[position:].sum()

    for x, length, position in calls(reference, (torch.randn(128), 100, 90), {"x": (N,)}):
        assert (length, position) == (min(100, len(x)), min(90, len(x) - 1))


def test_aliases_stay():
    def reference(q, k, v, again, ahead, behind):
        return q * k + v + again, ahead - behind

    def subject(q, k, v, again, ahead, behind):
        assert again is q and ahead.storage_offset() == behind.storage_offset() + 1
        assert k.data_ptr() - q.data_ptr() == v.data_ptr() - k.data_ptr() == q[0].nbytes
        return reference(q, k, v, again, ahead, behind)

    (q, k, v), x = torch.randn(10, 48).chunk(3, 1), torch.randn(31)
    args, shapes = (q, k, v, q, x[1:], x[:-1]), [(N, "d")] * 4 + [("m",)] * 2
    result = difftest.fuzz(subject, reference, args, dynamic_shapes=shapes, cases=20)
    assert result and not result.cases["refused"], result


def test_gradients_and_kinds_of_tensors_stay():
    def step(weight, other):
        assert isinstance(weight, torch.nn.Parameter) and weight.requires_grad
        assert other.dtype == torch.bfloat16 and not other.requires_grad
        return weight.detach() - weight.grad * other

    weight = torch.nn.Parameter(torch.randn(20))
    weight.grad = torch.randn(20)
    args = weight, torch.randn(20).bfloat16()
    result = difftest.fuzz(step, step, args, dynamic_shapes=[(N,)] * 2, cases=12)
    assert result and not result.cases["skipped"], result
