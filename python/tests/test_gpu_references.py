"""References that are written otherwise than the kernel computes."""

import difftest
import pytest
import tensor_cores
import torch
import torch.nn.functional as F
from torch import rand, randn

E4M3 = torch.float8_e4m3fn


def tf32(x):
    return ((x.contiguous().view(torch.int32) + 4096) & -8192).view(torch.float32)


class Narrowed(torch.autograd.Function):
    """Rounds a value on the way forward, or its gradient on the way back."""

    @staticmethod
    def forward(ctx, x, forward, backward):
        ctx.backward_change = backward
        return forward(x)

    @staticmethod
    def backward(ctx, grad):
        return ctx.backward_change(grad), None, None


def changed(convolve, operands, gradient):
    def run(x, w):
        x, w = (Narrowed.apply(y, operands, torch.clone) for y in (x, w))
        return Narrowed.apply(convolve(x, w), torch.clone, gradient)

    return run


CONVOLUTIONS = [
    (lambda x, w: F.conv1d(x, w, None, 3, 2, 2), (3, 8, 41), (6, 8, 3)),
    (lambda x, w: F.conv2d(x, w, None, (2, 1), 1, 1, 2), (2, 8, 10, 9), (6, 4, 3, 2)),
    (lambda x, w: F.conv3d(x, w, stride=2), (2, 4, 6, 5, 7), (5, 4, 3, 2, 2)),
    (lambda x, w: F.conv_transpose2d(x, w, None, 2, 1, 1, 2, 3), (2, 8, 6, 5), (8, 3, 3, 3)),
]


@pytest.mark.parametrize(("convolve", "image", "taps"), CONVOLUTIONS)
def test_a_convolutions_gradients_may_use_tf32_too(convolve, image, taps):
    args = randn(image), randn(taps)
    difftest.assert_agrees(convolve, convolve, args, backward=True)
    kernel = changed(convolve, tf32, tf32)
    difftest.assert_agrees(kernel, convolve, args, backward=True, profile="tf32-convolutions")
    only_backward = changed(convolve, torch.clone, tf32)
    assert difftest.check(only_backward, convolve, args, backward=True).verdict == "diverge"


def test_a_long_weight_gradient_in_bf16_is_judged_sharply():
    args = randn(16, 8, 32, 32).bfloat16(), randn(8, 8, 3, 3).bfloat16()

    def kernel(gain):
        def run(x, w):
            wide = Narrowed.apply(w.float(), torch.clone, lambda grad: grad * gain)
            return F.conv2d(x.float(), wide).bfloat16()

        return run

    difftest.assert_agrees(kernel(1), F.conv2d, args, backward=True)
    assert difftest.check(kernel(1.01), F.conv2d, args, backward=True).verdict == "diverge"


def test_a_product_summed_over_its_batch_may_use_tf32():
    args = randn(16, 16), randn(3, 16, 32), randn(3, 32, 16)
    kernel = lambda c, a, b: torch.addbmm(c, tf32(a), tf32(b))  # noqa: E731
    difftest.assert_agrees(kernel, torch.addbmm, args, profile="tf32")
    assert difftest.check(kernel, torch.addbmm, args).verdict == "diverge"


def in_chunks(a, b):
    return (
        sum(x.float() @ y.float() for x, y in zip(a.chunk(16, 1), b.chunk(16), strict=True)) * 0.3
    )


@pytest.mark.parametrize("draw", [rand, randn])
@pytest.mark.parametrize("reference", [lambda a, b: (a.float() * 0.3) @ b.float(), in_chunks])
def test_halves_may_be_scaled_first_or_summed_in_chunks(reference, draw):
    args = draw(16, 4096).half(), draw(4096, 16).half()

    def kernel(terms):
        return lambda a, b: tensor_cores.product(a[:, :terms], b[:terms], "hopper") * 0.3

    difftest.assert_agrees(kernel(4096), reference, args, profile="hopper")
    assert difftest.check(kernel(4080), reference, args, profile="hopper").verdict == "diverge"


def cached(x):
    cache = torch.zeros(x.shape)
    cache[torch.arange(len(x))] = x
    return cache


@pytest.mark.parametrize("move", [cached, lambda x: F.embedding(torch.arange(len(x)), x)])
def test_float8_stays_float8_when_it_is_moved(move):
    args = randn(16, 512).to(E4M3), randn(512, 16).to(E4M3)
    difftest.assert_agrees(
        lambda a, b: tensor_cores.product(a, b, "hopper"),
        lambda a, b: move(a.float()) @ b.float(),
        args,
        profile="hopper",
    )


@pytest.mark.parametrize(
    "power", [torch.exp2, lambda e: 2.0**e, lambda e: torch.ldexp(torch.ones_like(e), e)]
)
def test_a_scale_that_is_a_power_of_two_is_exact(power):
    def quantizer(inside=1.0, outside=1.0):
        def run(x):
            exponent = (x.float().abs().amax(-1, keepdim=True) * inside).log2().floor() - 8
            codes = x.float() / power(exponent) * outside if outside != 1 else x / power(exponent)
            return codes.clamp(-448, 448).to(E4M3).float() * power(exponent)

        return run

    x = randn(64, 32).clamp(-3.9, 3.9).bfloat16()
    x[0, 0] = 4
    difftest.assert_agrees(quantizer(), quantizer(), (x,))
    for wrong in quantizer(inside=1 - 1e-6), quantizer(outside=1 + 2e-7):
        assert difftest.check(wrong, quantizer(), (x,)).verdict == "diverge"


def test_a_quantizer_behind_bf16_and_before_a_long_product():
    def layer(axes, rounds):
        def run(x, w):
            y = F.rms_norm(x.float(), x.shape[-1:])
            y = y.bfloat16().float() if rounds else y
            scale = y.abs().amax(axes, keepdim=True) / 448
            return ((y / scale).clamp(-448, 448).to(E4M3).float() @ w.float() * scale).bfloat16()

        return run

    args = randn(32, 4096).bfloat16(), randn(4096, 128).to(E4M3)
    difftest.assert_agrees(layer(1, False), layer(1, True), args)
    assert difftest.check(layer((0, 1), True), layer(1, True), args).verdict == "diverge"
