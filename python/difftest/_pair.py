"""A subject and its reference, on the same arguments and from the same state."""

import contextlib
import functools
from collections.abc import Callable, Iterator, ValuesView
from typing import Any

import torch
from torch import Tensor

from . import _assignments, _gpus, _gradients, _trees
from ._arguments import Arguments, Bound, Contents
from ._assignments import Assignments
from ._holdings import Holdings, module_of, named_tensors
from ._layers import Probing
from ._origins import Origins
from ._outcome import Outcome, Place, Probe
from ._state import State
from ._tensors import raw_bytes, same_bits, snapshot, storage_id, why_unjudgeable

Function = Callable[..., Any]


def title_of(function: object) -> str:
    if isinstance(function, functools.partial):
        return title_of(function.func)
    inner = getattr(function, "_orig_mod", getattr(function, "__wrapped__", None))
    if inner is not None and hasattr(function, "_torchdynamo_orig_callable"):
        return f"torch.compile({title_of(inner)})"
    name = str(getattr(function, "__qualname__", type(function).__name__))
    return name.rpartition("<locals>.")[2].removeprefix("_VariableFunctionsClass.")


class Pair:
    """Once it is closed, the user's state is as it was."""

    def __init__(
        self,
        subject: Function,
        reference: Function,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        backward: _gradients.Backward | None = None,
    ) -> None:
        self.subject, self.reference, self.backward = subject, reference, backward
        self.arguments = Arguments(reference, args, kwargs)
        others = [x for _, x in self.arguments.leaves if not isinstance(x, Tensor)]
        ours, theirs = Holdings([subject, *others]), Holdings([reference, *others])
        self.state = State(Holdings([subject, reference, *others]), self.arguments.tensors.values())
        self.origins = Origins()
        # The reference's parameters and buffers, by their ids.
        self.names = {id(x): name for name, x in reversed(named_tensors(reference).items())}
        # By name: the subject's tensors for the parameters whose gradients are judged.
        self.parameters: dict[str, Tensor] = {}
        # By path: the state that the reference assigns, as it was before and is after.
        self.assigned: dict[str, tuple[object, object]] = {}
        # Those of the subject's tensors. The reference may run elsewhere.
        self.devices = _gpus.devices_of([*self.arguments.tensors.values(), *ours.tensors.values()])
        self.has_recurrent_layers = any(
            isinstance(x, torch.nn.RNNBase) for x in ours.modules.values()
        )
        self._named_by_subject = named_tensors(subject)
        self._held_by_subject = {storage_id(x) for x in ours.tensors.values()}
        self._shared = _shared_by(
            ours, theirs, Holdings([*others, module_of(subject), module_of(reference)])
        )
        self._storages: Contents = {}  # The subject's, which stay from call to call.

    def close(self) -> None:
        self._storages = {}
        self.state.restore()

    def counterpart(self, x: Tensor) -> Tensor:
        """The subject's tensor of the same name and contents, or else this very one."""
        ours = self._named_by_subject.get(self.names.get(id(x), ""))
        if ours is None or (ours.shape, ours.stride()) != (x.shape, x.stride()):
            return x
        return ours if same_bits(self.state.keep(ours), self.state.keep(x)) else x

    def is_subjects(self, x: Tensor) -> bool:
        """Whether the subject can be seen to hold it."""
        return storage_id(x) in self._held_by_subject

    def bind(self, contents: Contents, storages: Contents | None = None) -> Bound:
        return self.arguments.bind(contents, storages or {}, self.backward is not None)

    def grad_mode(self) -> contextlib.AbstractContextManager[object]:
        return torch.enable_grad() if self.backward else contextlib.nullcontext()

    def assignments(self, function: Function, bound: Bound) -> Assignments:
        roots = self._shared | self.arguments.by_name(bound.args, bound.kwargs)
        return Assignments({_assignments.OWN: module_of(function)} | roots)

    def changes(self, bound: Bound, contents: Contents) -> dict[Place, Tensor]:
        changes: dict[Place, Tensor] = {key: raw for key, raw in self.state.changes().items()}
        for label, raw in bound.storages.items():
            now = raw_bytes(raw)
            if now.shape == contents[label].shape and not same_bits(now, contents[label]):
                changes[label] = snapshot(now)
        return changes

    def run(
        self,
        contents: Contents | None = None,
        probing: Probing | None = None,
        around: contextlib.AbstractContextManager[object] | None = None,
    ) -> Outcome:
        """Calls the subject as the user would. What it raises is part of its outcome."""
        contents = contents or self.arguments.contents
        bound = self.bind(contents, self._storages)
        self._storages = bound.storages
        outcome, assignments = Outcome(), self.assignments(self.subject, bound)

        def listen(probe: Probe, x: Tensor | None) -> None:
            if x is None:
                outcome.probes.pop(probe, None)
            elif not why_unjudgeable(x):
                outcome.probes[probe] = snapshot(x)

        try:
            with around or contextlib.nullcontext(), self.grad_mode():
                with probing(listen) if probing else contextlib.nullcontext():
                    returned = self.subject(*bound.args, **bound.kwargs)
                results = outcome.add_results(results_in(returned), bound.tensors)
                self._add_state(assignments, outcome)
                if self.backward:
                    upstream = self.backward.copies_for(results)
                    found = _gradients.of(results, upstream, bound.sources | self.parameters)
                    outcome.values |= {label: snapshot(x) for label, x in found.items()}
        except Exception as error:
            return Outcome(error=error)
        outcome.changes = self.changes(bound, contents)
        return outcome

    def _add_state(self, assignments: Assignments, outcome: Outcome) -> None:
        """What either side has assigned. Of its own module, only what is like the reference's."""
        leaves = assignments.leaves()
        for path, leaf in assignments.changes(leaves).items():
            if path in assignments.before or path.endswith(".grad"):
                outcome.add_value(_assignments.label_of(path), leaf)
        for path, (before, after) in self.assigned.items():
            label, leaf = _assignments.label_of(path), leaves.get(path, _assignments.GONE)
            was_alike = _are_alike(before, assignments.before.get(path))
            has_parameter = path.endswith(".grad") and _are_alike(
                after, leaves.get(path.removesuffix(".grad"))
            )
            if (
                not _assignments.is_own(path)
                or was_alike
                or has_parameter
                or _are_alike(after, leaf)
            ):
                outcome.add_value(label, leaf)
            else:
                outcome.unpaired.add(label)


def results_in(returned: object) -> dict[str, object]:
    if isinstance(returned, Iterator | ValuesView):
        returned = list(returned)
    return dict(_trees.leaves(returned, "result"))


def _are_alike(a: object, b: object) -> bool:
    return (
        isinstance(a, Tensor) and isinstance(b, Tensor) and (a.shape, a.dtype) == (b.shape, b.dtype)
    )


def _shared_by(ours: Holdings, theirs: Holdings, named: Holdings) -> dict[str, object]:
    """The outermost modules and the parameters that both sides close over, with made-up names."""
    modules = [
        x for key, x in theirs.modules.items() if key in ours.modules and key not in named.modules
    ]
    inner = {id(child) for x in modules for child in x.modules() if child is not x}
    taken = named.tensors | Holdings(modules).tensors
    shared: list[object] = [x for x in modules if id(x) not in inner]
    shared += [
        x
        for key, x in theirs.tensors.items()
        if key in ours.tensors and key not in taken and x.requires_grad
    ]
    return {f"captured {type(x).__name__} {i}": x for i, x in enumerate(shared)}
