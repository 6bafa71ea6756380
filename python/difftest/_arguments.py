"""Each side gets copies of the arguments, with the same strides and the same aliasing."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _narrow, _trees
from ._tensors import Layout, is_plain, raw_bytes, snapshot, storage_id

_CHANGEABLE = {torch.float16, torch.bfloat16, torch.float32, torch.float64, *_narrow.ALL}
_CHANGEABLE |= {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}

# The bytes of each storage, by the label of its first tensor.
Contents = dict[str, Tensor]


@dataclasses.dataclass
class Bound:
    """The arguments of one call."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    tensors: dict[str, Tensor]  # By label.
    sources: dict[str, Tensor]  # The leaves to which the gradients of those go.
    storages: Contents


class Arguments:
    """The user's arguments, which no call sees."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.tree, self._names = (args, kwargs), _parameter_names(function, len(args))
        trees = self.by_name(args, kwargs).items()
        self.leaves = [pair for name, tree in trees for pair in _trees.leaves(tree, name)]
        self.tensors: dict[str, Tensor] = {}
        self.storage_of: dict[str, str] = {}
        self.contents: Contents = {}
        storages: dict[int, str] = {}
        for label, x in self._distinct_tensors():
            self.tensors[label] = x
            if is_plain(x) and (first := storages.setdefault(storage_id(x), label)):
                self.storage_of[label] = first
                if first == label:
                    self.contents[label] = snapshot(raw_bytes(x))

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, object]:
        return dict(zip(self._names, args, strict=True)) | kwargs

    def bind(self, contents: Contents, storages: Contents, needs_gradients: bool) -> Bound:
        """New tensors, in those storages where they fit.

        For gradients, all floats of 16 bits and more require them, unless the user has chosen some.
        """
        storages = {
            label: self._filled(label, raw, storages.get(label)) for label, raw in contents.items()
        }
        takes_all = needs_gradients and not any(x.requires_grad for x in self.tensors.values())
        tensors, sources = {}, {}
        for label, given in self.tensors.items():
            raw = storages.get(self.storage_of.get(label, ""))
            x = given.detach().clone() if raw is None else Layout.of(given).over(raw)
            if isinstance(given, torch.nn.Parameter):
                x = torch.nn.Parameter(x, requires_grad=False)
            is_float = (x.is_floating_point() or x.is_complex()) and x.dtype not in _narrow.ALL
            if given.requires_grad or (takes_all and is_float):
                is_leaf = (given.requires_grad and given.is_leaf) or raw is None
                sources[label] = x.requires_grad_() if is_leaf else derive(x)
            vars(x).update(vars(given))
            tensors[label] = x
        copies = {id(self.tensors[label]): x for label, x in tensors.items()}
        for label, given in self.tensors.items():
            if given.is_leaf and given.grad is not None:
                tensors[label].grad = copies[id(given.grad)]
        return Bound(*_trees.with_leaves(self.tree, copies), tensors, sources, storages)

    def other_contents(self, seed: int) -> Contents | None:
        """Other data that is as valid: signs, zeros, masks and indices stay, and nothing grows."""
        generator = torch.Generator().manual_seed(seed)
        flat = {}
        for label, raw in self.contents.items():
            dtype = self.tensors[label].dtype
            dtype = dtype.to_real() if dtype.is_complex else dtype
            if dtype in _CHANGEABLE and len(raw) % dtype.itemsize == 0:
                flat[label] = Layout.flat(dtype, len(raw)).over(raw)
        # Floats that are whole may be indices or masks too.
        changed = {
            label: _shrunk(x, generator)
            for label, x in flat.items()
            if x.dtype in _narrow.ALL or (x.is_floating_point() and (x.frac().abs_() > 0).any())
        } or {label: x.div(2, rounding_mode="trunc") for label, x in flat.items()}
        return (
            self.contents | {label: raw_bytes(x) for label, x in changed.items()}
            if changed
            else None
        )

    def _filled(self, label: str, contents: Tensor, raw: Tensor | None) -> Tensor:
        if raw is None or raw.untyped_storage().nbytes() != len(contents):
            raw = torch.empty_like(contents, device=self.tensors[label].device)
        return raw.copy_(contents)

    def _distinct_tensors(self) -> list[tuple[str, Tensor]]:
        tensors = [(label, x) for label, x in self.leaves if isinstance(x, Tensor)]
        leaves = [(label, x) for label, x in tensors if x.is_leaf]
        tensors += [(f"{label}.grad", x.grad) for label, x in leaves if x.grad is not None]
        return list({id(x): (label, x) for label, x in reversed(tensors)}.values())[::-1]


def derive(x: Tensor) -> Tensor:
    """Gives a leaf that `x` is now computed from, so that `x` may be written in place."""
    source = x.clone().requires_grad_()
    try:
        with torch.enable_grad():
            x.copy_(source)
    except RuntimeError:  # Its elements overlap, so nothing can write it.
        return x.requires_grad_()
    return source


def _shrunk(x: Tensor, generator: torch.Generator) -> Tensor:
    if x.dtype in _narrow.ALL:
        return _narrow.shrunk(x, generator)
    return torch.empty_like(x).uniform_(0.5, 1, generator=generator).mul_(x)


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    names: list[str] = []
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        names = [
            x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)
        ]
    return names[:count] + [f"args[{i}]" for i in range(len(names), count)]
