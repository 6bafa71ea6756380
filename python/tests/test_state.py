"""State that a call stores by assignment is judged like a result, and is put back."""

import dataclasses
from types import SimpleNamespace

import difftest
import pytest
import torch
from torch import nn, randn


def verdict(*check):
    return difftest.check(*check).verdict


def test_a_cache_that_is_never_extended():
    def reference(q, k, cache):
        cache.k = torch.cat([cache.k, k])
        return (q @ cache.k.T).softmax(-1)

    def forgets(q, k, cache):
        return (q @ torch.cat([cache.k, k]).T).softmax(-1)

    args = (randn(8, 16), randn(1, 16), SimpleNamespace(k=randn(4, 16)))
    assert verdict(forgets, reference, args) == "diverge"
    assert verdict(reference, reference, args) == "agree"
    assert len(args[2].k) == 4


def test_a_write_in_place_may_stand_for_an_assignment():
    def assigns(p, g, state):
        state["m"] = 0.9 * state["m"] + 0.1 * g
        p.sub_(state["m"], alpha=0.1)

    def writes(p, g, state):
        p.sub_(state["m"].lerp_(g, 0.1), alpha=0.1)

    def drops(p, g, state):
        p.sub_(0.9 * state["m"] + 0.1 * g, alpha=0.1)

    args = (randn(8, 16), randn(8, 16), {"m": randn(8, 16)})
    assert verdict(writes, assigns, args) == "agree"
    assert verdict(assigns, writes, args) == "agree"
    assert verdict(drops, assigns, args) == "diverge"
    assert verdict(drops, writes, args) == "diverge"


class Average(nn.Module):
    def __init__(self, decay):
        super().__init__()
        self.decay = decay
        self.register_buffer("average", torch.ones(16))

    def forward(self, x):
        self.average = self.decay * self.average + (1 - self.decay) * x.mean(0)
        return x * 2


@pytest.mark.parametrize(("decay", "expected"), [(0.9, "agree"), (0.1, "diverge")])
def test_a_buffer_that_is_assigned_to(decay, expected):
    subject = Average(decay)
    assert verdict(subject, Average(0.9), (randn(8, 16),)) == expected
    assert torch.equal(subject.average, torch.ones(16))


@pytest.mark.parametrize(("factor", "expected"), [(1, "agree"), (5, "diverge")])
def test_gradients_that_a_call_leaves(factor, expected):
    def step(factor):
        def run(model, x):
            loss = model(x).square().mean()
            (loss * factor).backward()
            return loss.detach()

        return run

    model = nn.Linear(16, 4)
    assert verdict(step(factor), step(1), (model, randn(8, 16))) == expected
    assert model.weight.grad is None


def test_an_optimizer_of_a_closure_is_put_back():
    model = nn.Linear(16, 4)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    before = model.weight.clone()

    def step(x):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
        return model(x).detach()

    difftest.assert_agrees(step, step, (randn(8, 16),))
    assert torch.equal(model.weight, before)
    assert not optimizer.state


def test_numbers_in_a_dataclass_are_results():
    @dataclasses.dataclass(slots=True)
    class Statistics:
        mean: float

    def mean(factor):
        return lambda x: Statistics((x.mean() * factor).item())

    args = (randn(50) + 1,)
    assert verdict(mean(1), mean(1), args) == "agree"
    assert verdict(mean(1.01), mean(1), args) == "diverge"
