"""Two modules with the same children, in lock step."""

import copy

import difftest
import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn


class Mlp(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gate, self.up = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class FusedMlp(nn.Module):
    def __init__(self, plain, activation=F.silu):
        super().__init__()
        self.plain, self.activation = [plain], activation

    def forward(self, x):
        gate, up, down = self.plain[0].children()
        both = F.linear(x, torch.cat([gate.weight, up.weight]), torch.cat([gate.bias, up.bias]))
        a, b = both.float().chunk(2, -1)
        return F.linear((self.activation(a) * b).to(x.dtype), down.weight, down.bias)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.mlp = nn.RMSNorm(width, 1e-6), Mlp(width)

    def forward(self, x):
        return x + self.mlp(self.norm(x))


def wrong_layers(result):
    return [op["value"] for op in result.ops if op["verdict"] == "diverge"]


@pytest.fixture(params=[torch.float32, torch.bfloat16])
def models(request):
    reference = nn.Sequential(nn.Sequential(*(Block(128) for _ in range(6)))).to(request.param)
    subject = copy.deepcopy(reference)
    for block in subject[0]:
        block.mlp = FusedMlp(block.mlp)
    return subject, reference, (randn(2, 16, 128, dtype=request.param),)


def test_fused_layers_agree_and_leave_no_hook(models):
    difftest.assert_agrees(*models)
    assert not any(
        m._forward_hooks or m._forward_pre_hooks for side in models[:2] for m in side.modules()
    )


def test_each_wrong_layer_is_named_and_no_other(models):
    subject, reference, args = models
    subject[0][1].mlp.activation = F.gelu
    subject[0][4].norm.eps = 3e-2
    result = difftest.check(subject, reference, args)
    assert wrong_layers(result) == ["_0.1.mlp", "_0.4.norm"]
    assert "0.1.mlp" in str(result)


def test_two_small_faults_in_a_row_do_not_excuse_each_other(models):
    subject, reference, args = models
    subject[0][2].norm.eps = 2e-2
    subject[0][2].mlp.activation = lambda x: F.silu(x) * 0.99
    assert wrong_layers(difftest.check(subject, reference, args))[0] == "_0.2.norm"


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_batch_norm_that_is_folded_into_its_convolution(is_wrong):
    reference = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 4, 3))
    reference(randn(4, 3, 9, 9) * 3 + 1)
    subject = copy.deepcopy(reference.eval())
    subject[1].eps = 1e-2 if is_wrong else subject[1].eps
    subject[0], subject[1] = nn.utils.fuse_conv_bn_eval(subject[0], subject[1]), nn.Identity()
    result = difftest.check(subject, reference, (randn(2, 3, 9, 9),))
    assert result.verdict == ("diverge" if is_wrong else "agree")


def test_a_fault_that_hooks_make_vanish_still_diverges():
    class Shy(nn.Sequential):
        def forward(self, x):
            return super().forward(x) * (1 if self[0]._forward_hooks else 1.01)

    reference = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
    assert difftest.check(Shy(*reference), reference, (randn(4, 8),)).verdict == "diverge"


def test_an_activation_that_is_fused_into_the_layer_before_it():
    reference = nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 16))
    subject = nn.Sequential(nn.Sequential(*reference[:2]), nn.Identity(), reference[2])
    difftest.assert_agrees(subject, reference, (randn(8, 16),))
