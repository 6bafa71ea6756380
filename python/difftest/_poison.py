"""Memory that a kernel leaves unwritten often holds the right values, from an earlier call."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from . import _narrow
from ._arguments import Contents
from ._recorder import without_compiling
from ._schemas import Arguments, Op, stem_of, tensors_in
from ._tensors import raw_bytes, snapshot
from ._trace import Trace


def _poison_for(x: Tensor) -> bool | int | float:
    """As PyTorch's deterministic mode has it."""
    if x.is_floating_point() or x.is_complex():
        return float("nan")
    return True if x.dtype == torch.bool else int(torch.iinfo(x.dtype).max)


def _fillable(x: Tensor) -> Tensor:
    """These have no zero, or no NaN."""
    return x.view(torch.uint8) if x.dtype in (_narrow.SCALE, _narrow.PACKED) else x


@contextlib.contextmanager
def in_fresh_memory(fills: bool) -> Iterator[None]:
    """Deterministic mode fills it, also in extensions. Dynamo would compile anew for that mode."""
    was_on = torch.are_deterministic_algorithms_enabled()
    did_warn = torch.is_deterministic_algorithms_warn_only_enabled()
    did_fill = torch._C._get_deterministic_fill_uninitialized_memory()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    torch._C._set_deterministic_fill_uninitialized_memory(fills)
    try:
        with without_compiling(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        torch._C._set_deterministic_algorithms(was_on, warn_only=did_warn)
        torch._C._set_deterministic_fill_uninitialized_memory(did_fill)


def has_failed(error: Exception | None) -> bool:
    """Whether that is deterministic mode's own error, which has no poison for packed float4."""
    return error is not None and "fill_empty_deterministic_" in str(error)


@contextlib.contextmanager
def in_fresh_memory_with_float4() -> Iterator[None]:
    with in_fresh_memory(True), _Float4Filler():
        yield


class _Float4Filler(TorchDispatchMode):
    def __torch_dispatch__(
        self, func: Op, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        kwargs = kwargs or {}
        dtypes = [kwargs.get("dtype"), *(x.dtype for x in tensors_in(args))]
        if _narrow.PACKED not in dtypes:
            return func(*args, **kwargs)
        with in_fresh_memory(False):
            result = func(*args, **kwargs)
        if func.namespace == "aten" and "empty" in stem_of(func):
            raw_bytes(result).fill_(255)
        return result


def in_output_arguments(trace: Trace) -> Contents:
    """The arguments, with poison wherever the reference writes before it reads."""
    contents = dict(trace.contents)
    for label, raw in trace.contents.items():
        layouts = trace.memories[label].overwritten if label in trace.memories else []
        # A kernel may rightly add to zeros.
        if any(_fillable(layout.over(raw)).any() for layout in layouts):
            contents[label] = snapshot(raw)
            for x in (_fillable(layout.over(contents[label])) for layout in layouts):
                x.fill_(_poison_for(x))
    return contents
