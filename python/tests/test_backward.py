import copy

import difftest
import pytest
import torch
import torch.nn.functional as F
from conftest import attention
from torch import nn, randn
from torch.utils.checkpoint import checkpoint

DTYPES = [torch.float32, torch.bfloat16]


def rms_norm(x, w):
    return (x.float() * (x.float().square().mean(-1, keepdim=True) + 1e-6).rsqrt() * w).to(x.dtype)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, fault):
        ctx.save_for_backward(x, w)
        ctx.fault = fault
        return rms_norm(x, w)

    @staticmethod
    def backward(ctx, grad):
        x, w, g = (y.float() for y in (*ctx.saved_tensors, grad))
        r = (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()
        radial = (g * w * x * r).mean(-1, keepdim=True) * (ctx.fault != "no radial term")
        of_w = (g * x * r)[ctx.fault == "lost row" :].sum(0).to(grad.dtype)
        return (
            (r * (g * w - x * r * radial)).to(grad.dtype),
            None if ctx.fault == "none" else of_w,
            None,
        )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("fault", "wrong"),
    [("", None), ("no radial term", "grad_of_x"), ("lost row", "grad_of_w"), ("none", "grad of w")],
)
def test_a_hand_written_backward_pass(dtype, fault, wrong):
    args = (randn(64, 256, dtype=dtype), randn(256, dtype=dtype))
    subject = lambda x, w: RmsNorm.apply(x, w, fault)  # noqa: E731
    assert difftest.check(subject, rms_norm, args)
    result = difftest.check(subject, rms_norm, args, backward=True)
    assert result.verdict == ("diverge" if wrong else "agree")
    assert [op["value"] for op in result.ops if op["verdict"] == "diverge"] == [wrong] * bool(wrong)


@pytest.mark.parametrize("dtype", DTYPES)
def test_fused_attention_and_the_formula_judge_each_other(dtype):
    args = tuple(randn(1, 2, 96, 32, dtype=dtype) for _ in range(3))
    fused = F.scaled_dot_product_attention
    difftest.assert_agrees(fused, attention, args, backward=True)
    difftest.assert_agrees(attention, fused, args, backward=True)
    leaks = lambda q, k, v: fused(q, k + 0.05 * (k - k.detach()), v)  # noqa: E731
    for reference in (fused, attention):
        assert difftest.check(leaks, reference, args, backward=True).verdict == "diverge"


def test_only_the_arguments_that_require_gradients_get_them():
    x, w = randn(8, 32, requires_grad=True), randn(32)
    assert difftest.check(lambda x, w: RmsNorm.apply(x, w, "none"), rms_norm, (x, w), backward=True)
    assert x.grad is None


def test_a_subject_without_a_backward_pass_diverges():
    result = difftest.check(lambda x: x.detach().exp(), torch.exp, (randn(9),), backward=True)
    assert "the reference gives grad of" in result.cause


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_parameters_of_modules(dtype):
    layers = (
        nn.Conv2d(3, 8, 3),
        nn.GroupNorm(2, 8),
        nn.SiLU(inplace=True),
        nn.Flatten(),
        nn.Linear(288, 16),
    )
    reference = nn.Sequential(*layers).to(dtype)
    subject, args = copy.deepcopy(reference), (randn(8, 3, 8, 8, dtype=dtype),)
    difftest.assert_agrees(subject, reference, args, backward=True)
    subject[0].weight.register_hook(lambda grad: grad * 1.05)
    result = difftest.check(subject, reference, args, backward=True)
    assert [op["value"] for op in result.ops if op["verdict"] == "diverge"] == ["grad_of_0.weight"]
    assert all(p.grad is None for p in (*subject.parameters(), *reference.parameters()))


def test_what_has_no_gradient_is_an_error():
    with pytest.raises(ValueError, match="no result of the reference has a gradient"):
        difftest.check(torch.argmax, torch.argmax, (randn(9),), backward=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_gradient_that_is_zero_but_for_rounding(dtype):
    def reference(x, shift):
        return (x + shift).softmax(-1)

    def subject(x, shift, leak=0):
        return (x + shift).float().softmax(-1).to(dtype) + leak * (shift - shift.detach())

    args = randn(64, 100, dtype=dtype), randn(64, 1, dtype=dtype)
    difftest.assert_agrees(subject, reference, args, backward=True)
    assert not difftest.check(lambda *x: subject(*x, 0.01), reference, args, backward=True)


def test_a_parameter_of_a_closure():
    w, args = nn.Parameter(randn(8, 8)), (randn(4, 8),)
    assert difftest.check(lambda x: F.linear(x, w.t()), lambda x: x @ w, args, backward=True)
    result = difftest.check(lambda x: x @ w.detach(), lambda x: x @ w, args, backward=True)
    assert result.verdict == "diverge"


def test_modules_without_a_parameter_in_common_have_no_gradient_to_judge():
    reference = nn.Embedding(9, 4)
    subject = nn.Sequential(copy.deepcopy(reference))
    result = difftest.check(subject, reference, (torch.arange(9),), backward=True)
    assert result.verdict == "inconclusive"


def test_a_gradient_of_zeros_that_has_no_memory():
    difftest.assert_agrees(torch.sgn, torch.sgn, (randn(9),), backward=True)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_checkpoint_has_the_same_gradients(is_reentrant):
    def subject(x):
        return checkpoint(torch.tanh, x, use_reentrant=is_reentrant)

    difftest.assert_agrees(subject, torch.tanh, (randn(8, 16),), backward=True)


def test_a_result_that_is_detached_in_the_reference_alone():
    def loss(detach):
        return lambda x: (x.tanh(), detach(x).exp())

    result = difftest.check(loss(torch.clone), loss(torch.detach), (randn(9),), backward=True)
    assert result.verdict == "diverge"
