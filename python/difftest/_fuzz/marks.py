"""Reads `dynamic_shapes`, in the forms that `torch.export.export` takes."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _trees
from .._pair import Function, Pair


class Mark(NamedTuple):
    """An entry other than None, for an axis of a tensor or for an integer."""

    label: str
    axis: int | None
    size: int
    dim: Any


def misfit(why: str) -> ValueError:
    return ValueError(f"dynamic_shapes: {why}")


def marks_in(spec: Any, pair: Pair) -> list[Mark]:
    arguments = pair.arguments.by_name(*pair.arguments.tree)
    if isinstance(spec, torch.export.ShapesCollection):
        by_id = spec._shapes
        spec = {x: _trees.mapped(y, x, lambda _, z: by_id.get(id(z))) for x, y in arguments.items()}
    parts = _by_argument({} if spec is None else spec, pair, list(arguments))
    return [mark for name, part in parts.items() for mark in _marks(arguments[name], part, name)]


def _by_argument(spec: Any, pair: Pair, labels: list[str]) -> dict[str, Any]:
    """The parameters of either side may name them."""
    ours, theirs = (_bound(x, labels, pair) for x in (pair.subject, pair.reference))
    names = ", ".join(labels)
    if isinstance(spec, tuple | list):
        # PyTorch takes one entry for all of `*args`. One for each of them does too.
        flat = [label for _, label in _trees.leaves(theirs, "")] or labels
        order = [*theirs.values()] if len(spec) == len(theirs) < len(flat) else flat
        if not len(pair.arguments.tree[0]) <= len(spec) <= len(order) and len(spec) != len(order):
            raise misfit(f"it has {len(spec)} entries, but the arguments are {names}")
        entries = list(zip(order, spec, strict=False))
    elif isinstance(spec, Mapping):
        known = ours | theirs | {label: label for label in labels}
        if unknown := [name for name in spec if name not in known]:
            raise misfit(f"there is no argument {unknown[0]!r}; the arguments are {names}")
        entries = [(known[name], part) for name, part in spec.items()]
    else:
        raise misfit(f"it is {spec!r}, and needs an entry for each of {names}")
    parts = {}
    for key, part in entries:
        if isinstance(key, str):
            parts[key] = part
        elif part is not None:
            gathered = dict(_trees.leaves(key, ""))
            by_step = _by_step(key, list(gathered), part, names)
            parts |= {gathered[step]: x for step, x in by_step.items()}
    return parts


def _bound(function: Function, labels: list[str], pair: Pair) -> dict[str, Any]:
    """The label of each parameter's argument, or those that `*args` or `**kwargs` gathers."""
    args, kwargs = pair.arguments.tree
    with contextlib.suppress(TypeError, ValueError):
        signature = inspect.signature(getattr(function, "forward", function))
        return dict(signature.bind(*labels[: len(args)], **{x: x for x in kwargs}).arguments)
    return {}


def _marks(tree: Any, spec: Any, label: str) -> Iterator[Mark]:
    if spec is None:
        return
    if isinstance(tree, Tensor):
        for index, dim in _by_axis(tree, spec, label).items():
            if dim is not None:
                yield Mark(label, index % tree.dim(), tree.size(index), dim)
    elif type(tree) is int:
        yield Mark(label, None, tree, spec)
    else:
        children = dict(_trees.children_of(tree) or [])
        if not children or isinstance(tree, torch.nn.Module):
            raise misfit(f"{label} is a {type(tree).__name__}, so it takes only None")
        for step, part in _by_step(tree, list(children), spec, label).items():
            yield from _marks(children[step], part, label + step)


def _by_axis(x: Tensor, spec: Any, label: str) -> dict[int, Any]:
    if isinstance(spec, tuple | list) and len(spec) == x.dim():
        return dict(enumerate(spec))
    if isinstance(spec, dict) and all(i in range(-x.dim(), x.dim()) for i in spec):
        return spec
    raise misfit(
        f"{label} has the shape {tuple(x.shape)}, which {spec!r} does not fit; "
        "give a dictionary by axis, or a tuple with an entry for each"
    )


def _by_step(tree: object, steps: list[str], spec: Any, label: str) -> dict[str, Any]:
    """A record takes a list in the order of its fields, as in PyTorch, or their names."""
    if isinstance(spec, tuple | list) and len(spec) == len(steps):
        return dict(zip(steps, spec, strict=True))
    if isinstance(spec, Mapping) or type(spec) is type(tree):
        given = spec if isinstance(spec, Mapping) else _trees.fields(spec)
        step = "[{!r}]" if isinstance(tree, Mapping) else ".{}"
        parts = {step.format(key): part for key, part in given.items()}
        if parts.keys() <= set(steps) and not isinstance(spec, tuple | list):
            return parts
    raise misfit(f"{label} has the parts {', '.join(steps)}, which {spec!r} does not fit")
