"""Tells what kind of values each tensor holds, and makes those of a case."""

import itertools
import zlib
from functools import partial

import torch
from torch import Tensor

from .. import _narrow
from .._tensors import snapshot
from . import floats, patterns, steps
from .floats import Reals, Table
from .integers import Codes, Indices
from .patterns import Shape
from .shapes import Axis, Shapes
from .survey import Survey
from .variation import Recipe, Unfit, Variation

Kind = Table | Reals | Codes | Indices

_OPAQUE = (torch.complex64, torch.complex128, torch.uint16, torch.uint32, torch.uint64)


class Contents:
    """Tensors go by their labels."""

    def __init__(self, tensors: dict[str, Tensor], shapes: Shapes, survey: Survey) -> None:
        self._shapes, self._survey = shapes, survey
        self._dtypes = {label: x.dtype for label, x in tensors.items()}
        self._cores = {label: _core_of(x) for label, x in tensors.items()}
        self._repeated = {
            label: [i for i in range(x.dim()) if x.size(i) > self._cores[label].size(i)]
            for label, x in tensors.items()
        }
        self.kinds = {label: self._kind_of(label, x) for label, x in self._cores.items()}
        self.indices = {x: kind for x, kind in self.kinds.items() if isinstance(kind, Indices)}
        # Such as starts and ends, or the offsets of queries and of keys.
        self._orders = [
            (a, b)
            for a, b in itertools.permutations(self.indices, 2)
            if self._is_below(a, b, {x: kind.x for x, kind in self.indices.items()})
        ]

    def recipes(self, variation: Variation) -> dict[str, Recipe]:
        """Their values may still have to be broadcast."""
        shapes = {label: self._core_shape(label, variation) for label in self.kinds}
        # Indices may refer to each other, so either all are the example's or none is.
        redraws_indices = any(
            label in variation.redrawn
            or shapes[label] != self._cores[label].shape
            or not kind.fits(variation.sizes)
            for label, kind in self.indices.items()
        )
        recipes = {
            label: self._recipe(label, shape, variation, redraws_indices)
            for label, shape in shapes.items()
        }
        values = {label: recipes[label].values() for label in self.indices}
        if not all(self._is_below(a, b, values) for a, b in self._orders):
            raise Unfit
        as_float4 = partial(steps.reinterpreted, dtype=_narrow.PACKED)
        return recipes | {
            label: Recipe(recipe.start, (*recipe.steps, as_float4))
            for label, recipe in recipes.items()
            if self._dtypes[label] == _narrow.PACKED
        }

    def _recipe(
        self, label: str, shape: Shape, variation: Variation, redraws_indices: bool
    ) -> Recipe:
        kind, core = self.kinds[label], self._cores[label]
        change, is_redrawn = variation.changes.get(label), label in variation.redrawn
        # The same draws keep most of them in order.
        leader = min([label, *(min(pair) for pair in self._orders if label in pair)])
        seed = zlib.crc32(f"{variation.seed} {leader}".encode()) % 10**6
        generator = torch.Generator().manual_seed(seed)
        if isinstance(kind, Reals):
            return kind.recipe(shape, change, is_redrawn, seed)
        if isinstance(kind, Table):
            return kind.recipe(shape)
        if isinstance(kind, Codes):
            x = kind.drawn(shape, generator) if is_redrawn or shape != core.shape else core
            return Recipe(change.step(x) if change else x)
        if not redraws_indices:
            return Recipe(core)
        x = kind.drawn(shape or (1,), variation.sizes, generator).view(shape)
        if not torch.equal(x.to(core.dtype).long(), x):
            raise Unfit
        return Recipe(x)

    def _core_shape(self, label: str, variation: Variation) -> Shape:
        shape = self._shapes.of(label, variation.sizes)
        return tuple(1 if i in self._repeated[label] else size for i, size in enumerate(shape))

    def _is_below(self, a: str, b: str, values: dict[str, Tensor]) -> bool:
        if self._shapes.axes[a] != self._shapes.axes[b]:
            return False
        ours, theirs = (self.indices[x].spans(values[x].long()) for x in (a, b))
        return ours.shape == theirs.shape and bool((ours <= theirs).all())

    def _kind_of(self, label: str, x: Tensor) -> Kind:
        if x.numel() == 0 or x.dtype in _OPAQUE or label in self._survey.unread:
            return Table(x)
        if x.dtype == torch.bool:
            return Table(x, patterns.resized_mask)
        if x.dtype in (torch.int16, torch.int32, torch.int64):
            return self._kind_of_whole(label, torch.atleast_1d(x))
        distinct = len(x.double().unique())
        is_chance = distinct == x.numel() == 2 and x.is_floating_point() and x.frac().all()
        if distinct <= 2 and not x.isnan().any() and not is_chance:
            return Table(x, patterns.two_valued) if distinct == 2 else Table(x)
        if not x.is_floating_point():
            return Codes(x)
        data = floats.without_holes(x)
        others = [y for y in self._cores.values() if y is not x and y.is_floating_point()]
        if len(data.unique()) < 2:
            return Table(x)
        if (data.double().frexp().mantissa.abs() == 0.5).all():  # Scales that round nothing.
            return Codes(x) if data.numel() == x.numel() else Table(x)
        dtype = self._dtypes[label]
        is_whole = torch.equal(x, x.round()) and x.abs().max() < 2 / torch.finfo(dtype).eps
        if is_whole and dtype not in _narrow.ALL:
            return self._kind_of_whole(label, x)
        return floats.table_of(x, others, self._survey.solves) or Reals(x, dtype)

    def _kind_of_whole(self, label: str, x: Tensor) -> Kind:
        indexed = self._survey.indexed.get(label, set())
        if x.min() == 0 and x.max() == 1 and not indexed and x.numel() > 4:
            return Table(x, patterns.two_valued)
        if x.max() < 0 or x.max() >= 2**31 - 1 or len(x[x < 0].unique()) > 1:
            return Codes(x) if x.numel() > 1 else Table(self._cores[label])
        held = [Axis(None, size) for size in self._survey.held_sizes]
        # Where a table is padded follows from lengths, which change. So it is filled instead.
        whole = [y for y in self._cores.values() if y.dtype in (torch.int32, torch.int64)]
        is_padded_table = x.dim() > 1 and len(whole) > 1 and bool((x[..., 0] >= 0).all())
        axes = self._shapes.all_axes() + held
        return Indices(x, self._shapes.axes[label], axes, indexed, not is_padded_table)


def _core_of(x: Tensor) -> Tensor:
    """One slice of each axis along which it repeats. Equal lengths need not stay equal."""
    core = _narrow.workable(snapshot(x))
    for axis in (i for i in range(x.dim()) if x.size(i) > 1):
        first = core.narrow(axis, 0, 1)
        may_be_lengths = x.dim() == 1 and x.dtype in (torch.int32, torch.int64) and x.stride(0)
        if not may_be_lengths and torch.equal(core, first.expand_as(core)):
            core = first
    return core
