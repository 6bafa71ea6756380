"""The reports that only score causes. Do not read them, or their results, to tune a cause."""

import math

import torch
import torch.nn.functional as F

from .report import bf16, delta_rule, delta_rule_inputs, f16, fused, report

REPORTS = []


@report(
    REPORTS,
    "https://github.com/hpcaitech/ColossalAI/issues/6428",
    "The second half of the rotated q is computed from k, and the first half of the rotated k "
    "from q.",
)
def rotary_crosses_q_and_k(wrong):
    def halves(x, cos, sin):
        a, b = x.chunk(2, -1)
        return a * cos - b * sin, a * sin + b * cos

    def reference(q, k, cos, sin):
        return torch.cat(halves(q, cos, sin), -1), torch.cat(halves(k, cos, sin), -1)

    @fused
    def subject(q, k, cos, sin):
        (q0, q1), (k0, k1) = halves(q, cos, sin), halves(k, cos, sin)
        if wrong:
            q1, k0 = k1, q0
        return torch.cat([q0, q1], -1), torch.cat([k0, k1], -1)

    angles = torch.arange(100)[:, None, None] * 10000 ** (-torch.arange(32) / 32)
    args = f16(100, 4, 64), f16(100, 4, 64), angles.cos().half(), angles.sin().half()
    return subject, reference, args


@report(
    REPORTS,
    "https://github.com/apache/tvm/pull/14821",
    "The importer ignores the threshold above which softplus returns its input.",
)
def softplus_ignores_threshold(wrong):
    def reference(x):
        return F.softplus(x, beta=1, threshold=2)

    def subject(x):
        smooth = x.exp().log1p()
        return smooth if wrong else torch.where(x > 2, x, smooth)

    return subject, reference, (torch.randn(64, 256) * 2,)


@report(
    REPORTS,
    "https://github.com/flashinfer-ai/flashinfer/issues/4450",
    "The softmax uses -5e4 in place of minus infinity, so a row with all logits below that gives "
    "zeros.",
)
def decode_finite_sentinel(wrong):
    @fused
    def subject(q, k, v):
        scores = q @ k.mT * (math.log2(math.e) / 128**0.5)
        top = scores.amax(-1, keepdim=True).clamp(min=-5e4 if wrong else -math.inf)
        weights = (scores - top).exp2()
        total = weights.sum(-1, keepdim=True)
        return torch.where(total > 0, weights @ v / total, 0)

    q, k, v = bf16(2, 4, 1, 128), bf16(2, 4, 64, 128), bf16(2, 4, 64, 128)
    q[1], k[1], v[1] = 64, -64, 1  # One request has the report's raw score and right result.
    return subject, F.scaled_dot_product_attention, (q, k, v)


@report(
    REPORTS,
    "https://github.com/pytorch/pytorch/issues/133520",
    "Batch norm ignores the storage offset of a sliced input, and so reads the first samples "
    "instead.",
)
def batch_norm_ignores_offset(wrong):
    def reference(x, mean, variance, weight, bias):
        return F.batch_norm(x[4:], mean, variance, weight, bias)

    def subject(x, mean, variance, weight, bias):
        return F.batch_norm(x[:4] if wrong else x[4:], mean, variance, weight, bias)

    mean, weight, bias = (torch.randn(16) for _ in range(3))
    return (
        subject,
        reference,
        (torch.randn(8, 16, 16, 16), mean, 0.5 + torch.rand(16), weight, bias),
    )


@report(
    REPORTS,
    "https://github.com/sgl-project/sglang/pull/24198",
    "The cached FP8 keys and values of the prefix are read without their scales.",
)
def prefix_cache_without_scales(wrong):
    visible = torch.ones(32, 128, dtype=torch.bool).tril(96)

    def reference(q, k, v, k_cache, v_cache, k_scale, v_scale):
        k = torch.cat([k_cache.to(k.dtype) * k_scale, k], -2)
        v = torch.cat([v_cache.to(v.dtype) * v_scale, v], -2)
        return F.scaled_dot_product_attention(q, k, v, visible)

    @fused
    def subject(q, k, v, k_cache, v_cache, k_scale, v_scale):
        if not wrong:
            k_cache, v_cache = k_cache * k_scale, v_cache * v_scale
        scores = q @ torch.cat([k_cache, k], -2).mT / 8
        return scores.masked_fill(~visible, -math.inf).softmax(-1) @ torch.cat([v_cache, v], -2)

    scales = torch.tensor(0.04), torch.tensor(0.03)
    caches = ((torch.randn(1, 4, 96, 64) / s).to(torch.float8_e4m3fn) for s in scales)
    return subject, reference, (*(bf16(1, 4, 32, 64) for _ in "qkv"), *caches, *scales)


@report(
    REPORTS,
    "https://github.com/Tencent/hpc-ops/pull/6",
    "The log-sum-exp of each split is addressed without the KV head's stride, so the heads share "
    "one.",
)
def split_kv_shares_lse(wrong):
    def reference(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    @fused
    def subject(q, k, v):
        # The axes are batch, KV head, split, query head or key, and channel.
        q, k, v = q.view(2, 2, 1, 4, 128), k.view(2, 2, 3, 64, 128), v.view(2, 2, 3, 64, 128)
        scores = q @ k.mT / 128**0.5
        lse = scores.logsumexp(-1, keepdim=True)
        shares = (lse[:, :1] if wrong else lse).softmax(2)
        return (shares * (scores.softmax(-1) @ v)).sum(2).view(2, 8, 1, 128)

    return subject, reference, (bf16(2, 8, 1, 128), bf16(2, 2, 192, 128), bf16(2, 2, 192, 128))


@report(
    REPORTS,
    "https://github.com/tensorflow/tensorflow/pull/24151",
    "A transposed convolution swaps the padding of the height with that of the width.",
)
def transposed_conv_swaps_padding(wrong):
    def reference(x, w):
        return F.conv_transpose2d(x, w, stride=2, padding=(1, 2))

    def subject(x, w):
        top, left = (2, 1) if wrong else (1, 2)
        return F.conv_transpose2d(x, w, stride=2)[..., top : top + 28, left : left + 32].clone()

    return subject, reference, (torch.randn(1, 16, 14, 16), torch.randn(16, 8, 4, 6) / 20)


@report(
    REPORTS,
    "https://github.com/modular/modular/pull/6591",
    "The generic attention kernel leaves the sink logit out of the softmax's denominator.",
)
def attention_drops_sink(wrong):
    causal = torch.full((64, 64), -math.inf, dtype=torch.bfloat16).triu(1)

    def reference(q, k, v, sinks):
        scores = torch.cat([q @ k.mT / 8 + causal, sinks[:, None, None].expand(-1, 64, 1)], -1)
        return scores.softmax(-1)[..., :-1] @ v

    @fused
    def subject(q, k, v, sinks):
        scores = q @ k.mT / 8 + causal
        lse = scores.logsumexp(-1, keepdim=True)
        return (scores - (lse if wrong else lse.logaddexp(sinks[:, None, None]))).exp() @ v

    return subject, reference, (*(bf16(4, 64, 64) for _ in "qkv"), 2 + bf16(4))


@report(
    REPORTS,
    "https://github.com/microsoft/onnxruntime/pull/3768",
    "The fused add and layer norm uses its default epsilon of 1e-12 instead of the model's.",
)
def skip_layer_norm_default_epsilon(wrong):
    def reference(x, skip, weight, bias):
        return F.layer_norm(x + skip, (256,), weight, bias, eps=1e-5)

    def subject(x, skip, weight, bias):
        variance, mean = torch.var_mean(x + skip, -1, correction=0, keepdim=True)
        return (x + skip - mean) * (variance + (1e-12 if wrong else 1e-5)).rsqrt() * weight + bias

    x, skip = (torch.randn(100, 256) / 20 for _ in range(2))  # As small as embeddings are.
    return subject, reference, (x, skip, 1 + torch.randn(256) / 10, torch.randn(256) / 10)


@report(
    REPORTS,
    "https://github.com/vllm-project/vllm/pull/40956",
    "The output kernel reads the square recurrent state as (K, V) although it is stored as (V, K).",
)
def chunk_output_state_transposed(wrong):
    def reference(q, gate, state, scores, v):
        return (q * gate.exp() / 8) @ state.mT + scores.tril() @ v

    @fused
    def subject(q, gate, state, scores, v):
        return (q * gate.exp() / 8) @ (state if wrong else state.mT) + scores.tril() @ v

    gate = (-torch.rand(4, 64, 64) / 20).cumsum(1).bfloat16()
    args = bf16(4, 64, 64), gate, bf16(4, 64, 64), bf16(4, 64, 64) / 8, bf16(4, 64, 64)
    return subject, reference, args


@report(
    REPORTS,
    "https://github.com/zml/zml/pull/763",
    "The window size is passed as the number of earlier keys, so each query sees one key too many.",
)
def sliding_window_one_too_wide(wrong):
    distance = torch.arange(128)[:, None] - torch.arange(128)

    def reference(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, (distance >= 0) & (distance < 32))

    @fused
    def subject(q, k, v):
        hidden = (distance < 0) | (distance > (32 if wrong else 31))
        return (q @ k.mT / 8).masked_fill(hidden, -math.inf).softmax(-1) @ v

    return subject, reference, tuple(bf16(1, 4, 128, 64) for _ in "qkv")


@report(
    REPORTS,
    "https://github.com/gittensor-ai-lab/sparkinfer/pull/1071",
    "A resumed scan starts from a zero state and never reads the state that it is given.",
)
def delta_rule_drops_state(wrong):
    def subject(q, k, v, gate, beta, state):
        return delta_rule(q, k, v, gate, beta, torch.zeros_like(state) if wrong else state)

    return subject, delta_rule, (*delta_rule_inputs(), torch.randn(4, 32, 32) / 2)


@report(
    REPORTS,
    "https://github.com/MetaX-MACA/vLLM-metax/pull/284",
    "The router's weights include the correction bias, which should only affect the choice of "
    "experts.",
)
def router_weights_keep_bias(wrong):
    def reference(logits, bias):
        scores = logits.softmax(-1)
        experts = (scores + bias).topk(8).indices
        return scores.gather(-1, experts), experts

    def subject(logits, bias):
        scores = logits.softmax(-1)
        biased, experts = (scores + bias).topk(8)
        return biased if wrong else scores.gather(-1, experts), experts

    return subject, reference, (torch.randn(64, 128), torch.randn(128) / 10)


@report(
    REPORTS,
    "https://github.com/microsoft/onnxscript/pull/3027",
    "Folding batch norm into a Gemm applies the Gemm's beta to the whole folded bias, not just "
    "its own.",
)
def batch_norm_fold_misplaces_beta(wrong):
    def reference(x, w, c, mean, variance, weight, bias):
        return F.batch_norm(torch.addmm(c, x, w, beta=2), mean, variance, weight, bias)

    def subject(x, w, c, mean, variance, weight, bias):
        scale = weight * (variance + 1e-5).rsqrt()
        folded = 2 * ((c - mean) * scale + bias) if wrong else (2 * c - mean) * scale + bias
        return x @ (w * scale) + folded

    c, mean, weight, bias = (torch.randn(64) for _ in range(4))
    x, w = torch.randn(50, 128), torch.randn(128, 64) / 11
    return subject, reference, (x, w, c, mean, 0.5 + torch.rand(64), weight, bias)


@report(
    REPORTS,
    "https://github.com/sgl-project/sglang/pull/40438",
    "The fused matmul and SwiGLU applies plain SiLU, without the clamp that the model asks for.",
)
def swiglu_without_clamp(wrong):
    def reference(x, w):
        gate, up = F.linear(x, w).chunk(2, -1)
        return F.silu(gate.clamp(max=10)) * up.clamp(-10, 10)

    @fused
    def subject(x, w):
        gate, up = (x @ w.T).chunk(2, -1)
        if not wrong:
            gate, up = gate.clamp(max=10), up.clamp(-10, 10)
        return F.silu(gate) * up

    return subject, reference, (bf16(64, 256), bf16(512, 256) / 4)
