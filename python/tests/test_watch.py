import contextlib
import warnings

import difftest
import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn


@contextlib.contextmanager
def kernels(**replacements):
    """As a backend registers them."""
    with torch.library._scoped_library("aten", "IMPL") as library, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, kernel in replacements.items():
            library.impl(name, kernel, "CPU")
        yield


def train(dtype):
    torch.manual_seed(1)
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Tanh(), nn.Flatten(), nn.Linear(288, 10)
    )
    optimizer = torch.optim.AdamW(model.to(dtype).parameters(), foreach=True)
    loss = F.cross_entropy(model(randn(8, 3, 8, 8, dtype=dtype)), torch.arange(8))
    loss.backward()
    optimizer.step()
    return [loss, *model.state_dict().values()]


def wrong_ops(result):
    return [op["op"] for op in result.ops if op["verdict"] == "diverge"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_step_of_training_has_no_wrong_op_and_runs_as_it_would(dtype):
    with difftest.watch() as result:
        watched = train(dtype)
    assert all(map(torch.equal, watched, train(dtype)))
    assert result, result
    assert sum(op["verdict"] == "agree" for op in result.ops) > 100
    assert "draws random numbers" in str(result)


def test_only_the_wrong_kernel_is_blamed(tmp_path, python):
    with kernels(tanh=lambda x: x.sigmoid() * 2 - 1), difftest.watch() as result:
        (randn(8, 8) @ randn(8, 8)).tanh().sum().exp()
    assert wrong_ops(result) == ["aten.tanh"]
    assert ".tanh().sum().exp()" in str(result)
    result.save(tmp_path / "case")
    assert "aten.tanh" in python("-m", "difftest", "replay", "case", status=1)


def test_a_kernel_that_sums_in_bf16_does_not_excuse_itself():
    def narrow(a, b):
        return sum(a[:, i, None] * b[i] for i in range(len(b)))

    with kernels(mm=narrow), difftest.watch() as result:
        randn(16, 64, dtype=torch.bfloat16) @ randn(64, 16, dtype=torch.bfloat16)
    assert wrong_ops(result) == ["aten.mm"]


def test_writes_in_place():
    with (
        kernels(exp_=lambda x: x.expm1_(), sin=lambda x: x.sin_().clone()),
        difftest.watch() as result,
    ):
        x = randn(4, 6)
        x[:, ::2].exp_()
        x.mul_(x).sin()
    assert wrong_ops(result) == ["aten.exp_", "mutated input"]


def test_an_op_in_inference_mode_agrees():
    with torch.inference_mode(), difftest.watch() as result:
        F.linear(randn(4, 8), randn(8, 8)).reshape(-1).softmax(0).to(torch.float16)
    assert result, result
    assert {op["op"] for op in result.ops} >= {"aten.mm", "aten._softmax", "aten._to_copy"}


def test_a_block_that_computes_nothing_does_not_agree():
    with difftest.watch() as result:
        with pytest.raises(RuntimeError, match="once its block has ended"):
            bool(result)
        torch.empty(3).view(3, 1)
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(
    "kernel", [lambda x: x.abs_(), lambda x: x.clamp(min=0)[1:]], ids=["alias", "shape"]
)
def test_a_result_with_right_values_in_the_wrong_place(kernel):
    x = torch.rand(4, 6)
    with kernels(relu=kernel), difftest.watch() as result:
        x.relu()
    assert result.verdict == "diverge", result


def test_a_workspace_is_no_result():
    lstm, x = nn.LSTM(16, 4), randn(8, 16)
    with difftest.watch() as result:
        lstm(x)[0].sum().backward()
    assert wrong_ops(result) == []
