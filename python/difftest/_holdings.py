"""What a function or a module has by itself, besides its arguments."""

import contextlib
import functools
import types
from collections import deque
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.lazy import LazyModuleMixin

from . import _trees
from ._origins import is_users
from ._tensors import is_plain

Container = dict[Any, Any] | list[Any] | deque[Any]


def module_of(function: object) -> torch.nn.Module | None:
    """The module that it is, also behind `torch.compile` or a method."""
    module = getattr(function, "__self__", function)
    module = getattr(module, "_orig_mod", module)
    return module if isinstance(module, torch.nn.Module) else None


def named_tensors(function: object) -> dict[str, Tensor]:
    """The parameters and buffers of its module."""
    if (module := module_of(function)) is None:
        return {}
    named = [
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    ]
    return {name.replace("_orig_mod.", ""): x for name, x in named if is_plain(x)}


class Holdings:
    """All that those are, are bound to, close over or name, by id."""

    def __init__(self, holders: Iterable[object]) -> None:
        self.tensors: dict[int, Tensor] = {}
        self.modules: dict[int, torch.nn.Module] = {}
        self.generators: dict[int, torch.Generator] = {}
        # Those that have to do with tensors, so not a plain list such as a log of calls.
        self.containers: dict[int, Container] = {}
        self._seen: dict[int, object] = {}
        for holder in holders:
            self._add(holder, calls=3, is_inside=False)

    def _add(self, x: Any, calls: int, is_inside: bool) -> None:
        """`calls` is how many more functions are looked into."""
        if isinstance(x, int | float | str | None) or id(x) in self._seen:
            return
        self._seen[id(x)] = x
        inner: Iterable[object] = []
        if isinstance(x, Tensor):
            if is_plain(x):
                self.tensors[id(x)], inner = x, [x.grad if x.is_leaf else None]
        elif isinstance(x, torch.Generator):
            self.generators[id(x)] = x
        elif isinstance(x, functools.partial | types.MethodType | types.FunctionType):
            inner, calls, is_inside = _reachable_from(x) if calls else [], calls - 1, False
        elif isinstance(x, dict | list | deque | tuple):
            is_inside = is_inside or _trees.holds_array(x)
            if is_inside and not isinstance(x, tuple):
                self.containers[id(x)] = x
            inner = list(x.values() if isinstance(x, dict) else x)
        elif isinstance(x, torch.nn.Module):
            self.modules[id(x)] = x
            # A lazy one changes its class in its first call, which cannot be undone.
            inner, is_inside = [] if isinstance(x, LazyModuleMixin) else [vars(x)], True
        elif _trees.holds_array(x):
            inner, is_inside = [getattr(x, "__dict__", _trees.fields(x))], True
        for child in inner:
            self._add(child, calls, is_inside)


def _reachable_from(x: Any) -> list[object]:
    if isinstance(x, functools.partial):
        return [x.func, *x.args, *x.keywords.values()]
    if isinstance(x, types.MethodType):
        return [x.__self__, x.__func__]
    wrapped = getattr(x, "__wrapped__", None)
    if not is_users(x.__code__.co_filename):
        return [wrapped]
    inner = [x.__globals__.get(name) for name in x.__code__.co_names]
    for cell in x.__closure__ or []:
        with contextlib.suppress(ValueError):  # It is empty.
            inner.append(cell.cell_contents)
    return [*inner, *(x.__defaults__ or ()), wrapped]
