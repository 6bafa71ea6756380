"""Memory that a kernel leaves unwritten often holds the right values, from an earlier call."""

import contextlib
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor

from ._arguments import Contents
from ._recorder import without_compiling
from ._tensors import snapshot
from ._trace import Trace


def _poison_for(x: Tensor) -> bool | int | float:
    """As PyTorch's deterministic mode has it."""
    if x.is_floating_point() or x.is_complex():
        return float("nan")
    return True if x.dtype == torch.bool else int(torch.iinfo(x.dtype).max)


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


def in_output_arguments(trace: Trace) -> Contents:
    """The arguments, with poison wherever the reference writes before it reads."""
    contents = dict(trace.contents)
    for label, raw in trace.contents.items():
        layouts = trace.memories[label].overwritten if label in trace.memories else []
        # A kernel may rightly add to zeros.
        if any(layout.over(raw).any() for layout in layouts):
            contents[label] = snapshot(raw)
            for x in (layout.over(contents[label]) for layout in layouts):
                x.fill_(_poison_for(x))
    return contents
