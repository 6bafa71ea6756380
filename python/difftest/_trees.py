"""Nested arguments and results."""

import copy
import dataclasses
import enum
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any, TypeVar

import torch

Tree = TypeVar("Tree")


class Text(str):
    """A leaf that stands for something else, and is shown without quotes."""

    __repr__ = str.__str__


def leaves(
    tree: object, label: str, above: frozenset[int] = frozenset()
) -> Iterator[tuple[str, Any]]:
    """Each leaf with its label, such as "result[0]". A tuple and a list give the same labels."""
    children = children_of(tree)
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


def mapped(
    tree: Any, label: str, change: Callable[[str, Any], Any], above: frozenset[int] = frozenset()
) -> Any:
    """With `change(label, leaf)` for each leaf, copied only where needed. A module is a leaf."""
    children = None if isinstance(tree, torch.nn.Module) else children_of(tree)
    if children is None or id(tree) in above:
        return change(label, tree)
    new = [mapped(child, label + step, change, above | {id(tree)}) for step, child in children]
    if all(x is child for x, (_, child) in zip(new, children, strict=True)):
        return tree
    if isinstance(tree, tuple | list | deque):
        return getattr(tree, "_make", type(tree))(new)
    other = copy.copy(tree)
    if isinstance(tree, MutableMapping):
        other.update(zip(tree, new, strict=True))
    else:
        for name, x in zip(fields(tree), new, strict=True):
            object.__setattr__(other, name, x)
    return other


def fields(x: Any) -> dict[str, object]:
    is_code = isinstance(x, type | types.FunctionType | types.MethodType | types.ModuleType)
    if is_code or _is_array(x) or isinstance(x, enum.Enum):
        return {}
    slots = [
        name
        for kind in type(x).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType) and "__slots__" in vars(kind)
    ]
    return {name: getattr(x, name, None) for name in slots} | dict(getattr(x, "__dict__", {}))


def holds_array(x: Any, depth: int = 5) -> bool:
    """An object such as a cache is looked into. One such as a logger or a stream is a leaf."""
    if _is_array(x) or depth == 0 or isinstance(x, int | float | str | None):
        return _is_array(x)
    if not isinstance(x, tuple | list | deque):
        x = (x if isinstance(x, MutableMapping) else fields(x)).values()
    return any(holds_array(child, depth - 1) for child in x)


def children_of(tree: Any) -> list[tuple[str, object]] | None:
    if isinstance(tree, MutableMapping):
        return [(f"[{key!r}]", child) for key, child in tree.items()]
    if isinstance(tree, tuple | list | deque):
        return [(f"[{i}]", child) for i, child in enumerate(tree)]
    is_record = isinstance(tree, types.SimpleNamespace) or dataclasses.is_dataclass(tree)
    own = fields(tree)
    return (
        [(f".{name}", x) for name, x in own.items()]
        if (own and is_record) or holds_array(own)
        else None
    )


def _is_array(x: object) -> bool:
    """A module counts as one."""
    return hasattr(type(x), "__dlpack__") or isinstance(x, torch.nn.Module)
