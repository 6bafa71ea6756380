"""The reports that causes may be tuned on: the half whose addresses have the lower SHA-256."""

import math

import torch
import torch.nn.functional as F

from .report import bf16, delta_rule, delta_rule_inputs, f16, fused, report

REPORTS = []


@report(
    REPORTS,
    "https://github.com/flashinfer-ai/flashinfer/pull/2889",
    "The flag that turns renormalization off never reaches the kernel, so the top weights sum to "
    "1.",
)
def router_always_renormalizes(wrong):
    def reference(logits):
        return tuple(logits.softmax(-1).topk(4))

    def subject(logits):
        weights, experts = logits.softmax(-1).topk(4)
        return weights / weights.sum(-1, keepdim=True) if wrong else weights, experts

    return subject, reference, (torch.randn(100, 64),)


@report(
    REPORTS,
    "https://github.com/PaddlePaddle/PaddleFleet/pull/678",
    "The rotary table is laid out in two halves even when the rotation works on interleaved pairs.",
)
def rotary_table_not_interleaved(wrong):
    def reference(x, angles):
        a, b = x[..., 0::2].float(), x[..., 1::2].float()
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2).to(x.dtype)

    @fused
    def subject(x, angles):
        table = angles.repeat(1, 2) if wrong else angles.repeat_interleave(2, -1)
        turned = torch.stack([-x[..., 1::2], x[..., 0::2]], -1).flatten(-2)
        return x * table.cos() + turned * table.sin()

    angles = torch.arange(100)[:, None] * 10000 ** (-torch.arange(32) / 32)
    return subject, reference, (bf16(4, 100, 64), angles)


@report(
    REPORTS,
    "https://github.com/linkedin/Liger-Kernel/issues/518",
    "The lanes that pad a row to a power of two become minus the mean and are summed into the "
    "variance.",
)
def layer_norm_counts_padding(wrong):
    def reference(x, weight, bias):
        return F.layer_norm(x, (384,), weight, bias)

    def subject(x, weight, bias):
        centered = F.pad(x, (0, 512 - 384)) - x.mean(-1, keepdim=True)
        summed = centered if wrong else centered[:, :384]
        variance = summed.square().sum(-1, keepdim=True) / 384
        return centered[:, :384] * (variance + 1e-5).rsqrt() * weight + bias

    return subject, reference, (torch.randn(100, 384), 1 + torch.randn(384) / 10, torch.randn(384))


@report(
    REPORTS,
    "https://github.com/ModelCloud/GPTQModel/pull/2351",
    "Repacking subtracts 1 from each 4-bit zero point, so a zero point of 0 wraps around to 15.",
)
def int4_zero_point_wraps(wrong):
    def reference(x, codes, zeros, scales):
        return x @ ((codes - zeros) * scales).flatten(0, 1)

    @fused
    def subject(x, codes, zeros, scales):
        if wrong:
            zeros = zeros.masked_fill(zeros == 0, 15)
        return x @ ((codes - zeros) * scales).flatten(0, 1)

    codes = torch.randint(16, (4, 64, 128), dtype=torch.int8)  # Group, row and column.
    zeros = torch.randint(16, (4, 1, 128), dtype=torch.int8)
    scales = (0.005 + torch.rand(4, 1, 128) / 100).half()
    return subject, reference, (f16(64, 256), codes, zeros, scales)


@report(
    REPORTS,
    "https://github.com/ml-explore/mlx-lm/pull/767",
    "The arguments of SwiGLU are swapped, so SiLU is applied to the value instead of the gate.",
)
def swiglu_arguments_swapped(wrong):
    def reference(gate, up):
        return F.silu(gate) * up

    @fused
    def subject(gate, up):
        return F.silu(up) * gate if wrong else F.silu(gate) * up

    return subject, reference, (bf16(100, 512), bf16(100, 512))


@report(
    REPORTS,
    "https://github.com/ggml-org/llama.cpp/issues/25027",
    "The step function compares with >= instead of >, so it gives 1 at exactly zero.",
)
def step_at_zero(wrong):
    def reference(x):
        return (x > 0).float()

    def subject(x):
        return torch.where(x >= 0 if wrong else x > 0, 1.0, 0.0)

    x = torch.randn(64, 256)
    x[56:] = 0  # Padding tokens.
    return subject, reference, (x,)


@report(
    REPORTS,
    "https://github.com/huggingface/transformers/issues/47030",
    "The FP8 block scales are rounded up to powers of two without quantizing the data again.",
)
def fp8_scales_rounded_up(wrong):
    def quantize(x, rows):
        scales = F.max_pool2d(x.abs()[None], (rows, 128))[0] / 448
        return (x / spread(scales, rows)).to(torch.float8_e4m3fn), scales

    def spread(scales, rows):
        return scales.repeat_interleave(rows, 0).repeat_interleave(128, 1)

    def reference(x, x_scales, w, w_scales):
        x, w = x.float() * spread(x_scales, 1), w.float() * spread(w_scales, 128)
        return F.linear(x, w).bfloat16()

    def subject(x, x_scales, w, w_scales):
        if wrong:
            x_scales, w_scales = (s.log2().ceil().exp2() for s in (x_scales, w_scales))
        return reference(x, x_scales, w, w_scales)

    args = *quantize(torch.randn(64, 384), 1), *quantize(torch.randn(256, 384) / 20, 128)
    return subject, reference, args


@report(
    REPORTS,
    "https://github.com/vllm-project/vllm/pull/23279",
    "The initial state of a sequence that begins inside a chunk is decayed from the start of the "
    "chunk.",
)
def mamba_decay_from_chunk_start(wrong):
    start = 24  # The tokens before it belong to another sequence.

    def reference(x, b, log_decay, state):
        total = log_decay[:, start:].cumsum(-1)
        weighted = x[:, start:] * (total[:, -1:] - total).exp()[..., None]
        added = weighted.mT @ b[start:].float()
        return (state * total[:, -1, None, None].exp() + added).to(x.dtype)

    @fused
    def subject(x, b, log_decay, state):
        total = log_decay.cumsum(-1)
        weighted = x * (total[:, -1:] - total).exp()[..., None]
        carried = total[:, -1] if wrong else total[:, -1] - total[:, start - 1]
        return state * carried.exp()[:, None, None] + weighted[:, start:].mT @ b[start:]

    args = bf16(4, 64, 64) / 4, bf16(64, 32), -torch.rand(4, 64) / 20, bf16(4, 64, 32)
    return subject, reference, args


@report(
    REPORTS,
    "https://github.com/gittensor-ai-lab/sparkinfer/pull/604",
    "In a short last chunk the total log-gate is read from the zero padding, so the final state "
    "is wrong.",
)
def delta_rule_gate_from_padding(wrong):
    def reference(q, k, v, gate, beta):
        return delta_rule(q, k, v, gate, beta, torch.zeros(4, 32, 32))

    def subject(q, k, v, gate, beta):
        out, state = reference(q, k, v, gate, beta)
        if wrong:  # Each term of the chunk's update has exp(total) as a factor, which becomes 1.
            state = state / gate[32:].sum(0).exp()[:, None, None]
        return out, state

    return subject, reference, delta_rule_inputs()


@report(
    REPORTS,
    "https://github.com/llvm/torch-mlir/pull/2026",
    "The output padding of a transposed convolution is filled with zeros instead of being "
    "computed.",
)
def output_padding_is_zeros(wrong):
    def reference(x, w):
        return F.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1)

    def subject(x, w):
        full = F.conv_transpose2d(x, w, stride=2)
        return F.pad(full[..., 1:-1, 1:-1], (0, 1, 0, 1)) if wrong else full[..., 1:, 1:].clone()

    return subject, reference, (torch.randn(1, 16, 14, 14), torch.randn(16, 8, 3, 3) / 12)


@report(
    REPORTS,
    "https://github.com/pytorch/pytorch/issues/179931",
    "The sum reads the pooled buffer with a padded batch stride, although it was written without "
    "padding.",
)
def sum_reads_padded_stride(wrong):
    def reference(x):
        return F.adaptive_avg_pool2d(x, 7).flatten(1).sum(1)

    def subject(x):
        size = 33 * 7 * 7
        stride = math.ceil(size / 32) * 32 if wrong else size
        buffer = F.pad(F.adaptive_avg_pool2d(x, 7).flatten(), (0, 8 * 32))
        return buffer.as_strided((8, size), (stride, 1)).sum(1)

    return subject, reference, (torch.randn(8, 33, 14, 14),)


@report(
    REPORTS,
    "https://github.com/TransformerLensOrg/TransformerLens/pull/27",
    "The port does not divide the attention logits by the layer's number, as the original model "
    "does.",
)
def attention_without_layer_scale(wrong):
    layer = 2

    def reference(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1 / 8 / (layer + 1))

    def subject(q, k, v):
        scores = q @ k.mT / (8 if wrong else 8 * (layer + 1))
        return (scores + torch.full((100, 100), -math.inf).triu(1)).softmax(-1) @ v

    return subject, reference, tuple(torch.randn(1, 4, 100, 64) for _ in "qkv")


@report(
    REPORTS,
    "https://github.com/apple/coremltools/issues/2728",
    "Log-softmax is computed as the log of an f16 softmax, whose small values underflow to zero.",
)
def log_softmax_underflows(wrong):
    def reference(x):
        return F.log_softmax(x, -1)

    @fused
    def subject(x):
        return x.softmax(-1).half().float().log() if wrong else x - x.logsumexp(-1, keepdim=True)

    x = f16(64, 256) * 2
    x[::4, 3] = 50  # One class dominates in some rows.
    return subject, reference, (x,)


@report(
    REPORTS,
    "https://github.com/apple/coremltools/issues/1714",
    "A softmax over the first of three axes is converted to a layer that works on the last axis.",
)
def softmax_on_last_axis(wrong):
    def reference(x):
        return F.softmax(x, -3)

    def subject(x):
        return x.softmax(-1 if wrong else 0)

    return subject, reference, (torch.randn(21, 32, 48),)


@report(
    REPORTS,
    "https://github.com/pytorch/pytorch/issues/195320",
    "The fusion takes any permutation of the keys for a transpose, so their heads and tokens swap"
    " places.",
)
def attention_fusion_drops_permute(wrong):
    def reference(q, k, v):
        return (q @ k.permute(0, 2, 3, 1) / 8).softmax(-1) @ v

    def subject(q, k, v):
        return F.scaled_dot_product_attention(q, k if wrong else k.transpose(1, 2), v)

    # With as many heads as tokens, the shapes still fit.
    return subject, reference, tuple(torch.randn(2, 16, 16, 64) for _ in "qkv")
