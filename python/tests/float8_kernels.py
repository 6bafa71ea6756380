"""Kernels in float8 and float4, each with the faults that its `fault` switches on.

A kernel computes as a fused one would, and so rounds otherwise than its reference.
"""

import functools
import math

import torch
import torch.nn.functional as F

E4M3, E8M0, E2M1 = torch.float8_e4m3fn, torch.float8_e8m0fnu, torch.float4_e2m1fn_x2
E2M1_VALUES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


def cast(x, dtype=E4M3, fault=""):
    top = torch.finfo(dtype).max
    if fault == "does not saturate":
        return torch.where(x.abs() > top * 1.036, math.nan, x).to(dtype)
    x = x.clamp(-top, top)
    if fault == "truncates":
        dropped = 23 + round(math.log2(torch.finfo(dtype).eps))
        x = (x.contiguous().view(torch.int32) & -(1 << dropped)).view(torch.float32)
    if fault == "writes the fnuz form":
        return x.clamp(-240, 240).to(torch.float8_e4m3fnuz).view(dtype)
    return x.to(dtype)


def widened(x, fault=""):
    if fault == "reads the fnuz form":
        return x.view(torch.float8_e4m3fnuz).float().nan_to_num(0)
    return x.float()


def plain_static(x, scale, dtype=E4M3):
    top = torch.finfo(dtype).max
    return (x.float() / scale).clamp(-top, top).to(dtype)


def static(x, scale, dtype=E4M3, fault=""):
    return cast(x.float() * (scale if fault == "inverts the scale" else 1 / scale), dtype, fault)


def plain_dynamic(x, axes=-1):
    scale = x.float().abs().amax(axes, keepdim=True).clamp(min=1e-6) / 448
    return plain_static(x, scale), scale


def dynamic(x, axes=-1, fault=""):
    seen = x[..., :-16] if fault == "misses the tail" else x
    peak = seen.float().abs().amax(axes, keepdim=True).clamp(min=1e-6)
    top = 240 if fault == "scales to 240" else 448
    return cast(x.float() * (top / peak), E4M3, fault), peak * (1 / top)


def plain_linear(x, w, w_scale, axes=-1):
    codes, scale = plain_dynamic(x, axes)
    if scale.numel() > 1:  # Not every release takes these on a CPU.
        return F.linear(codes.float() * scale, w.float() * w_scale).to(x.dtype)
    return torch._scaled_mm(codes, w.t(), scale, w_scale.t(), out_dtype=x.dtype)


def linear(x, w, w_scale, axes=-1, fault=""):
    codes, scale = dynamic(x, axes, fault)
    scale = scale[:1] if fault == "takes the first row's scale" else scale
    w_scale = w_scale * 448 / 440 if fault == "has a scale that is 2% off" else w_scale
    return (codes.float() @ widened(w, fault).t() * (scale * w_scale.t())).to(x.dtype)


def in_blocks(x, rows):
    """Codes and scales for blocks of so many rows and 128 columns, as DeepSeek-V3 has them."""
    codes, scales = plain_dynamic(x.unflatten(1, (-1, 128)).unflatten(0, (-1, rows)), (1, 3))
    return codes.view(x.shape), scales[:, 0, :, 0]


def spread(scales, rows, columns):
    return scales.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)


def plain_blockwise(x, x_scales, w, w_scales):
    x, w = x.float() * spread(x_scales, 1, 128), w.float() * spread(w_scales, 128, 128)
    return (x @ w.t()).bfloat16()


def blockwise(x, x_scales, w, w_scales, fault=""):
    w_scales = w_scales.t() if fault == "transposes the scales" else w_scales
    total = 0
    for i, (a, b) in enumerate(zip(x.split(128, 1), w.split(128, 1), strict=True)):
        own = max(i - 1, 0) if fault == "takes the block before" else i
        scales = x_scales[:, own, None] * w_scales[:, i].repeat_interleave(128)
        total = total + a.float() @ widened(b, fault).t() * scales
    return total.bfloat16()


def plain_norm(x, weight):
    return plain_dynamic(F.rms_norm(x.float(), weight.shape, weight.float(), 1e-6))


def norm(x, weight, fault=""):
    wide = x.float()
    count = x.size(-1) - (fault == "divides by n - 1")
    y = wide * weight * ((wide * wide).sum(-1, keepdim=True) / count + 1e-6).rsqrt()
    return dynamic(y, -1, fault)


def plain_decode(q, k, v, k_cache, v_cache, k_scale, v_scale):
    """Appends a token to a cache in float8, and attends to all of it."""
    k_cache[:, -1:], v_cache[:, -1:] = plain_static(k, k_scale), plain_static(v, v_scale)
    keys, values = (k_cache.float() * k_scale).to(q.dtype), (v_cache.float() * v_scale).to(q.dtype)
    return F.scaled_dot_product_attention(q, keys, values)


def decode(q, k, v, k_cache, v_cache, k_scale, v_scale, fault=""):
    k_cache[:, -1:] = static(k, k_scale, E4M3, fault)
    if fault != "does not store the value":
        v_cache[:, -1:] = static(v, v_scale, E4M3, fault)
    scores = q.float() @ widened(k_cache, fault).mT * (k_scale * q.size(-1) ** -0.5)
    scale = k_scale if fault == "takes the keys' scale twice" else v_scale
    return (scores.softmax(-1) @ v_cache.float() * scale).to(q.dtype)


def plain_exponents(blocks, largest):
    """The MX formats' scale: the largest element's power of two, over that of the codes."""
    peak = blocks.abs().amax(-1, keepdim=True).clamp(min=2**-126)
    return torch.exp2((torch.frexp(peak).exponent - 1 - largest).clamp(min=-126).float())


def exponents(blocks, largest, fault=""):
    bits = blocks.abs().amax(-1, keepdim=True).view(torch.int32)
    bits = bits + 0x7FFFFF if fault == "rounds the scale up" else bits
    biased = ((bits >> 23) - largest).clamp(min=1)
    return biased.to(torch.uint8).view(E8M0), (biased << 23).view(torch.float32)


def blocks_of(x, size, fault=""):
    if fault == "interleaves the blocks":
        return x.float().unflatten(-1, (size, -1)).mT
    return x.float().unflatten(-1, (-1, size))


def plain_mxfp8(x):
    scales = plain_exponents(blocks_of(x, 32), 8)
    return plain_static(blocks_of(x, 32), scales).flatten(-2), scales[..., 0].to(E8M0)


def mxfp8(x, fault=""):
    codes, scales = exponents(blocks_of(x, 32, fault), 8, fault)
    return cast(blocks_of(x, 32) / scales, E4M3, fault).flatten(-2), codes[..., 0]


def plain_e2m1(x):
    """It counts the midpoints that are passed. A tie goes to the even code."""
    size, codes = x.abs(), x.signbit().to(torch.uint8) * 8
    for i in range(7):
        middle = (E2M1_VALUES[i] + E2M1_VALUES[i + 1]) / 2
        codes = codes + (size >= middle if i % 2 else size > middle)
    return (codes[..., ::2] + 16 * codes[..., 1::2]).view(E2M1)


def e2m1(x, fault=""):
    """It rounds in the bits of an f32, as torchao does."""
    bits = x.contiguous().view(torch.int32)
    unsigned = bits & 0x7FFFFFFF
    size = unsigned.view(torch.float32)
    subnormal = (size + 2.0**22).view(torch.int32) - (149 << 23)
    half = 0 if fault == "truncates" else (1 << 21) - 1 + (unsigned >> 22 & 1)
    codes = torch.where(size < 1, subnormal, (unsigned - (126 << 23) + half) >> 22)
    codes = codes & 7 if fault == "does not saturate" else torch.where(size >= 6, 7, codes)
    codes = (codes | bits >> 28 & 8).to(torch.uint8)
    low, high = codes[..., ::2], codes[..., 1::2]
    return (low << 4 | high if fault == "swaps the halves" else high << 4 | low).view(E2M1)


def plain_mxfp4(x):
    scales = plain_exponents(blocks_of(x, 32), 2)
    return plain_e2m1((blocks_of(x, 32) / scales).flatten(-2)), scales[..., 0].to(E8M0)


def mxfp4(x, fault=""):
    codes, scales = exponents(blocks_of(x, 32, fault), 2, fault)
    return e2m1((blocks_of(x, 32) / scales).flatten(-2), fault), codes[..., 0]


def plain_nvfp4(x, overall):
    blocks = blocks_of(x, 16)
    scales = (blocks.abs().amax(-1, keepdim=True) / 6 / overall).clamp(2**-6, 448).to(E4M3)
    return plain_e2m1((blocks / (scales.float() * overall)).flatten(-2)), scales[..., 0]


def nvfp4(x, overall, fault=""):
    peaks = blocks_of(x, 16, fault).abs().amax(-1, keepdim=True)
    exact = (peaks * (1 / (6 * overall))).clamp(2**-6, 448)
    scales = exact.to(E4M3)
    used = exact if fault == "divides by the unrounded scale" else scales.float()
    return e2m1((blocks_of(x, 16) * (1 / overall / used)).flatten(-2), fault), scales[..., 0]


def unpacked(x):
    """The values of float8 or of packed float4, in f32."""
    if x.dtype != E2M1:
        return x.float()
    codes = torch.stack([x.view(torch.uint8) & 15, x.view(torch.uint8) >> 4], -1).flatten(-2)
    return torch.tensor([*E2M1_VALUES, *(-y for y in E2M1_VALUES)])[codes.long()]


def plain_float4_linear(x, w, scales):
    return F.linear(x, (unpacked(w) * spread(scales, 1, 32)).to(x.dtype))


def float4_linear(x, w, scales, fault=""):
    values = unpacked(w).unflatten(1, (-1, 32))
    if fault == "swaps the halves":
        values = values.unflatten(2, (16, 2)).flip(3).flatten(2)
    exponent = scales.view(torch.uint8).float() - (126 if fault == "has a bias of 126" else 127)
    parts = torch.einsum("mbk,nbk->mnb", x.float().unflatten(1, (-1, 32)), values)
    return (parts * exponent.exp2()).sum(-1).to(x.dtype)


def activations(rows=24, columns=256, dtype=torch.bfloat16):
    """With rows and stretches of other sizes, so that each scale matters."""
    sizes = spread(torch.rand(rows, columns // 32) * 4 - 2, 1, 32).exp2()
    return (torch.randn(rows, columns) * sizes).to(dtype)


def decoding():
    scales = torch.tensor(0.011), torch.tensor(0.007)
    caches = (plain_static(torch.randn(4, 70, 64), scale) for scale in scales)
    return *torch.randn(3, 4, 1, 64).bfloat16().unbind(), *caches, *scales


def blocks():
    w = torch.randn(256, 256) * spread(torch.tensor([[1, 3], [0.5, 2]]), 128, 128) / 16
    return *in_blocks(activations(), 1), *in_blocks(w, 128)


def both(kernel, reference, **options):
    return functools.partial(kernel, **options), functools.partial(reference, **options)


WHOLE = (0, 1)
CASTS = ["truncates", "writes the fnuz form"]
# Each kernel with its reference, what makes its arguments, and its faults.
KERNELS = {
    "static": (
        static,
        plain_static,
        lambda: (activations(), torch.tensor(0.013)),
        [*CASTS, "does not saturate", "inverts the scale"],
    ),
    "static e5m2": (
        *both(static, plain_static, dtype=torch.float8_e5m2),
        lambda: (activations(), torch.tensor(1e-4)),
        ["truncates", "does not saturate"],
    ),
    "static fnuz": (
        *both(static, plain_static, dtype=torch.float8_e4m3fnuz),
        lambda: (activations(), torch.tensor(0.03)),
        ["truncates", "does not saturate"],
    ),
    "by tensor": (
        *both(dynamic, plain_dynamic, axes=WHOLE),
        lambda: (activations(),),
        [*CASTS, "scales to 240"],
    ),
    "by row": (dynamic, plain_dynamic, lambda: (activations(),), [*CASTS, "misses the tail"]),
    "linear by tensor": (
        *both(linear, plain_linear, axes=WHOLE),
        lambda: (activations(), *plain_dynamic(activations(48), WHOLE)),
        ["reads the fnuz form", "truncates", "has a scale that is 2% off"],
    ),
    "linear by row": (
        linear,
        plain_linear,
        lambda: (activations(), *plain_dynamic(activations(48))),
        ["takes the first row's scale", "truncates", "has a scale that is 2% off"],
    ),
    "blockwise": (
        blockwise,
        plain_blockwise,
        blocks,
        ["takes the block before", "transposes the scales", "reads the fnuz form"],
    ),
    "norm": (
        norm,
        plain_norm,
        lambda: (activations(), torch.randn(256).bfloat16()),
        ["divides by n - 1", "truncates", "scales to 240"],
    ),
    "decode": (
        decode,
        plain_decode,
        decoding,
        [*CASTS, "takes the keys' scale twice", "does not store the value", "reads the fnuz form"],
    ),
    "mxfp8": (
        mxfp8,
        plain_mxfp8,
        lambda: (activations(),),
        ["does not saturate", "rounds the scale up", "interleaves the blocks", "truncates"],
    ),
    "mxfp4": (
        mxfp4,
        plain_mxfp4,
        lambda: (activations(),),
        ["swaps the halves", "does not saturate", "rounds the scale up", "truncates"],
    ),
    "nvfp4": (
        nvfp4,
        plain_nvfp4,
        lambda: (activations(), torch.tensor(0.005)),
        ["divides by the unrounded scale", "interleaves the blocks", "truncates"],
    ),
    "float4 linear": (
        float4_linear,
        plain_float4_linear,
        lambda: (activations(), *plain_mxfp4(activations(48))),
        ["swaps the halves", "has a bias of 126"],
    ),
}
