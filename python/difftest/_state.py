"""What a call may change besides its arguments, so that it can be put back."""

import contextlib
import functools
import pickle
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.lazy import LazyModuleMixin

from . import _trees
from ._origins import is_users
from ._tensors import is_plain, raw_bytes, same_bits, snapshot, storage_id


def named_tensors(function: object) -> dict[str, Tensor]:
    """The parameters and buffers of a module, also behind `torch.compile` or a method."""
    module = getattr(function, "__self__", function)
    if not isinstance(module, torch.nn.Module):
        return {}
    named = [
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    ]
    return {name.replace("_orig_mod.", ""): x for name, x in named if is_plain(x)}


def _held_by(x: Any, depth: int = 3) -> Iterator[Tensor | torch.nn.Module]:
    """The modules and tensors that it is, is bound to, closes over or names."""
    if isinstance(x, Tensor | torch.nn.Module):
        yield x
    elif depth > 0:
        for _, leaf in _trees.leaves(_reachable_from(x), ""):
            yield from _held_by(leaf, depth - 1)


def _reachable_from(x: Any) -> list[object]:
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    if isinstance(x, types.MethodType):
        return [x.__self__, x.__func__]
    if not isinstance(x, types.FunctionType):
        return [x]
    inner = (
        [x.__globals__.get(name) for name in x.__code__.co_names]
        if is_users(x.__code__.co_filename)
        else []
    )
    for cell in x.__closure__ or []:
        with contextlib.suppress(ValueError):  # It is empty.
            inner.append(cell.cell_contents)
    return [*inner, x.__defaults__, getattr(x, "__wrapped__", None)]


def _modules_held_by(holders: Iterable[object]) -> list[torch.nn.Module]:
    held = [x for holder in holders for x in _held_by(holder) if isinstance(x, torch.nn.Module)]
    return list({id(child): child for x in held for child in x.modules()}.values())


def tensors_held_by(holders: list[object]) -> list[Tensor]:
    held: list[object] = [x for holder in holders for x in _held_by(holder)]
    for module in _modules_held_by(holders):
        held += [*module.parameters(recurse=False), *module.buffers(recurse=False)]
        held += vars(module).values()
    return [x for x in held if isinstance(x, Tensor) and is_plain(x)]


class _Randomness:
    def __init__(self, tensors: Iterable[Tensor]) -> None:
        devices = {x.device for x in tensors if x.device.type not in ("cpu", "meta")}
        if torch.cuda.is_initialized():
            devices.add(torch.device("cuda", torch.cuda.current_device()))
        self._numpy: Any = sys.modules.get("numpy.random")
        self._of_python = random.getstate()
        self._of_numpy: Any = self._numpy and self._numpy.get_state()
        self._of_torch = torch.get_rng_state()
        self._of_devices = {
            device: getattr(torch, device.type).get_rng_state(device)
            for device in devices
            if hasattr(getattr(torch, device.type, None), "get_rng_state")
        }

    def was_drawn_outside_torch(self) -> bool:
        of_numpy = self._numpy and self._numpy.get_state()
        return random.getstate() != self._of_python or pickle.dumps(of_numpy) != pickle.dumps(
            self._of_numpy
        )

    def restore(self) -> None:
        random.setstate(self._of_python)
        if self._numpy:
            self._numpy.set_state(self._of_numpy)
        torch.set_rng_state(self._of_torch)
        for device, state in self._of_devices.items():
            getattr(torch, device.type).set_rng_state(state, device)


class State:
    """Tensors, the attributes of modules, and the random generators."""

    def __init__(self, holders: list[object], arguments: Iterable[Tensor]) -> None:
        # A lazy module changes its class in its first call, which cannot be undone.
        modules = [x for x in _modules_held_by(holders) if not isinstance(x, LazyModuleMixin)]
        tables = [table for x in modules for table in (vars(x), x._buffers)]
        self._tables = [(table, dict(table)) for table in tables if isinstance(table, dict)]
        tensors = tensors_held_by(holders)
        self._gradients = [(x, x.grad) for x in tensors if x.is_leaf]
        self.randomness = _Randomness([*tensors, *arguments])
        self.tensors: dict[int, Tensor] = {}  # By storage, one that lies in it.
        self._contents: dict[int, Tensor] = {}
        for x in tensors:
            self.keep(x)

    def keep(self, x: Tensor) -> Tensor:
        """Gives the bytes that its storage had when it was first seen."""
        key = storage_id(x)
        if key not in self._contents:
            self.tensors[key], self._contents[key] = x, snapshot(raw_bytes(x))
        return self._contents[key]

    def changes(self) -> dict[int, Tensor]:
        """The present bytes of each storage that has other ones now."""
        now = {key: raw_bytes(x) for key, x in self.tensors.items()}
        return {
            key: snapshot(raw)
            for key, raw in now.items()
            if not same_bits(raw, self._contents[key])
        }

    def has_other_attributes(self) -> bool:
        return any(
            table.keys() != saved.keys() or any(table[name] is not saved[name] for name in saved)
            for table, saved in self._tables
        )

    def restore(self) -> None:
        for key in self.changes():
            raw = raw_bytes(self.tensors[key])
            if raw.shape == self._contents[key].shape:
                raw.copy_(self._contents[key])
        for table, saved in self._tables:
            table.clear()
            table.update(saved)
        for x, gradient in self._gradients:
            if x.is_leaf and x.grad is not gradient:
                x.grad = gradient
        self.randomness.restore()
