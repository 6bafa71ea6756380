"""Other ops for those that the judge's LibTorch cannot run, or would run otherwise.

A rewrite takes an op's arguments by their names in its schema, and calls ops that are recorded in
its place. It may leave out results that only a fused backward pass would read.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from . import _narrow
from ._schemas import Arguments, Op, stem_of, tensors_in

aten: Any = torch.ops.aten
Rewrite = Callable[[Arguments], Any]

_E4M3_OVERFLOW = 464  # Halfway from its largest value to where the next would be.


def replacement_of(op: Op, given: Arguments) -> Rewrite | None:
    """It runs in place of the op, and so has to give all of its results."""
    is_batch_norm = stem_of(op) in ("aten.native_batch_norm", "aten._native_batch_norm_legit")
    if is_batch_norm and given["training"] and given.get("running_mean") is not None:
        return _batch_norm_in_training
    # A program has no complex numbers but tensors.
    if isinstance(given.get("other"), complex) and op._overloadname == "Scalar":
        return lambda x: op.overloadpacket.Tensor(x.pop("self"), **x)
    return None


def rewrite_of(op: Op, given: Arguments) -> Rewrite | None:
    """It runs beside the op, which is never recorded as it is."""
    stem = stem_of(op)
    if stem.startswith("aten._scaled_dot_product_") and stem.endswith("_backward"):
        return _attention_backward
    if stem in ("aten._softmax", "aten._log_softmax") and given["half_to_float"]:
        return lambda x: op(x["self"].float(), x["dim"], False)
    if "out_dtype" in given and stem in ("aten.mm", "aten.bmm", "aten.addmm", "aten.baddbmm"):
        return functools.partial(_widened_product, op)
    cells = {"aten._thnn_fused_lstm_cell": _lstm_cell, "aten._thnn_fused_gru_cell": _gru_cell}
    return cells.get(stem)


def attention_operands(op: Op, given: Arguments) -> Arguments | None:
    """Those of `scaled_dot_product_attention`, if the op is a device's kernel for that."""
    stem = stem_of(op)
    is_kernel = stem.startswith("aten._scaled_dot_product_") and "math" not in stem
    if not is_kernel or stem.endswith(("_backward", "_for_cpu")):
        return None
    return {
        **{name: given[name] for name in ("query", "key", "value", "is_causal", "scale")},
        "attn_mask": _mask_of(given),
        "enable_gqa": given["query"].size(1) != given["key"].size(1),
    }


def overflowing_source(op: Op, given: Arguments) -> Tensor | None:
    """That of a cast to e4m3fn which may give NaN here, where the judge's LibTorch saturates."""
    if stem_of(op) == "aten._to_copy":
        source, dtype = given["self"], given["dtype"]
        device = given["device"] or source.device
    elif stem_of(op) == "aten.copy_" and isinstance(given["src"], Tensor):
        source, dtype, device = given["src"], given["self"].dtype, given["self"].device
    else:
        return None
    if dtype != torch.float8_e4m3fn or _narrow.saturates(source.device, device):
        return None
    # Well below that both casts are the same, and the plain one gives plainer causes.
    comes_near = (_narrow.workable(source).abs().float() > _E4M3_OVERFLOW - 8).any()
    return source if comes_near else None


def with_overflow_as_nan(x: Tensor) -> Tensor:
    x = x if x.is_floating_point() and x.dtype not in _narrow.ALL else x.float()
    return torch.where(x.abs() > _E4M3_OVERFLOW, math.nan, x)


def takes_default_dtype(op: Op, given: Arguments, result: Tensor) -> bool:
    """Whether it makes floats of integers, and those are others in the judge's process."""
    operands = tensors_in(given)
    has_float = any(x.is_floating_point() or x.is_complex() for x in operands)
    is_default = result.dtype == torch.get_default_dtype() != torch.float32
    return is_default and torch.Tag.pointwise in op.tags and bool(operands) and not has_float


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _batch_norm_in_training(given: Arguments) -> tuple[Tensor, ...]:
    """It writes its statistics, though it does not return them."""
    x, momentum, eps = given["input"], given["momentum"], given["eps"]
    operands = x, given["weight"], given["bias"]
    statistics = given["running_mean"], given["running_var"]
    with _disable_current_modes():
        of_kernel = [running.clone() for running in statistics]
        aten.native_batch_norm(*operands, *of_kernel, True, momentum, eps)
    results = aten.native_batch_norm(*operands, None, None, True, 0.0, eps)
    variance, mean = torch.var_mean(_widened(x), [0, *range(2, x.dim())])
    for running, batch, own in zip(statistics, (mean, variance), of_kernel, strict=True):
        running.copy_(running * (1 - momentum) + batch.to(running.dtype) * momentum)
        with _disable_current_modes():  # The judge is to see how PyTorch itself rounds.
            running.copy_(own)
    return tuple(results)


def _mask_of(given: Arguments) -> Any:
    return given.get("attn_bias", given.get("attn_mask"))


def _attention_backward(given: Arguments) -> list[Tensor | None]:
    """As flash attention has it: weights from the logarithm of their sum, and narrow factors."""
    query, mask, groups = given["query"], _mask_of(given), given["key"].size(1)
    key, value = (given[x].repeat_interleave(query.size(1) // groups, 1) for x in ("key", "value"))
    upstream = given["grad_out" if "grad_out" in given else "grad_out_"]
    scale = 1 / math.sqrt(query.size(-1)) if given["scale"] is None else given["scale"]
    scores = _widened(query @ key.mT * scale)
    if given["is_causal"]:
        future = scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        scores = scores.masked_fill(future, -math.inf)
    scores = scores if mask is None else scores + mask
    sums = scores.logsumexp(-1, keepdim=True)
    weights = (scores - sums.masked_fill(sums == -math.inf, 0)).exp().to(query.dtype)
    of_scores = weights * (upstream @ value.mT - (upstream * given["out"]).sum(-1, keepdim=True))
    of_key, of_value = (
        x.unflatten(1, (groups, -1)).sum(2)
        for x in (of_scores.mT @ query * scale, weights.mT @ upstream)
    )
    of_mask = None if mask is None else of_scores.sum_to_size(mask.shape)
    return [of_scores @ key * scale, of_key, of_value, of_mask]


def _gates(given: Arguments, side: str, count: int) -> tuple[Tensor, ...]:
    gates, bias = given[f"{side}_gates"], given[f"{side}_bias"]
    return tuple((gates if bias is None else gates + bias).chunk(count, 1))


def _lstm_cell(given: Arguments) -> list[Tensor]:
    both = zip(_gates(given, "input", 4), _gates(given, "hidden", 4), strict=True)
    enter, forget, candidate, leave = (x + h for x, h in both)
    cell = forget.sigmoid() * given["cx"] + enter.sigmoid() * candidate.tanh()
    return [leave.sigmoid() * cell.tanh(), cell]


def _gru_cell(given: Arguments) -> list[Tensor]:
    x, h = _gates(given, "input", 3), _gates(given, "hidden", 3)
    candidate = (x[2] + (x[0] + h[0]).sigmoid() * h[2]).tanh()
    return [candidate + (x[1] + h[1]).sigmoid() * (given["hx"] - candidate)]


def _widened_product(op: Op, given: Arguments) -> Any:
    factors = (x.to(given["out_dtype"]) for x in tensors_in(given))
    scales = {name: given[name] for name in ("alpha", "beta") if name in given}
    return op.overloadpacket(*factors, **scales)
