"""The dimensions that may vary, and the axes that follow them."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor
from torch.export import Dim

from .marks import Mark, misfit

Sizes = Mapping[str, int]  # By the name of a dimension. One that is left out is the example's.


@dataclasses.dataclass
class Dimension:
    """A size that may vary."""

    size: int  # In the example.
    low: int = 1
    high: int = sys.maxsize
    is_optional: bool = False  # Dim.AUTO: it varies only if the reference lets it.


class Axis(NamedTuple):
    """Its size is `factor * dimension + shift`. Without a dimension it is static."""

    dimension: str | None
    example: int
    factor: int = 1
    shift: int = 0

    def size(self, sizes: Sizes) -> int:
        if self.dimension is None or self.dimension not in sizes:
            return self.example
        return self.factor * sizes[self.dimension] + self.shift


class Shapes:
    """The axes of each tensor, and of each integer that is marked as a size."""

    def __init__(self, leaves: dict[str, Any], marks: list[Mark]) -> None:
        self.dimensions: dict[str, Dimension] = {}
        self.axes = {
            label: [Axis(None, size) for size in x.shape]
            for label, x in leaves.items()
            if isinstance(x, Tensor)
        }
        self.numbers: dict[str, Axis] = {}
        # Those without a name come last, since they join a named one of their size.
        for label, index, size, dim in sorted(marks, key=lambda mark: _is_hint(mark.dim)):
            place = label if index is None else f"{label}.size({index})"
            axis = self._axis(place, size, dim)
            if index is None:
                self.numbers[label] = axis
                continue
            for twin in (name for name, x in leaves.items() if x is leaves[label]):
                self.axes[twin][index] = axis

    def of(self, label: str, sizes: Sizes) -> tuple[int, ...]:
        return tuple(axis.size(sizes) for axis in self.axes[label])

    def all_axes(self) -> list[Axis]:
        return list(dict.fromkeys(axis for axes in self.axes.values() for axis in axes))

    def _axis(self, place: str, size: int, dim: Any) -> Axis:
        if isinstance(dim, int) and dim != size:
            raise misfit(f"{place} is {size}, and not {dim}")
        if isinstance(dim, int) or (_is_hint(dim) and dim.type.name == "STATIC"):
            return Axis(None, size)
        if _is_hint(dim):
            return self._unnamed(place, size, dim)
        if isinstance(dim, str):
            return self._add(place, Axis(dim, size), Dimension(size))
        if not isinstance(dim, Dim):
            raise misfit(f"{place} has {dim!r}, and needs a Dim, a name, its size or None")
        root, line = getattr(dim, "root", dim), getattr(dim, "fn", lambda n: n)
        axis = Axis(root.__name__, size, line(1) - line(0), line(0))
        if (size - axis.shift) % axis.factor:
            raise misfit(f"{place} is {size}, which {dim.__name__} cannot be")
        return self._add(place, axis, _bounded((size - axis.shift) // axis.factor, root))

    def _unnamed(self, place: str, size: int, hint: Any) -> Axis:
        dimension = _bounded(size, hint)
        dimension.is_optional = hint.type.name == "AUTO"
        if dimension.is_optional and size <= 1:  # It is most likely broadcast.
            return Axis(None, size)
        name = next((name for name, x in self.dimensions.items() if x.size == size), place)
        return self._add(place, Axis(name, size), dimension)

    def _add(self, place: str, axis: Axis, new: Dimension) -> Axis:
        name = str(axis.dimension)
        known = self.dimensions.setdefault(name, new)
        if known.size != new.size:
            raise misfit(f"{name} is {known.size}, but {place} makes it {new.size}")
        if not new.low <= max(new.size, 1) <= new.high:
            raise misfit(f"{place} makes {name} {new.size}, which is outside its min and max")
        not_empty = -((axis.shift - 1) // axis.factor)
        known.low, known.high = max(known.low, new.low, not_empty), min(known.high, new.high)
        known.is_optional &= new.is_optional
        return axis


def _is_hint(dim: object) -> bool:
    return isinstance(dim, type(Dim.AUTO))


def _bounded(size: int, dim: Any) -> Dimension:
    return Dimension(size, max(dim.min or 1, 1), dim.max if type(dim.max) is int else sys.maxsize)
