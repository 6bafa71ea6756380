"""A subject and its reference, on the same arguments and from the same state."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _gradients, _trees
from ._arguments import Arguments, Bound, Contents
from ._layers import Probing
from ._origins import Origins
from ._outcome import Outcome, Place, Probe
from ._state import State, named_tensors, tensors_held_by
from ._tensors import is_plain, raw_bytes, same_bits, snapshot, storage_id, why_unjudgeable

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
        self.state = State([subject, reference, *others], self.arguments.tensors.values())
        self.origins = Origins()
        # The reference's parameters and buffers, by their ids.
        self.names = {id(x): name for name, x in reversed(named_tensors(reference).items())}
        # By name: the subject's tensors for the parameters whose gradients are judged.
        self.parameters: dict[str, Tensor] = {}
        self._named_by_subject = named_tensors(subject)
        self._held_by_subject = {storage_id(x) for x in tensors_held_by([subject, *others])}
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

    def results_of(self, returned: object, bound: Bound) -> dict[str, object]:
        """An argument that has been resized, or given other memory, is a result too."""
        results = dict(_trees.leaves(returned, "result"))
        for label, x in bound.tensors.items():
            if not is_plain(x):
                continue
            raw = bound.storages[self.arguments.storage_of[label]]
            if x.shape != self.arguments.tensors[label].shape or storage_id(x) != storage_id(raw):
                results[f"{label} with its new shape or memory"] = x
        return results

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
        outcome = Outcome()

        def listen(probe: Probe, x: Tensor) -> None:
            if not why_unjudgeable(x):
                outcome.probes[probe] = snapshot(x)

        try:
            with around or contextlib.nullcontext(), self.grad_mode():
                with probing(listen) if probing else contextlib.nullcontext():
                    returned = self.subject(*bound.args, **bound.kwargs)
                results = outcome.add_results(self.results_of(returned, bound), bound.tensors)
                if self.backward:
                    upstream = self.backward.copies_for(results)
                    found = _gradients.of(results, upstream, bound.sources | self.parameters)
                    outcome.values |= {label: snapshot(x) for label, x in found.items()}
        except Exception as error:
            return Outcome(error=error)
        outcome.changes = self.changes(bound, contents)
        return outcome
