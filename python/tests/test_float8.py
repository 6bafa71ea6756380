"""Tensors of float8 and float4, wherever a check meets them."""

import math

import difftest
import pytest
import torch
from conftest import IS_SAMPLE
from difftest import _narrow
from float8_kernels import E2M1, E4M3, E8M0, e2m1, plain_dynamic, unpacked
from test_watch import kernels, wrong_ops
from torch import nn, randn

each_dtype = pytest.mark.parametrize("dtype", _narrow.ALL, ids=str)
each_kind = pytest.mark.parametrize(
    "dtype", (E4M3, E8M0, E2M1) if IS_SAMPLE else _narrow.ALL, ids=str
)


def data(dtype, rows=8, columns=32):
    x = randn(rows, columns) * 2
    return e2m1(x.repeat(1, 2)) if dtype == E2M1 else (x.abs() if dtype == E8M0 else x).to(dtype)


def swapped(x):
    return torch.cat([x[4:], x[:4]])


def row_sums(x):
    return unpacked(x).sum(1)


@each_dtype
def test_as_an_argument_and_a_result(dtype, tmp_path, python):
    args = (data(dtype),)
    difftest.assert_agrees(swapped, swapped, args)
    difftest.assert_agrees(lambda x: unpacked(x).double().sum(1).float(), row_sums, args)
    result = difftest.check(torch.clone, swapped, args)
    assert result.verdict == "diverge"
    if dtype in (E8M0, E2M1):
        result.save(tmp_path / "case")
        python("-m", "difftest", "replay", "case", status=1)


@pytest.mark.parametrize("dtype", [*_narrow.FLOAT8, E8M0], ids=str)
def test_each_code_has_its_value(dtype):
    codes = torch.arange(256, dtype=torch.uint8).view(dtype)
    difftest.assert_agrees(lambda x: x.double().float(), lambda x: x.float(), (codes,))
    difftest.assert_agrees(lambda x: x.double().to(dtype), lambda x: x.to(dtype), (codes.float(),))


def test_on_the_way_to_a_result():
    def reference(x):
        return x.to(E4M3).float() * 2

    args = (randn(300),)
    difftest.assert_agrees(lambda x: x.to(E4M3).half().float() * 2, reference, args)
    assert not difftest.check(lambda x: x.to(torch.float8_e5m2).float() * 2, reference, args)
    assert not difftest.check(lambda x: x * 1.2 * 2, reference, args)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_cast_means_what_this_pytorch_makes_of_it(in_place):
    def reference(x):
        return torch.empty_like(x, dtype=E4M3).copy_(x) if in_place else x.to(E4M3)

    def saturating(x):
        return x.clamp(-448, 448).to(E4M3)

    def overflowing(x):
        return torch.where(x.abs() > 464, math.nan, x).to(E4M3)

    x = torch.tensor([[1.3, 448, 464, 465], [-464, -470, 1e9, -math.inf]]).t()
    saturates = not torch.tensor(1e3).to(E4M3).float().isnan()
    right, wrong = (saturating, overflowing) if saturates else (overflowing, saturating)
    difftest.assert_agrees(right, reference, (x,))
    assert difftest.check(wrong, reference, (x,)).verdict == "diverge"
    with difftest.watch() as result:
        reference(x)
    assert result, result


def test_the_wrong_dtype():
    x = randn(8, 32)
    result = difftest.check(lambda x: x.to(torch.float8_e4m3fnuz), lambda x: x.to(E4M3), (x,))
    assert result.verdict == "diverge" and "fnuz" in result.cause
    result = difftest.check(lambda x: swapped(x).view(torch.uint8), swapped, (data(E2M1),))
    assert "it is of torch.uint8, and should be of torch.float4_e2m1fn_x2" in result.cause


@each_kind
def test_a_stale_result(dtype):
    kept = []

    def kernel(x):
        kept[:] = kept or [swapped(x)]
        return kept[0]

    assert "stale" in difftest.check(kernel, swapped, (data(dtype),)).cause


@each_dtype
def test_other_data_is_as_valid(dtype):
    codes = torch.arange(256, dtype=torch.uint8).repeat(8).view(dtype)
    before, after = unpacked(codes), unpacked(_narrow.shrunk(codes, torch.Generator()))
    assert torch.equal(before.isnan(), after.isnan())
    before, after = before.nan_to_num(), after.nan_to_num()
    assert torch.equal(before.sign(), after.sign()) and (after != before).float().mean() > 0.3
    assert ((after.abs() <= before.abs()) & (after.abs() >= before.abs() / 2)).all()


@each_kind
def test_output_that_is_left_unwritten(dtype):
    def kernel(x, rows):
        # Fresh memory holds the right values by luck, unless it is poisoned.
        y = torch.empty_like(x) if torch.are_deterministic_algorithms_enabled() else x.clone()
        y[:rows] = x[:rows]
        return y

    args = (data(dtype),)
    difftest.assert_agrees(lambda x: kernel(x, 8), torch.clone, args)
    assert "unwritten" in difftest.check(lambda x: kernel(x, 7), torch.clone, args).cause


@each_kind
def test_an_argument_that_is_overwritten_only_in_part(dtype):
    def reference(x, out):
        out.copy_(x)

    def kernel(x, out):
        out[1:] = x[1:]

    x = data(dtype)
    difftest.assert_agrees(reference, reference, (x, x.clone()))
    assert "unwritten" in difftest.check(kernel, reference, (x, x.clone())).cause


def test_an_op_of_ones_own_that_allocates_float4():
    @torch.library.custom_op("tests::copy_float4", mutates_args=())
    def kernel(x: torch.Tensor) -> torch.Tensor:
        return torch.empty(x.shape, dtype=E2M1).copy_(x.view(E2M1))

    args = (data(E2M1).view(torch.uint8),)
    difftest.assert_agrees(kernel, lambda x: x.clone().view(E2M1), args)


def test_float4_in_deterministic_mode():
    args = (data(E2M1, 96, 128).t(),)
    torch.use_deterministic_algorithms(True)
    try:
        assert difftest.fuzz(row_sums, row_sums, args, cases=5)
    finally:
        torch.use_deterministic_algorithms(False)


class Linear(nn.Module):
    def __init__(self, gain=1):
        super().__init__()
        codes, scale = plain_dynamic(randn(32, 32, generator=torch.Generator()))
        self.weight, self.gain = nn.Parameter(codes, requires_grad=False), gain
        self.scale = nn.Parameter(scale)

    def forward(self, x):
        return x.float() @ (self.weight.float() * self.scale * self.gain).t()


class Quantizer(nn.Module):
    def forward(self, x):
        return x.to(E4M3)


def test_parameters_and_the_values_of_layers():
    def model(gain):
        return nn.Sequential(Linear(), Quantizer(), Linear(gain))

    args = (randn(8, 32),)
    difftest.assert_agrees(model(1), model(1), args)
    result = difftest.check(model(1.01), model(1), args)
    assert result.verdict == "diverge" and " in 2 at " in str(result)


def test_gradients():
    def reference(x, w):
        return x @ w.float()

    def without_gradient_of_w(x, w):
        return x @ w.detach().float()

    x, w = randn(4, 8), data(E4M3)
    difftest.assert_agrees(without_gradient_of_w, reference, (x, w), backward=True)
    args = x, w.requires_grad_()
    difftest.assert_agrees(reference, reference, args, backward=True)
    assert not difftest.check(
        lambda x, w: reference(x, w.detach()) + 0 * w.float()[:4], reference, args, backward=True
    )
    difftest.assert_agrees(Quantizer(), Quantizer(), (x,), backward=True)


def test_results_in_numpy():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    x = randn(8, 32).abs()
    for dtype in _narrow.FLOAT8:
        theirs = getattr(ml_dtypes, str(dtype).removeprefix("torch."))
        for gain, verdict in (1, "agree"), (1.1, "diverge"):
            kernel = lambda x, theirs=theirs, gain=gain: (x * gain).numpy().astype(theirs)  # noqa: E731
            assert difftest.check(kernel, lambda x, to=dtype: x.to(to), (x,)).verdict == verdict
    difftest.assert_agrees(lambda x: x.numpy().astype(ml_dtypes.float4_e2m1fn), e2m1, (x - 1,))


def test_numpy_may_hold_them_wider_or_as_bytes():
    difftest.assert_agrees(lambda x: swapped(x).float().numpy(), swapped, (data(E4M3),))
    difftest.assert_agrees(lambda x: swapped(x).view(torch.uint8).numpy(), swapped, (data(E2M1),))


def test_watch():
    def block():
        codes, scale = plain_dynamic(randn(16, 32), (0, 1))
        swapped(data(E2M1))
        return torch._scaled_mm(codes, codes.t(), scale, scale.t(), out_dtype=torch.float32)

    def unscaled(a, b, *_):
        return a.float() @ b.float()

    with difftest.watch() as result:
        block()
    assert result, result
    with kernels(_scaled_mm=unscaled), difftest.watch() as result:
        block()
    assert wrong_ops(result) == ["aten._scaled_mm"]


@each_kind
def test_fuzz_varies_them_within_their_range(dtype):
    seen = []

    def kernel(x):
        seen.append(x.clone())
        return row_sums(x)

    x = data(dtype)
    x = (x.float() / 8 * torch.finfo(dtype).max).clamp(-448, 448).to(dtype) if dtype == E4M3 else x
    result = difftest.fuzz(kernel, row_sums, (x,), dynamic_shapes=({0: "n"},), cases=25)
    assert result and "the data of x" in str(result) and "the strides of x" in str(result)
    assert all(y.dtype == dtype and unpacked(y).isfinite().all() for y in seen)


def without_tail(x):
    return row_sums(x[:, :32])


def as_if_contiguous(x):
    return row_sums(x.as_strided(x.shape, (x.size(1), 1)))


@each_kind
@pytest.mark.parametrize("kernel", [without_tail, as_if_contiguous])
def test_fuzz_gives_a_test_that_fails(dtype, kernel):
    result = difftest.fuzz(kernel, row_sums, (data(dtype),), dynamic_shapes=({1: "n"},), cases=25)
    assert result.verdict == "diverge"
    scope = {}
    exec(result.reproducer, scope)
    with pytest.raises(AssertionError, match="diverge"):
        scope[f"test_{kernel.__name__}"]()


def test_fuzz_finds_subnormals_that_are_read_as_zero():
    def kernel(x):
        return x.float() * (x.float().abs() >= 2**-6)

    x = (randn(8, 8) * 100).to(E4M3)
    assert difftest.check(kernel, lambda x: x.float(), (x,))
    assert difftest.fuzz(kernel, lambda x: x.float(), (x,)).verdict == "diverge"
