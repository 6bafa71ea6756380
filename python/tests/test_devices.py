"""The ops that only a GPU has, with kernels that stand in for those on a CPU."""

import difftest
import pytest
import torch
import torch.nn.functional as F
from conftest import attention, scaled
from test_watch import kernels
from torch import randn

aten = torch.ops.aten
on_cpu = aten._scaled_dot_product_flash_attention_for_cpu


def efficient(q, k, v, bias, _needs_sums, dropout=0.0, is_causal=False, *, scale=None):
    y, sums = on_cpu(q, k, v, dropout, is_causal, attn_mask=bias, scale=scale)
    return y, sums, torch.empty((), dtype=torch.int64), torch.empty((), dtype=torch.int64)


def efficient_backward(
    g, q, k, v, bias, y, sums, _seed, _offset, dropout, _mask, is_causal=False, *, scale=None
):
    backward = aten._scaled_dot_product_flash_attention_for_cpu_backward
    return *backward(g, q, k, v, y, sums, dropout, is_causal, attn_mask=bias, scale=scale), None


@pytest.mark.parametrize("backward", [False, True])
def test_a_devices_attention_is_recorded_as_attention(backward):
    args = tuple(randn(1, 2, 64, 32, dtype=torch.bfloat16) for _ in range(3))
    reference = lambda *x: aten._scaled_dot_product_efficient_attention(*x, None, True)[0]  # noqa: E731
    with kernels(
        _scaled_dot_product_efficient_attention=efficient,
        _scaled_dot_product_efficient_attention_backward=efficient_backward,
    ):
        difftest.assert_agrees(attention, reference, args, backward=backward)
        assert difftest.check(scaled(attention, 1.03), reference, args).verdict == "diverge"


def lstm_cell(x, h, c, *_biases):
    identity = torch.eye(x.size(1))
    gates = torch.lstm_cell(x + h, (torch.zeros_like(c), c), identity, identity[:, : c.size(1)] * 0)
    return *gates, torch.empty_like(x)


def test_a_devices_recurrent_cell():
    args = randn(4, 32), randn(4, 32), randn(4, 8)
    with kernels(_thnn_fused_lstm_cell=lstm_cell):
        difftest.assert_agrees(
            lambda *x: lstm_cell(*x)[:2], lambda *x: aten._thnn_fused_lstm_cell(*x)[:2], args
        )


def test_a_product_with_a_wider_result():
    args = randn(16, 64, dtype=torch.bfloat16), randn(64, 16, dtype=torch.bfloat16)
    reference = lambda a, b: torch.mm(a, b, torch.float32)  # noqa: E731
    with kernels(**{"mm.dtype": lambda a, b, dtype: a.to(dtype) @ b.to(dtype)}):
        difftest.assert_agrees(lambda a, b: (a.double() @ b.double()).float(), reference, args)
        assert not difftest.check(lambda a, b: (a @ b).float(), reference, args)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_on_a_gpu():
    args = tuple(randn(1, 2, 200, 64, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    fused = F.scaled_dot_product_attention
    difftest.assert_agrees(fused, attention, args, backward=True)
    difftest.assert_agrees(attention, fused, args, backward=True)
    assert difftest.check(scaled(fused, 1.03), attention, args).verdict == "diverge"
