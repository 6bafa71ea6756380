"""What a report is, and the few helpers that any of them may use."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F


@dataclass(frozen=True)
class Report:
    name: str
    address: str
    truth: str  # The real cause, as the thread gives it.
    build: Callable  # Takes `wrong`, and returns (subject, reference, args).


def report(reports, address, truth):
    """Adds the decorated builder to `reports`, seeded so that right and wrong get the same data."""

    def register(build):
        def seeded(wrong):
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                return build(wrong)

        reports.append(Report(build.__name__, address, truth, seeded))
        return build

    return register


def fused(kernel):
    """Computes in f32 and rounds once, to the first argument's type, as a fused kernel does."""

    def run(*args):
        result = kernel(*(a.float() if a.is_floating_point() else a for a in args))
        if isinstance(result, tuple):
            return tuple(r.to(args[0].dtype) for r in result)
        return result.to(args[0].dtype)

    return run


def bf16(*shape):
    return torch.randn(shape, dtype=torch.bfloat16)


def f16(*shape):
    return torch.randn(shape, dtype=torch.float16)


def delta_rule(q, k, v, gate, beta, state):
    outputs = []
    for t in range(len(q)):
        state = state * gate[t].exp()[:, None, None]
        key = k[t, :, None]
        state = state + key.mT * ((v[t, :, None] - key @ state) * beta[t, :, None, None])
        outputs.append((q[t, :, None] @ state)[:, 0])
    return torch.stack(outputs), state


def delta_rule_inputs():
    q, k = (F.normalize(torch.randn(50, 4, 32), dim=-1) for _ in "qk")
    return q, k, torch.randn(50, 4, 32), -torch.rand(50, 4) / 5, torch.rand(50, 4)
