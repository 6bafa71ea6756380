"""More of those kernels. The fuzzer was not designed around these."""

import itertools

import torch
import torch.nn.functional as F
from fuzz_kernels import LOG2E, ROWS, WIDTH, as_if_contiguous, dot, kernel, randn, tiles
from torch.export import Dim

TOKENS = Dim("tokens", max=300)


def plain_packed_attention(q, k, v, offsets, longest):
    def attend(q, k, v):
        scores = 30 * (q @ k.T / q.size(1) ** 0.5 / 30).tanh()
        future = torch.ones_like(scores, dtype=torch.bool).triu(1)
        return scores.masked_fill(future, -torch.inf).softmax(-1) @ v

    parts = (x.split(offsets.diff().tolist()) for x in (q, k, v))
    return torch.cat([attend(*x) for x in zip(*parts, strict=True)])


@kernel(
    plain_packed_attention,
    lambda dtype: (*randn(dtype, *[(96, 16)] * 3, std=0.25), torch.tensor([0, 32, 48, 96]), 48),
    [{0: TOKENS}] * 3 + [(Dim("sequences", max=6) + 1,), None],
    [
        "f16: forgets the cap",
        "aligns starts to 16",
        "masks with -50",
        "has a grid for 64 queries",
    ],
)
def packed_attention(q, k, v, offsets, longest, fault=""):
    """Sequences of any lengths, with capped scores."""
    y = torch.zeros(q.shape)
    for start, end in itertools.pairwise(offsets.tolist()):
        first = start // 16 * 16 if fault == "aligns starts to 16" else start
        for tile in tiles(min(longest, 64) if "grid" in fault else longest, 32):
            rows = torch.arange(
                start + tile.start, max(min(start + tile.stop, end), start + tile.start)
            )
            scores = dot(q[rows], k[first:end].T) * q.size(1) ** -0.5
            scores = scores if "forgets the cap" in fault else 30 * (scores / 30).tanh()
            is_future = torch.arange(first, end) > rows[:, None]
            scores = scores + torch.where(is_future, -50 if "-50" in fault else -torch.inf, 0)
            weights = ((scores - scores.amax(1, keepdim=True)) * LOG2E).exp2()
            y[rows] = dot(weights.to(v.dtype), v[first:end]) / weights.sum(1, keepdim=True)
    return y.to(q.dtype)


def plain_scan(x, log_decay):
    sums = log_decay.float().cumsum(1)
    is_future = torch.ones(x.size(1), x.size(1), dtype=torch.bool).triu(1)
    weights = (sums[:, :, None] - sums[:, None]).masked_fill(is_future, -torch.inf).exp()
    return (weights @ x.float()).to(x.dtype)


@kernel(
    plain_scan,
    lambda dtype: (*randn(dtype, (2, 64, 8)), F.logsigmoid(torch.randn(2, 64) + 2).to(dtype)),
    [{0: Dim("batch", max=4), 1: TOKENS}] * 2,
    ["divides by the decay", "carries only the last chunk", "clamps the decay"],
)
def chunked_scan(x, log_decay, fault=""):
    state, parts = torch.zeros(len(x), 1, x.size(2)), []
    log_decay = log_decay.clamp(min=-5) if fault == "clamps the decay" else log_decay
    for chunk in tiles(x.size(1), 32):
        sums = log_decay[:, chunk].float().cumsum(1)[..., None]
        if fault == "divides by the decay":
            own = sums.exp() * (x[:, chunk] / sums.exp()).cumsum(1)
        else:
            own = dot((sums - sums.mT).clamp(max=0).exp().tril(), x[:, chunk])
        parts.append(own + sums.exp() * state)
        state = (own if fault == "carries only the last chunk" else parts[-1])[:, -1:]
    return torch.cat(parts, 1).to(x.dtype)


def plain_add_norm(x, residual, weight):
    residual += x
    wide = residual.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype) * weight


@kernel(
    plain_add_norm,
    lambda dtype: randn(dtype, (8, 96), (8, 96), (96,)),
    ((ROWS, WIDTH), (ROWS, WIDTH), (WIDTH,)),
    [
        "writes a copy of a strided residual",
        "bf16: adds epsilon to the root",
        "has one block of 1024",
        "uses the stride of x for both",
    ],
)
def add_norm(x, residual, weight, fault=""):
    residual = residual.contiguous() if "copy" in fault else residual
    if fault == "uses the stride of x for both" and x.is_contiguous():
        residual = as_if_contiguous(residual)
    wide = residual.copy_(residual.float() + x.float()).float()
    mean = wide[:, : 1024 if "1024" in fault else None].square().sum(1, keepdim=True) / x.size(1)
    root = mean.sqrt() + 1e-6 if "root" in fault else (mean + 1e-6).sqrt()
    return (wide / root * weight.float()).to(x.dtype)


def plain_quantized_linear(x, codes, scales):
    return x @ (codes.to(x.dtype) * scales.repeat_interleave(32, 1)).T


def quantized_example(dtype):
    codes = torch.randint(-8, 8, (32, 128), dtype=torch.int8)
    return *randn(dtype, (8, 128)), codes, (torch.rand(32, 4) / 50 + 0.01).to(dtype)


GROUPS = Dim("groups")


@kernel(
    plain_quantized_linear,
    quantized_example,
    ({0: ROWS, 1: 32 * GROUPS}, (WIDTH, 32 * GROUPS), (WIDTH, GROUPS)),
    ["takes groups in pairs", "has a wrong path for one row", "f16: narrows before it scales"],
)
def quantized_linear(x, codes, scales, fault=""):
    y = torch.zeros(len(x), len(codes))
    count = scales.size(1) // 2 * 2 if fault == "takes groups in pairs" else scales.size(1)
    for group, tile in enumerate(tiles(32 * count, 32)):
        part = dot(x[:, tile], codes[:, tile].T)
        part = part.where(part.abs() < 65520, torch.inf) if "narrows" in fault else part
        y += part * scales[:, 0 if "one row" in fault and len(x) == 1 else group].float()
    return y.to(x.dtype)


def plain_experts(x, experts, weights, chosen):
    return (torch.einsum("td,tkde->tke", x, experts[chosen]) * weights[..., None]).sum(1)


def experts_example(dtype):
    weights, chosen = torch.randn(24, 4).topk(2)
    return *randn(dtype, (24, 16), (4, 16, 16)), weights.softmax(1).to(dtype), chosen


@kernel(
    plain_experts,
    experts_example,
    ({0: TOKENS}, {0: Dim("experts", min=2, max=40)}, {0: TOKENS}, {0: TOKENS}),
    ["has room for 64 tokens", "stops at an idle expert", "skips small weights"],
)
def mixture_of_experts(x, experts, weights, chosen, fault=""):
    """It counts on distinct experts for a token."""
    y, shares = torch.zeros(x.shape), weights.float()
    for number, matrix in enumerate(experts):
        tokens, slots = (chosen == number).nonzero()[: 64 if "room" in fault else None].T
        if not len(tokens) and fault == "stops at an idle expert":
            break
        share = shares[tokens, slots, None]
        y[tokens] += dot(x[tokens], matrix) * (
            share * (share > 0.01) if "small" in fault else share
        )
    return y.to(x.dtype)


@kernel(
    lambda x, weight, bias: F.softplus(F.conv1d(F.pad(x, (3, 0)), weight, bias, groups=len(bias))),
    lambda dtype: randn(dtype, (2, 8, 64), (8, 1, 4), (8,), std=0.5),
    ({0: Dim("batch"), 2: Dim("tokens")}, None, None),
    ["loses the halo between tiles", "has no threshold", "wraps around a short sequence"],
)
def causal_conv(x, weight, bias, fault=""):
    padded, parts = F.pad(x.float(), (3, 0)), []
    if fault == "wraps around a short sequence" and x.size(2) < 3:
        padded = x.float()[..., torch.arange(-3, x.size(2)) % x.size(2)]
    for tile in tiles(x.size(2), 128):
        window = padded[..., tile.start : tile.stop + 3]
        window = F.pad(window[..., 3:], (3, 0)) if "halo" in fault else window
        parts.append((window.unfold(2, 4, 1) * weight.float()).sum(3) + bias.float()[:, None])
    y = torch.cat(parts, 2)
    soft = y.exp().log1p()
    return (soft if fault == "has no threshold" else torch.where(y > 20, y, soft)).to(x.dtype)


@kernel(
    lambda x: (x.argmax(1), x.amax(1)),
    lambda dtype: (torch.randperm(1024).view(8, 128).sub(500).div(64).exp().sub(1).to(dtype),),
    [(ROWS, WIDTH)],
    ["takes the last of equal tiles", "pads its tail with zeros"],
)
def greedy_sampling(x, fault=""):
    wide = F.pad(x.float(), (0, -x.size(1) % 64), value=0 if "zeros" in fault else -torch.inf)
    best, places = torch.full([len(x)], -torch.inf), torch.zeros(len(x), dtype=torch.int64)
    for tile in tiles(wide.size(1), 64):
        highest, place = wide[:, tile].max(1)
        wins = highest >= best if "equal" in fault else highest > best
        best, places = highest.where(wins, best), (place + tile.start).where(wins, places)
    return places, best.to(x.dtype)
