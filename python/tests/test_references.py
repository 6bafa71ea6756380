"""Each kind of reference passes a right subject and refuses a wrong one."""

import copy
import dataclasses
import functools
import itertools
import math
import random

import difftest
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import attention, scaled
from torch import nn, randn


@dataclasses.dataclass
class Batch:
    x: torch.Tensor
    scale: float


def writes_through_views(x):
    y = torch.zeros(4, 16)
    y[:, :8] = x.sin()
    y[1:].t()[8:].add_(x[1:].t().exp())
    y.unsqueeze_(0).transpose_(1, 2)
    return y


def autocast_mlp(x, w):
    with torch.autocast("cpu", torch.bfloat16):
        return F.linear(F.gelu(F.linear(x, w)), w)


def in_inference_mode(x, w):
    with torch.inference_mode():
        return F.layer_norm(F.linear(x, w), [32]).softmax(-1)


def rotary(x, angles):
    pairs = torch.view_as_complex(x.view(4, 8, 2)) * torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(pairs).flatten(1)


def with_out(x):
    out = torch.empty(0)
    torch.logaddexp(x, x.flip(0), out=out)
    return out


def experts(x, gate, w):
    weights, chosen = (x @ gate).softmax(-1).topk(2)
    y = torch.zeros_like(x)
    for expert in range(len(w)):
        rows, place = torch.where(chosen == expert)
        y.index_add_(0, rows, (x[rows] @ w[expert]) * weights[rows, place, None])
    return y


def ragged(x, offsets):
    ends = offsets.tolist()
    return torch.stack([x[a:b].mean(0) for a, b in itertools.pairwise(ends)])


def aliased():
    x = randn(6, 8)
    return x[:4], x[2:]


REFERENCES = {
    "nested": (
        lambda d, pair: {"sum": d["x"] + pair[0], "parts": [pair[1].exp(), (d["x"].sum(), None)]},
        lambda: ({"x": randn(8)}, [randn(8), randn(3)]),
    ),
    "dataclass": (lambda batch: batch.x.tanh() * batch.scale, lambda: (Batch(randn(9), 0.3),)),
    "numbers": (lambda x, n: (x.square().sum().item(), x.numel() * n), lambda: (randn(99), 3)),
    "item": (lambda x: x - x.mean().item(), lambda: (randn(999) + 1,)),
    "strided": (lambda a, b: a @ b, lambda: (randn(16, 40)[:, 3::2], randn(7, 19).t())),
    "expanded": (lambda a, b: a * b, lambda: (randn(1, 5).expand(4, 5), randn(4, 5))),
    "aliased": (lambda a, b: a.mul_(1.1) + b, aliased),
    "as_strided": (lambda x: x.as_strided([3, 3], [2, 1], 1).exp(), lambda: (randn(20)[4:],)),
    "writes": (writes_through_views, lambda: (randn(4, 8),)),
    "out": (with_out, lambda: (randn(4, 8),)),
    "foreach": (lambda xs: torch._foreach_mul(xs, 0.3), lambda: ([randn(5), randn(7)],)),
    "branch": (lambda x: x.exp() if x.sum() > 0 else x.cos(), lambda: (randn(50),)),
    "cond": (lambda x: torch.cond(x.sum() > 0, torch.exp, torch.cos, (x,)), lambda: (randn(50),)),
    "mask": (lambda x: x[x > 0].log(), lambda: (randn(50),)),
    "autocast": (autocast_mlp, lambda: (randn(8, 32), randn(32, 32) / 6)),
    "inference": (in_inference_mode, lambda: (randn(8, 32), randn(32, 32) / 6)),
    "complex": (rotary, lambda: (randn(4, 16), randn(4, 8))),
    "fft": (
        lambda x: torch.fft.irfft(torch.fft.rfft(x).conj() * 0.5j + 1),
        lambda: (randn(3, 32),),
    ),
    "constants": (lambda x: x * torch.tensor([0.1, 0.2]) + math.pi, lambda: (randn(9, 2),)),
    "no arguments": (lambda: torch.linspace(0, 3, 50).sin(), tuple),
    "decomposed": (
        lambda x, y: F.huber_loss(x, y) + x.lerp(y, 0.3),
        lambda: (randn(64), randn(64)),
    ),
    "ensemble": (
        lambda a, b: torch.linalg.solve(a, b),
        lambda: (randn(8, 8) + 8 * torch.eye(8), randn(8)),
    ),
    "experts": (experts, lambda: (randn(24, 16), randn(16, 4), randn(4, 16, 16))),
    "ragged": (ragged, lambda: (randn(20, 4), torch.tensor([0, 3, 11, 20]))),
    "vmap": (torch.vmap(torch.func.grad(lambda x: x.sin().prod())), lambda: (randn(6, 3),)),
    "lstm": (nn.LSTM(8, 8), lambda: (randn(5, 2, 8),)),
    "batch norm": (nn.BatchNorm1d(8), lambda: (randn(30, 8),)),
    "encoder": (
        nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval(),
        lambda: (randn(2, 9, 16),),
    ),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_of_this_kind(name):
    reference, make = REFERENCES[name]
    args = make()
    difftest.assert_agrees(reference, reference, args)
    assert difftest.check(scaled(reference, 1.03), reference, args).verdict == "diverge"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_fused_attention_against_the_plain_formula(dtype):
    args = tuple(randn(1, 4, 200, 64, dtype=dtype) for _ in range(3))
    result = difftest.check(F.scaled_dot_product_attention, attention, args)
    assert (result.verdict, result.cause) == ("agree", None)
    assert 0 < result.resolution < 0.02
    drops_a_key = lambda q, k, v: F.scaled_dot_product_attention(q, k[:, :, 1:], v[:, :, 1:])  # noqa: E731
    assert difftest.check(drops_a_key, attention, args).verdict == "diverge"


def test_keyword_arguments_reach_both_sides():
    args, kwargs = (randn(4, 9),), {"dim": 0}
    assert difftest.check(F.softmax, torch.softmax, args, kwargs)
    assert not difftest.check(lambda x, dim: x.softmax(1), torch.softmax, args, kwargs)


def test_another_default_dtype():
    reference = lambda x: x * torch.linspace(0, 1, 7) + torch.arange(7) / 3  # noqa: E731
    torch.set_default_dtype(torch.float64)
    try:
        difftest.assert_agrees(reference, reference, (randn(7),))
    finally:
        torch.set_default_dtype(torch.float32)


class Foreign:
    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


@pytest.mark.parametrize("wrap", [torch.Tensor.numpy, Foreign, lambda x: x.flip(0).numpy()[::-1]])
def test_a_subject_may_return_other_arrays(wrap):
    args = (randn(30),)
    assert difftest.check(lambda x: wrap(x.tanh()), torch.tanh, args)
    assert difftest.check(lambda x: wrap(x.sin()), torch.tanh, args).verdict == "diverge"


def test_only_numpy_may_hold_bf16_in_a_wider_dtype():
    args = (randn(30, dtype=torch.bfloat16),)
    assert difftest.check(lambda x: x.tanh().float().numpy(), torch.tanh, args)
    assert "should be 30 bf16" in difftest.check(lambda x: x.tanh().float(), torch.tanh, args).cause


@torch.library.custom_op("tests::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (twice, "whose inside is not seen"),
        (lambda x: torch.from_numpy(np.exp(x.numpy())), "outside PyTorch's ops"),
        (lambda x: torch.tensor([math.exp(y) for y in x.tolist()]), "outside PyTorch's ops"),
        (lambda x: F.dropout(x, 0.5), "draws random numbers"),
        (lambda x: x + torch.randn_like(x), "draws random numbers"),
        (lambda x: x.view(torch.bits16).view(torch.float32), "bits16 cannot be judged"),
        (lambda x: x.to_sparse().to_dense(), "only dense tensors"),
    ],
)
def test_what_cannot_be_followed_is_unsupported(reference, cause):
    result = difftest.check(reference, reference, (randn(30),))
    assert result.verdict == "unsupported"
    assert cause in result.cause


def test_a_reference_that_rounds_in_the_bits_of_a_sum():
    def reference(a, b, half=1 << 12):
        return ((a @ b).view(torch.int32) + half & -(1 << 13)).view(torch.float32)

    args = randn(64, 64), randn(64, 64)
    difftest.assert_agrees(lambda a, b: reference(a.flip(1), b.flip(0)), reference, args)
    assert difftest.check(lambda a, b: reference(a, b, 0), reference, args).verdict == "diverge"


def test_memory_that_an_extension_writes_unseen_gives_no_verdict():
    def extension(x):
        y = torch.zeros_like(x)
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            y.copy_(x.exp())
        return y

    for subject in (torch.exp, torch.zeros_like):
        assert difftest.check(subject, extension, (randn(30),)).verdict == "unsupported"


@pytest.mark.parametrize("draw", [random.random, np.random.rand, np.random.default_rng().random])
def test_other_random_numbers_prove_no_divergence(draw):
    result = difftest.check(lambda x: x * 0.5, lambda x: x * draw(), (randn(30),))
    assert result.verdict == "inconclusive"


def test_a_branch_that_rounding_decides_proves_no_divergence():
    reference = lambda x: x + 1 if (x - x.mean()).sum() > 0 else x - 1  # noqa: E731
    results = [
        difftest.check(lambda x, s=s: x + s, reference, (torch.linspace(0.1, 7, 999),))
        for s in (1, -1)
    ]
    assert sorted(result.verdict for result in results) == ["agree", "inconclusive"]


def test_what_python_computes_from_a_rounded_number_is_not_taken_as_exact():
    reference = lambda x: x / math.sqrt(x.square().mean().item())  # noqa: E731
    args = (randn(4096, dtype=torch.bfloat16) * 1.003,)
    subject = lambda x: (x / x.float().square().mean().sqrt()).to(x.dtype)  # noqa: E731
    assert difftest.check(subject, reference, args).verdict in ("agree", "inconclusive")
    assert difftest.check(scaled(subject, 1.2), reference, args).verdict == "diverge"


def test_what_has_no_results_or_only_nan_is_inconclusive():
    for function in (lambda x: None, lambda x: x.abs().neg().log()):
        assert difftest.check(function, function, (randn(9),)).verdict == "inconclusive"


def test_a_profile_declares_a_trade(tmp_path):
    args = (randn(32, 256), randn(256, 32))
    subject = lambda a, b: a.bfloat16().float() @ b.bfloat16().float()  # noqa: E731
    (tmp_path / "ours.toml").write_text('inputs = "bf16"')
    assert difftest.check(subject, torch.mm, args).verdict == "diverge"
    assert difftest.check(subject, torch.mm, args, profile="bf16-inputs")
    assert difftest.check(subject, torch.mm, args, profile=tmp_path / "ours.toml")
    with pytest.raises(difftest.JudgeError, match="bf16-inputs"):
        difftest.check(subject, torch.mm, args, profile="bf16-input")


def test_misuse_is_named():
    x = randn(3)
    with pytest.raises(TypeError, match=r"such as \(x,\)"):
        difftest.check(torch.exp, torch.exp, x)
    with pytest.raises(TypeError, match="not results"):
        difftest.check(x.exp(), torch.exp, (x,))
    with pytest.raises(ZeroDivisionError):
        difftest.check(torch.exp, lambda x: 1 / 0, (x,))


def test_a_copy_of_a_module_is_judged_on_its_buffers_too():
    reference = nn.BatchNorm1d(8)
    subject = copy.deepcopy(reference)
    assert difftest.check(subject, reference, (randn(30, 8),))
    subject.momentum = 0.11
    assert difftest.check(subject, reference, (randn(30, 8),)).verdict == "diverge"


def test_what_pytorchs_own_kernel_rounds_is_allowed_and_no_more():
    pool, args = nn.AdaptiveAvgPool3d(2), (randn(4, 8, 6, 6, 6, dtype=torch.bfloat16) + 1,)
    assert "PyTorch's own kernels round" in str(difftest.check(pool, pool, args))
    difftest.assert_agrees(pool, pool, args)
    difftest.assert_agrees(lambda x: pool(x.float()).bfloat16(), pool, args)

    def spoils_one(x):
        y = pool(x)
        y[0, 0, 0, 0, 0] *= 1.1
        return y

    for subject in (scaled(pool, 1.02), spoils_one):
        assert difftest.check(subject, pool, args).verdict == "diverge"


def test_a_reference_that_widens_its_operands_says_what_that_asks():
    args = tuple(randn(1, 2, 100, 64, dtype=torch.bfloat16) for _ in range(3))
    fused = F.scaled_dot_product_attention
    widened = lambda *x: attention(*(y.float() for y in x)).bfloat16()  # noqa: E731
    assert 'To accept that: profile="bf16-inputs"' in str(difftest.check(fused, widened, args))
    assert difftest.check(fused, widened, args, profile="bf16-inputs")
    in_f64 = lambda a, b: (a.double() @ b.double()).float()  # noqa: E731
    assert "f32-storage" in str(difftest.check(torch.mm, in_f64, (randn(9, 99), randn(99, 9))))


def test_a_count_that_bf16_cannot_hold_need_not_be_rounded():
    def share(x, taken):
        return x / taken.sum().to(x.dtype)

    args = (randn(257, 8, dtype=torch.bfloat16), torch.ones(257, dtype=torch.bool))
    for count, verdict in [(257, "agree"), (256, "agree"), (260, "diverge")]:
        assert difftest.check(lambda x, _, n=count: x / n, share, args).verdict == verdict


@pytest.mark.parametrize("norm", [functools.partial(F.batch_norm, training=True), F.instance_norm])
def test_running_statistics_may_be_rounded_as_pytorch_rounds_them(norm):
    def with_momentum(momentum):
        return lambda x, mean, variance: norm(x, mean, variance, momentum=momentum)

    for _ in range(20):
        args = tuple(x.bfloat16() for x in (randn(3, 4, 3, 4) * 5 + 1, randn(4), torch.rand(4) * 4))
        difftest.assert_agrees(with_momentum(0.9), with_momentum(0.9), args)
        assert difftest.check(with_momentum(0.85), with_momentum(0.9), args).verdict == "diverge"
