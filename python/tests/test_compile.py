"""Functions under `torch.compile`."""

import inspect

import difftest
import pytest
import torch
import torch.nn.functional as F
from conftest import IS_SAMPLE, attention, scaled
from torch import nn


def rms_norm(x, w):
    wide = x.float()
    return w * (wide * (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def rotary(x, angles):
    a, b = x.chunk(2, -1)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1)


def adam(p, g, m, v):
    m.lerp_(g, 0.1)
    v.abs_().mul_(0.999).addcmul_(g, g, value=0.001)
    return p.addcdiv_(m, v.sqrt() + 1e-8, value=-0.1)


def cache_update(cache, x):
    cache[:, 5:9] = x.tanh()
    return cache[:, :9].mean(1)


def with_a_break(x):
    y = x.sigmoid()
    return y.cumsum(-1) if y.sum() > 0 else y


def cross_entropy(x):
    return F.cross_entropy(x, torch.arange(len(x)) % 7, reduction="none", label_smoothing=0.1)


def fake_quantize(x):
    scale = x.abs().amax(-1, keepdim=True) / 127
    return (x / scale).round().clamp(-127, 127) * scale


def recurrence(x, decay):
    state = torch.zeros_like(x[0])
    for step in x:
        state = decay.sigmoid() * state + step
    return state


ROWS, IMAGE, HEADS = (32, 250), (2, 8, 18, 18), (2, 4, 70, 32)
FUNCTIONS = {
    "attention": (attention, [HEADS] * 3),
    "adam": (adam, [ROWS] * 4),
    "rms norm": (rms_norm, [ROWS, (250,)]),
    "fused attention": (lambda *x: F.scaled_dot_product_attention(*x, is_causal=True), [HEADS] * 3),
    "rotary": (rotary, [HEADS, (70, 16)]),
    "cache": (cache_update, [(8, 16, 32), (8, 4, 32)]),
    "graph break": (with_a_break, [ROWS]),
    "cross entropy": (cross_entropy, [ROWS]),
    "fake quantize": (fake_quantize, [ROWS]),
    "recurrence": (recurrence, [(12, 200), (200,)]),
    "softmax": (lambda x: (x * 3).softmax(-1), [ROWS]),
    "log softmax": (lambda x: x.log_softmax(0), [ROWS]),
    "logsumexp": (lambda x: x.logsumexp(-1), [ROWS]),
    "layer norm": (lambda x, r, w: F.layer_norm(x + r, [250], w), [ROWS, ROWS, (250,)]),
    "group norm": (lambda x: F.silu(F.group_norm(x, 4)), [IMAGE]),
    "batch norm": (lambda x: F.batch_norm(x, None, None, training=True).relu(), [IMAGE]),
    "variance": (lambda x: torch.var_mean(x + 10, -1), [ROWS]),
    "gelu": (lambda x, b: F.gelu(x + b, approximate="tanh"), [ROWS, (250,)]),
    "activations": (lambda x: F.mish(x) + F.softplus(x) * F.hardswish(x) - F.elu(x), [ROWS]),
    "mlp": (lambda x, a, b: F.gelu(x @ a / 16) @ b, [ROWS, (250, 96), (96, 40)]),
    "swiglu": (lambda x, a, b: F.silu(x @ a / 16) * (x @ b), [ROWS, (250, 96), (250, 96)]),
    "einsum": (lambda a, b: torch.einsum("bhid,bhjd->bij", a, b), [HEADS] * 2),
    "convolution": (
        lambda x, w: F.max_pool2d(F.conv2d(x, w, padding=1).relu(), 2),
        [IMAGE, (6, 8, 3, 3)],
    ),
    "average pool": (lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), [IMAGE]),
    "resize": (lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"), [IMAGE]),
    "cosine": (lambda a, b: F.cosine_similarity(a + 1, b + 1), [ROWS] * 2),
    "sum": (lambda x: (x * x).sum(0), [(20000, 16)]),
    "top k": (lambda x: x.topk(8).values.softmax(-1), [ROWS]),
    "scatter": (lambda x: x.new_zeros(5, 250).index_add(0, torch.arange(32) % 5, x.exp()), [ROWS]),
    "layout": (lambda x: F.pad(x.t()[3::2].flip(0).roll(2, 1), (1, 2)).tril() * 1.1, [ROWS]),
}


@pytest.fixture(autouse=True)
def uncompiled():
    torch.compiler.reset()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", list(FUNCTIONS)[: 3 if IS_SAMPLE else None])
def test_inductor_is_right_and_would_be_caught(name, dtype):
    function, shapes = FUNCTIONS[name]
    args, compiled = [torch.randn(shape).to(dtype) for shape in shapes], torch.compile(function)
    difftest.assert_agrees(compiled, function, args)
    assert difftest.check(scaled(compiled, 1.03), function, args).verdict == "diverge"


def test_inductors_backward_pass():
    args = torch.randn(ROWS, dtype=torch.bfloat16), torch.randn(250, dtype=torch.bfloat16)
    difftest.assert_agrees(torch.compile(rms_norm), rms_norm, args, backward=True)


def layer(x, w):
    h = torch.sigmoid(x @ w)
    h = torch.cos(h) * 2
    return (h @ w).softmax(-1)


COSINE = f"test_compile.py:{inspect.getsourcelines(layer)[1] + 2}"


def wrong_ops(result):
    return [(op["op"], op["origin"]) for op in result.ops if op["verdict"] == "diverge"]


def confusing(is_fused=lambda node: True):
    def backend(graph, _):
        for node in graph.graph.nodes:
            if node.target is torch.cos and is_fused(node):
                node.target = torch.sin
        graph.recompile()
        return graph

    return backend


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_wrong_lowering_of_inductors_is_found_with_its_line(dtype, monkeypatch):
    from torch._inductor.lowering import lowerings

    monkeypatch.setitem(
        lowerings, torch.ops.aten.cos.default, lowerings[torch.ops.aten.sin.default]
    )
    args = torch.randn(16, 32, dtype=dtype), torch.randn(32, 32, dtype=dtype) / 4
    with torch.compiler.config.patch(force_disable_caches=True):
        result = difftest.check(torch.compile(layer), layer, args)
    assert wrong_ops(result) == [("aten.cos", COSINE)]
    assert "h = torch.cos(h) * 2" in str(result)


def test_a_fault_of_a_fusion_is_narrowed_to_its_ops():
    compiled = torch.compile(layer, backend=confusing(lambda node: len(node.users) == 1))
    result = difftest.check(compiled, layer, (torch.randn(16, 32), torch.randn(32, 32)))
    assert wrong_ops(result) == [("aten.mul.Tensor", COSINE)]
    assert [op["op"] for op in result.ops if op["region"] and op["verdict"] != "agree"] == [
        "aten.cos"
    ]


class Wave(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            x = x + 1
        return torch.cos(x)


def test_a_module_with_a_graph_break_is_found_out_time_after_time():
    model = nn.Sequential(nn.Linear(8, 8), Wave(), nn.Linear(8, 8))
    compiled = torch.compile(model, backend=confusing())
    # Past Dynamo's limit of recompiles, the subject would run eagerly, and agree.
    for _ in range(10):
        result = difftest.check(compiled, model, (torch.randn(4, 8),))
        assert [op for op, _ in wrong_ops(result)] == ["aten.cos"]


def test_a_compiled_reference_is_recorded_as_it_is_written_and_stays_compiled():
    compiled = torch.compile(layer, backend=confusing())
    args = torch.randn(16, 32), torch.randn(32, 32)
    assert difftest.check(layer, compiled, args)
    assert not difftest.check(lambda *x: compiled(*x), layer, args)
