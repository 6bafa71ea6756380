"""What a call may change besides its arguments, so that it can be put back."""

import pickle
import random
import sys
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ._holdings import Container, Holdings
from ._tensors import Layout, raw_bytes, same_bits, snapshot, storage_id


class _Randomness:
    def __init__(self, tensors: Iterable[Tensor], generators: Iterable[torch.Generator]) -> None:
        devices = {x.device for x in tensors if x.device.type not in ("cpu", "meta")}
        if torch.cuda.is_initialized():
            devices.add(torch.device("cuda", torch.cuda.current_device()))
        self._numpy: Any = sys.modules.get("numpy.random")
        self._of_python = random.getstate()
        self._of_numpy: Any = self._numpy and self._numpy.get_state()
        self._of_torch = [(x, x.get_state()) for x in (torch.default_generator, *generators)]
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
        for generator, state in self._of_torch:
            generator.set_state(state)
        for device, state in self._of_devices.items():
            getattr(torch, device.type).set_rng_state(state, device)


def _items(container: Container) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


class State:
    """Tensors, the containers and attributes that hold them, and the random generators."""

    def __init__(self, holdings: Holdings, arguments: Iterable[Tensor]) -> None:
        tensors = holdings.tensors.values()
        self._containers = [
            (x, dict(x) if isinstance(x, dict) else list(x)) for x in holdings.containers.values()
        ]
        self._leaves = [(x, x.detach(), x.grad) for x in tensors if x.is_leaf]
        self.randomness = _Randomness([*tensors, *arguments], holdings.generators.values())
        self.tensors: dict[int, Tensor] = {}  # By storage, one that lies in it.
        self._contents: dict[int, Tensor] = {}
        self._bytes: dict[int, Tensor] = {}  # In place, whatever becomes of that tensor.
        for x in tensors:
            self.keep(x)

    def keep(self, x: Tensor) -> Tensor:
        """Gives the bytes that its storage had when it was first seen."""
        key = storage_id(x)
        if key not in self._contents:
            self.tensors[key], self._bytes[key] = x, raw_bytes(x)
            self._contents[key] = snapshot(self._bytes[key])
        return self._contents[key]

    def changes(self) -> dict[int, Tensor]:
        """The present bytes of each storage that has other ones now."""
        now = {key: raw_bytes(x) for key, x in self._bytes.items()}
        return {key: snapshot(x) for key, x in now.items() if not same_bits(x, self._contents[key])}

    def has_other_attributes(self) -> bool:
        has_gradients = any(x.is_leaf and x.grad is not gradient for x, _, gradient in self._leaves)
        return has_gradients or bool(self._changed_containers())

    def restore(self) -> None:
        for key in self.changes():
            storage, contents = self._bytes[key].untyped_storage(), self._contents[key]
            if storage.nbytes() < len(contents):  # It has been freed.
                storage.resize_(len(contents))
            self._bytes[key].copy_(contents)
        for container, saved in self._changed_containers():
            container.clear()
            container.update(saved) if isinstance(container, dict) else container.extend(saved)
        for x, data, gradient in self._leaves:
            if x.is_leaf and (storage_id(x), Layout.of(x)) != (storage_id(data), Layout.of(data)):
                x.data = data
            if x.is_leaf and x.grad is not gradient:
                x.grad = gradient
        self.randomness.restore()

    def _changed_containers(self) -> list[tuple[Container, Any]]:
        return [
            (x, saved)
            for x, saved in self._containers
            if list(map(id, _items(x))) != list(map(id, _items(saved)))
        ]
