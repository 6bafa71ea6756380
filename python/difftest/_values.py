"""Which value of a graph each live tensor is."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from ._graph import Graph, Memory, Step, Value
from ._origins import Origin
from ._tensors import DTYPES, Layout, raw_bytes, snapshot, storage_id

# Gives the bytes that a tensor's storage had at the start.
Keeper = Callable[[Tensor], Tensor]


class Values:
    """A tensor is known by its storage and layout, so `.data` and saved tensors are found too."""

    def __init__(self, graph: Graph, keep: Keeper) -> None:
        self._graph, self._keep = graph, keep
        # A weak reference keeps the id from being used again, and lets the bytes go.
        self._memories: dict[int, tuple[StorageWeakRef, Memory]] = {}
        self._values: dict[tuple[Memory, Layout], Value] = {}
        self._replaced: list[tuple[tuple[Memory, Layout], Value | None]] = []

    def memory_of(self, x: Tensor) -> Memory | None:
        memory = self._memories.get(storage_id(x), (None, None))[1]
        has_grown = memory is not None and memory.size != x.untyped_storage().nbytes()
        return None if has_grown else memory

    def find(self, x: Tensor) -> Value | None:
        memory = self.memory_of(x)
        return self._values.get((memory, Layout.of(x))) if memory else None

    def read(self, x: Tensor, is_constant: bool = False) -> Value:
        """A tensor that no op gave is an input, or another view of what one did give."""
        if value := self.find(x):
            return value
        memory = self.memory_of(x) or self._add_memory(x)
        if memory.root:
            return self._view(memory.root, x)
        if memory.contents is None:
            memory.contents = snapshot(raw_bytes(x)) if is_constant else self._keep(x)
        value = self._values[memory, Layout.of(x)] = Value(memory, Layout.of(x), is_input=True)
        return value

    def define(self, x: Tensor) -> Value:
        """For an op's result."""
        memory = self.memory_of(x) or self._add_memory(x)
        key = memory, Layout.of(x)
        self._replaced.append((key, self._values.get(key)))
        value = self._values[key] = Value(*key, writes=memory.writes)
        if memory.contents is None:
            memory.root = memory.root or value
        return value

    def checkpoint(self) -> int:
        return len(self._replaced)

    def roll_back(self, checkpoint: int) -> None:
        """Forgets the results since then, whose steps a program may leave out."""
        while len(self._replaced) > checkpoint:
            key, before = self._replaced.pop()
            if before:
                self._values[key] = before
            else:
                del self._values[key]

    def mapped(self, items: Any, function: Callable[[Tensor], Value]) -> Any:
        if isinstance(items, list | tuple):
            return [self.mapped(item, function) for item in items]
        return function(items) if isinstance(items, torch.Tensor) else items

    def _add_memory(self, x: Tensor) -> Memory:
        storage = x.untyped_storage()
        memory = Memory(storage.nbytes())
        self._memories[storage_id(x)] = StorageWeakRef(storage), memory
        return memory

    def _view(self, root: Value, x: Tensor) -> Value:
        root.memory.is_addressed = True
        view = self.define(x)
        self._graph.steps += view_steps(root, view)
        return view


def view_steps(root: Value, view: Value) -> list[Step]:
    """They make `view` of any tensor that has its storage."""
    steps: list[Step] = []

    def add(op: str, operands: list[Any], result: Value) -> Value:
        steps.append(Step(op, operands, [result], Origin()))
        return result

    def strided(x: Value, result: Value) -> Value:
        layout = result.layout
        return add(
            "aten.as_strided", [x, [*layout.shape], [*layout.strides], layout.offset], result
        )

    memory, dtype = view.memory, view.layout.dtype
    if root.layout.dtype != dtype:
        whole = strided(root, Value(memory, Layout.flat(root.layout.dtype, memory.size)))
        root = add(
            "aten.view.dtype",
            [whole, DTYPES[dtype].code],
            Value(memory, Layout.flat(dtype, memory.size)),
        )
    strided(root, view)
    return steps
