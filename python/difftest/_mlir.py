"""Writes a graph as a program in MLIR's torch dialect."""

import dataclasses
import math
import re
import struct
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ._graph import Graph, Memory, Step, Value, values_in
from ._origins import Origin
from ._tensors import DTYPES, Layout
from ._values import view_steps


@dataclasses.dataclass
class Program:
    text: str
    inputs: dict[str, Tensor]
    keys: dict[Value, str]
    written: dict[str, tuple[Memory, Layout]]  # The arguments whose final contents are outputs.
    origins: set[Origin]
    last_views: list[str]  # The results that are views, and whose memory nothing reads after them.


def program_of(
    graph: Graph,
    results: list[Value],
    observed: list[Value],
    written: set[Memory],
    decomposes: bool,
    first_number: int = 0,
    declares_types: bool = True,
) -> Program:
    """It returns `results`, and computes no more than those, `observed` and `written` need."""
    same: dict[Value, Value] = {}
    steps = list(_expanded(graph.steps, decomposes, same))
    writer = _Writer(same, first_number, declares_types)
    roots = [writer.resolved(x) for x in (*results, *observed, *graph.escapes)]
    steps = _needed(steps, roots, written, writer)
    return writer.write(steps, roots, results, written)


def _expanded(steps: list[Step], decomposes: bool, same: dict[Value, Value]) -> Iterable[Step]:
    for step in steps:
        inner = step.decomposition
        if inner is None or not (decomposes or inner.is_required):
            yield step
            continue
        yield from _expanded(inner.steps, decomposes, same)
        for result, part in inner.results.items():
            if not result.memory.needs_layout and not part.memory.writes:
                same[result] = part
                continue
            layout = result.layout
            blank = Value(result.memory, layout)
            place = [[*layout.shape], [*layout.strides], DTYPES[layout.dtype].code]
            yield Step("aten.empty_strided", place, [blank], step.origin)
            yield Step("aten.copy_", [blank, part], [result], step.origin, result.memory)


def _needed(
    steps: list[Step], roots: list[Value], written: set[Memory], writer: "_Writer"
) -> list[Step]:
    live = set(roots)
    memories = written | {x.memory for x in roots}
    kept = []
    for step in reversed(steps):
        if step.written in memories or not live.isdisjoint(values_in(step.results)):
            read = [writer.resolved(x) for x in values_in(step.operands)]
            live.update(read)
            memories.update(x.memory for x in read)
            kept.append(step)
    return kept[::-1]


def _quoted(text: str) -> str:
    def spelled(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:02X}"

    return '"' + "".join(map(spelled, text.encode(errors="replace"))) + '"'


def _location(origin: Origin) -> str:
    place = (
        f"{_quoted(origin.place.rpartition(':')[0])}:{origin.line}:0" if origin.file else "unknown"
    )
    return f"loc({_quoted(origin.module)}({place}))" if origin.module else f"loc({place})"


class _Writer:
    def __init__(self, same: dict[Value, Value], first_number: int, declares_types: bool) -> None:
        self._same, self._declares_types = same, declares_types
        self._number = first_number
        self._kind = "vtensor"
        self._lines: list[str] = []
        self._taken: set[str] = set()
        self._wishes: dict[Value, str] = {}
        self._names: dict[Value, tuple[str, str]] = {}  # With the type.
        self._constants: dict[str, str] = {}
        self._arguments: list[str] = []
        self._program = Program("", {}, {}, {}, set(), [])

    def resolved(self, value: Value) -> Value:
        while value in self._same:
            value = self._same[value]
        return value

    def write(
        self, steps: list[Step], roots: list[Value], results: list[Value], written: set[Memory]
    ) -> Program:
        self._wishes = {self.resolved(x): x.name for x in self._same if x.name}
        self._kind = "tensor" if any(step.written for step in steps) else "vtensor"
        inputs: dict[Memory, list[Value]] = {}
        read = (self.resolved(x) for step in steps for x in values_in(step.operands))
        for value in dict.fromkeys([*read, *roots]):
            if value.is_input:
                inputs.setdefault(value.memory, []).append(value)
        for memory, values in inputs.items():
            self._declare(memory, values, memory in written)
        for step in steps:
            self._add(step)

        names, types = self._listed(results)
        head = f"func.func @main({', '.join(self._arguments)}) -> ({types}) {{"
        tail = f"return {names} : {types}" if results else "return"
        self._program.text = "\n  ".join([head, *self._lines, tail]) + "\n}\n"
        known = [*self._names, *(x for x in self._same if self.resolved(x) in self._names)]
        self._program.keys = {x: self._names[self.resolved(x)][0][1:] for x in known}
        last = {self.resolved(x).memory: step for step in steps for x in values_in(step.operands)}
        for x in map(self.resolved, results):
            if (
                x.memory.root not in (x, None)
                and x.memory in last
                and x in values_in(last[x.memory].results)
            ):
                self._program.last_views.append(self._program.keys[x])
        return self._program

    def _declare(self, memory: Memory, values: list[Value], is_judged: bool) -> None:
        """Tensors come by their values. Where their storage matters, that comes in their place."""
        assert memory.contents is not None
        first = values[0].layout.over(memory.contents)
        is_whole = len(values) == 1 and first.is_contiguous() and first.nbytes == memory.size
        if not memory.needs_layout or (is_whole and not first.is_complex()):
            for value in values:
                self._add_argument(value, is_judged)
            return
        flat = Layout.flat(
            first.dtype.to_real() if first.is_complex() else first.dtype, memory.size
        )
        base = Value(memory, flat, name=f"{values[0].name or 'x'}.storage")
        self._add_argument(base, is_judged)
        for value in values:
            for step in view_steps(base, value):
                self._add(step)

    def _add_argument(self, value: Value, is_judged: bool) -> None:
        memory = value.memory
        assert memory.contents is not None
        x = value.layout.over(memory.contents).resolve_conj().resolve_neg()
        # A write to a copy is no output.
        op = (
            "aten.view_as_complex"
            if x.is_complex()
            else "aten.clone"
            if memory.writes and not is_judged
            else ""
        )
        x = torch.view_as_real(x) if x.is_complex() else x
        argument = Value(memory, Layout.of(x), name=value.name or "x") if op else value
        name, kind = self._define(argument, value.name or "x")
        self._arguments.append(f"{name}: {kind}")
        self._program.inputs[name[1:]] = x
        if op:
            self._add(Step(op, [argument], [value], Origin()))
        elif memory.writes:
            self._program.written[name[1:]] = memory, value.layout

    def _name(self, wish: str, prefix: str = "y") -> str:
        name = re.sub(r"[^\w.]+", "_", wish, flags=re.ASCII).strip("_.")
        # The outputs have such names in the file of values.
        name = f"_{name}" if re.match(r"\d|output\d+$", name) else name
        stem = f"{name}_" if name else prefix
        while not name or name in self._taken:
            name, self._number = f"{stem}{self._number}", self._number + 1
        self._taken.add(name)
        return f"%{name}"

    def _define(self, value: Value, wish: str = "", is_typed: bool = True) -> tuple[str, str]:
        layout = value.layout
        detail = f"<[{','.join(map(str, layout.shape))}],{DTYPES[layout.dtype].mlir}>"
        name = self._name(wish or self._wishes.get(value, value.name))
        self._names[value] = name, f"!torch.{self._kind}{detail if is_typed else ''}"
        return self._names[value]

    def _listed(self, items: list[Any]) -> tuple[str, str]:
        typed = [self._operand(x) for x in items]
        return ", ".join(name for name, _ in typed), ", ".join(kind for _, kind in typed)

    def _operand(self, x: Any) -> tuple[str, str]:
        if isinstance(x, Value):
            return self._names[self.resolved(x)]
        if isinstance(x, list):
            names, types = self._listed(x)
            element = (
                "float"
                if any(isinstance(y, float) for y in x)
                else "bool"
                if x and isinstance(x[0], bool)
                else "int"
            )
            element = (
                f"optional<{self._kind}>" if None in x else self._kind if values_in(x) else element
            )
            kind = f"!torch.list<{element}>"
            text = f"torch.prim.ListConstruct {names} : ({types}) -> {kind}"
        else:
            word, literal = _literal(x)
            kind, text = f"!torch.{word}", f"torch.constant.{word} {literal}".strip()
        if text not in self._constants:
            self._constants[text] = name = f"%c{len(self._constants)}$"
            self._lines.append(f"{name} = {text}")
        return self._constants[text], kind

    def _add(self, step: Step) -> None:
        op = step.op
        # Strides may be others on the judge's CPU, and that must not stop a view.
        if op == "aten.view" and not step.operands[0].memory.needs_layout:
            op = "aten.reshape"
        operands, operand_types = self._listed(step.operands)
        results = (
            step.results[0]
            if len(step.results) == 1 and isinstance(step.results[0], list)
            else step.results
        )
        # Further results, such as a norm's statistics, have other types on other devices.
        typed = [
            self._define(x, is_typed=i == 0 and self._declares_types)
            if isinstance(x, Value)
            else (
                self._name(""),
                f"!torch.list<{self._kind}>" if isinstance(x, list) else "!torch.any",
            )
            for i, x in enumerate(results)
        ]
        names, types = (", ".join(part) for part in zip(*typed, strict=True))
        call = f'torch.operator "torch.{op}"({operands}) : ({operand_types}) -> ({types})'
        self._lines.append(f"{names} = {call} {_location(step.origin)}")
        self._program.origins.add(step.origin)
        for x, (name, kind) in zip(results, typed, strict=True):
            if isinstance(x, list) and x:
                names, types = (", ".join(part) for part in zip(*map(self._define, x), strict=True))
                self._lines.append(f"{names} = torch.prim.ListUnpack {name} : {kind} -> {types}")


def _literal(x: bool | int | float | str | None) -> tuple[str, str]:
    if x is None:
        return "none", ""
    if isinstance(x, bool):
        return "bool", str(x).lower()
    if isinstance(x, int):
        return "int", str(int(x))
    if isinstance(x, float):
        return "float", f"{x:.17e}" if math.isfinite(
            x
        ) else f"0x{struct.pack('>d', x).hex().upper()}"
    return "str", _quoted(x)
