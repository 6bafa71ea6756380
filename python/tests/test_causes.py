"""Bug or rounding, and why: for a fused kernel, of which only the result is seen."""

import re

import difftest
import pytest
import torch
import trades
from conftest import IS_SAMPLE
from mistakes import MISTAKES, fused

MODELS = [trades.attention] if IS_SAMPLE else [trades.single, trades.mlp, trades.attention]


def trade_of(result):
    assert result.verdict == "diverge"
    return (result.json["trade"] or {}).get("profile")


@pytest.mark.parametrize("dtype", [torch.bfloat16] + [torch.float32] * (not IS_SAMPLE))
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named(name, dtype):
    reference, subject, inputs, says = MISTAKES[name]
    result = difftest.check(fused(subject), reference, inputs(dtype))
    assert trade_of(result) is None
    assert re.search(says, result.cause), result.cause


def test_the_summary_leads_with_the_line_of_the_mistake():
    reference, subject, inputs, _ = MISTAKES["epsilon"]
    lines = str(difftest.check(fused(subject), reference, inputs(torch.float32))).splitlines()
    assert "= aten.add.Tensor in mistakes.py:" in lines[2]
    assert "+ eps" in lines[3]


def test_a_cause_has_to_hold_on_other_data():
    x = torch.randn(32, 64)
    result = difftest.check(lambda x: x.tanh() * x.std().pow(4) * 3, torch.tanh, (x,))
    assert result.verdict == "diverge"
    assert "scaled by" not in result.cause
    assert "scaled by 3" in difftest.check(lambda x: x.tanh() * 3, torch.tanh, (x,)).cause


def test_ignored_strides_are_found_by_a_call_without_them():
    def dense(x, w):
        return x.as_strided(x.shape, (x.shape[1], 1)).tanh() * w

    args = (torch.randn(32, 192)[:, 64:128], torch.randn(64, 32).T)
    cause = difftest.check(dense, lambda x, w: x.tanh() * w, args).cause
    assert "it agrees once x is contiguous" in cause


TRADES = {
    "f16-inputs": lambda model: trades.with_inputs(model, trades.ROUNDINGS["f16"]),
    "tf32": lambda model: trades.with_inputs(model, trades.ROUNDINGS["tf32"]),
    "tf32, truncated": lambda model: trades.with_inputs(model, trades.ROUNDINGS["truncated tf32"]),
    "bf16-inputs": lambda model: trades.with_inputs(model, trades.ROUNDINGS["bf16"]),
    "f16-storage": lambda model: trades.run_in(model, torch.float16),
    "bf16-storage": lambda model: trades.run_in(model, torch.bfloat16),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", TRADES)
def test_a_trade_is_found_and_its_profile_still_refuses_a_fault(name, model):
    subject, args = TRADES[name](model), trades.inputs_of(model)
    result = difftest.check(subject, model, args)
    profile = name.split(",")[0]
    assert trade_of(result) == profile
    assert f'To accept that: profile="{profile}"' in str(result)
    assert difftest.check(subject, model, args, profile=profile)
    wrong = difftest.check(lambda *xs: subject(*xs) * 1.02, model, args, profile=profile)
    assert trade_of(wrong) is None


@pytest.mark.parametrize("model", MODELS)
def test_a_reference_in_f64_asks_for_too_much(model):
    reference = trades.run_in(model, torch.float64)
    assert trade_of(difftest.check(model, reference, trades.inputs_of(model))) == "f32-storage"


@pytest.mark.parametrize(("dtype", "name"), [(torch.float16, "f16"), (torch.bfloat16, "bf16")])
def test_a_narrow_accumulator_is_found(dtype, name):
    subject, args = (
        trades.summed_in(trades.single, dtype, 16),
        trades.inputs_of(trades.single, dtype),
    )
    assert trade_of(difftest.check(subject, trades.single, args)) == f"{name}-accumulator"


def test_a_fault_above_the_noise_of_a_trade_is_not_taken_for_a_wider_trade():
    def layer(x, w, bias):
        return (x @ w + bias).relu()

    args = (*trades.inputs_of(trades.single), 0.003 * torch.randn(96))
    subject = trades.run_in(lambda x, w, _: (x @ w).relu(), torch.float16)
    assert trade_of(difftest.check(subject, layer, args)) is None


def test_an_approximation_is_not_taken_for_storage_in_the_dtype_of_the_result():
    reference = trades.run_in(torch.nn.functional.gelu, torch.float64)
    subject = fused(lambda x: torch.nn.functional.gelu(x, approximate="tanh"))
    args = (2 * torch.randn(128, 256, dtype=torch.bfloat16),)
    assert trade_of(difftest.check(subject, reference, args)) is None


def test_no_number_is_made_up_for_a_single_row():
    def norm(x, step=1):
        return x * torch.rsqrt(x[:, ::step].pow(2).mean(-1, True) + 1e-6)

    for _ in range(8):
        args = (torch.randn(1, 256, dtype=torch.bfloat16),)
        cause = difftest.check(fused(lambda x: norm(x, 2)), fused(norm), args).cause or ""
        assert not re.search("epsilon|divides|leaves out", cause), cause


SMALL_FAULTS = {
    "noise": lambda model, size: trades.noisy(model, size, is_relative=False),
    "relative noise": lambda model, size: trades.noisy(model, size, is_relative=True),
    "gain": lambda model, size: trades.spoilt(model, lambda a, b: a @ b * (1 + size)),
    "ripple": lambda model, size: trades.spoilt(
        model, lambda a, b: a @ b + 4 * size * (a @ b).sin()
    ),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("dtype", "size"), [(torch.float32, 2e-4), (torch.float32, 2e-3), (torch.bfloat16, 4e-2)]
)
@pytest.mark.parametrize("name", SMALL_FAULTS)
def test_a_fault_as_small_as_a_trade_is_not_explained_away(name, dtype, size, model):
    subject = SMALL_FAULTS[name](model, size)
    assert trade_of(difftest.check(subject, model, trades.inputs_of(model, dtype))) is None
