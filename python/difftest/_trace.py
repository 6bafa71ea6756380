"""One call of the reference, with the graph of its ops."""

import contextlib
import dataclasses

import torch
from torch import Tensor

from . import _assignments, _gradients, _judge, _program
from ._arguments import Contents
from ._assignments import Assignments
from ._graph import Graph, Memory, Step, Value
from ._holdings import named_tensors
from ._layers import Probing
from ._outcome import Outcome, Place, Probe
from ._pair import Pair, results_in
from ._recorder import Recorder
from ._schemas import Op, name_of, stem_of
from ._tensors import Layout, snapshot, storage_id, why_unjudgeable


@dataclasses.dataclass
class Trace:
    contents: Contents
    graph: Graph
    outcome: Outcome = dataclasses.field(default_factory=Outcome)
    values: dict[str, Value] = dataclasses.field(default_factory=dict)  # By label.
    probes: dict[Probe, Value] = dataclasses.field(default_factory=dict)
    memories: dict[Place, Memory] = dataclasses.field(default_factory=dict)  # That it was given.
    # State that it has not assigned, with what that holds in the end, in case the subject does.
    unassigned: Outcome = dataclasses.field(default_factory=Outcome)
    replaced: set[Memory] = dataclasses.field(default_factory=set)  # By its assignments.
    keeps_state: bool = False
    has_drawn: bool = False  # From Python's random numbers, or numpy's.


def trace(pair: Pair, contents: Contents | None = None, probing: Probing | None = None) -> Trace:
    """Records the reference, and undoes what it has changed."""
    try:
        with pair.grad_mode():
            return _Tracer(pair, contents or pair.arguments.contents).run(probing)
    finally:
        pair.state.restore()


def _has_bound(op: Op) -> bool:
    if _program.find():
        return _judge.has_bound(name_of(op))
    # Where the program is not, this is a guess. A wrong one costs only sharpness.
    return op.namespace == "aten" and (torch.Tag.core in op.tags or "attention" in stem_of(op))


class _Tracer:
    def __init__(self, pair: Pair, contents: Contents) -> None:
        self._pair = pair
        self._bound = pair.bind(contents)
        given = {storage_id(x): contents[label] for label, x in self._bound.storages.items()}
        captured: dict[int, Tensor] = {}  # What it reads besides its arguments, by id.

        # Not a method, since that cycle would hold the call's tensors until a collection.
        def keep(x: Tensor) -> Tensor:
            if storage_id(x) in given:
                return given[storage_id(x)]
            captured[id(x)] = x
            return pair.state.keep(x)

        self._captured, self._recorder = captured, Recorder(keep, _has_bound, pair.origins)
        self._values = self._recorder.values
        self._trace = Trace(contents, self._recorder.graph)

    def run(self, probing: Probing | None) -> Trace:
        pair, bound, trace = self._pair, self._bound, self._trace
        for label, x in bound.tensors.items():
            if not why_unjudgeable(x):
                value = self._values.read(x)
                value.name, trace.memories[pair.arguments.storage_of[label]] = label, value.memory

        hooks = probing(self._listen) if probing else contextlib.nullcontext()
        assignments = pair.assignments(pair.reference, bound)
        with pair.origins.following(pair.reference), hooks, self._recorder.recording():
            leaves = results_in(pair.reference(*bound.args, **bound.kwargs))
        results = trace.outcome.add_results(leaves, bound.tensors)
        for label, x in results.items():
            self._add_result(label, x, leaves[label])
        self._add_state(assignments)
        if pair.backward and not trace.graph.gaps:
            self._run_backward(pair.backward, results)

        trace.outcome.changes = pair.changes(bound, trace.contents)
        trace.has_drawn = pair.state.randomness.was_drawn_outside_torch()
        trace.keeps_state = pair.state.has_other_attributes()
        for x in self._captured.values():
            if memory := self._values.memory_of(x):
                trace.memories[storage_id(x)] = memory
                trace.keeps_state |= memory.writes > 0
        for name, x in named_tensors(pair.reference).items():
            if (found := self._values.find(x)) and not found.name:
                found.name = name
        return trace

    def _add_result(self, label: str, x: Tensor, leaf: object) -> None:
        """`leaf` is what was returned, which may be a number."""
        if why := why_unjudgeable(x):
            self._recorder.steps.add_gap("return", why)
            return
        number = self._recorder.steps.source_of(leaf) if isinstance(leaf, float) else None
        value = number or self._values.read(x, is_constant=leaf is not x)
        value.name, self._trace.values[label] = value.name or label, value

    def _add_state(self, assignments: Assignments) -> None:
        trace, leaves = self._trace, assignments.leaves()
        changes = assignments.changes(leaves)
        self._pair.assigned |= {
            path: (assignments.before.get(path), x) for path, x in changes.items()
        }
        for path, leaf in (leaves | changes).items():
            label, before = _assignments.label_of(path), assignments.before.get(path)
            is_tensor = isinstance(before, Tensor) and not why_unjudgeable(before)
            memory = (
                self._values.memory_of(before) if isinstance(before, Tensor) and is_tensor else None
            )
            if path in changes:
                trace.replaced |= {memory} if memory else set()
                x = trace.outcome.add_value(label, leaf)
            elif not isinstance(leaf, Tensor) or (memory and memory.writes):
                x = trace.unassigned.add_value(label, leaf)
            elif memory and memory.contents is not None and not _assignments.is_own(path):
                x, trace.unassigned.values[label] = leaf, Layout.of(leaf).over(memory.contents)
            else:
                continue
            if x is not None:
                self._add_result(label, x, leaf)

    def _run_backward(self, backward: _gradients.Backward, results: dict[str, Tensor]) -> None:
        pair = self._pair
        own = [*named_tensors(pair.reference).values(), *self._captured.values()]
        leaves = {id(x): x for x in own if x.requires_grad and x.is_leaf}
        parameters = {
            pair.names.get(key, f"parameter {i}"): x for i, (key, x) in enumerate(leaves.items())
        }
        pair.parameters = {name: pair.counterpart(x) for name, x in parameters.items()}
        upstream = backward.upstream_for(results)
        for label, x in upstream.items():
            self._values.read(x, is_constant=True).name = _gradients.label_of(label)
        with self._recorder.recording():
            found = _gradients.of(results, upstream, self._bound.sources | parameters)
        for label, x in found.items():
            self._trace.outcome.values[label] = snapshot(x)
            self._add_result(label, x, x)

    def _listen(self, probe: Probe, x: Tensor | None) -> None:
        with self._recorder.paused():
            if x is None or why_unjudgeable(x):
                return
            self._trace.outcome.probes[probe] = snapshot(x)
            value = self._values.read(x)
        if x.numel() == 0 or (value.is_input and not value.memory.writes):
            return
        # It is judged at its op, which has to give what `x` holds now, and stand for nothing else.
        if value.is_input or value.name or value.writes != value.memory.writes:
            value, base = Value(value.memory, value.layout, writes=value.memory.writes), value
            origin = self._pair.origins.current()
            self._trace.graph.steps.append(Step("aten.alias", [base], [value], origin))
        value.name, self._trace.probes[probe] = probe.layer + probe.leaf, value
