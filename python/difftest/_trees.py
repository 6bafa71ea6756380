"""Nested arguments and results."""

import copy
import dataclasses
import enum
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import torch

Tree = TypeVar("Tree")


def leaves(
    tree: object, label: str, above: frozenset[int] = frozenset()
) -> Iterator[tuple[str, Any]]:
    """Each leaf with its label, such as "result[0]". A tuple and a list give the same labels."""
    children = _children(tree)
    if children is None:
        yield label, tree
    elif id(tree) not in above:
        for step, child in children:
            yield from leaves(child, label + step, above | {id(tree)})


def with_leaves(tree: Tree, replacements: Mapping[int, object]) -> Tree:
    """A copy whose leaves are the same objects, but for those that are replaced, by their id."""
    numpy: Any = sys.modules.get("numpy")
    kept = {id(x): x for _, x in leaves(tree, "") if not (numpy and isinstance(x, numpy.ndarray))}
    return copy.deepcopy(tree, kept | dict(replacements))


def _children(tree: Any) -> Iterable[tuple[str, object]] | None:
    if isinstance(tree, Mapping):
        return [(f"[{key!r}]", child) for key, child in tree.items()]
    if isinstance(tree, tuple | list | deque):
        return [(f"[{i}]", child) for i, child in enumerate(tree)]
    fields = _fields(tree)
    return [(f".{name}", child) for name, child in fields.items()] if _holds_array(fields) else None


def _is_array(x: object) -> bool:
    return hasattr(type(x), "__dlpack__")


def _fields(x: Any) -> dict[str, object]:
    is_code = isinstance(x, type | types.FunctionType | types.MethodType | types.ModuleType)
    if is_code or _is_array(x) or isinstance(x, torch.nn.Module | enum.Enum):
        return {}
    if dataclasses.is_dataclass(x):
        return {field.name: getattr(x, field.name, None) for field in dataclasses.fields(x)}
    return dict(getattr(x, "__dict__", {}))


def _holds_array(x: Any, depth: int = 5) -> bool:
    """An object such as a cache is looked into. One such as a logger or a stream is a leaf."""
    if _is_array(x) or depth == 0:
        return _is_array(x)
    if not isinstance(x, tuple | list | deque):
        x = (x if isinstance(x, Mapping) else _fields(x)).values()
    return any(_holds_array(child, depth - 1) for child in x)
