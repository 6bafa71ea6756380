"""Turns calls of ops into the steps of a graph."""

from typing import Any

import torch
from torch import Tensor

from ._graph import Fact, Graph, Step, Value, flattened, values_in
from ._origins import Origins
from ._schemas import Arguments, Op, name_of, stem_of, tensors_in
from ._tensors import DTYPES
from ._values import Values

OVERWRITES = ("aten.copy_", "aten.fill_", "aten.zero_")
# The judge runs on a CPU, where these mean nothing.
_PLACEMENT = ("device", "pin_memory", "layout", "generator")
# In the order of their numbers.
_MEMORY_FORMATS = [
    torch.contiguous_format,
    torch.preserve_format,
    torch.channels_last,
    torch.channels_last_3d,
]
# A graph has values, where these only set a flag or skip a check.
_PLAINER = {
    "aten._conj": "aten.conj_physical",
    "aten._neg_view": "aten.neg",
    "aten._reshape_alias": "aten.view",
}


class Steps:
    def __init__(self, graph: Graph, values: Values, origins: Origins) -> None:
        self._graph, self._values, self._origins = graph, values, origins
        self._numbers: dict[float, Value] = {}  # What `item()` has given.

    def add(self, op: Op, given: Arguments, results: list[Any]) -> Step:
        if "dtype" in given and given["dtype"] is None and not tensors_in(given):
            given = given | {"dtype": tensors_in(results)[0].dtype}  # The default may be another.
        operands = self._operands(op, given)
        self._note_reads(op, values_in(operands))
        written = values_in(operands)[0].memory if op._schema.is_mutable else None
        if written:
            written.writes += 1
        defined = self._values.mapped(results, self._values.define)
        name = _PLAINER.get(stem_of(op), name_of(op))
        step = Step(name, operands, defined, self._origins.current(), written)
        self._graph.steps.append(step)
        return step

    def add_gap(self, op: str, cause: str) -> None:
        self._graph.gaps.append(
            Fact("unsupported", "reference", op, cause, self._origins.current())
        )

    def add_escape(self, x: Tensor, number: object = None) -> None:
        """Python has read the tensor, perhaps as that number."""
        source = self._values.read(x)
        source.memory.is_read = True
        if source.memory.root or source.memory.writes:
            self._graph.escapes.append(source)
            if isinstance(number, float) and not number.is_integer():
                self._numbers[number] = source

    def source_of(self, number: float) -> Value | None:
        """The tensor that `item()` took this number from, in fp64, if it did."""
        source = self._numbers.get(number)
        if source is None or source.writes != source.memory.writes:
            return None
        self._graph.escapes = [value for value in self._graph.escapes if value is not source]
        scalar = self._values.define(torch.empty((), dtype=source.layout.dtype, device="cpu"))
        wide = self._values.define(torch.empty((), dtype=torch.float64, device="cpu"))
        origin = self._origins.current()
        self._graph.steps += [
            Step("aten.reshape", [source, []], [scalar], origin),
            Step("aten._to_copy", [scalar, DTYPES[torch.float64].code], [wide], origin),
        ]
        return wide

    def _note_reads(self, op: Op, operands: list[Value]) -> None:
        stem = stem_of(op)
        if stem in OVERWRITES and all(x.memory is not operands[0].memory for x in operands[1:]):
            target, *operands = operands
            if not target.memory.is_read:
                target.memory.overwritten.append(target.layout)
        for value in operands:
            value.memory.is_read |= not op.is_view and not stem.endswith("_like")
            value.memory.is_addressed |= "as_strided" in stem

    def _operands(self, op: Op, given: Arguments) -> list[Any]:
        arguments, tensors = op._schema.arguments, tensors_in(given)
        operands = [self._operand(x, given[x.name], tensors) for x in arguments]
        # Defaults are left out, since a newer PyTorch may have added those arguments.
        for argument in reversed(arguments):
            last, default = operands[-1], argument.default_value
            if (
                not argument.has_default_value()
                or type(last) is not type(default)
                or last != default
            ):
                break
            operands.pop()
        return operands[:2] if stem_of(op) == "aten._reshape_alias" else operands

    def _operand(self, argument: Any, x: Any, tensors: list[Tensor]) -> Any:
        if argument.name in _PLACEMENT:
            return None
        if isinstance(x, torch.dtype):
            return DTYPES[x].code if x in DTYPES else None
        if isinstance(x, torch.memory_format):
            return _MEMORY_FORMATS.index(x)
        if str(argument.type) == "Tensor" and isinstance(x, int | float | complex) and tensors:
            return self._number(x, tensors, is_first=argument.name == "self")
        if all(isinstance(y, Tensor | int | float | str | None) for y in flattened(x)):
            return self._values.mapped(x, self._values.read)
        self.add_gap(
            argument.name, f"an op's argument of type {type(x).__name__} cannot be recorded"
        )
        return None

    def _number(self, x: complex, tensors: list[Tensor], is_first: bool) -> Any:
        """One that stands for a tensor. A program takes only a real one so, and not as `self`."""
        if is_first or isinstance(x, complex):
            constant = torch.tensor(x, dtype=torch.result_type(x, tensors[0]), device="cpu")
            return self._values.read(constant, is_constant=True)
        # Beside such a tensor, one of rank 0 promotes as a number does.
        may_be_tensor = any(y.dim() > 0 and y.is_floating_point() for y in tensors)
        return (self.source_of(x) if may_be_tensor and isinstance(x, float) else None) or x
