"""Follows the ATen calls that a function makes, and chooses the form in which each is recorded."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from . import _narrow, _rewrites, _schemas
from ._graph import Decomposition, Graph, Step, flattened
from ._origins import Origins
from ._rewrites import aten
from ._schemas import Arguments, Op, name_of, named, stem_of, tensors_in
from ._steps import OVERWRITES, Steps
from ._tensors import is_plain, same_bits, storage_id, why_unjudgeable
from ._values import Keeper, Values

# A check switches settings that the whole process shares, so threads take turns.
one_at_a_time = threading.RLock()

_OPAQUE = "the reference calls an op whose inside is not seen; write it with PyTorch's own ops"
_OUTSIDE = "the reference hands a tensor to code outside PyTorch's ops; write it with those ops"
_RANDOM = "the reference draws random numbers, so no one result is right; pass them to both sides"


class Recorder(TorchDispatchMode):
    """While `recording()`, each op runs as ever and is added to `graph`."""

    supports_higher_order_operators = True

    def __init__(self, keep: Keeper, has_bound: Callable[[Op], bool], origins: Origins) -> None:
        super().__init__()
        self.graph = Graph()
        self.values = Values(self.graph, keep)
        self.steps = Steps(self.graph, self.values, origins)
        self._has_bound = has_bound
        self._is_paused = False
        self._decomposing: list[Op] = []

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        # cuDNN's norms and recurrent layers are ops of their own, which a CPU lacks.
        with _switched_off("cudnn"), without_compiling(), _FunctionWatcher(self), self:
            yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was_paused, self._is_paused = self._is_paused, True
        try:
            with torch._C.DisableTorchFunction():
                yield
        finally:
            self._is_paused = was_paused

    def __torch_dispatch__(
        self, func: Op, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        if self._is_paused:
            return func(*args, **(kwargs or {}))
        is_higher_order = isinstance(func, torch._ops.HigherOrderOperator)
        with torch._C.DisableTorchFunction():
            return (self._run_higher_order if is_higher_order else self._run)(
                func, args, kwargs or {}
            )

    def _run_higher_order(self, op: Op, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if op.name() == "cond":
            test, then, otherwise, operands = args
            with self:
                return (then if test else otherwise)(*operands)
        if op.name() == "flex_attention":
            with self:
                return op.py_kernels[torch._C.DispatchKey.CompositeExplicitAutograd](
                    *args, **kwargs
                )
        self.steps.add_gap(op.name(), _OPAQUE)
        return op(*args, **kwargs)

    def _run(self, op: Op, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        given = named(op, args, kwargs)
        if why := _why_unjudgeable(given):
            return self._skip(op, args, kwargs, why)
        if definition := _schemas.definition_of(op):
            with self:
                return definition(*args, **kwargs)
        for x in tensors_in(given):  # Before the op may write to it.
            self.values.read(x, is_constant=stem_of(op) == "aten.lift_fresh")
        if _schemas.draws_random_numbers(op, given):
            return self._skip(op, args, kwargs, _RANDOM)
        if replacement := _rewrites.replacement_of(op, given):
            with self:
                return replacement(given)
        if (source := _rewrites.overflowing_source(op, given)) is not None:
            with self:
                marked = _rewrites.with_overflow_as_nan(source)
            args = tuple(marked if x is source else x for x in args)
        if torch.Tag.inplace_view in op.tags:
            return self._change_layout(op, args, kwargs)
        if op._schema.is_mutable and not self._is_known_write(op):
            return self._write_by_copying(op, args, kwargs)
        return self._record(op, args, kwargs)

    def _is_known_write(self, op: Op) -> bool:
        is_in_place = _schemas.written_by(op) == ["self"] and len(op._schema.returns) == 1
        return is_in_place and (stem_of(op) in OVERWRITES or self._has_bound(op))

    def _skip(self, op: Op, args: tuple[Any, ...], kwargs: Arguments, why: str) -> Any:
        self.steps.add_gap(name_of(op), why)
        return op(*args, **kwargs)

    def _record(self, op: Op, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        given, result = named(op, args, kwargs), op(*args, **kwargs)
        tensors = tensors_in(result)
        if not tensors:
            self._note_number(op, given, result)
        elif why := _why_unjudgeable(result):
            self.steps.add_gap(name_of(op), why)
        elif result is tensors[0] and self.values.find(result) and not op._schema.is_mutable:
            pass  # Another name for a tensor that is known, as `detach` gives.
        elif _rewrites.takes_default_dtype(op, given, tensors[0]):
            with self:
                cast = (x.to(tensors[0].dtype) if isinstance(x, Tensor) else x for x in args)
                return op(*cast, **kwargs)
        elif operands := _rewrites.attention_operands(op, given):
            attention = aten.scaled_dot_product_attention.default
            self.steps.add(attention, named(attention, (), operands), [result[0]])
        else:
            step = self.steps.add(
                op, given, list(result) if len(op._schema.returns) > 1 else [result]
            )
            if rewrite := _rewrites.rewrite_of(op, given):
                self._decompose(
                    step, op, functools.partial(rewrite, given), result, is_required=True
                )
            elif op.namespace != "aten" and not self._has_bound(op):
                self.steps.add_gap(name_of(op), _OPAQUE)
            elif self._should_decompose(op, tensors_in(given), tensors):
                run = functools.partial(decomposition_table[op], *args, **kwargs)
                self._decompose(step, op, run, result, is_required=False)
        return result

    def _note_number(self, op: Op, given: Arguments, result: object) -> None:
        if stem_of(op) == "aten._local_scalar_dense":
            self.steps.add_escape(given["self"], result)
        elif stem_of(op) == "aten.equal" and given["self"].shape == given["other"].shape:
            with self:
                is_equal = (given["self"] == given["other"]).all()
            self.steps.add_escape(is_equal)
        elif op.namespace != "aten" and result is not None and tensors_in(given):
            self.steps.add_gap(name_of(op), _OPAQUE)

    def _should_decompose(self, op: Op, operands: list[Tensor], results: list[Tensor]) -> bool:
        # Complex numbers have no bounds in any form, and some decompositions go in circles.
        is_complex = any(x.is_complex() for x in operands + results)
        is_view = storage_id(results[0]) in map(storage_id, operands)
        has_one = op in decomposition_table and op not in self._decomposing
        return has_one and not is_complex and not is_view and not self._has_bound(op)

    def _decompose(
        self, step: Step, op: Op, run: Callable[[], Any], result: Any, is_required: bool
    ) -> None:
        """The step stands alone if its decomposition fails, or is not what the kernel does."""
        graph = self.graph
        outer, checkpoint = (graph.steps, graph.escapes, graph.gaps), self.values.checkpoint()
        graph.steps, graph.escapes, graph.gaps = [], [], []
        self._decomposing.append(op)
        try:
            with self:
                parts = run()
            pairs = [
                (x, y)
                for x, y in zip(flattened(result), flattened(parts), strict=False)
                if x is not None
            ]
            if is_required:
                pairs = [(x, y) for x, y in pairs if y is not None]
            elif (
                graph.gaps
                or len(pairs) < len(tensors_in(result))
                or not all(_are_alike(*x) for x in pairs)
            ):
                return
            results = {self.values.read(x): self.values.read(y) for x, y in pairs}
            step.decomposition = Decomposition(graph.steps, results, is_required)
        except Exception:
            if is_required:
                raise
        finally:
            self._decomposing.pop()
            graph.steps, graph.escapes, graph.gaps = outer
            self.values.roll_back(checkpoint)

    def _change_layout(self, op: Op, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        """As `unsqueeze_` does. One that has no view of its own is found again by its strides."""
        view = _schemas.functional_form(op)
        if view is not None and view.is_view:
            self._record(view, args, kwargs)
        result = op(*args, **kwargs)
        if not self.values.memory_of(result):
            if stem_of(op) == "aten.set_":
                self.values.read(result, is_constant=True)
            else:
                blank, layout = aten.empty_strided.default, ([*result.shape], [*result.stride()])
                self.steps.add(blank, named(blank, layout, {}), [result])
        return result

    def _write_by_copying(self, op: Op, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        functional = _schemas.functional_form(op)
        if functional is None or op.namespace != "aten":
            return self._skip(op, args, kwargs, _OPAQUE)
        given = named(op, args, kwargs)
        targets = [given[name] for name in _schemas.written_by(op)]
        fresh = sum(x.alias_info is None for x in op._schema.returns)
        names = {x.name for x in functional._schema.arguments}
        with self:
            results = functional(*args, **{name: x for name, x in kwargs.items() if name in names})
            results = list(results) if len(functional._schema.returns) > 1 else [results]
            for target, new in zip(flattened(targets), flattened(results[fresh:]), strict=False):
                if target.shape != new.shape:
                    target.resize_(new.shape)
                target.copy_(new)
        returned = results[:fresh] + targets[: len(op._schema.returns) - fresh]
        return tuple(returned) if len(returned) > 1 else next(iter(returned), None)


class _FunctionWatcher(TorchFunctionMode):
    """For what has to be seen before it comes to an op, or never does."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Arguments | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        is_export = name in (
            "numpy",
            "__array__",
            "tolist",
            "__dlpack__",
            "data_ptr",
            "untyped_storage",
        )
        if is_export and args and isinstance(args[0], Tensor):
            with self._recorder.paused():
                self._note_export(args[0], name)
        # oneDNN's LSTM is one op, which has no form in fp64.
        with _switched_off("mkldnn") if func is torch.lstm else contextlib.nullcontext():
            return func(*args, **(kwargs or {}))

    def _note_export(self, x: Tensor, method: str) -> None:
        """Whole numbers most likely steer Python. What it makes of floats is not seen."""
        is_whole = not x.is_floating_point() and not x.is_complex()
        steers = (
            method in ("tolist", "numpy") if is_whole else method == "tolist" and x.numel() == 1
        )
        if steers and is_plain(x):
            self._recorder.steps.add_escape(x)
        else:
            self._recorder.steps.add_gap(f"Tensor.{method}", _OUTSIDE)


@contextlib.contextmanager
def _switched_off(library: str) -> Iterator[None]:
    switch = getattr(torch._C, f"_set_{library}_enabled")
    was_enabled = getattr(torch._C, f"_get_{library}_enabled")()
    switch(False)
    try:
        yield
    finally:
        switch(was_enabled)


@contextlib.contextmanager
def without_compiling() -> Iterator[None]:
    """Compiled functions run as they are written meanwhile, and what they have compiled is kept."""
    with torch.compiler.set_stance("force_eager"):
        yield


def _why_unjudgeable(items: Any) -> str | None:
    return next(filter(None, map(why_unjudgeable, tensors_in(items))), None)


def _are_alike(of_kernel: Tensor, other: object) -> bool:
    """Whether both are the same function, roughly. This decides no verdict."""
    if not isinstance(other, Tensor) or (of_kernel.shape, of_kernel.dtype) != (
        other.shape,
        other.dtype,
    ):
        return False
    if of_kernel.dtype in _narrow.ALL:
        return same_bits(of_kernel, other)
    if not of_kernel.is_floating_point() or of_kernel.numel() == 0:
        return bool(torch.equal(of_kernel, other))
    share = 8 * torch.finfo(of_kernel.dtype).eps ** 0.75
    size = float(of_kernel.nan_to_num(0, 0, 0).abs().max())
    return bool(torch.allclose(of_kernel, other, 0, share * size, equal_nan=True))
