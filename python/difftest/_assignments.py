"""State that a call stores by assignment, as `cache.k = ...` and `backward()` do, is a result."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from . import _trees
from ._tensors import Layout, as_tensor, is_plain, same_bits, snapshot, storage_id

_SUFFIX = " after the call"
OWN = "self"  # Labels the side's own module, whose state need not be like the other's.
GONE = _trees.Text("gone")


def label_of(path: str) -> str:
    return path + _SUFFIX


def path_of(label: str) -> str | None:
    return label.removesuffix(_SUFFIX) if label.endswith(_SUFFIX) else None


def is_own(path: str) -> bool:
    return path.startswith(f"{OWN}.")


def _leaves(roots: Mapping[str, object]) -> Iterator[tuple[str, Any]]:
    for name, root in roots.items():
        for path, leaf in _trees.leaves(root, name):
            if isinstance(leaf, torch.nn.Module):
                yield from _leaves_of_module(leaf, path)
            elif leaf is not None:
                yield path, leaf


def _leaves_of_module(module: torch.nn.Module, path: str) -> Iterator[tuple[str, Tensor]]:
    for name, child in module.named_modules(prefix=path):
        public = {key: x for key, x in vars(child).items() if not key.startswith("_")}
        for key, tree in (*child._parameters.items(), *child._buffers.items(), *public.items()):
            leaves = _trees.leaves(tree, f"{name}.{key}".replace("._orig_mod", ""))
            yield from ((path, x) for path, x in leaves if isinstance(x, Tensor))


def _identity(leaf: object) -> object:
    """What stays the same unless it is assigned to. A write in place is seen elsewhere."""
    if isinstance(leaf, Tensor):
        return (storage_id(leaf), Layout.of(leaf)) if is_plain(leaf) else id(leaf)
    array = as_tensor(leaf)
    return id(leaf) if array is None else snapshot(array)


def _is_same(a: object, b: object) -> bool:
    return (
        same_bits(a, b)
        if isinstance(a, Tensor) and isinstance(b, Tensor)
        else type(a) is type(b) and a == b
    )


class Assignments:
    """Made before a call. The leaves under `roots` go by their paths, such as "cache.k"."""

    def __init__(self, roots: Mapping[str, object]) -> None:
        self._roots = roots
        # With their storages, so that no id is used again.
        self.before = {
            path: x.detach() if isinstance(x, Tensor) and is_plain(x) else x
            for path, x in self.leaves().items()
        }
        self._identities = {path: _identity(x) for path, x in self.before.items()}

    def leaves(self) -> dict[str, Any]:
        leaves = dict(_leaves(self._roots))
        tensors = {path: x for path, x in leaves.items() if isinstance(x, Tensor) and x.is_leaf}
        return leaves | {
            f"{path}.grad": x.grad for path, x in tensors.items() if x.grad is not None
        }

    def changes(self, leaves: dict[str, Any]) -> dict[str, object]:
        """Of the leaves as they are now."""
        changed = {
            path: x
            for path, x in leaves.items()
            if not _is_same(_identity(x), self._identities.get(path))
        }
        return changed | {path: GONE for path in self.before if path not in leaves}
