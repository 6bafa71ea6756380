"""A recorded call: a straight line of ATen ops, with real views and writes in place."""

import dataclasses
import re
from typing import Any

import torch
from torch import Tensor

from ._origins import Origin
from ._tensors import Layout

_PRODUCT = re.compile(r"aten\.(\w*(mm|mv)_?\b|_addmm_activation|\w*scaled_dot_product)")


@dataclasses.dataclass(eq=False)
class Memory:
    """One storage."""

    size: int  # In bytes.
    contents: Tensor | None = None  # At the start, unless the call has allocated it.
    root: "Value | None" = None  # Else, the result for which it has.
    writes: int = 0
    is_addressed: bool = False  # By strides and offsets of the program's own.
    is_read: bool = False
    overwritten: list[Layout] = dataclasses.field(default_factory=list)  # Before it was read.

    @property
    def needs_layout(self) -> bool:
        """Whether more matters than the values of its tensors."""
        return self.writes > 0 or self.is_addressed


@dataclasses.dataclass(eq=False)
class Value:
    """One tensor, as an op gave it or as it came in."""

    memory: Memory
    layout: Layout
    is_input: bool = False
    name: str = ""
    writes: int = 0  # That its memory had seen by then.


@dataclasses.dataclass(eq=False)
class Step:
    """One op. Operands and results hold a Value for each tensor, also in lists."""

    op: str
    operands: list[Any]
    results: list[Any]
    origin: Origin
    written: Memory | None = None
    decomposition: "Decomposition | None" = None


@dataclasses.dataclass
class Decomposition:
    """Other steps that come to a step's results."""

    steps: list[Step]
    results: dict[Value, Value]
    is_required: bool  # The judge's LibTorch cannot run the step itself.


@dataclasses.dataclass
class Fact:
    """Something that takes no tolerance to tell."""

    verdict: str
    value: str
    op: str
    cause: str
    origin: Origin = dataclasses.field(default_factory=Origin)


@dataclasses.dataclass
class Graph:
    steps: list[Step] = dataclasses.field(default_factory=list)
    escapes: list[Value] = dataclasses.field(default_factory=list)  # Python has read these.
    gaps: list[Fact] = dataclasses.field(default_factory=list)  # What could not be recorded.

    @property
    def has_decompositions(self) -> bool:
        return any(step.decomposition and not step.decomposition.is_required for step in self.steps)

    @property
    def has_f16_products(self) -> bool:
        return any(
            _PRODUCT.match(step.op)
            and any(x.layout.dtype == torch.float16 for x in values_in(step.operands))
            for step in self.steps
        )

    @property
    def asks_for_fast_accumulation(self) -> bool:
        """`use_fast_accum` is the last argument of a scaled product."""
        return any("._scaled_mm" in step.op and step.operands[-1] is True for step in self.steps)


def flattened(items: Any) -> list[Any]:
    if isinstance(items, list | tuple):
        return [leaf for item in items for leaf in flattened(item)]
    return [items]


def values_in(items: Any) -> list[Value]:
    return [item for item in flattened(items) if isinstance(item, Value)]
